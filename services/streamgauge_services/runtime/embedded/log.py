"""The `Log` implementation for a local directory."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from threading import Event

from streamgauge_services.runtime.embedded.consumer import EmbeddedGroupConsumer, EmbeddedWriter
from streamgauge_services.runtime.embedded.database import FILE_NAME, Database
from streamgauge_services.runtime.log import GroupConsumer, Log, LogError, OffsetRange, ProducerRecord, Writer
from streamgauge_services.runtime.processor import Topic
from streamgauge_services.runtime.records import ConsumerRecord

MAX_BACKLOG_BYTES = 32 << 20
_READ_BYTES = 4 << 20

_BACKLOG_QUERY = """
    SELECT total(bytes - (
        SELECT bytes_before FROM records
        WHERE topic = p.topic AND partition = p.partition AND offset = coalesce(position, first)))
    FROM progress JOIN partitions AS p USING (topic, partition)"""


class EmbeddedLog(Log):
    def __init__(
        self,
        directory: Path,
        partition_count: int | None,
        retained_topics: Collection[Topic],
        is_temporary: bool,
    ) -> None:
        self._database = Database(directory, is_temporary)
        self._expected_partition_count = partition_count
        self._partition_count = 0
        self._retained_topics = retained_topics

    def prepare(self) -> None:
        self._database.create(self._expected_partition_count or 1)
        if self._expected_partition_count not in (None, count := self.get_partition_count("events")):
            raise LogError(
                f"the log in {self._database.path.parent} has {count} partitions, not "
                f"{self._expected_partition_count}; the number cannot change, since streams would move"
            )

    def get_partition_count(self, topic: Topic) -> int:
        self._partition_count = self._partition_count or len(self.get_offset_ranges(topic))
        return self._partition_count

    def get_offset_ranges(self, topic: Topic) -> list[OffsetRange]:
        return self._database.get_offset_ranges(topic)

    def create_writer(self, service: str) -> Writer:
        return EmbeddedWriter(self._database, service)

    def create_consumer(self, service: str, topic: Topic, worker_name: str | None) -> GroupConsumer:
        return EmbeddedGroupConsumer(self._database, service, topic, self._retained_topics)

    def append(self, records: Sequence[ProducerRecord]) -> None:
        with self._database.begin_transaction():
            self._database.insert_records(records)

    def read(
        self, topic: Topic, partition: int | None = None, from_end: bool = False, until: Event | None = None
    ) -> Iterator[ConsumerRecord]:
        return self._read_records(topic, self._get_start_offsets(topic, partition, from_end), until)

    def is_congested(self) -> bool:
        with self._database.lock_connection() as connection:
            return bool(connection.execute(_BACKLOG_QUERY).fetchone()[0] > MAX_BACKLOG_BYTES)

    def delete(self, services: Iterable[str]) -> None:
        self._database.delete_files()

    def close(self) -> None:
        self._database.close()

    def _read_records(
        self, topic: Topic, positions: dict[int, int], until: Event | None
    ) -> Iterator[ConsumerRecord]:
        while True:
            is_last_pass = until is None or until.is_set()
            commit_count = self._database.commit_count
            ranges = self.get_offset_ranges(topic)
            for partition, position in positions.items():
                end = ranges[partition].end
                while position < end and (
                    records := self._database.fetch_records(topic, partition, position, _READ_BYTES)
                ):
                    yield from records
                    position = records[-1].offset + 1
                positions[partition] = max(position, end)
            if is_last_pass:
                return
            self._database.wait_for_commit(commit_count, 1)


def check_directory(directory: Path, partition_count: int | None) -> str:
    """Describe the log in `directory` without creating one, or raise `LogError`."""
    nearest = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise LogError(f"{nearest} is not a writable directory")
    if not (directory / FILE_NAME).exists():
        return f"a log will be created in {directory}"
    with EmbeddedLog(directory, partition_count, (), is_temporary=False) as log:
        log.prepare()
        return f"{directory} holds a log; partitions: {log.get_partition_count('events')}"
