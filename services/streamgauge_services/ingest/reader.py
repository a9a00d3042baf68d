"""Reads one cluster's outside topics for any number of streams, with one consumer.

It joins no group and commits no offsets, so it needs only read permission. A consumer has one position in
each partition, so streams whose positions are close share a fetch, and distant ones get time slices.
"""

import math
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from streamgauge.errors import SpecError
from streamgauge_services.config.ingest import IngestConfig
from streamgauge_services.ingest.offsets import OffsetTracker, TopicOffsets
from streamgauge_services.runtime.kafka.cluster import Cluster, to_consumer_record
from streamgauge_services.runtime.kafka.properties import ClientProperties, load_client_properties
from streamgauge_services.runtime.kafka.reader import CONSUMER_DEFAULTS, CONSUMER_REQUIRED
from streamgauge_services.runtime.records import ConsumerRecord

MAX_SHARED_DISTANCE = 20_000  # offsets that a stream waits for a fetch that is behind its position
TIME_SLICE_SECONDS = 1.0
_MAX_RECORDS = 5_000

type _Partition = tuple[str, int]


class Subscription(NamedTuple):
    stream: str
    topic: str
    partition: int


class FetchedBatch(NamedTuple):
    records: Sequence[ConsumerRecord]
    end_offset: int | None = None  # set if the partition has been read to its end
    log_start: int | None = None  # set if the partition no longer has the requested position


@dataclass
class _Fetch:
    position: int  # the next offset that the consumer returns
    start_time: float = math.inf  # of its time slice, which begins with its first message


class TopicReader:
    def __init__(self, properties: ClientProperties, topics: Iterable[str]) -> None:
        self._cluster, self._topics = Cluster(properties, "streamgauge-monitor"), sorted(set(topics))
        self.tracker = OffsetTracker(self._cluster, self._topics)
        self._consumer: Consumer | None = None
        self._fetches: dict[_Partition, _Fetch] = {}
        self._served_times: dict[Subscription, float] = {}

    def read_batches(
        self, positions: Mapping[Subscription, int]
    ) -> Iterator[tuple[Subscription, FetchedBatch]]:
        """Polls once. A subscription that is not in `positions` is paused. Errors go to `tracker`."""
        subscribers: dict[_Partition, dict[Subscription, int]] = defaultdict(dict)
        for subscription, position in positions.items():
            subscribers[subscription[1:]][subscription] = position
        messages: dict[Any, list[Message]] = defaultdict(list)
        try:
            for message in self._assign_partitions(subscribers).consume(_MAX_RECORDS, 0.02):
                messages[message.topic(), message.partition()].append(message)
        except KafkaException as error:
            self._fail_topics(self._topics, error.args[0])
        for key, group in messages.items():
            if key in self._fetches:
                yield from self._dispatch_messages(key, group, subscribers[key])
        for key in messages.keys() - subscribers.keys():
            # The client looks up the coordinator of the unused group.
            if (
                failure := messages[key][0].error()
            ) and failure.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
                self._fail_topics([key[0]] if key[0] in self._topics else self._topics, failure)

    def close(self) -> None:
        self._close_consumer()
        self.tracker.reset_offsets()

    def _close_consumer(self) -> None:
        if self._consumer:
            self._consumer.close()
        self._consumer, self._fetches = None, {}

    def _fail_topics(self, topics: Sequence[str], error: KafkaError) -> None:
        for topic in topics:
            self.tracker.record_error(topic, "read the topic", error)
        if len(topics) == len(self._topics):
            self._close_consumer()

    def _dispatch_messages(
        self, key: _Partition, messages: list[Message], positions: Mapping[Subscription, int]
    ) -> Iterator[tuple[Subscription, FetchedBatch]]:
        fetch, records = self._fetches[key], []
        fetch.start_time = min(fetch.start_time, time.monotonic())
        start_position, end_offset, failure = fetch.position, None, None
        for message in messages:
            if (error := message.error()) is None:
                records.append(to_consumer_record(message))
            elif error.code() == KafkaError._PARTITION_EOF:
                end_offset = message.offset()
            else:
                failure = error
                break
        if records:
            fetch.position = records[-1].offset + 1
        if end_offset is not None and end_offset < fetch.position:  # more records followed the EOF event
            end_offset = None
        fetch.position = end_offset or fetch.position
        log_start = None if failure is None else self._handle_fetch_error(key, failure)
        for subscription, position in positions.items():
            if start_position <= position <= fetch.position:
                index = bisect_left(records, position, key=attrgetter("offset"))
                yield subscription, FetchedBatch(records[index:], end_offset, log_start)

    def _handle_fetch_error(self, key: _Partition, error: KafkaError) -> int | None:
        """Unassigns the partition. Returns its log start if the fetch position was out of range."""
        try:
            del self._fetches[key]
            self._get_consumer().incremental_unassign([TopicPartition(*key)])
            if error.code() == KafkaError._AUTO_OFFSET_RESET:
                return self.tracker.fetch_log_start(*key)
        except KafkaException as exception:
            error = exception.args[0]
        self.tracker.record_error(key[0], "read the topic", error)
        return None

    def _get_consumer(self) -> Consumer:
        if self._consumer is None:
            unused_group = {"group.id": "streamgauge-monitor", "group.protocol": "classic"}
            required = CONSUMER_REQUIRED | unused_group | {"auto.offset.reset": "error"}
            self._consumer = self._cluster.create_client(Consumer, CONSUMER_DEFAULTS, required)
        return self._consumer

    def _assign_partitions(self, subscribers: Mapping[_Partition, Mapping[Subscription, int]]) -> Consumer:
        """A paused or repositioned partition is unassigned, and reassigned at a position, with no seek."""
        consumer, previous = self._get_consumer(), self._fetches
        self._fetches = {key: self._schedule_fetch(key, positions) for key, positions in subscribers.items()}
        if stopped := [key for key, fetch in previous.items() if self._fetches.get(key) is not fetch]:
            consumer.incremental_unassign([TopicPartition(*key) for key in stopped])
        if started := [key for key, fetch in self._fetches.items() if previous.get(key) is not fetch]:
            consumer.incremental_assign(
                [TopicPartition(*key, self._fetches[key].position) for key in started]
            )
        return consumer

    def _schedule_fetch(self, key: _Partition, positions: Mapping[Subscription, int]) -> _Fetch:
        """Keeps the current fetch, or starts one for the subscription that has waited longest."""
        fetch, now, waiting = self._fetches.get(key), time.monotonic(), list(positions)
        if fetch:
            served = {
                item for item in positions if 0 <= positions[item] - fetch.position <= MAX_SHARED_DISTANCE
            }
            self._served_times.update(dict.fromkeys(served, now))
            if len(served) == len(positions):
                return fetch
            if served:
                offsets = self.tracker.get_offsets(key[0])
                end_offset = offsets.ends.get(key[1], 0) if isinstance(offsets, TopicOffsets) else 0
                waiting = [item for item in waiting if item not in served and positions[item] < end_offset]
                is_busy = fetch.position < end_offset and now - fetch.start_time < TIME_SLICE_SECONDS
                if is_busy or not waiting:
                    return fetch
        target = positions[min(waiting, key=lambda item: self._served_times.get(item, 0.0))]
        return _Fetch(
            min(position for position in positions.values() if position >= target - MAX_SHARED_DISTANCE)
        )


def create_readers(configs: Sequence[IngestConfig]) -> dict[str, TopicReader]:
    """By stream. Streams with equal client properties share a reader."""
    groups: dict[frozenset[tuple[str, str]], list[IngestConfig]] = defaultdict(list)
    for config in configs:
        properties = load_client_properties(config.client_file, config.client, "STREAMGAUGE_OUTSIDE_CLIENT_")
        if config.kafka:
            properties["bootstrap.servers"] = config.kafka
        if not properties.get("bootstrap.servers"):
            raise SpecError(f"outside.kafka must name the cluster that has the topics of '{config.stream}'")
        groups[frozenset(properties.items())].append(config)
    readers: dict[str, TopicReader] = {}
    for items, group in groups.items():
        reader = TopicReader(ClientProperties(items), (topic for config in group for topic in config.topics))
        readers |= {config.stream: reader for config in group}
    return readers
