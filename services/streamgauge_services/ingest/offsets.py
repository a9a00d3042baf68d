"""Tracks the partitions and offsets of one cluster's outside topics, without blocking on any of them."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from streamgauge_services.runtime.kafka.cluster import REQUEST_SECONDS, Cluster
from streamgauge_services.runtime.log import LogError

RETRY_SECONDS = 2.0
_REFRESH_SECONDS = 0.5
_MAX_AGE_SECONDS = 5.0  # older end offsets could hide a backlog


class TopicOffsets(NamedTuple):
    """By partition. End offsets include open transactions."""

    starts: dict[int, int]
    ends: dict[int, int]
    request_time: float


class OffsetTracker:
    """Healthy topics share one query. A failed topic has its own, so that its timeouts delay no other."""

    def __init__(self, cluster: Cluster, topics: Collection[str]) -> None:
        self._cluster, self._topics = cluster, topics
        self._admin = cluster.create_client(AdminClient, {}, {})
        self.reset_offsets()

    def reset_offsets(self) -> None:
        self._offsets: dict[str, TopicOffsets] = {}
        self._errors: dict[str, LogError] = {}
        self._queries: dict[tuple[str, ...], Iterator[bool]] = {}
        self._due_times = dict.fromkeys(self._topics, 0.0)  # of the topics that have no query in flight

    def get_offsets(self, topic: str) -> TopicOffsets | LogError | None:
        """None while no recent offsets are known."""
        offsets = self._offsets.get(topic)
        is_recent = offsets and time.monotonic() - offsets.request_time < _MAX_AGE_SECONDS
        return self._errors.get(topic) or (offsets if is_recent else None)

    def refresh_offsets(self) -> None:
        """Starts the queries that are due, and advances those in flight."""
        now = time.monotonic()
        due_topics = [topic for topic, due_time in self._due_times.items() if due_time <= now]
        healthy_topics = tuple(topic for topic in due_topics if topic not in self._errors)
        for topics in (healthy_topics, *((topic,) for topic in due_topics if topic in self._errors)):
            if topics:
                self._queries[topics] = self._query_offsets(topics)
        for topic in due_topics:
            del self._due_times[topic]
        self._queries = {topics: query for topics, query in self._queries.items() if next(query, False)}

    def record_error(self, topic: str, action: str, error: KafkaError) -> None:
        """`topic` is unavailable until a query that starts `RETRY_SECONDS` from now succeeds."""
        self._admin.poll(0)
        if self._cluster.is_handshake_rejected() and error.code() == KafkaError._TIMED_OUT:
            error = self._cluster.last_error or error
        if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            self._errors[topic] = LogError(f"the outside cluster has no topic {topic}")
        elif error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            self._errors[topic] = LogError(
                f"cannot {action} {topic}; grant this user Read and Describe on it"
            )
        else:
            self._errors[topic] = self._cluster.translate_error(f"{action} {topic}", error)
        self._due_times[topic] = time.monotonic() + RETRY_SECONDS

    def _query_offsets(self, topics: tuple[str, ...]) -> Iterator[bool]:
        """A coroutine that yields True while a request is in flight."""
        descriptions = self._admin.describe_topics(
            TopicCollection(list(topics)), request_timeout=REQUEST_SECONDS
        )
        yield from _await_futures(descriptions.values())
        partitions = {}
        for topic, description in descriptions.items():
            try:
                partitions[topic] = [
                    TopicPartition(topic, item.id) for item in description.result().partitions
                ]
            except KafkaException as error:
                self.record_error(topic, "look up the topic", error.args[0])
        if not partitions:
            return
        request_time, keys = time.monotonic(), [key for items in partitions.values() for key in items]
        responses = [self._list_offsets(keys, spec) for spec in (OffsetSpec.earliest, OffsetSpec.latest)]
        yield from _await_futures([future for response in responses for future in response.values()])
        due_time = time.monotonic() + _REFRESH_SECONDS
        for topic, keys in partitions.items():
            try:
                starts, ends = (
                    {key.partition: response[key].result().offset for key in keys} for response in responses
                )
            except KafkaException as error:
                self.record_error(topic, "read the offsets of", error.args[0])
                continue
            if topic not in self._due_times:  # otherwise a read failed during this query
                self._offsets[topic] = TopicOffsets(starts, ends, request_time)
                self._due_times[topic] = due_time
                self._errors.pop(topic, None)

    def fetch_log_start(self, topic: str, partition: int) -> int:
        key = TopicPartition(topic, partition)
        return int(self._list_offsets([key], OffsetSpec.earliest)[key].result().offset)

    def _list_offsets(
        self, keys: list[TopicPartition], create_spec: Callable[[], OffsetSpec]
    ) -> dict[TopicPartition, Future[Any]]:
        return self._admin.list_offsets({key: create_spec() for key in keys}, request_timeout=REQUEST_SECONDS)


def _await_futures(futures: Iterable[Future[Any]]) -> Iterator[bool]:
    for future in futures:
        while not future.done():
            yield True
