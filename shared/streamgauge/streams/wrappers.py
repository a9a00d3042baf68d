"""Sources that truncate or repeat another source."""

import dataclasses

import pyarrow as pa
import pyarrow.compute as pc

from streamgauge.schema.blocks import TIME
from streamgauge.serialization import State
from streamgauge.streams.source import Source

DEFAULT_EVENTS = 100_000


class LimitedSource(Source):
    """The first `event_count` events of a source. Late labels do not count as events."""

    def __init__(self, source: Source, event_count: int) -> None:
        self.source, self.diagnostics = source, source.diagnostics
        self._remaining_count = min(event_count, source.info.length or event_count)
        self.info = dataclasses.replace(source.info, length=self._remaining_count)

    def read(self, limit: int) -> pa.RecordBatch | None:
        block = self.source.read(min(limit, self._remaining_count)) if self._remaining_count else None
        if block is not None:
            self._remaining_count -= len(block) - block["features"].null_count
        return block

    def snapshot(self) -> State:
        return {"left": self._remaining_count, "source": self.source.snapshot()}

    def restore(self, state: State) -> None:
        self._remaining_count = state["left"]
        self.source.restore(state["source"])


def limit_source(source: Source, event_count: int | None = None) -> Source:
    """Without `event_count`, only an infinite source is truncated, at a length that includes its drifts."""
    if event_count is None and source.info.length is not None:
        return source
    min_lengths = [drift.end * 5 // 4 for drift in source.info.drifts or ()]
    return LimitedSource(source, event_count or max([DEFAULT_EVENTS, *min_lengths]))


class LoopedSource(Source):
    """A finite source, repeated indefinitely. Each iteration's times begin where the previous one's end."""

    def __init__(self, source: Source) -> None:
        self.source, self.diagnostics = source, source.diagnostics
        self._initial_cursor = source.snapshot()
        period = source.info.length if source.info.drifts else None
        self.info = dataclasses.replace(
            source.info, length=None, drift_period=period or source.info.drift_period
        )
        self._iteration = 0
        self._time_range: list[int] = []  # the minimum and maximum of the first iteration

    def read(self, limit: int) -> pa.RecordBatch | None:
        block = self.source.read(limit)
        if block is None:
            self.source.restore(self._initial_cursor)
            self._iteration += 1
            block = self.source.read(limit)
        if block is None or "time" not in block.schema.names:
            return block
        times = block["time"].view(pa.int64())
        if not self._iteration and times.null_count < len(times):
            bounds = [*self._time_range, *pc.min_max(times).as_py().values()]
            self._time_range = [min(bounds), max(bounds)]
        shift = self._iteration * (self._time_range[1] - self._time_range[0]) if self._time_range else 0
        return block.set_column(block.schema.names.index("time"), "time", pc.add(times, shift).view(TIME))

    def snapshot(self) -> State:
        return {"laps": self._iteration, "time_range": [*self._time_range], "source": self.source.snapshot()}

    def restore(self, state: State) -> None:
        self._iteration, self._time_range = state["laps"], list(state["time_range"])
        self.source.restore(state["source"])
