"""The log interface that the runtime requires. Kafka and SQLite implement it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from threading import Event
from typing import NamedTuple, Protocol, Self, get_args

lazy from confluent_kafka import murmur2

from streamgauge.errors import StreamgaugeError
from streamgauge_services.runtime.processor import OutputRecord, Topic
from streamgauge_services.runtime.records import ConsumerRecord, Records

TOPICS: tuple[Topic, ...] = get_args(Topic)
COMPACTED_TOPICS: tuple[Topic, ...] = ("state", "blobs")
MAX_RECORD_BYTES = 1_000_000  # key, value and headers; a default broker accepts 1,048,588
RECORD_OVERHEAD_BYTES = 150  # approximate size of a record's Python objects, so tiny records fill a batch
STALL_SECONDS = 900  # a worker that spends longer on one batch is considered dead
OPEN_TRANSACTION_SECONDS = 90  # exceeds the time that a dead writer's transaction stays open
GROUP_JOIN_HINT = "check the group coordinator; the client property group.protocol=consumer requires Kafka 4"
HANGING_TRANSACTION_HINT = "`kafka-transactions.sh find-hanging` lists transactions that will never end"


class LogError(StreamgaugeError):
    """A log failure that requires an operator's action."""


class RetriableLogError(LogError):
    """A transient failure. In-memory state may be ahead of the log, and must be recovered."""


class FencedError(LogError):
    """A newer process has taken over this writer's identity."""


class ProducerRecord(NamedTuple):
    """A record with its topic and partition. On a compacted topic, a value of None deletes the key."""

    topic: Topic
    partition: int
    key: bytes
    value: bytes | None
    headers: Mapping[str, bytes]
    origin_time: int | None = None  # when the source event entered the pipeline, in milliseconds


class PartitionOffsets(NamedTuple):
    position: int  # of the next input record to process
    snapshot: int  # of the first input record that a recovery would replay


class OffsetRange(NamedTuple):
    """A partition's first retained offset, and the next offset to be assigned."""

    start: int
    end: int


class PartitionBatch(NamedTuple):
    """Consecutive records of one partition. Offsets have gaps, so `position` may be far past the last."""

    records: Records
    position: int
    value_bytes: int


class PollResult(NamedTuple):
    assigned: frozenset[int]
    lost: frozenset[int]  # since the last poll, even if reassigned: another worker may have owned them
    batches: Mapping[int, PartitionBatch]
    has_joined: bool = True  # its group; a member can have joined and be assigned no partition


class Writer(Protocol):
    def init_transactions(self) -> None:
        """Fence earlier writers of this name and end their transactions. Call it before any recovery."""

    def commit(self, records: Sequence[ProducerRecord], offsets: Mapping[int, PartitionOffsets]) -> None:
        """Store `records` and `offsets` atomically. After `RetriableLogError`, the outcome is unknown."""

    def close(self) -> None: ...


class GroupConsumer(Writer, Protocol):
    """A writer that also reads its assigned partitions of one topic."""

    def poll(self, timeout: float, max_bytes: int, paused: Set[int] = frozenset()) -> PollResult:
        """Wait for a record, then return those buffered. Skip partitions in `paused` or before `seek`."""

    def get_committed_offset(self, partition: int) -> int | None: ...

    def seek(self, partition: int, offset: int) -> None: ...


class Log(ABC):
    """The topics of one pipeline. Threads may share a log, but not its writers."""

    @abstractmethod
    def prepare(self) -> None:
        """Create missing topics, and validate existing ones."""

    @abstractmethod
    def get_partition_count(self, topic: Topic) -> int: ...

    @abstractmethod
    def get_offset_ranges(self, topic: Topic) -> list[OffsetRange]:
        """Return each partition's offset range, including open transactions."""

    @abstractmethod
    def create_writer(self, service: str) -> Writer:
        """Create the only writer of a service that has no input."""

    @abstractmethod
    def create_consumer(self, service: str, topic: Topic, worker_name: str | None) -> GroupConsumer:
        """Join the service's group as `worker_name`; with None, consume every partition with no group."""

    @abstractmethod
    def append(self, records: Sequence[ProducerRecord]) -> None:
        """Write without a transaction, as an external producer does."""

    @abstractmethod
    def read(
        self, topic: Topic, partition: int | None = None, from_end: bool = False, until: Event | None = None
    ) -> Iterator[ConsumerRecord]:
        """Yield committed records up to the current end, or up to the end at the time `until` is set."""

    @abstractmethod
    def delete(self, services: Iterable[str]) -> None:
        """Delete the topics, and the committed offsets of `services`."""

    @abstractmethod
    def is_congested(self) -> bool:
        """Return whether a producer should wait for the consumers."""

    @abstractmethod
    def close(self) -> None: ...

    def get_stable_offsets(self, topic: Topic) -> list[int]:
        """Return each partition's end offset, or the start of its first open transaction."""
        return [end for _, end in self.get_offset_ranges(topic)]

    def route_record(self, record: OutputRecord, origin_time: int | None = None) -> ProducerRecord:
        topic, stream, value, headers = record
        key = encode_key(stream)
        size = len(key) + len(value) + sum(len(name) + len(text) for name, text in headers.items())
        if size > MAX_RECORD_BYTES:
            raise LogError(
                f"a record of stream {stream[:100]!r} for the {topic} topic has {size:,} bytes; "
                f"the limit is {MAX_RECORD_BYTES:,}"
            )
        partition = get_home_partition(stream, self.get_partition_count(topic))
        return ProducerRecord(topic, partition, key, value, headers, origin_time)

    def write(self, records: Iterable[OutputRecord], partition: int | None = None) -> None:
        """Append `records` to their streams' home partitions, or all to `partition`."""
        routed = [self.route_record(record) for record in records]
        self.append(routed if partition is None else [r._replace(partition=partition) for r in routed])

    def _get_start_offsets(self, topic: Topic, partition: int | None, from_end: bool) -> dict[int, int]:
        ranges = enumerate(self.get_offset_ranges(topic))
        return {
            index: end if from_end else start for index, (start, end) in ranges if partition in (None, index)
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def encode_key(stream: str) -> bytes:
    return stream.encode(errors="surrogatepass")  # JSON can encode a lone surrogate


def get_home_partition(stream: str, partition_count: int) -> int:
    """Return the partition that Kafka's Java client selects for the key `stream`."""
    # The embedded log has one partition by default, and then does not import the Kafka client.
    return murmur2(encode_key(stream), partition_count) if partition_count > 1 else 0
