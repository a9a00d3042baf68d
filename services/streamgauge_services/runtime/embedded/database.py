"""The tables of the embedded log, and transactions on them."""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Condition

from streamgauge_services.runtime.log import (
    COMPACTED_TOPICS,
    RECORD_OVERHEAD_BYTES,
    TOPICS,
    LogError,
    OffsetRange,
    ProducerRecord,
)
from streamgauge_services.runtime.processor import Topic
from streamgauge_services.runtime.records import ConsumerRecord

FORMAT = 1
FILE_NAME = "log.sqlite"
_POLL_INTERVAL_SECONDS = 0.02  # threads are notified, but another process's writes require polling

_TABLES = (
    """CREATE TABLE partitions (
        topic TEXT, partition INT, first INT DEFAULT 0, next INT DEFAULT 0, bytes INT DEFAULT 0,
        PRIMARY KEY (topic, partition))""",
    """CREATE TABLE records (
        topic TEXT, partition INT, offset INT, bytes_before INT, origin INT, key BLOB, headers TEXT,
        value BLOB, PRIMARY KEY (topic, partition, offset))""",
    "CREATE TABLE writers (service TEXT PRIMARY KEY, epoch INT)",
    """CREATE TABLE progress (
        service TEXT, topic TEXT, partition INT, position INT, snapshot INT,
        PRIMARY KEY (service, partition))""",
)


class Database:
    """One connection shared under a lock, so that no reader prevents the reuse of the WAL file."""

    def __init__(self, directory: Path, is_temporary: bool) -> None:
        self.path = directory / FILE_NAME
        self._is_temporary = is_temporary
        self._condition = Condition()
        self._connection: sqlite3.Connection | None = None
        self.commit_count = 0

    def create(self, partition_count: int) -> None:
        """Create the file and its tables if they do not exist."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self.path.exists():  # closing a second handle on the file would drop SQLite's locks
                self.path.touch()
        except OSError as error:
            raise LogError(f"cannot create a log in {self.path.parent}: {error.strerror}") from error
        with self.begin_transaction() as connection:
            if connection.execute("PRAGMA user_version").fetchone()[0] == 0:
                for table in _TABLES:
                    connection.execute(table)
                connection.execute(f"PRAGMA user_version = {FORMAT}")
            # A log of the first release lacks the blobs topic.
            partitions = range(len(self.get_offset_ranges("events")) or partition_count)
            keys = [(topic, partition) for topic in TOPICS for partition in partitions]
            connection.executemany("INSERT OR IGNORE INTO partitions (topic, partition) VALUES (?, ?)", keys)
            for topic in COMPACTED_TOPICS:
                connection.execute(
                    f"CREATE INDEX IF NOT EXISTS {topic}_keys ON records (partition, key)"
                    f" WHERE topic = '{topic}'"
                )

    @contextmanager
    def lock_connection(self) -> Iterator[sqlite3.Connection]:
        with self._condition:
            try:
                self._connection = self._connection or self._open_connection()
                yield self._connection
            except sqlite3.DatabaseError as error:
                raise LogError(f"cannot use the log {self.path}: {error}") from error

    @contextmanager
    def begin_transaction(self) -> Iterator[sqlite3.Connection]:
        with self.lock_connection() as connection:
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection
            self.commit_count += 1
            self._condition.notify_all()

    def wait_for_commit(self, commit_count: int, timeout: float) -> None:
        """Wait until a commit may have followed commit number `commit_count`."""
        with self._condition:
            self._condition.wait_for(
                lambda: self.commit_count != commit_count, min(timeout, _POLL_INTERVAL_SECONDS)
            )

    def get_offset_ranges(self, topic: Topic) -> list[OffsetRange]:
        with self.lock_connection() as connection:
            query = "SELECT first, next FROM partitions WHERE topic = ? ORDER BY partition"
            return [OffsetRange(*row) for row in connection.execute(query, [topic])]

    def fetch_records(
        self, topic: Topic, partition: int, offset: int, max_bytes: int
    ) -> list[ConsumerRecord]:
        """Return the records from `offset` up to the one that reaches `max_bytes`."""
        query = """SELECT offset, key, value, headers, origin FROM records
            WHERE topic = ? AND partition = ? AND offset >= ? ORDER BY offset"""
        records = []
        parameters = topic, partition, offset
        with self.lock_connection() as connection, closing(connection.execute(query, parameters)) as rows:
            for record_offset, key, value, text, origin_time in rows:
                headers = {name: header.encode("latin-1") for name, header in json.loads(text).items()}
                records.append(ConsumerRecord(record_offset, key, value, headers, origin_time))
                max_bytes -= len(value) + RECORD_OVERHEAD_BYTES
                if max_bytes <= 0:
                    break
        return records

    def insert_records(self, records: Sequence[ProducerRecord]) -> None:
        """Add records within the caller's transaction. A compacted topic keeps only each key's last value."""
        now = time.time_ns() // 1_000_000
        ends: dict[tuple[Topic, int], tuple[int, int]] = {}
        with self.lock_connection() as connection:
            for topic, partition, key, value, headers, origin_time in records:
                if topic in COMPACTED_TOPICS:
                    connection.execute(
                        f"DELETE FROM records INDEXED BY {topic}_keys"
                        f" WHERE topic = '{topic}' AND partition = ? AND key = ?",
                        [partition, key],
                    )
                if value is None:
                    continue
                partition_key = topic, partition
                query = "SELECT next, bytes FROM partitions WHERE topic = ? AND partition = ?"
                offset, bytes_before = (
                    ends.get(partition_key) or connection.execute(query, partition_key).fetchone()
                )
                text = json.dumps({name: header.decode("latin-1") for name, header in headers.items()})
                row = *partition_key, offset, bytes_before, origin_time or now, key, text, value
                connection.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
                ends[partition_key] = offset + 1, bytes_before + len(value)
            connection.executemany(
                "UPDATE partitions SET next = ?, bytes = ? WHERE topic = ? AND partition = ?",
                [(*end, *partition_key) for partition_key, end in ends.items()],
            )

    def close(self) -> None:
        with self._condition:
            if self._connection:
                self._connection.close()
            self._connection = None

    def delete_files(self) -> None:
        self.close()
        for suffix in ("", "-wal", "-shm"):
            self.path.with_name(FILE_NAME + suffix).unlink(missing_ok=True)

    def _open_connection(self) -> sqlite3.Connection:
        if not self.path.exists():
            raise LogError(f"there is no log in {self.path.parent}")
        connection = sqlite3.connect(self.path, timeout=60, isolation_level=None, check_same_thread=False)
        if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            connection.close()
            raise LogError(f"{self.path} has format {version}, and this release reads {FORMAT}: upgrade it")
        connection.execute("PRAGMA page_size = 32768")
        connection.execute("PRAGMA secure_delete = OFF")
        connection.execute(f"PRAGMA synchronous = {'OFF' if self._is_temporary else 'NORMAL'}")
        connection.execute(f"PRAGMA journal_size_limit = {64 << 20}")
        # Changing the journal mode does not wait for a process that is opening the same new file.
        for attempts_left in reversed(range(100)):
            try:
                connection.execute(f"PRAGMA journal_mode = {'MEMORY' if self._is_temporary else 'WAL'}")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not attempts_left:
                    raise
                time.sleep(_POLL_INTERVAL_SECONDS)
        return connection
