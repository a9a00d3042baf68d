"""The `Log` implementation for a Kafka cluster."""

from collections.abc import Iterable, Iterator, Sequence
from threading import Event, Lock

from streamgauge_services.runtime.kafka import reader, writer
from streamgauge_services.runtime.kafka.backlog import BacklogTracker
from streamgauge_services.runtime.kafka.cluster import Cluster
from streamgauge_services.runtime.kafka.consumer import KafkaGroupConsumer
from streamgauge_services.runtime.kafka.topics import TopicManager
from streamgauge_services.runtime.log import GroupConsumer, Log, LogError, OffsetRange, ProducerRecord, Writer
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.processor import Topic
from streamgauge_services.runtime.records import ConsumerRecord


class KafkaLog(Log):
    def __init__(self, settings: LogSettings) -> None:
        self._settings = settings
        self._cluster = Cluster.from_settings(settings)
        self._topics = TopicManager(self._cluster, settings)
        self._backlog = BacklogTracker(self._topics)
        self._prepare_lock = Lock()
        self._is_prepared = False

    def prepare(self) -> None:
        with self._prepare_lock:
            if not self._is_prepared:
                self._topics.ensure_connected()
                self._topics.create_missing()
                self._topics.validate_existing()
                self._is_prepared = True

    def get_partition_count(self, topic: Topic) -> int:
        self._topics.ensure_connected()
        if count := self._topics.count_partitions(topic):
            return count
        raise LogError(f"there is no topic {self._settings.get_topic_name(topic)}; check the prefix")

    def get_offset_ranges(self, topic: Topic) -> list[OffsetRange]:
        self.get_partition_count(topic)
        return self._topics.fetch_offset_ranges(topic)

    def get_stable_offsets(self, topic: Topic) -> list[int]:
        return self._topics.fetch_stable_offsets(topic)

    def create_writer(self, service: str) -> Writer:
        return writer.KafkaWriter(self._cluster, self._settings, service, on_commit=self._backlog.add_records)

    def create_consumer(self, service: str, topic: Topic, worker_name: str | None) -> GroupConsumer:
        self.get_partition_count(topic)
        self._backlog.local_services.add(service)
        # A standalone worker does not join the group, so it and the members cannot fence each other.
        if worker_name is None and self._topics.fetch_member_ids(
            group := self._settings.get_group_name(service)
        ):
            raise LogError(f"services are already running in group {group}; stop them or change the prefix")
        return KafkaGroupConsumer(self._cluster, self._settings, self._topics, service, topic, worker_name)

    def append(self, records: Sequence[ProducerRecord]) -> None:
        writer.append_records(self._cluster, self._settings, records)

    def read(
        self, topic: Topic, partition: int | None = None, from_end: bool = False, until: Event | None = None
    ) -> Iterator[ConsumerRecord]:
        positions = self._get_start_offsets(topic, partition, from_end)
        group, name = self._settings.get_group_name("reader"), self._settings.get_topic_name(topic)
        return reader.read(
            self._cluster, group, name, positions, lambda: self.get_offset_ranges(topic), until
        )

    def delete(self, services: Iterable[str]) -> None:
        self._topics.ensure_connected()
        self._topics.delete_all(services)
        self._is_prepared = False

    def is_congested(self) -> bool:
        return self._backlog.is_congested()

    def close(self) -> None:
        """The admin client is destroyed with this object."""
