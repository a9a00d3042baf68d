"""Failure modes specific to Kafka."""

import time
from contextlib import closing
from threading import Event, Timer

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

from streamgauge_services.observability.prometheus import MetricsCollector
from streamgauge_services.runtime.kafka import topics
from streamgauge_services.runtime.log import LogError, get_home_partition
from streamgauge_services.runtime.log_factory import open_log, run_preflight
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.snapshots import RecoveryError
from tests.runtime.fake_services import (
    SERIES,
    STREAMS,
    ChecksumProcessor,
    compute_expected_output,
    create_records,
    create_worker,
    get_sample_value,
    read_snapshot_offset,
    read_values_by_stream,
    run_in_thread,
    run_until_drained,
)
from tests.servers.kafka import run_tool
from tests.servers.process import LOOPBACK, find_free_port, wait_until


@pytest.fixture
def settings(kafka_settings):
    return kafka_settings


@pytest.fixture
def admin(kafka):
    return AdminClient({"bootstrap.servers": kafka})


def wait_for_results(futures):
    return [future.result() for future in futures.values()]


def get_processed_count(collector):
    return get_sample_value(collector, "records_in_total", service="chain")


def process_without_final_snapshot(log, records):
    """Commit offsets past the snapshot, as a crash would."""
    collector = MetricsCollector(SERIES)
    runner = create_worker(log, collector=collector)
    runner._commit_final_snapshot = lambda consumer: None
    with run_in_thread(runner):
        wait_until(lambda: not runner.unready_reason)
        log.write(records, 0)
        wait_until(lambda: get_processed_count(collector) == len(records))


def test_topics_are_created_with_configured_names_and_policies(settings, admin):
    renamed = settings.model_copy(update={"topics": {"state": f"{settings.prefix}-saved"}})
    with open_log(renamed) as log:
        log.prepare()
        names = [f"{settings.prefix}-saved", f"{settings.prefix}.events"]
        configs = wait_for_results(admin.describe_configs([ConfigResource("topic", name) for name in names]))
        log.delete([])
    assert [config["cleanup.policy"].value for config in configs] == ["compact", "delete"]


def test_home_partition_matches_java_partitioner(kafka_settings):
    streams = [*STREAMS[:4], "päy/ments", "\U0001f600", *("x" * length for length in range(1, 10))]
    with open_log(kafka_settings.model_copy(update={"partitions": 7})) as log:
        log.prepare()
        options = ["--topic", kafka_settings.get_topic_name("events"), "--reader-property", "parse.key=true"]
        lines = "".join(f"{stream}\t1\n" for stream in streams)
        run_tool("ConsoleProducer", "--bootstrap-server", kafka_settings.kafka, *options, stdin=lines)
        actual = {record.key.decode(): index for index in range(7) for record in log.read("events", index)}
    assert actual == {stream: get_home_partition(stream, 7) for stream in streams}


def test_unsafe_existing_topics_are_rejected(settings, admin):
    unsafe_config = {"cleanup.policy": "compact", "retention.ms": "60000", "max.message.bytes": "1000"}
    new_topics = [
        NewTopic(settings.get_topic_name("events"), 2, config=unsafe_config),
        NewTopic(settings.get_topic_name("state"), 1),
    ]
    wait_for_results(admin.create_topics(new_topics))
    with open_log(settings) as log, pytest.raises(LogError) as error_info:
        log.prepare()
    for hint in (
        "state has 1",
        "cleanup.policy=delete",
        "policy=compact",
        "retention.ms=",
        "message.bytes=",
    ):
        assert hint in str(error_info.value)
    assert [text for _, good, text in run_preflight(settings, []) if not good] == [str(error_info.value)]


def test_preflight_reports_unreachable_broker(monkeypatch):
    monkeypatch.setattr(topics, "REQUEST_SECONDS", 0.5)
    ((subject, good, text),) = run_preflight(LogSettings(kafka=f"{LOOPBACK}:{find_free_port()}"), ["chain"])
    assert (subject, good) == ("connection", False)
    assert "check the address, security.protocol" in text


def test_read_skips_aborted_records_and_waits_for_open_transaction(log, settings):
    aborting_producer = Producer({"bootstrap.servers": settings.kafka, "transactional.id": settings.prefix})
    aborting_producer.init_transactions()
    aborting_producer.begin_transaction()
    aborting_producer.produce(settings.get_topic_name("events"), b"aborted", partition=0)
    aborting_producer.flush()
    log.write(create_records(0, 1), 0)
    abort = Timer(1, aborting_producer.abort_transaction)
    abort.start()
    assert [record.value for record in log.read("events")] == [b"0"]
    abort.join()


def test_worker_blocked_by_open_transaction_is_unready(log, settings, monkeypatch, caplog):
    monkeypatch.setattr("streamgauge_services.runtime.worker.OPEN_TRANSACTION_SECONDS", 1)
    collector = MetricsCollector(SERIES)
    slow = Producer({"bootstrap.servers": settings.kafka, "transactional.id": settings.prefix})
    slow.init_transactions()
    with run_in_thread(create_worker(log, collector=collector)) as runner:
        wait_until(lambda: not runner.unready_reason)
        slow.begin_transaction()
        slow.produce(settings.get_topic_name("events"), b"late", b"a", partition=1)
        slow.flush()
        log.write(create_records(0, 5), 1)
        wait_until(lambda: runner.unready_reason)
        (output_text,) = [record for record in caplog.records if "open transaction" in record.message]
        assert (output_text.topic, output_text.partition, output_text.offset) == ("events", 1, 0)
        slow.commit_transaction()
        wait_until(lambda: not runner.unready_reason and get_processed_count(collector) == 6)


def test_null_values_and_invalid_origin_headers_are_read(log, settings):
    producer = Producer({"bootstrap.servers": settings.kafka})
    for headers in ([("empty", None)], [("streamgauge-origin", b"9" * 5000)]):
        producer.produce(settings.get_topic_name("events"), None, partition=0, headers=headers)
    producer.flush()
    records = list(log.read("events"))
    assert [(r.key, r.value, r.headers) for r in records] == [(None, None, h) for h in ({"empty": b""}, {})]
    assert all(abs(record.timestamp / 1000 - time.time()) < 600 for record in records)


@pytest.mark.parametrize("protocol", ["consumer", "classic"])
def test_worker_exceeding_max_poll_interval_is_fenced_and_rejoins(log, settings, protocol):
    stalled, wake = Event(), Event()

    class StallingProcessor(ChecksumProcessor):
        def process(self, records):
            stalled.set()
            wake.wait()
            return super().process(records)

    client = {"group.protocol": protocol, "max.poll.interval.ms": 6000, "session.timeout.ms": 6000}
    slow, other = MetricsCollector(SERIES), MetricsCollector(SERIES)
    with (
        open_log(
            LogSettings(kafka=settings.kafka, prefix=settings.prefix, client=client)
        ) as short_timeout_log,
        run_in_thread(create_worker(short_timeout_log, "slow", slow, StallingProcessor)),
    ):
        try:
            log.write(create_records(0, 40))
            assert stalled.wait(120)
            # The successor has left again when the stalled worker resumes: an empty group is validated least.
            with run_in_thread(create_worker(short_timeout_log, "other", other)):
                wait_until(lambda: get_processed_count(other) == 40)
        finally:
            wake.set()
        log.write(create_records(40, 60))
        wait_until(lambda: get_processed_count(slow) == 20)
    assert get_sample_value(slow, "aborts_total", service="chain") >= 1
    assert read_values_by_stream(log, "predictions") == compute_expected_output(create_records(0, 60))


def test_standalone_worker_rejects_active_group(log):
    with run_in_thread(create_worker(log, "member")) as consumer:
        wait_until(lambda: consumer._partitions)
        with pytest.raises(LogError, match="already running"):
            run_until_drained(create_worker(log))


def test_50_megabyte_snapshot_round_trips(settings):
    with open_log(settings.model_copy(update={"partitions": 1})) as log:
        log.prepare()
        for start in (0, 20):
            log.write(create_records(start, start + 20))
            run_until_drained(
                create_worker(log, create_processor=lambda: ChecksumProcessor(padding_state=50 << 20))
            )
        assert read_values_by_stream(log, "predictions") == compute_expected_output(create_records(0, 40))
        assert 50 << 20 < sum(len(record.value) for record in log.read("state")) < 51 << 20


def test_retention_past_snapshot_of_stopped_worker_raises(log, settings, admin):
    log.write(create_records(0, 10), 0)
    run_until_drained(create_worker(log))
    process_without_final_snapshot(log, create_records(10, 60))
    wait_for_results(admin.delete_records([TopicPartition(settings.get_topic_name("events"), 0, 50)]))
    runner = create_worker(log)
    with pytest.raises(RecoveryError, match="from offset 10, but retention has deleted everything below 50"):
        runner.run(Event())
    assert runner.unready_reason


def test_retention_past_snapshot_of_running_worker_triggers_snapshot(log, settings, admin):
    collector = MetricsCollector(SERIES)
    with run_in_thread(create_worker(log, collector=collector)) as runner:
        wait_until(lambda: not runner.unready_reason)
        log.write(create_records(0, 60), 0)
        wait_until(lambda: get_processed_count(collector) == 60)
        wait_for_results(admin.delete_records([TopicPartition(settings.get_topic_name("events"), 0, 50)]))
        wait_until(lambda: read_snapshot_offset(log) == 60)
        wait_until(
            lambda: get_sample_value(collector, "replay_margin_records", service="chain", partition="0") == 10
        )


def test_expired_offsets_raise_only_after_unclean_stop(log, settings, admin):
    def delete_offsets():
        wait_for_results(admin.delete_consumer_groups([settings.get_group_name("chain")]))
        with closing(log.create_consumer("chain", "events", None)) as consumer:
            assert consumer.get_committed_offset(0) is None

    log.write(create_records(0, 10), 0)
    run_until_drained(create_worker(log))
    delete_offsets()
    process_without_final_snapshot(log, create_records(10, 20))
    assert read_values_by_stream(log, "predictions") == compute_expected_output(create_records(0, 20))
    delete_offsets()
    with pytest.raises(RecoveryError, match="committed offset has expired"):
        run_until_drained(create_worker(log))
