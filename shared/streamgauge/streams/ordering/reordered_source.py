"""An external sort of a finite source: by event time, by a seeded random key, or by both."""

import mmap
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamgauge.arrays import Ints
from streamgauge.errors import InputError, StreamgaugeError
from streamgauge.serialization import State
from streamgauge.streams.source import BufferedSource, Source

RUN_BYTES = 32 << 20
_SPLITTER_CANDIDATES = 1024  # per run
_KEY = np.dtype([("time", np.int64), ("tiebreaker", np.int64)])


class ReorderedSource(BufferedSource):
    """The events of `source`, sorted by time if they have one. Its cursor must have the key `row`.

    Events with equal times, or with none, keep their order unless `shuffle_seed` is given. The first read
    writes sorted runs to a temporary file; reading then merges one key range of all runs at a time.
    """

    def __init__(self, source: Source, shuffle_seed: int | None = None) -> None:
        self.info, self.diagnostics = source.info, source.diagnostics
        self._source, self._shuffle_seed = source, shuffle_seed
        self._order = "time" if shuffle_seed is None else f"shuffle:{shuffle_seed}"

    def _load_block(self) -> pa.RecordBatch | None:
        return self._sorted_runs.merge_from(self._row)

    def snapshot(self) -> State:
        return self._source.snapshot() | {"row": self._row, "order": self._order}

    def restore(self, state: State) -> None:
        check_cursor_order(state, self._order)
        self._source.restore({key: value for key, value in state.items() if key != "order"} | {"row": 0})
        self._row, self._buffer = state["row"], None

    @cached_property
    def _sorted_runs(self) -> _SortedRuns:
        self._source.restore(self._source.snapshot() | {"row": 0})  # an earlier attempt may have failed
        try:
            with tempfile.TemporaryFile(prefix="streamgauge-") as file:
                writer = None
                for run in _group_blocks(_add_keys(self._source, self._shuffle_seed)):
                    writer = writer or pa.ipc.new_stream(file, run.schema)
                    writer.write_batch(_sort_by_key(run))
                file.flush()
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError as error:
            raise StreamgaugeError(
                f"cannot reorder '{self.info.name}' in the temporary directory (TMPDIR): {error}"
            ) from error
        return _SortedRuns(list(pa.ipc.open_stream(pa.py_buffer(mapping))))


class _SortedRuns:
    """Sorted runs, divided at common splitters into key ranges of about the size of one run."""

    def __init__(self, runs: Sequence[pa.RecordBatch]) -> None:
        self._runs = runs
        stride = -(-max(map(len, runs)) // _SPLITTER_CANDIDATES)
        candidates = np.sort(np.concatenate([_get_keys(run)[::stride].copy() for run in runs]))
        splitters = candidates[_SPLITTER_CANDIDATES::_SPLITTER_CANDIDATES]
        self._offsets = np.array([[0, *np.searchsorted(_get_keys(run), splitters), len(run)] for run in runs])
        self._range_starts: Ints = self._offsets.sum(axis=0)

    def merge_from(self, row: int) -> pa.RecordBatch | None:
        """The events from index `row` of the sorted order to the end of its key range."""
        if row >= self._range_starts[-1]:
            return None
        index = np.searchsorted(self._range_starts, row, side="right") - 1
        slices = [
            run[offsets[index] : offsets[index + 1]]
            for run, offsets in zip(self._runs, self._offsets, strict=True)
        ]
        merged = _sort_by_key(pa.concat_batches(slices)).drop_columns(["sort_time", "sort_tiebreaker"])
        return merged[row - self._range_starts[index] :]


def check_cursor_order(cursor: State, order: str | None) -> None:
    """`order` is None for the table's own order."""
    if cursor.get("order") != order:
        raise InputError(
            f"the replay began in the row order '{cursor.get('order', 'as written')}', and cannot resume in "
            "another: restore the earlier --time, --shuffle and --seed, or add --keep-order"
        )


def fill_missing_times(times: pa.Array, previous: int = np.iinfo(np.int64).min) -> Ints:
    """Times as integers. A row with no time stays behind the row that precedes it."""
    filled: Ints = pc.fill_null_forward(times.view(pa.int64())).fill_null(previous).to_numpy()
    return filled


def _add_keys(source: Source, shuffle_seed: int | None) -> Iterator[pa.RecordBatch]:
    rng = None if shuffle_seed is None else np.random.PCG64(shuffle_seed % 2**64)
    start, previous_time = 0, np.iinfo(np.int64).min
    for block in source:
        times = np.zeros(len(block), np.int64)
        if "time" in block.schema.names:
            times = fill_missing_times(block["time"], previous_time)
        tiebreakers = rng.random_raw(len(block)).view(np.int64) if rng else start + np.arange(len(block))
        start, previous_time = start + len(block), times[-1]
        yield block.append_column("sort_time", times).append_column("sort_tiebreaker", tiebreakers)


def _group_blocks(blocks: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    group, byte_count = [], 0
    for block in blocks:
        group.append(block)
        byte_count += block.nbytes
        if byte_count >= RUN_BYTES:
            yield pa.concat_batches(group)
            group, byte_count = [], 0
    if group:
        yield pa.concat_batches(group)


def _sort_by_key(block: pa.RecordBatch) -> pa.RecordBatch:
    return block.take(np.lexsort([block["sort_tiebreaker"], block["sort_time"]]))


def _get_keys(block: pa.RecordBatch) -> NDArray[np.void]:
    return np.column_stack([block["sort_time"], block["sort_tiebreaker"]]).view(_KEY).ravel()
