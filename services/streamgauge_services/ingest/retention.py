"""Finds the scores whose labels retention may have deleted, so that they are not assumed negative."""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from streamgauge.errors import InputError
from streamgauge_services.ingest.mapping import RecordMapper
from streamgauge_services.ingest.merger import MAX_TIME
from streamgauge_services.ingest.offsets import TopicOffsets
from streamgauge_services.ingest.reader import FetchedBatch

_SAMPLE_SIZE = 100
_MIN_OUTLIER_SAMPLE_SIZE = 10


class RetentionProbe:
    """Samples the oldest records in each partition of the labels topic whose log start is above 0."""

    def __init__(self, mapper: RecordMapper, offsets: TopicOffsets) -> None:
        self._mapper = mapper
        self._times: dict[int, list[int]] = {key: [] for key, start in offsets.starts.items() if start > 0}
        # The next offset of each partition whose sample is incomplete.
        self.positions = {
            key: offsets.starts[key] for key in self._times if offsets.starts[key] < offsets.ends[key]
        }

    def add_batch(self, partition: int, batch: FetchedBatch) -> None:
        times = self._times[partition]
        for record in batch.records:
            with suppress(InputError):
                if event := self._mapper.map_record(record):
                    times.append(event.time)
            self.positions[partition] = record.offset + 1
            if len(times) == _SAMPLE_SIZE:
                break
        if len(times) == _SAMPLE_SIZE or batch.end_offset is not None:
            del self.positions[partition]
        elif batch.log_start is not None:
            self.positions[partition] = batch.log_start
            times.clear()

    def estimate_cutoff(self, lateness: int) -> int | None:
        """The event time, in microseconds, from which no label was deleted; None if none ever was."""
        cutoffs = [estimate_partition_cutoff(times, lateness) for times in self._times.values()]
        return min(max(cutoffs), time.time_ns() // 1_000) if cutoffs else None


def estimate_partition_cutoff(times: Sequence[int], lateness: int) -> int:
    """A deleted record can be later than the oldest one left by as much as the partition is out of order."""
    if not times:
        return MAX_TIME
    if len(times) > _MIN_OUTLIER_SAMPLE_SIZE:
        _, low, *_, high, _ = sorted(times)
        if not low - (high - low) <= times[0] <= high + (high - low):
            times = times[1:]  # the oldest record is misdated
    # The largest backward step is ignored, since a single misdated record causes one.
    backward_steps = sorted(earlier - later for earlier, later in pairwise(times))[:-1]
    return times[0] + max(lateness, 2 * max(backward_steps, default=0))
