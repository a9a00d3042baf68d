"""Writers and consumers of the embedded log. Only a service's newest one can commit."""

import time
from collections.abc import Collection, Mapping, Sequence, Set

from streamgauge_services.runtime.embedded.database import Database
from streamgauge_services.runtime.log import (
    FencedError,
    PartitionBatch,
    PartitionOffsets,
    PollResult,
    ProducerRecord,
)
from streamgauge_services.runtime.processor import Topic
from streamgauge_services.runtime.records import Records


class EmbeddedWriter:
    def __init__(self, database: Database, service: str) -> None:
        self._database = database
        self._service = service
        self._epoch: int | None = None

    def init_transactions(self) -> None:
        if self._epoch is None:
            with self._database.begin_transaction() as connection:
                connection.execute(
                    "INSERT INTO writers VALUES (?, 1) ON CONFLICT (service) DO UPDATE SET epoch = epoch + 1",
                    [self._service],
                )
                self._epoch = self._get_current_epoch()

    def commit(self, records: Sequence[ProducerRecord], offsets: Mapping[int, PartitionOffsets]) -> None:
        with self._database.begin_transaction():
            self._check_epoch()
            self._database.insert_records(records)
            self._store_offsets(offsets)

    def close(self) -> None:
        pass

    def _store_offsets(self, offsets: Mapping[int, PartitionOffsets]) -> None:
        """A plain writer has no input."""

    def _get_current_epoch(self) -> int:
        with self._database.lock_connection() as connection:
            query = "SELECT epoch FROM writers WHERE service = ?"
            return int(connection.execute(query, [self._service]).fetchone()[0])

    def _check_epoch(self) -> None:
        if self._get_current_epoch() != self._epoch:
            raise FencedError(
                f"a newer {self._service} has taken over {self._database.path.parent}; "
                "the embedded log supports one worker per service, and more require Kafka"
            )


class EmbeddedGroupConsumer(EmbeddedWriter):
    def __init__(
        self, database: Database, service: str, topic: Topic, retained_topics: Collection[Topic]
    ) -> None:
        super().__init__(database, service)
        self._topic = topic
        self._trims_input = topic not in retained_topics
        self._positions: dict[int, int] = {}
        self._assigned = frozenset(range(len(database.get_offset_ranges(topic))))
        with database.begin_transaction() as connection:  # producers now wait for this service
            keys = [(service, topic, partition) for partition in self._assigned]
            connection.executemany("INSERT OR IGNORE INTO progress VALUES (?, ?, ?, NULL, 0)", keys)

    def poll(self, timeout: float, max_bytes: int, paused: Set[int] = frozenset()) -> PollResult:
        deadline = time.monotonic() + timeout
        while True:
            commit_count = self._database.commit_count
            batches = self._fetch_batches(max_bytes, paused)
            # Checked after the fetch, since a successor may have trimmed unread records.
            self._check_epoch()
            if batches or (remaining := deadline - time.monotonic()) <= 0:
                return PollResult(self._assigned, frozenset(), batches)
            self._database.wait_for_commit(commit_count, remaining)

    def get_committed_offset(self, partition: int) -> int | None:
        with self._database.lock_connection() as connection:
            query = "SELECT position FROM progress WHERE service = ? AND partition = ?"
            position: int | None = connection.execute(query, [self._service, partition]).fetchone()[0]
        return position

    def seek(self, partition: int, offset: int) -> None:
        self._positions[partition] = offset

    def _fetch_batches(self, max_bytes: int, paused: Set[int]) -> dict[int, PartitionBatch]:
        ranges = self._database.get_offset_ranges(self._topic)
        lagging = {
            p: position
            for p, position in self._positions.items()
            if position < ranges[p].end and p not in paused
        }
        batches = {}
        for partition, position in lagging.items():
            if records := self._database.fetch_records(
                self._topic, partition, position, max_bytes // len(lagging)
            ):
                self._positions[partition] = records[-1].offset + 1
                size = sum(len(record.value or b"") for record in records)
                batches[partition] = PartitionBatch(
                    Records.from_iterable(records), self._positions[partition], size
                )
        return batches

    def _store_offsets(self, offsets: Mapping[int, PartitionOffsets]) -> None:
        """Store the offsets, and drop the records that no recovery can need."""
        with self._database.lock_connection() as connection:
            for partition, partition_offsets in offsets.items():
                connection.execute(
                    "UPDATE progress SET position = ?, snapshot = ? WHERE service = ? AND partition = ?",
                    [*partition_offsets, self._service, partition],
                )
                if self._trims_input:
                    where, key = "WHERE topic = ? AND partition = ?", [self._topic, partition]
                    (start,) = connection.execute(
                        f"SELECT min(snapshot) FROM progress {where}", key
                    ).fetchone()
                    connection.execute(f"DELETE FROM records {where} AND offset < ?", [*key, start])
                    connection.execute(f"UPDATE partitions SET first = max(first, ?) {where}", [start, *key])
