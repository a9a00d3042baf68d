"""Streams whose topics are forbidden, on a broker with an authorizer."""

import json

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from tests.ingest.helpers import get_total, read_ids
from tests.runtime.kafka.test_secure_cluster import broker, client_file, directory, grant_permissions  # noqa: F401
from tests.servers.process import wait_until


def test_a_forbidden_topic_stalls_only_its_stream_until_it_is_granted(broker, client_file, start_producer):  # noqa: F811
    streams, owner = ("allowed", "described", "hidden"), {"bootstrap.servers": broker.address}
    admin, writer = AdminClient(owner), Producer(owner)
    topics = ["allowed.scores", *(f"{stream}.labels" for stream in streams)]
    for future in admin.create_topics([NewTopic(topic, 1) for topic in topics]).values():
        future.result()
    for topic in topics:
        writer.produce(topic, json.dumps({"id": topic, "score": 1, "label": 1}), timestamp=1_700_000_000_000)
    assert writer.flush(60) == 0
    grant_permissions(broker, "allowed", "TOPIC", "READ")
    grant_permissions(broker, "described", "TOPIC", "DESCRIBE")
    shared = {"client_file": client_file, "lateness": "0.2s", "scores": {"topic": "allowed.scores"}}
    producer = start_producer(
        [shared | {"stream": name, "labels": {"topic": f"{name}.labels"}} for name in streams]
    )

    assert read_ids(producer, 2) == {"allowed": ["allowed.scores", "allowed.labels"]}
    wait_until(lambda: producer.produce_records() or get_total(producer, "outside_stalled") == 2, 30)
    for stream in streams[1:]:
        grant_permissions(broker, stream, "TOPIC", "READ")
        assert read_ids(producer, 2) == {stream: ["allowed.scores", f"{stream}.labels"]}
