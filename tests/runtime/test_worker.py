"""Workers and producer runners, on both logs."""

import time
from contextlib import closing
from threading import Event

import numpy as np
import pytest

from streamgauge_services.observability.prometheus import MetricsCollector
from streamgauge_services.runtime import partition
from streamgauge_services.runtime.log import LogError, PartitionOffsets, ProducerRecord
from streamgauge_services.runtime.snapshots import RecoveryError, SnapshotStore
from streamgauge_services.runtime.supervisor import run_supervised
from streamgauge_services.runtime.worker import Worker
from tests.runtime.fake_services import (
    SERIES,
    ChecksumProcessor,
    compute_expected_output,
    create_producer_runner,
    create_records,
    create_worker,
    get_sample_value,
    read_snapshot_offset,
    read_values_by_stream,
    run_in_thread,
    run_until_drained,
)
from tests.servers.process import wait_until


class FailingProcessor(ChecksumProcessor):
    def process(self, records):
        if any(record.value == b"60" for record in records):
            raise RuntimeError("a bug")
        return super().process(records)


def commit_records(log, records):
    with closing(log.create_writer("test")) as writer:
        writer.init_transactions()
        writer.commit(records, {})


def test_supervised_pipeline_processes_all_records(log):
    collector = MetricsCollector(SERIES)
    last = Worker(log, "last", "predictions", lambda *_: ChecksumProcessor("metrics"), collector)
    run_supervised([create_producer_runner(log, 100, per_batch=30), create_worker(log), last], Event())
    first = [
        r._replace(stream=s, value=v)
        for r in create_records(0, 1)
        for s, vs in compute_expected_output(create_records(0, 100)).items()
        for v in vs
    ]
    assert read_values_by_stream(log, "metrics") == compute_expected_output(first)
    assert get_sample_value(collector, "seen_total", stream="a") == 17
    assert get_sample_value(collector, "records_in_total", service="last") == 100
    assert get_sample_value(collector, "latency_seconds_count", service="last") == 100


def test_clean_stop_requires_no_replay(log):
    for start in (0, 50):
        log.write(create_records(start, start + 50))
        collector = MetricsCollector(SERIES)
        run_until_drained(create_worker(log, collector=collector))
    assert read_values_by_stream(log, "predictions") == compute_expected_output(create_records(0, 100))
    assert get_sample_value(collector, "restores_total", service="chain") == 2
    assert get_sample_value(collector, "replayed_records_total", service="chain") == 0


def test_replay_emits_nothing_and_uncommitted_samples_are_not_published(log):
    collector = MetricsCollector(SERIES)
    with (
        pytest.raises(RuntimeError, match="a bug"),
        run_in_thread(create_worker(log, None, collector, FailingProcessor)) as first,
    ):
        wait_until(lambda: not first.unready_reason)
        log.write(create_records(0, 60))
        wait_until(lambda: get_sample_value(collector, "records_in_total", service="chain") == 60)
        log.write(create_records(60, 61))
        wait_until(lambda: first.unready_reason)
    assert get_sample_value(collector, "seen_total", stream="a") == 10
    collector = MetricsCollector(SERIES)
    run_until_drained(create_worker(log, collector=collector))
    assert read_values_by_stream(log, "predictions") == compute_expected_output(create_records(0, 61))
    assert get_sample_value(collector, "replayed_records_total", service="chain") == 60
    assert get_sample_value(collector, "records_in_total", service="chain") == 1


@pytest.mark.parametrize("needs_snapshot", [False, True])
def test_limit_batch_bounds_each_call_also_in_replay(log, needs_snapshot):
    batch_sizes = []

    class LimitedProcessor(ChecksumProcessor):
        def limit_batch(self, records):
            return 7

        def process(self, records):
            batch_sizes.append(len(records))
            self.needs_snapshot = needs_snapshot
            return super().process(records)

    crashing = create_worker(log, create_processor=LimitedProcessor)
    crashing._commit_final_snapshot = lambda consumer: None
    with run_in_thread(crashing):
        wait_until(lambda: not crashing.unready_reason)
        log.write(create_records(0, 40), 0)
        wait_until(lambda: len(list(log.read("predictions"))) == 40)
    log.write(create_records(40, 60), 0)
    collector = MetricsCollector(SERIES)
    run_until_drained(create_worker(log, collector=collector, create_processor=LimitedProcessor))
    assert read_values_by_stream(log, "predictions") == compute_expected_output(create_records(0, 60))
    assert max(batch_sizes) == 7
    assert get_sample_value(collector, "replayed_records_total", service="chain") == (
        0 if needs_snapshot else 40
    )


def test_backlog_of_one_partition_does_not_block_another(log):
    other_processed = Event()

    class SlowProcessor(ChecksumProcessor):
        def limit_batch(self, records):
            return len(records) if other_processed.is_set() else 1

        def process(self, records):
            if records[0].key == b"other":
                other_processed.set()
            other_processed.wait(0.2)
            return super().process(records)

    slow, other = create_records(0, 3000, ["slow"]), create_records(0, 1, ["other"])
    log.write(slow, 0)
    collector = MetricsCollector(SERIES)
    with run_in_thread(create_worker(log, collector=collector, create_processor=SlowProcessor)):
        wait_until(lambda: (get_sample_value(collector, "seen_total", stream="slow") or 0) >= 2)
        log.write(other, 1)
        assert other_processed.wait(15)
        wait_until(lambda: get_sample_value(collector, "seen_total", stream="slow") == 3000)
    assert read_values_by_stream(log, "predictions") == compute_expected_output(slow + other)


def test_idle_partition_renews_snapshot(log, monkeypatch):
    collector = MetricsCollector(SERIES)
    with run_in_thread(create_worker(log, collector=collector)) as runner:
        wait_until(lambda: not runner.unready_reason)
        log.write(create_records(0, 5), 0)
        wait_until(lambda: get_sample_value(collector, "records_in_total", service="chain") == 5)
        assert read_snapshot_offset(log) == 0
        monkeypatch.setattr(partition, "MAX_SNAPSHOT_AGE_SECONDS", 0.2)
        assert wait_until(lambda: read_snapshot_offset(log) == 5)


def test_data_age_resets_on_new_records(log):
    collector = MetricsCollector(SERIES)
    with run_in_thread(create_worker(log, collector=collector)):
        log.write(create_records(0, 2))
        wait_until(lambda: (get_sample_value(collector, "data_age_seconds", stream="a") or 0) > 0.3)
        written = time.monotonic()
        log.write(create_records(0, 1))
        wait_until(lambda: get_sample_value(collector, "seen_total", stream="a") == 2)
        assert get_sample_value(collector, "data_age_seconds", stream="a") <= time.monotonic() - written
        assert get_sample_value(collector, "data_age_seconds", stream="b") > 0.3


def test_snapshot_writes_changed_parts_and_deletes_surplus_chunks(log):
    large = np.random.default_rng(0).random(200_000)
    snapshots = SnapshotStore(log, "s", 1)
    commit_records(
        log,
        [*snapshots.encode_changes({"0/x": {"w": large}, "\ud800": {"n": 1}}), snapshots.encode_manifest(7)],
    )
    snapshots = SnapshotStore(log, "s", 1)
    assert np.array_equal(snapshots.load().parts["0/x"]["w"], large)
    changes = snapshots.encode_changes({"0/x": {"w": 2}, "\ud800": {"n": 1}})
    assert [(r.key, r.value is None) for r in changes] == [(b"s/%d/0/x" % n, n > 0) for n in range(3)]
    commit_records(log, [*changes, snapshots.encode_manifest(9)])
    assert SnapshotStore(log, "s", 1).load() == (9, False, {"0/x": {"w": 2}, "\ud800": {"n": 1}})
    assert SnapshotStore(log, "other", 1).load() is None


@pytest.mark.parametrize(
    ("key", "corrupt", "cause"),
    [
        (b"chain/0/a", lambda value: value[:-1] + bytes([value[-1] ^ 1]), "stream 'a' fails its checksum"),
        (b"chain/0/a", lambda value: None, "do not match the manifest"),
        (
            b"chain/manifest",
            lambda value: value.replace(b'"offset": 4', b'"offset": 3'),
            "do not match the manifest",
        ),
        (b"chain/manifest", lambda value: value[:20], "invalid manifest or key"),
        (b"chain/manifest", lambda value: value.replace(b'"format": 1', b'"format": 2'), "format 2.*upgrade"),
    ],
)
def test_corrupt_snapshot_raises(log, key, corrupt, cause):
    log.write(create_records(0, 4, ["a"]), 0)
    run_until_drained(create_worker(log))
    value = {record.key: record.value for record in log.read("state", 0)}[key]
    log.append([ProducerRecord("state", 0, key, corrupt(value), {})])
    with pytest.raises(LogError, match=cause):
        run_until_drained(create_worker(log))


def test_committed_offset_without_snapshot_raises(log):
    log.write(create_records(0, 4), 0)
    with closing(log.create_consumer("chain", "events", None)) as consumer:
        consumer.init_transactions()
        consumer.poll(0, 1)
        consumer.commit([], {0: PartitionOffsets(2, 0)})
    with pytest.raises(RecoveryError, match="holds no snapshot"):
        run_until_drained(create_worker(log))
