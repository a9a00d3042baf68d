"""A worker's consumer and transactional producer on Kafka."""

import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Set
from functools import partial
from itertools import compress, groupby

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)

from streamgauge_services.runtime.kafka.cluster import REQUEST_SECONDS, Cluster, retry_call, to_records
from streamgauge_services.runtime.kafka.reader import CONSUMER_DEFAULTS, CONSUMER_REQUIRED
from streamgauge_services.runtime.kafka.topics import TopicManager
from streamgauge_services.runtime.kafka.writer import KafkaWriter, call_with_timeout
from streamgauge_services.runtime.log import (
    GROUP_JOIN_HINT,
    HANGING_TRANSACTION_HINT,
    RECORD_OVERHEAD_BYTES,
    STALL_SECONDS,
    LogError,
    PartitionBatch,
    PartitionOffsets,
    PollResult,
    RetriableLogError,
)
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.processor import Topic
from streamgauge_services.runtime.records import Records

_MAX_CONSUME_COUNT = 1024  # the messages stay in the CPU cache while they are converted


def create_group_consumer(cluster: Cluster, group: str, is_standalone: bool = False) -> Consumer:
    """The classic protocol is the default: a broker without KIP-848 leaves its clients retrying silently."""
    defaults = CONSUMER_DEFAULTS | {
        "max.poll.interval.ms": STALL_SECONDS * 1000,
        "session.timeout.ms": 10_000,
    }
    required = CONSUMER_REQUIRED | {
        "group.id": group,
        "group.instance.id": None,
        "auto.offset.reset": "error",
    }
    if cluster.properties.get("group.protocol") == "consumer" and not is_standalone:
        # Under KIP-848 the broker sets these.
        required |= dict.fromkeys(
            ["session.timeout.ms", "heartbeat.interval.ms", "partition.assignment.strategy"]
        )
    else:
        required |= {"group.protocol": "classic", "partition.assignment.strategy": "cooperative-sticky"}
    return cluster.create_client(Consumer, defaults, required)


class KafkaGroupConsumer(KafkaWriter):
    def __init__(
        self,
        cluster: Cluster,
        settings: LogSettings,
        topics: TopicManager,
        service: str,
        topic: Topic,
        worker_name: str | None,
    ) -> None:
        super().__init__(cluster, settings, service, worker_name)
        self._topic = settings.get_topic_name(topic)
        self._topics, self._group = topics, settings.get_group_name(service)
        self._partition_count = partition_count = topics.count_partitions(topic)
        self._assigned: set[int] = set()
        self._lost: set[int] = set()
        self._paused: set[int] = set()
        self._positions: dict[int, int] = {}  # set by `seek`
        self._records: dict[int, Records] = defaultdict(Records)
        self._value_bytes: Counter[int] = Counter()

        self._has_joined = False
        self._membership_check_time = time.monotonic()
        self._consumer = create_group_consumer(cluster, self._group, self._is_standalone)
        if self._is_standalone:
            self._on_assign(self._consumer, [TopicPartition(self._topic, i) for i in range(partition_count)])
        else:
            self._consumer.subscribe(
                [self._topic], on_assign=self._on_assign, on_revoke=self._on_revoke, on_lost=self._on_lost
            )

    def poll(self, timeout: float, max_bytes: int, paused: Set[int] = frozenset()) -> PollResult:
        self._check_membership()
        # A commit uses the group metadata from before its records were consumed. Metadata read at commit
        # time could be that of a member that has left the group, which Kafka does not validate.
        self._group_metadata = self._consumer.consumer_group_metadata()
        previous_positions = dict(self._positions)
        self._records.clear()
        self._value_bytes.clear()
        count = 0
        with self._cluster.translate_errors(f"read topic {self._topic}"):
            self._set_paused(paused)
            messages = self._consumer.consume(1, timeout)
            while messages:
                self._add_messages(messages)
                count += len(messages)
                size = RECORD_OVERHEAD_BYTES * count + self._value_bytes.total()
                if size >= max_bytes:
                    break
                capacity = (max_bytes - size) * count // size
                messages = self._consumer.consume(max(1, min(capacity, 2 * count, _MAX_CONSUME_COUNT)), 0)
        batches = {
            index: PartitionBatch(self._records[index], position, self._value_bytes[index])
            for index, position in self._positions.items()
            if position != previous_positions[index]
        }
        lost, self._lost = frozenset(self._lost), set()
        return PollResult(frozenset(self._assigned), lost, batches, self._has_joined)

    def get_committed_offset(self, partition: int) -> int | None:
        """Under `read_committed`, this waits for any open transaction that includes the offset."""
        try:
            with self._cluster.translate_errors(f"fetch the committed offset of {self._topic}"):
                (result,) = self._consumer.committed(
                    [TopicPartition(self._topic, partition)], 6 * REQUEST_SECONDS
                )
                if result.error:
                    raise KafkaException(result.error)
        except RetriableLogError as error:
            hint = f"a broker is down, or a transaction is open; {HANGING_TRANSACTION_HINT}"
            raise RetriableLogError(f"{error}; {hint}") from None
        return result.offset if result.offset >= 0 else None

    def seek(self, partition: int, offset: int) -> None:
        target = TopicPartition(self._topic, partition, offset)
        with self._cluster.translate_errors(f"seek in topic {self._topic}"):
            # A new assignment starts asynchronously.
            retry_call(lambda: self._consumer.seek(target), {KafkaError._STATE}, 0.002)
        self._positions[partition] = offset

    def close(self) -> None:
        super().close()
        self._consumer.close()

    def _send_offsets(self, producer: Producer, offsets: Mapping[int, PartitionOffsets]) -> None:
        positions = [TopicPartition(self._topic, index, item.position) for index, item in offsets.items()]
        # librdkafka 2.16 ignores this call's timeout after the group coordinator has restarted.
        # An abandoned call is harmless: its producer never commits, and the next producer fences it.
        send = partial(producer.send_offsets_to_transaction, positions, self._group_metadata)
        call_with_timeout(send, self._timeout)

    def _check_membership(self) -> None:
        """Under KIP-848, `on_assign` is not called for a member that is assigned no partition."""
        is_kip_848 = self._cluster.properties.get("group.protocol") == "consumer"
        if is_kip_848 and not self._has_joined and time.monotonic() - self._membership_check_time > 1:
            self._has_joined = self._consumer.memberid() in self._topics.fetch_member_ids(self._group)
            self._membership_check_time = time.monotonic()

    def _set_paused(self, paused: Set[int]) -> None:
        for index in paused - self._paused:
            self._consumer.pause([TopicPartition(self._topic, index)])
        for index in self._paused - paused:
            self.seek(index, self._positions[index])  # pausing discarded the prefetched records
            self._consumer.resume([TopicPartition(self._topic, index)])
        self._paused = set(paused)

    def _add_messages(self, messages: list[Message]) -> None:
        """Split `messages` into runs of one partition, which are converted in bulk, and single errors."""
        for _, group in groupby(messages, Message.partition):
            run = list(group)
            errors, start = list(map(Message.error, run)), 0
            for index in compress(range(len(run)), errors) if any(errors) else ():
                self._add_run(run[start:index])
                self._add_run([run[index]])
                start = index + 1
            self._add_run(run[start:])

    def _add_run(self, run: list[Message]) -> None:
        if not run:
            return
        index, error = run[0].partition(), run[0].error()
        position = None if index is None or index in self._paused else self._positions.get(index)
        if error is not None and error.code() != KafkaError._PARTITION_EOF:
            self._handle_error(error, has_position=position is not None)
        elif index is not None and position is not None:
            unread = run[bisect_left(run, position, key=lambda message: message.offset() or 0) :]
            if unread and error is None:
                self._records[index].extend(to_records(unread))
                self._value_bytes[index] += sum(map(len, unread))
            if unread:
                # An EOF's offset is past the transaction markers, which are never delivered.
                self._positions[index] = (unread[-1].offset() or 0) + (error is None)

    def _handle_error(self, error: KafkaError, has_position: bool) -> None:
        if error.code() == KafkaError._MAX_POLL_EXCEEDED:  # also reported through `on_lost`
            return
        if error.code() == KafkaError._AUTO_OFFSET_RESET and not has_position:
            return
        log_error = self._cluster.translate_error(f"read topic {self._topic}", error)
        if isinstance(log_error, RetriableLogError) and (error.fatal() or error.code() == KafkaError._FATAL):
            raise LogError(f"{log_error}; {GROUP_JOIN_HINT}")
        raise log_error

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        indexes = [item.partition for item in partitions]
        if any(index >= self._partition_count for index in indexes):
            raise LogError(f"partitions were added to topic {self._topic}, which would move its streams")
        consumer.incremental_assign([TopicPartition(self._topic, i, OFFSET_BEGINNING) for i in indexes])
        self._assigned.update(indexes)
        self._has_joined = True
        self._group_metadata = consumer.consumer_group_metadata()

    def _on_lost(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._has_joined = False
        self._on_revoke(consumer, partitions)

    def _on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # librdkafka would keep a partition paused when it is assigned again.
        consumer.resume([item for item in partitions if item.partition in self._paused])
        for index in (item.partition for item in partitions):
            self._paused.discard(index)
            self._assigned.discard(index)
            self._lost.add(index)
            self._positions.pop(index, None)
