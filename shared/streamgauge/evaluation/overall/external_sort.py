"""An external merge sort of one class's keys, with positives and negatives kept apart.

A key is a float or, with a weight, a complex number whose imaginary part is the weight. NumPy orders complex
numbers lexicographically, so ties are in the same order however the keys were divided into runs.
"""

import io
from collections.abc import Iterator
from tempfile import gettempdir
from typing import IO, Any, NamedTuple

import numpy as np

from streamgauge.arrays import Floats
from streamgauge.errors import StreamgaugeError

_PAGE_SIZE = 1_024  # keys
_MERGED_PAGE_COUNT = 256
_PAGE = np.dtype(
    [("min_key", "c16"), ("offset", "i8"), ("size", "i4"), ("is_weighted", "?"), ("is_positive", "?")]
)


class _Run(NamedTuple):
    offset: int
    size: int  # in bytes
    is_weighted: bool
    is_positive: bool


class ExternalSorter:
    """Appends runs to `file`, which sorters may share. Only an index of their pages is in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._page_index = [np.zeros(0, _PAGE)]
        self._unsorted_runs: list[_Run] = []

    def add_run(self, rows: Floats, is_positive: bool, defer_sort: bool = False) -> None:
        """`rows` holds keys, and weights if it has two columns. It is sorted in place unless `defer_sort`."""
        run = _Run(self._file.seek(0, io.SEEK_END), rows.nbytes, rows.shape[1] == 2, is_positive)
        keys = rows.view(complex if run.is_weighted else float)[:, 0]
        if defer_sort:
            self._unsorted_runs.append(run)
            self._write_keys(keys, run.offset)
        else:
            self._sort_run(run, keys)

    def iter_chunks(self) -> Iterator[tuple[Floats, Floats]]:
        """Yield sorted negative and positive rows. No key is lower than a key of an earlier chunk."""
        while self._unsorted_runs:
            run = self._unsorted_runs.pop()
            self._sort_run(run, self._read_keys(run.offset, run.size, run.is_weighted).copy())
        pages = np.concatenate(self._page_index)
        pages, is_weighted = pages[pages["min_key"].argsort()], pages["is_weighted"].any()
        bounds = pages["min_key"] if is_weighted else pages["min_key"].real
        negatives = positives = np.zeros(0, bounds.dtype)
        for stop in range(_MERGED_PAGE_COUNT, len(pages) + _MERGED_PAGE_COUNT, _MERGED_PAGE_COUNT):
            batch = pages[stop - _MERGED_PAGE_COUNT : stop]
            # No unread page holds a lower key. At most one page of each run is carried past it.
            bound = bounds[stop] if stop < len(pages) else np.inf
            low_negatives, negatives = self._merge_pages(negatives, batch[~batch["is_positive"]], bound)
            low_positives, positives = self._merge_pages(positives, batch[batch["is_positive"]], bound)
            yield low_negatives[:, None].view(float), low_positives[:, None].view(float)

    def _sort_run(self, run: _Run, keys: np.ndarray) -> None:
        keys.sort()
        starts = np.arange(0, len(keys), _PAGE_SIZE)
        pages = np.empty(len(starts), _PAGE)
        pages["min_key"] = keys[starts] if run.is_weighted else keys[starts] + 1j
        pages["offset"] = run.offset + starts * keys.itemsize
        pages["size"] = np.minimum(len(keys) - starts, _PAGE_SIZE) * keys.itemsize
        pages["is_weighted"], pages["is_positive"] = run.is_weighted, run.is_positive
        self._page_index.append(pages)
        self._write_keys(keys, run.offset)

    def _merge_pages(self, carried: np.ndarray, pages: np.ndarray, bound: Any) -> list[np.ndarray]:
        """The sorted keys up to `bound`, and those above it."""
        parts, needs_weights = [carried], np.iscomplexobj(carried)
        for offset, size, is_weighted in pages[["offset", "size", "is_weighted"]].tolist():
            keys = self._read_keys(offset, size, is_weighted)
            parts.append(keys + 1j if needs_weights and not is_weighted else keys)
        keys = np.concatenate(parts)
        keys.sort(stable=needs_weights)  # merges the sorted pages; for floats, the SIMD sort is faster
        return np.split(keys, [keys.searchsorted(bound, "right")])

    def _read_keys(self, offset: int, size: int, is_weighted: bool) -> np.ndarray:
        self._file.seek(offset)
        return np.frombuffer(self._file.read(size), complex if is_weighted else float)

    def _write_keys(self, keys: np.ndarray, offset: int) -> None:
        try:
            self._file.seek(offset)
            self._file.write(keys.data)
            self._file.flush()
        except OSError as error:
            raise StreamgaugeError(
                f"cannot write scores to a temporary file in '{gettempdir()}': {error.strerror or error}; "
                "free some space there, or set TMPDIR"
            ) from error
