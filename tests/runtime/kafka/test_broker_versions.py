"""The services with default client settings, on the oldest and the newest supported Kafka."""

from contextlib import ExitStack

import pytest

from streamgauge_services.runtime import worker
from streamgauge_services.runtime.kafka import preflight
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from tests.faults.outputs import count_differences, find_mismatches
from tests.faults.pipeline import KafkaPipeline, create_drifting_sources
from tests.runtime.fake_services import (
    compute_expected_output,
    create_records,
    create_worker,
    read_values_by_stream,
    run_in_thread,
    run_until_drained,
)
from tests.runtime.kafka.helpers import get_failures
from tests.servers.kafka import OLDEST_VERSION, Broker
from tests.servers.process import wait_until


@pytest.fixture(scope="module")
def oldest_kafka(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka"), version=OLDEST_VERSION) as broker:
        yield broker.address


@pytest.mark.parametrize("broker_fixture", ["oldest_kafka", "kafka"])
def test_named_workers_match_reference_pipeline(request, broker_fixture, kafka_prefix, tmp_path):
    settings = {"kafka": request.getfixturevalue(broker_fixture), "prefix": kafka_prefix}
    with KafkaPipeline(tmp_path, settings | {"sources": create_drifting_sources(4, 4000)}) as pipeline:
        pipeline.wait_for_results()
        pipeline.scale_service("classifier", 2)
        assert get_failures(pipeline.config.log) == {}
        actual, expected = pipeline.stop_and_read_outputs()
    assert find_mismatches(actual, expected) == {}
    assert count_differences(actual, expected)["window results"]["expected"] > 0
    assert pipeline.unplanned_exits == 0


def test_standalone_worker_runs_on_oldest_kafka(oldest_kafka):
    with open_log(LogSettings(kafka=oldest_kafka, prefix="standalone")) as log:
        log.prepare()
        log.write(create_records(0, 30))
        run_until_drained(create_worker(log))
        assert read_values_by_stream(log, "predictions") == compute_expected_output(create_records(0, 30))
        log.delete(["chain"])


def test_unsupported_group_protocol_fails_preflight_and_readiness(oldest_kafka, monkeypatch, caplog):
    monkeypatch.setattr(preflight, "_JOIN_TIMEOUT_SECONDS", 2)
    monkeypatch.setattr(worker, "_JOIN_WARNING_SECONDS", 2)
    settings = LogSettings(kafka=oldest_kafka, prefix="kip-848", client={"group.protocol": "consumer"})
    assert "requires Kafka 4" in get_failures(settings)["group membership"]
    with open_log(settings) as log, run_in_thread(create_worker(log, "one")) as runner:
        wait_until(lambda: "has not joined its consumer group" in caplog.text)
        assert "has not joined its consumer group" in runner.unready_reason


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_member_without_partitions_is_ready(kafka, kafka_prefix, protocol):
    settings = LogSettings(
        kafka=kafka, prefix=kafka_prefix, partitions=1, client={"group.protocol": protocol}
    )
    assert get_failures(settings) == {}
    with open_log(settings) as log, run_in_thread(create_worker(log, "one")) as first:
        wait_until(lambda: first._partitions)
        with run_in_thread(create_worker(log, "two")) as second:
            wait_until(lambda: not first.unready_reason and not second.unready_reason, 30)
            assert len(first._partitions) + len(second._partitions) == 1


@pytest.mark.parametrize("is_rolling", [False, True])
def test_group_created_with_kip_848_keeps_offsets(kafka_settings, is_rolling):
    """The first release used KIP-848 by default."""
    old_settings = LogSettings(**kafka_settings.model_dump() | {"client": {"group.protocol": "consumer"}})
    with open_log(old_settings) as old_log, open_log(kafka_settings) as log, ExitStack() as new_workers:
        old_worker, new_worker = create_worker(old_log, "old"), create_worker(log, "new")
        old_worker._commit_final_snapshot = lambda _: None  # so that recovery requires the committed offsets
        with run_in_thread(old_worker):
            wait_until(lambda: len(old_worker._partitions) == 2 and not old_worker.unready_reason)
            log.write(create_records(0, 30))
            wait_until(lambda: len(list(log.read("predictions"))) == 30)
            if is_rolling:
                new_workers.enter_context(run_in_thread(new_worker))
                wait_until(lambda: new_worker._partitions)
        if not is_rolling:
            new_workers.enter_context(run_in_thread(new_worker))
        log.write(create_records(30, 60))
        wait_until(lambda: len(list(log.read("predictions"))) >= 60)
        assert read_values_by_stream(log, "predictions") == compute_expected_output(create_records(0, 60))
