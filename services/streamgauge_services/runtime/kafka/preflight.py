"""Checks the connection, the topics and each permission that the services require."""

import time
from collections.abc import Iterator, Sequence

from confluent_kafka import (
    Consumer,
    KafkaError,
    Producer,
    TopicCollection,
    TopicPartition,
)

from streamgauge_services.runtime.kafka.cluster import REQUEST_SECONDS, Cluster, retry_call
from streamgauge_services.runtime.kafka.consumer import create_group_consumer
from streamgauge_services.runtime.kafka.topics import TopicManager
from streamgauge_services.runtime.log import GROUP_JOIN_HINT, TOPICS, LogError, RetriableLogError
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.preflight import CheckResult, run_check
from streamgauge_services.runtime.processor import Topic

_JOIN_TIMEOUT_SECONDS = 20.0
_NO_OFFSET_CODES = KafkaError._AUTO_OFFSET_RESET, KafkaError.UNKNOWN_TOPIC_OR_PART
_TOPIC_PERMISSIONS = {"READ": "Read", "WRITE": "Write", "DESCRIBE_CONFIGS": "DescribeConfigs"}
# A new cluster initializes its coordinators on the first request, and returns these meanwhile.
_COORDINATOR_LOADING_CODES = {KafkaError.NOT_COORDINATOR, KafkaError.COORDINATOR_LOAD_IN_PROGRESS}


class KafkaPreflight:
    def __init__(self, settings: LogSettings) -> None:
        self._settings = settings
        self._cluster = Cluster.from_settings(settings)
        self._topics = TopicManager(self._cluster, settings)
        self._readable_topic: str | None = None

    def run(self, services: Sequence[str]) -> Iterator[CheckResult]:
        yield (connection := run_check("connection", self._check_connection))
        if not connection.passed:
            return
        results = [run_check(self._settings.get_topic_name(t), self._check_topic, t) for t in TOPICS]
        yield from results
        if all(result.passed for result in results):
            yield run_check("topic settings", self._check_topic_settings)
        for service in services:
            yield run_check(service, self._check_transaction, service)
        yield run_check("group membership", self._check_group_join)

    def _check_connection(self) -> str:
        self._topics.ensure_connected()
        protocol = self._cluster.properties.get("security.protocol", "PLAINTEXT")
        return f"{self._cluster.properties['bootstrap.servers']} answers over {protocol}"

    def _check_topic(self, topic: Topic) -> str:
        name, admin = self._settings.get_topic_name(topic), self._topics.admin
        if not (count := self._topics.count_partitions(topic)):
            self._topics.create_topics([topic], validate_only=True)
            return "missing, and will be created; check again then, to test reading and writing"
        with self._cluster.translate_errors(f"describe topic {name}"):
            futures = admin.describe_topics(TopicCollection([name]), include_authorized_operations=True)
            description = futures[name].result()
        granted = {operation.name for operation in description.authorized_operations or ()}
        if granted and (missing := [text for key, text in _TOPIC_PERMISSIONS.items() if key not in granted]):
            raise LogError(f"grant this user {', '.join(missing)} on topic {name}")
        self._readable_topic = name
        return f"partitions: {count}, replicas: {len(description.partitions[0].replicas)}"

    def _check_topic_settings(self) -> str:
        self._topics.validate_existing()
        return "valid for the existing topics"

    def _check_transaction(self, service: str) -> str:
        """The transaction has its own id and is aborted, so running workers are unaffected."""
        group = self._settings.get_group_name(service)
        producer = self._cluster.create_client(Producer, {}, {"transactional.id": f"{group}.check"})
        try:
            with self._cluster.translate_errors("start transactions"):
                producer.init_transactions(2 * REQUEST_SECONDS)
        except RetriableLogError as error:
            raise LogError(
                f"{error}; with fewer than three brokers, lower their "
                "transaction.state.log.replication.factor and transaction.state.log.min.isr"
            ) from None
        consumer = self._cluster.create_client(Consumer, {}, {"group.id": group, "enable.auto.commit": False})
        offsets = [TopicPartition(self._readable_topic or self._settings.get_topic_name("events"), 0, 0)]
        with consumer, self._cluster.translate_errors(f"use group {group}"):
            retry_call(lambda: consumer.committed(offsets, REQUEST_SECONDS), _COORDINATOR_LOADING_CODES, 0.1)
            if self._readable_topic:
                producer.begin_transaction()
                try:
                    membership = consumer.consumer_group_metadata()
                    producer.send_offsets_to_transaction(offsets, membership, REQUEST_SECONDS)
                finally:
                    producer.abort_transaction(REQUEST_SECONDS)
        return "may use transactions and its group"

    def _check_group_join(self) -> str:
        """Join a separate group with a worker's settings."""
        protocol = self._cluster.properties.get("group.protocol", "classic")
        if protocol == "classic" and not self._readable_topic:
            return "not tested until a topic exists; every broker supports the classic protocol"
        group = self._settings.get_group_name("check")
        deadline = time.monotonic() + _JOIN_TIMEOUT_SECONDS
        with create_group_consumer(self._cluster, group) as consumer:
            consumer.subscribe([self._readable_topic or self._settings.get_topic_name("events")])
            while consumer.memberid() not in self._topics.fetch_member_ids(group):
                message = consumer.poll(0.2)
                if (
                    message is not None
                    and (error := message.error())
                    and error.code() not in _NO_OFFSET_CODES
                ):
                    raise self._cluster.translate_error(f"join group {group}", error)
                if time.monotonic() > deadline:
                    raise LogError(f"cannot join group {group}: timed out; {GROUP_JOIN_HINT}")
        return f"workers can join with the {protocol} protocol"
