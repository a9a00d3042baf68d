"""The three stages implemented with River and confluent-kafka, with one JSON record per event.

Batches are committed in transactions, JSON goes through a compiled codec, and metrics are read once a window.
It keeps no snapshots and serves no Prometheus, which favours it.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from confluent_kafka import Consumer, Producer
from pydantic_core import from_json, to_json
from river import drift, metrics, tree, utils
from river.datasets import synth

WINDOW = 1_000
BATCH_SIZE = 20_000
MAX_RECORDS = 8_000  # per produce request


def run_generator(kafka: str, prefix: str, events: str, mode: str) -> None:
    """`mode` is `before` to encode all events before timing starts, or `live`."""
    producer = Producer({"bootstrap.servers": kafka, "linger.ms": 20, "enable.idempotence": True})
    producer.list_topics(topic := f"{prefix}.events")
    values: Iterable[bytes] = (
        to_json({"stream": "sea", "features": {"x1": x[0], "x2": x[1], "x3": x[2]}, "label": int(y)})
        for x, y in synth.SEA(seed=1, noise=0.1).take(int(events))
    )
    values = list(values) if mode == "before" else values
    print("ready", flush=True)
    sys.stdin.readline()
    for count, value in enumerate(values, 1):
        _send_record(producer, topic, value)
        if mode == "before" and count % MAX_RECORDS == 0:
            producer.flush()  # librdkafka would spin while more records waited behind these
    producer.flush()


def run_classifier(kafka: str, prefix: str) -> None:
    model = tree.HoeffdingTreeClassifier()

    def score_events(events: Iterable[Any]) -> Iterator[Any]:
        for event in events:
            scores = model.predict_proba_one(event["features"])
            model.learn_one(event["features"], event["label"])
            yield {"label": event["label"], "score": scores.get(1, 0.0)}

    _run_stage(kafka, prefix, "events", "predictions", score_events)


def run_metrics(kafka: str, prefix: str) -> None:
    auc = utils.Rolling(metrics.ROCAUC, window_size=WINDOW)
    gmean = utils.Rolling(metrics.GeometricMean, window_size=WINDOW)
    detector, event_count = drift.PageHinkley(), 0

    def compute_metrics(predictions: Iterable[Any]) -> Iterator[Any]:
        nonlocal event_count
        for prediction in predictions:
            label, predicted = prediction["label"], int(prediction["score"] > 0.5)
            auc.update(label, prediction["score"])
            gmean.update(label, predicted)
            detector.update(label != predicted)
            event_count += 1
            if event_count % WINDOW == 0:
                yield {"evaluated": event_count, "auc": float(auc.get()), "gmean": float(gmean.get())}

    _run_stage(kafka, prefix, "predictions", "metrics", compute_metrics)


def _run_stage(
    kafka: str, prefix: str, source: str, target: str, step: Callable[[Any], Iterator[Any]]
) -> None:
    connection = {"bootstrap.servers": kafka}
    consumer_options = {
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "fetch.queue.backoff.ms": 30,
    }
    consumer = Consumer(connection | consumer_options | {"group.id": f"{prefix}.{source}"})
    producer = Producer(connection | {"transactional.id": f"{prefix}.{target}", "linger.ms": 20})
    producer.init_transactions()
    consumer.subscribe([f"{prefix}.{source}"], on_assign=lambda *_: print("ready", flush=True))
    while True:
        if messages := consumer.consume(BATCH_SIZE, 0.1):
            producer.begin_transaction()
            for output in step(from_json(message.value()) for message in messages):
                _send_record(producer, f"{prefix}.{target}", to_json(output))
            positions = consumer.position(consumer.assignment())
            producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
            producer.commit_transaction()


def _send_record(producer: Producer, topic: str, value: bytes) -> None:
    while True:
        try:
            return producer.produce(topic, value, b"sea")
        except BufferError:
            producer.poll(0.01)


if __name__ == "__main__":
    stages = {"generator": run_generator, "classifier": run_classifier, "metrics": run_metrics}
    stages[sys.argv[1]](*sys.argv[2:])
