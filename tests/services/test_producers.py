"""Events from other people's clients, on a real broker."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from confluent_kafka import Producer

from streamgauge_services.classifier.step import ClassifierStep
from streamgauge_services.messages import predictions
from streamgauge_services.observability.prometheus import MetricsCollector
from streamgauge_services.observability.series import SERIES
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.workers import create_classifier_worker
from tests.evaluation.scoring.helpers import get_rows
from tests.servers.kafka import run_tool
from tests.servers.process import wait_until
from tests.services.helpers import create_events, create_rules, decode_predictions, to_consumer_records


def test_the_java_console_producer_and_a_default_client_reach_the_same_model(kafka, kafka_prefix):
    events, topic = create_events(600, "payments"), f"{kafka_prefix}.events"
    collector, stop = MetricsCollector(SERIES), Event()

    def sum_series(name):
        return sum(sample.value for sample in collector.collect_samples() if sample.name == name)

    with (
        open_log(LogSettings(kafka=kafka, prefix=kafka_prefix, partitions=7)) as log,
        ThreadPoolExecutor() as pool,
    ):
        log.prepare()
        lines = "".join(f"payments\t{json.dumps(event)}\n" for event in events[:300])
        options = ["--bootstrap-server", kafka, "--topic", topic, "--reader-property", "parse.key=true"]
        run_tool("ConsoleProducer", *options, stdin=lines)
        producer = Producer({"bootstrap.servers": kafka})
        for event in events[300:]:
            producer.produce(topic, json.dumps(event), "payments")
        assert producer.flush(60) == 0
        worker = pool.submit(create_classifier_worker(log, create_rules(), collector).run, stop)
        try:
            wait_until(lambda: worker.done() or sum_series("accepted_events_total") == 600, 300, "all events")
            # The two clients hash the key to different partitions, and Java's is home.
            assert sum_series("forwarded_records_total") == 300
        finally:
            stop.set()
        worker.result()
        scored = [predictions.decode(record)[1] for record in log.read("predictions")]
    assert get_rows(scored) == get_rows(
        decode_predictions(ClassifierStep(create_rules(), 0, 1).process(to_consumer_records(events)))
    )
