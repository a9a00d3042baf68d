"""Back-pressure: tracks the bytes that a writer has committed and the services have not yet processed."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from streamgauge_services.runtime.kafka.topics import TopicManager
from streamgauge_services.runtime.log import ProducerRecord
from streamgauge_services.runtime.processor import Topic

MAX_BACKLOG_BYTES = 64 << 20
_SEGMENT_COUNT = 8  # offsets are fetched this many times per MAX_BACKLOG_BYTES written
_REFRESH_SECONDS = 0.05  # and at this interval while the backlog is over the limit
_STAGES: tuple[tuple[Topic, str], ...] = ("events", "classifier"), ("predictions", "metrics")


class _BacklogSegment(NamedTuple):
    stage: int
    partition: int
    end_offset: int | None  # of the stage's input partition, once it is known
    size: int  # in bytes of events


class BacklogTracker:
    """Counts only this process's records, so other producers' traffic cannot starve it."""

    def __init__(self, topics: TopicManager) -> None:
        self.local_services: set[str] = set()
        self._topics = topics
        self._written: Counter[int] = Counter()
        self._segments: list[_BacklogSegment] = []
        self._refresh_time = 0.0

    def add_records(self, records: Sequence[ProducerRecord]) -> None:
        for topic, partition, _, value, _, _ in records:
            if topic == "events" and value:
                self._written[partition] += len(value)

    def is_congested(self) -> bool:
        if self._written.total() > MAX_BACKLOG_BYTES // _SEGMENT_COUNT:
            self._segments += [_BacklogSegment(0, index, None, size) for index, size in self._written.items()]
            self._written.clear()
            self._refresh_segments()
        elif self._is_over_limit() and time.monotonic() - self._refresh_time > _REFRESH_SECONDS:
            self._refresh_segments()
        return self._is_over_limit()

    def _is_over_limit(self) -> bool:
        return sum(segment.size for segment in self._segments) > MAX_BACKLOG_BYTES

    def _refresh_segments(self) -> None:
        """Move each segment that its stage has processed to the next stage, and drop it after the last."""
        for stage, (topic, service) in enumerate(_STAGES):
            indexes = [index for index, segment in enumerate(self._segments) if segment.stage == stage]
            if not indexes:
                continue
            is_end_needed = any(self._segments[index].end_offset is None for index in indexes)
            ends = self._topics.fetch_end_offsets(topic) if is_end_needed else []
            committed = self._topics.fetch_committed_offsets(service, topic)
            # A service that has never run is not waited for, so a topic can be filled in advance.
            is_absent = not committed and service not in self.local_services
            for index in indexes:
                _, partition, end, size = self._segments[index]
                end = ends[partition] if end is None else end
                # The last offset is normally a transaction marker, which a consumer need not commit.
                is_done = is_absent or committed.get(partition, 0) >= end - 1
                self._segments[index] = _BacklogSegment(
                    stage + is_done, partition, None if is_done else end, size
                )
        self._segments = [segment for segment in self._segments if segment.stage < len(_STAGES)]
        self._refresh_time = time.monotonic()
