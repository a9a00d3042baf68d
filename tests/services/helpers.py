"""Drives the services' steps by hand, with no log."""

import json

from streamgauge.evaluation.settings import Settings
from streamgauge.serialization import from_bytes, to_bytes
from streamgauge_services.config.streams import StreamRules
from streamgauge_services.messages import predictions
from streamgauge_services.runtime.processor import OutputRecord
from streamgauge_services.runtime.records import ConsumerRecord


def create_rules(max_streams=100, **settings):
    return StreamRules(Settings(**{"models": ("nb",), "window": 50} | settings), max_streams=max_streams)


def to_consumer_records(items):
    """Records from a step's outputs, from JSON-ready objects, or from raw bytes."""
    records = []
    for offset, item in enumerate(items):
        if isinstance(item, OutputRecord):
            records.append(ConsumerRecord(offset, item.stream.encode(), item.value, item.headers, 0))
        else:
            value = json.dumps(item).encode() if isinstance(item, dict) else item
            records.append(ConsumerRecord(offset, None, value, {}, 0))
    return records


def filter_topic(topic, outputs):
    return [record for record in outputs if record.topic == topic]


def parse_json_records(topic, outputs):
    return [json.loads(record.value) for record in filter_topic(topic, outputs)]


def decode_predictions(outputs):
    return [
        predictions.decode(record)[1] for record in to_consumer_records(filter_topic("predictions", outputs))
    ]


def transfer_state(old, new):
    new.restore({name: from_bytes(to_bytes(part)) for name, part in old.snapshot().items()})
    return new


def collect_samples(step):
    """Its samples, by name and sorted label values."""
    samples = [sample for part in step.collect_samples().values() for sample in part]
    return {(s.name, *(value for _, value in sorted(s.labels.items()))): s.value for s in samples}


def create_events(count, stream="s"):
    return [
        {"stream": stream, "features": {"x": k % 4 + k % 7 / 3, "c": "ab"[k % 2]}, "label": int(k % 4 == 3)}
        for k in range(count)
    ]
