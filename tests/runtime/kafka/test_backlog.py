"""Back-pressure on Kafka."""

from threading import Event

import pytest

from streamgauge_services.observability.prometheus import MetricsCollector
from streamgauge_services.runtime import producer_runner
from streamgauge_services.runtime.kafka import backlog
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.worker import Worker
from tests.runtime.fake_services import (
    SERIES,
    ChecksumProcessor,
    create_producer_runner,
    run_in_thread,
    run_until_drained,
)
from tests.servers.process import wait_until

RECORD_COUNT, RECORD_BYTES = 300, 1000
STAGES = {"classifier": ("events", "predictions"), "metrics": ("predictions", "metrics")}


@pytest.fixture
def settings(kafka_settings, monkeypatch):
    monkeypatch.setattr(backlog, "MAX_BACKLOG_BYTES", 50 * RECORD_BYTES)
    monkeypatch.setattr(producer_runner, "MAX_BATCH_BYTES", 2)
    return kafka_settings


def create_stage(log, service):
    source, target = STAGES[service]
    return Worker(log, service, source, lambda *_: ChecksumProcessor(target), MetricsCollector(SERIES))


def count_records(log, topic):
    return len(list(log.read(topic)))


@pytest.mark.parametrize("is_local", [True, False])
@pytest.mark.parametrize(("stopped", "running"), [("classifier", "metrics"), ("metrics", "classifier")])
def test_producer_waits_for_stopped_service(log, settings, stopped, running, is_local):
    if is_local:
        log.create_consumer(stopped, STAGES[stopped][0], None).close()
    else:
        with open_log(settings) as other_process:
            run_until_drained(create_stage(other_process, stopped))
    producer = create_producer_runner(log, RECORD_COUNT, per_batch=10, padding=RECORD_BYTES)
    with run_in_thread(create_stage(log, running)), run_in_thread(producer):
        wait_until(lambda: count_records(log, "events") >= 50)
        Event().wait(1)
        assert count_records(log, "events") <= 60
        with run_in_thread(create_stage(log, stopped)):
            wait_until(lambda: count_records(log, "metrics") == RECORD_COUNT)


def test_producer_does_not_wait_for_services_that_have_never_run(log):
    run_until_drained(create_producer_runner(log, RECORD_COUNT, per_batch=10, padding=RECORD_BYTES))
    assert count_records(log, "events") == RECORD_COUNT
