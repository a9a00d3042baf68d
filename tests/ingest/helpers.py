import json
from collections import defaultdict
from datetime import UTC, datetime

from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from streamgauge.evaluation.settings import Settings
from streamgauge_services.config.ingest import IngestConfig
from streamgauge_services.ingest.decoding import RegistryCache
from streamgauge_services.ingest.mapping import create_mappers
from streamgauge_services.runtime.records import ConsumerRecord
from tests.servers.process import wait_until

NOON = datetime(2027, 1, 2, 12, tzinfo=UTC)
START_TIME = 1_700_000_000


def get_total(producer, name, **labels):
    """Sums a series of an `IngestProducer`, which must have been polled since the last call."""
    samples = [sample for part in producer.collect_samples().values() for sample in part]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def read_ids(producer, count):
    """The ids of at least `count` events, by stream."""
    ids = defaultdict(list)

    def poll_producer():
        for record in producer.produce_records():
            ids[record.stream].append(json.loads(record.value)["id"])
        return sum(map(len, ids.values())) >= count

    wait_until(poll_producer, 60, f"{count} events")
    return ids


def poll_until_started(producer, stream):
    """Returns the snapshot that has the first positions of `stream`."""

    def take_snapshot():
        assert producer.produce_records() == []
        parts = producer.snapshot()
        return parts[stream]["merge"]["lanes"] and parts

    return wait_until(take_snapshot)


def encode_datum(datum):
    """Returns bytes and headers; a tuple is those already."""
    if isinstance(datum, tuple):
        return datum
    return json.dumps(datum).encode() if isinstance(datum, dict) else datum, {}


class OutsideTopics:
    """A scores topic with 3 partitions and a labels topic with 2, on a real broker."""

    def __init__(self, kafka, prefix):
        self.kafka, self.names = kafka, [f"{prefix}-payment-scores", f"{prefix}-payment-outcomes"]
        self.admin, self.producer = (kind({"bootstrap.servers": kafka}) for kind in (AdminClient, Producer))
        for future in self.admin.create_topics(
            [NewTopic(self.names[0], 3), NewTopic(self.names[1], 2)]
        ).values():
            future.result()
        wait_until(self.has_leaders)

    def has_leaders(self):
        request = {
            TopicPartition(name, partition): OffsetSpec.latest()
            for name, count in zip(self.names, (3, 2), strict=True)
            for partition in range(count)
        }
        return not any(future.exception() for future in self.admin.list_offsets(request).values())

    def write_records(self, records, **options):
        for is_label, value, key in records:
            data, headers = encode_datum(value)
            self.producer.produce(self.names[is_label], data, key, headers=headers, **options)
        assert self.producer.flush(60) == 0

    def delete_records(self, is_label, end_offset):
        """Truncates partition 0, as retention would."""
        for future in self.admin.delete_records(
            [TopicPartition(self.names[is_label], 0, end_offset)]
        ).values():
            future.result()

    def create_config(self, paths, **settings):
        scores, labels = ({"topic": name} | paths for name in self.names)
        return {"kafka": self.kafka, "stream": "pay", "scores": scores, "labels": labels} | settings

    def close(self):
        for future in self.admin.delete_topics(self.names).values():
            future.result()


def create_mapper(side="scores", registry=None, models=("external",), **settings):
    """Returns a function from a record to its event. A value or key may come with its headers."""
    topics = {"scores": {"topic": "s"}, "labels": {"topic": "l"}}
    config = IngestConfig(stream="pay", registry=registry, **topics | {side: topics[side] | settings})
    mapper = create_mappers(config, Settings(models=models), RegistryCache())[side == "labels"]

    def map_record(value, key=b"key-1"):
        (data, value_headers), (key, key_headers) = encode_datum(value), encode_datum(key)
        record = ConsumerRecord(0, key, data, value_headers | key_headers, int(NOON.timestamp() * 1000))
        return json.loads(mapper.map_record(record).event)

    return map_record
