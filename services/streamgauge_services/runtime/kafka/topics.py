"""Creates and validates the topics, and fetches their offsets."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from streamgauge_services.runtime.kafka.cluster import MAX_MESSAGE_BYTES, REQUEST_SECONDS, Cluster
from streamgauge_services.runtime.log import (
    COMPACTED_TOPICS,
    TOPICS,
    LogError,
    OffsetRange,
    RetriableLogError,
)
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.processor import Topic

DEFAULT_PARTITION_COUNT = 6
MIN_RETENTION_MS = 3_600_000  # twelve times the maximum snapshot age
INPUT_TOPICS: tuple[Topic, ...] = ("events", "predictions")
_COPARTITIONED_TOPICS: tuple[Topic, ...] = (*INPUT_TOPICS, *COMPACTED_TOPICS)
_EARLIEST, _LATEST = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]
_MISSING_CODES = KafkaError.GROUP_ID_NOT_FOUND, KafkaError.UNKNOWN_TOPIC_OR_PART

# Small, short-lived segments, because a recovery reads every record that compaction has not yet removed.
_STATE_TUNING = {"segment.bytes": str(128 << 20), "segment.ms": "600000", "min.cleanable.dirty.ratio": "0.1"}
_CONFIG_REJECTION_CODES = KafkaError.INVALID_CONFIG, KafkaError.POLICY_VIOLATION

_logger = logging.getLogger(__name__)


class TopicManager:
    def __init__(self, cluster: Cluster, settings: LogSettings) -> None:
        self.admin = cluster.create_client(AdminClient, {}, {})
        self._cluster = cluster
        self._settings = settings
        self._names = {topic: settings.get_topic_name(topic) for topic in TOPICS}
        self._partition_counts: dict[Topic, int] = {}
        self._is_connected = False

    def ensure_connected(self) -> None:
        """Wait for the first response from a broker. A failed handshake ends the wait at once."""
        if self._is_connected:
            return
        self._cluster.last_error = None
        deadline = time.monotonic() + REQUEST_SECONDS
        while time.monotonic() < deadline and not self._cluster.is_handshake_rejected():
            with suppress(KafkaException):
                self.admin.list_topics(self._names["events"], timeout=1)
                self._is_connected = True
                return
            self.admin.poll(0)
        action = f"reach Kafka at {self._cluster.properties['bootstrap.servers']}"
        error = self._cluster.translate_error(
            action, self._cluster.last_error or KafkaError(KafkaError._TIMED_OUT)
        )
        if isinstance(error, RetriableLogError):
            error = RetriableLogError(
                f"{error}; check the address, security.protocol and the broker's status"
            )
        raise error

    def count_partitions(self, topic: Topic) -> int:
        """Return 0 if the topic does not exist."""
        if not self._partition_counts.get(topic):
            name = self._names[topic]
            with self._cluster.translate_errors(f"describe topic {name}"):
                metadata = self.admin.list_topics(name, timeout=REQUEST_SECONDS).topics[name]
                if metadata.error and metadata.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise KafkaException(metadata.error)
            self._partition_counts[topic] = len(metadata.partitions)
        return self._partition_counts[topic]

    def create_missing(self) -> None:
        if missing := [topic for topic in TOPICS if not self.count_partitions(topic)]:
            self.create_topics(missing)
        deadline = time.monotonic() + REQUEST_SECONDS
        while not all(map(self._has_leaders, missing)):
            if time.monotonic() > deadline:
                raise RetriableLogError("the new topics have no leaders yet")
            time.sleep(0.02)

    def create_topics(self, topics: Iterable[Topic], validate_only: bool = False) -> None:
        existing_count = next(filter(None, map(self.count_partitions, _COPARTITIONED_TOPICS)), None)
        count = existing_count or self._settings.partitions or DEFAULT_PARTITION_COUNT
        replication = self._settings.replication or -1
        candidates = {self._names[topic]: self._list_configs(topic) for topic in topics}
        while candidates:
            requests = [NewTopic(name, count, replication, config=c.pop(0)) for name, c in candidates.items()]
            futures = self.admin.create_topics(requests, request_timeout=30, validate_only=validate_only)
            for name, future in futures.items():
                error = exception.args[0] if (exception := future.exception()) else None
                if error is None or error.code() == KafkaError.TOPIC_ALREADY_EXISTS:  # created concurrently
                    del candidates[name]
                elif error.code() in _CONFIG_REJECTION_CODES and candidates[name]:
                    _logger.info("retrying without tuning keys", extra={"topic": name, "cause": error.str()})
                else:
                    raise self._cluster.translate_error(f"create topic {name}", error)

    def validate_existing(self) -> None:
        """Raise `LogError` with one line for each unsafe setting of an existing topic."""
        problems = []
        counts = {self._names[t]: count for t in _COPARTITIONED_TOPICS if (count := self.count_partitions(t))}
        if len({*counts.values(), self._settings.partitions} - {None}) > 1:
            actual = ", ".join(f"{name} has {count}" for name, count in counts.items())
            expected = self._settings.partitions or "the same number of"
            problems.append(
                f"these topics need {expected} partitions, but {actual}; the number cannot change, since "
                "streams would move: leave partitions unset, or use another prefix"
            )
        existing = [topic for topic in TOPICS if self.count_partitions(topic)]
        resources = {ConfigResource(ResourceType.TOPIC, self._names[topic]): topic for topic in existing}
        futures = (
            self.admin.describe_configs([*resources], request_timeout=REQUEST_SECONDS) if existing else {}
        )
        for resource, future in futures.items():
            with self._cluster.translate_errors(f"read the settings of topic {resource.name}"):
                config = {key: entry.value for key, entry in future.result().items()}
            for key, value, reason in _find_unsafe_settings(resources[resource], config):
                problems.append(f"topic {resource.name} has {key}={config[key]}, {reason}: set {key}={value}")
        if problems:
            raise LogError("\n".join(problems))

    def fetch_offset_ranges(self, topic: Topic) -> list[OffsetRange]:
        starts, ends = self._fetch_offsets(topic, _EARLIEST), self.fetch_end_offsets(topic)
        return list(map(OffsetRange, starts, ends, strict=False))

    def fetch_end_offsets(self, topic: Topic) -> list[int]:
        return self._fetch_offsets(topic, _LATEST)

    def fetch_committed_offsets(self, service: str, topic: Topic) -> dict[int, int]:
        group, name = self._settings.get_group_name(service), self._names[topic]
        request = [ConsumerGroupTopicPartitions(group)]
        with self._cluster.translate_errors(f"fetch the offsets of group {group}"):
            futures = self.admin.list_consumer_group_offsets(request, request_timeout=REQUEST_SECONDS)
            offsets = futures[group].result().topic_partitions
        return {item.partition: item.offset for item in offsets if item.topic == name and item.offset >= 0}

    def fetch_member_ids(self, group: str) -> set[str]:
        with self._cluster.translate_errors(f"describe group {group}"):
            futures = self.admin.describe_consumer_groups([group], request_timeout=REQUEST_SECONDS)
            return {member.member_id for member in futures[group].result().members}

    def fetch_stable_offsets(self, topic: Topic) -> list[int]:
        return self._fetch_offsets(topic, _LATEST, IsolationLevel.READ_COMMITTED)

    def delete_all(self, services: Iterable[str]) -> None:
        groups = [self._settings.get_group_name(service) for service in services]
        futures = self.admin.delete_consumer_groups(groups, request_timeout=30) if groups else {}
        futures = futures | self.admin.delete_topics([*self._names.values()], request_timeout=30)
        self._partition_counts.clear()
        for name, future in futures.items():
            if (error := future.exception()) and error.args[0].code() not in _MISSING_CODES:
                raise LogError(f"cannot delete {name}: {error.args[0].str()}")

    def _list_configs(self, topic: Topic) -> list[dict[str, str]]:
        """Return the configurations to try in turn, since managed clusters reject some optional keys."""
        required = {"cleanup.policy": "compact" if topic in COMPACTED_TOPICS else "delete"}
        required |= self._settings.topic_config.get(topic, {})
        sized = {"max.message.bytes": "1048588"} | required  # a default that is too small fails validation
        return [_STATE_TUNING | sized, sized, required] if topic in COMPACTED_TOPICS else [sized, required]

    def _fetch_offsets(
        self, topic: Topic, spec: OffsetSpec, isolation: IsolationLevel = IsolationLevel.READ_UNCOMMITTED
    ) -> list[int]:
        self.admin.poll(0)
        name = self._names[topic]
        request = {TopicPartition(name, index): spec for index in range(self.count_partitions(topic))}
        with self._cluster.translate_errors(f"fetch the offsets of topic {name}"):
            # Refresh the metadata, or the client keeps sending requests to a former leader.
            self.admin.list_topics(name, timeout=REQUEST_SECONDS)
            futures = self.admin.list_offsets(
                request, isolation_level=isolation, request_timeout=REQUEST_SECONDS
            )
            return [futures[partition].result().offset for partition in request]

    def _has_leaders(self, topic: Topic) -> bool:
        """A client that sends a request before each leader responds backs off for a long time."""
        try:
            return bool(self.count_partitions(topic) and self.fetch_offset_ranges(topic))
        except RetriableLogError:
            return False


def _find_unsafe_settings(topic: Topic, config: dict[str, str]) -> Iterator[tuple[str, object, str]]:
    policy = config["cleanup.policy"]
    if topic in COMPACTED_TOPICS and policy != "compact":
        yield "cleanup.policy", "compact", "so retention would delete snapshots that are still needed"
    if topic not in COMPACTED_TOPICS and "compact" in policy:
        yield "cleanup.policy", "delete", "so all but each stream's last record would be lost"
    if topic in INPUT_TOPICS and 0 <= int(config.get("retention.ms", -1)) < MIN_RETENTION_MS:
        yield "retention.ms", MIN_RETENTION_MS, "too short to replay from a snapshot"
    if int(config.get("max.message.bytes", MAX_MESSAGE_BYTES)) < MAX_MESSAGE_BYTES:
        yield "max.message.bytes", MAX_MESSAGE_BYTES, "too small for a block"
