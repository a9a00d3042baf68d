"""The interface of a stream of events, generated or read from a file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from streamgauge.schema.blocks import BLOCK_VALUES, Feature
from streamgauge.serialization import State


class Drift(NamedTuple):
    """A true change, from the event at `start` to the one at `end`; they are equal if it is sudden.

    Examples
    --------
    >>> from streamgauge import streams
    >>> streams.open("sea:drifts=[5000]").info.drifts
    (Drift(start=5000, end=5000),)
    """

    start: int
    end: int


@dataclass(frozen=True, kw_only=True)
class StreamInfo:
    """A stream's metadata. Its fields are the JSON keys of the `start` record."""

    name: str
    features: tuple[Feature, ...]
    classes: tuple[str, ...]  # in code order, so the positive class is second
    label: str = "label"
    length: int | None = None  # None if endless or unknown
    drifts: tuple[Drift, ...] | None = None  # None if unknown; () if there is known to be none
    drift_period: int | None = None  # if set, `drifts` recur every so many events, for ever
    left_out: tuple[tuple[str, str], ...] = ()  # column and reason


@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    """How to read a source. Columns are given by name, or by number from 1."""

    label: str | None = None
    positive: str | None = None
    negative: str | None = None  # every other class is merged into the positive one
    assume_negative: str | None = None  # the class of unlabelled events, which a file need not mention
    classes: tuple[str, ...] = ()  # labels that are classes, whatever they look like
    missing_label: tuple[str, ...] = ()  # labels that mean "not known yet"
    requires_positive: bool = False  # refuse two classes of which neither is clearly the positive one
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()  # features that hold categories, whatever they look like
    columns: tuple[str, ...] = ()  # passed beside the features: scores, segments
    scores: tuple[str, ...] = ()  # those of `columns` that hold an external model's output
    versions: tuple[str, ...] = ()  # those of `columns` that hold an external model's version
    time: str | None = None
    encoding: str = "utf-8"
    shuffle: bool = False
    keep_order: bool = False
    seed: int = 1


class Diagnostics(NamedTuple):
    """Class counts and warnings from the first pass over a file. No result depends on it."""

    class_counts: tuple[int, ...] = ()  # in code order
    warnings: tuple[str, ...] = ()


class Source(ABC):
    """A cursor over a stream. Block boundaries never change the events."""

    info: StreamInfo
    diagnostics = Diagnostics()

    @abstractmethod
    def read(self, limit: int) -> pa.RecordBatch | None:
        """The next 1 to `limit` events, as made by `create_event_block`; None at the end."""

    @abstractmethod
    def snapshot(self) -> State:
        """The cursor. It is small, since it is written with every batch."""

    @abstractmethod
    def restore(self, state: State) -> None: ...

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        row_count = max(256, BLOCK_VALUES // (len(self.info.features) + 1))
        while (block := self.read(row_count)) is not None:
            yield block


class BufferedSource(Source):
    """A source that loads large blocks, and serves `read` from the remainder of the last one."""

    _row = 0  # the index of the next event
    _buffer: pa.RecordBatch | None = None

    @abstractmethod
    def _load_block(self) -> pa.RecordBatch | None:
        """Return a block that starts at `_row`, or None at the end."""

    def read(self, limit: int) -> pa.RecordBatch | None:
        self._buffer = self._buffer or self._load_block()
        if self._buffer is None:
            return None
        block, self._buffer = self._buffer[:limit], self._buffer[limit:]
        self._row += len(block)
        return block
