"""The Kafka release that compose pins must not lose transaction markers."""

import signal
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.servers.kafka import VERSION, create_follower_settings


def test_commit_marker_reaches_offline_partition(start_broker):
    """Releases with KAFKA-20734 treat the partition as deleted, which blocks its readers permanently."""
    assert (
        f"image: apache/kafka:{VERSION}\n" in (Path(__file__).parents[2] / "docker-compose.yml").read_text()
    )
    coordinator = start_broker()
    cluster = {"bootstrap.servers": coordinator.address}
    producer, admin = Producer(cluster | {"transactional.id": "writer"}), AdminClient(cluster)
    producer.init_transactions(60)
    leader = start_broker(create_follower_settings(coordinator.settings, 2))
    admin.create_topics([NewTopic("offline", 1, replica_assignment=[[2]])])["offline"].result()

    producer.begin_transaction()
    producer.produce("offline", b"committed", partition=0)
    assert producer.flush(30) == 0
    leader.stop(signal.SIGTERM)
    producer.commit_transaction(30)
    leader.start()

    with Consumer(cluster | {"group.id": "reader", "enable.auto.commit": False}) as consumer:
        consumer.assign([TopicPartition("offline", 0, 0)])
        assert [message.value() for message in consumer.consume(1, 30)] == [b"committed"]
