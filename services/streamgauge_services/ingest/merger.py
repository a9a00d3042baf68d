"""Merges partitions into event-time order, with a cursor whose size does not depend on the buffer's.

Invariant: every record that has been read, and whose time is at most the watermark, has been released. The
cursor is therefore the watermark and, for each partition, its oldest buffered offset and its read position.
Progress in event time is estimated from quantiles of recent records, so a misdated record cannot move it.
"""

import heapq
import sys
from collections import OrderedDict, deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import NamedTuple

from streamgauge.serialization import State

MIN_TIME, MAX_TIME = -(2**62), 2**62
PAUSE_RECORD_COUNT = 100_000
_RECORD_OVERHEAD_BYTES = 300
_QUORUM = 10  # later records that confirm or contradict a jump in event time
_SAMPLE_SIZE = 101
_DAY = 86_400_000_000


class PartitionKey(NamedTuple):
    """Scores sort before labels, so that an event precedes a label with the same time."""

    is_labels: bool
    partition: int


@dataclass(slots=True)
class _PartitionBuffer:
    position: int | None = None  # the next offset to read; None is the log start
    replay_end: int = 0  # the position before the last restore
    sort_times: dict[int, int] = field(default_factory=dict)  # by offset, for records dated far in the past
    records: OrderedDict[int, tuple[int, bytes]] = field(default_factory=OrderedDict)  # offset: (time, event)
    recent_times: deque[int] = field(default_factory=lambda: deque(maxlen=_SAMPLE_SIZE))
    blocked_head: tuple[int, int] = (-1, 0)  # the oldest offset, and the read count when it was first ahead

    @property
    def is_replaying(self) -> bool:
        return (self.position or 0) < self.replay_end

    def estimate_time(self) -> int:
        """The median of the recent times."""
        times = sorted(self.recent_times)
        return times[len(times) // 2] if len(times) > 2 * _QUORUM else MIN_TIME

    def estimate_disorder(self) -> int:
        """The range over which recent records are shuffled; 0 if under a quarter of the steps go back."""
        steps = sorted(later - earlier for earlier, later in pairwise(self.recent_times))
        return max(0, -4 * steps[len(steps) // 4]) if steps else 0

    def is_far_in_the_past(self, time: int) -> bool:
        gap = min(self.recent_times) - time
        return len(self.recent_times) > _QUORUM and gap > _DAY and gap > self.estimate_disorder()


class EventTimeMerger:
    """All times and durations are in microseconds."""

    def __init__(self, lateness: int) -> None:
        self.lateness = lateness
        self.watermark = MIN_TIME
        self.partitions: dict[PartitionKey, _PartitionBuffer] = {}
        self.released_time = MIN_TIME  # a record older than this can no longer be released in order
        self._heap: list[tuple[int, PartitionKey, int]] = []  # may hold records that were released early
        self.buffered_bytes = self._read_count = 0

    @property
    def buffered_count(self) -> int:
        return sum(len(buffer.records) for buffer in self.partitions.values())

    @property
    def is_replaying(self) -> bool:
        return any(buffer.is_replaying for buffer in self.partitions.values())

    def add_partition(self, key: PartitionKey, position: int | None = None) -> None:
        self.partitions.setdefault(key, _PartitionBuffer(position))

    def get_positions(self) -> Mapping[PartitionKey, int | None]:
        return {key: buffer.position for key, buffer in self.partitions.items()}

    def advance_position(self, key: PartitionKey, position: int) -> bool:
        """Returns whether the offset before `position` is new, rather than replayed."""
        buffer = self.partitions[key]
        buffer.position = position
        return position > buffer.replay_end

    def add_record(self, key: PartitionKey, offset: int, time: int, event: bytes) -> None:
        buffer = self.partitions[key]
        buffer.position, recent = offset + 1, buffer.recent_times
        sort_time = time
        if offset < buffer.replay_end:
            sort_time = buffer.sort_times.get(offset, time)
        elif recent and time < recent[-1] - _DAY and buffer.is_far_in_the_past(time):
            sort_time = buffer.sort_times[offset] = recent[-1]  # keeps it in partition order
        recent.append(time)
        if offset >= buffer.replay_end or sort_time > self.watermark:
            buffer.records[offset] = sort_time, event
            heapq.heappush(self._heap, (sort_time, key, offset))
            self.buffered_bytes += len(event) + _RECORD_OVERHEAD_BYTES
            self._read_count += 1

    def release_events(
        self, lagging: Collection[PartitionKey], idle_time: int, max_bytes: int = sys.maxsize
    ) -> list[bytes]:
        """The events that no record within `lateness` can still precede, and the oldest beyond `max_bytes`.

        `lagging` partitions have unread records, so they hold back the others. If there are none, event time
        is assumed to have advanced by `idle_time`, the time since the last record was read.
        """
        is_replaying = self.is_replaying
        stream_time = self._estimate_stream_time() if self._heap else MIN_TIME
        tolerances = {
            key: self.lateness + buffer.estimate_disorder()
            for key, buffer in self.partitions.items()
            if buffer.records or key in lagging
        }
        if is_replaying:
            limit = MIN_TIME
        elif lagging:
            limit = min(self.partitions[key].estimate_time() - tolerances[key] for key in lagging) - 1
        else:
            limit = MAX_TIME if idle_time >= self.lateness else stream_time + idle_time - self.lateness
        events = list(self._pop_until(limit, tolerances, sys.maxsize if is_replaying else max_bytes))
        if events:
            self.released_time = min(self.watermark, stream_time)
        if not lagging and not is_replaying:
            events += self._pop_blocked_heads(stream_time)
        if not self.buffered_bytes and not is_replaying:
            # The cursor no longer covers any record, so even a watermark at a misdated time can be dropped.
            self.watermark, self._heap = MIN_TIME, []
        return events

    def _estimate_stream_time(self) -> int:
        """The latest time that `_QUORUM` other recent records have reached."""
        times = [
            time
            for buffer in self.partitions.values()
            for time in islice(reversed(buffer.recent_times), 2 * _QUORUM + 1)
        ]
        return sorted(times)[-_QUORUM - 1] if len(times) > _QUORUM else MIN_TIME

    def _pop_until(
        self, limit: int, tolerances: Mapping[PartitionKey, int], max_bytes: int
    ) -> Iterator[bytes]:
        heap, limit = self._heap, max(limit, self.watermark)
        while heap:
            time, key, offset = heap[0]
            if time > limit:
                if self.buffered_bytes <= max_bytes:
                    break
                limit = time
            heapq.heappop(heap)
            records = self.partitions[key].records
            if offset in records:
                while next(iter(records)) != offset and _is_head_misdated(records, time, tolerances[key]):
                    yield self._pop_record(records, next(iter(records)))
                if time > self.watermark:
                    self.watermark = time
                yield self._pop_record(records, offset)

    def _pop_blocked_heads(self, stream_time: int) -> Iterator[bytes]:
        """Releases records that stay ahead of the whole stream, where their own partition is too sparse."""
        for buffer in self.partitions.values():
            for offset, (time, _) in list(islice(buffer.records.items(), 1)):
                if time <= stream_time + self.lateness:
                    continue
                if buffer.blocked_head[0] != offset:
                    buffer.blocked_head = offset, self._read_count
                elif self._read_count - buffer.blocked_head[1] > 2 * _QUORUM:
                    yield self._pop_record(buffer.records, offset)

    def _pop_record(self, records: dict[int, tuple[int, bytes]], offset: int) -> bytes:
        event = records.pop(offset)[1]
        self.buffered_bytes -= len(event) + _RECORD_OVERHEAD_BYTES
        return event

    def select_paused_partitions(
        self, lagging: Collection[PartitionKey], max_bytes: int = sys.maxsize
    ) -> set[PartitionKey]:
        """The partitions to pause so that the buffer stops growing until the slowest has caught up."""
        if self.is_replaying:
            return {key for key, buffer in self.partitions.items() if not buffer.is_replaying}
        if self.buffered_count < PAUSE_RECORD_COUNT and self.buffered_bytes < max_bytes // 2:
            return set()
        times = {key: self.partitions[key].estimate_time() for key in lagging}
        min_time = min(times.values(), default=MIN_TIME)
        return {key for key, time in times.items() if time > min_time}

    def snapshot(self) -> State:
        cursors, sort_times = [], []
        for key, buffer in self.partitions.items():
            start = next(iter(buffer.records), buffer.position)
            cursors.append([*key, start, max(buffer.replay_end, buffer.position or 0)])
            buffer.sort_times = {
                offset: time for offset, time in buffer.sort_times.items() if offset >= (start or 0)
            }
            sort_times += [[*key, *item] for item in buffer.sort_times.items()]
        return {"watermark": self.watermark, "lanes": cursors, "sort_times": sort_times}

    def restore(self, state: State) -> None:
        self.watermark = state["watermark"]
        self.partitions = {PartitionKey(*row[:2]): _PartitionBuffer(*row[2:4]) for row in state["lanes"]}
        for is_labels, partition, offset, time in state["sort_times"]:
            self.partitions[PartitionKey(is_labels, partition)].sort_times[offset] = time


def _is_head_misdated(records: Mapping[int, tuple[int, bytes]], overtaking_time: int, tolerance: int) -> bool:
    """Whether the oldest record is over `tolerance` ahead of an overtaking record and most of the next."""
    values = iter(records.values())
    threshold = next(values)[0] - tolerance
    return (
        overtaking_time < threshold
        and sum(time < threshold for time, _ in islice(values, _QUORUM)) > _QUORUM // 2
    )
