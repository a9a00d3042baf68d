"""Series of any length in bounded memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Floats, pad_columns


class WeightedSums(NamedTuple):
    """By column and point, the weighted sum and the total weight of the defined values."""

    sums: Floats
    weights: Floats

    @property
    def means(self) -> Floats:
        return self.sums / np.where(self.weights > 0, self.weights, np.nan)


class DownsampledSeries:
    """Sums of consecutive rows in an even number of bins. When all are full, adjacent bins merge."""

    def __init__(self, bin_count: int = 400) -> None:
        self.row_count = 0
        self.stride = 1  # rows in a bin
        self._sums, self._weights = np.zeros((bin_count, 0)), np.zeros((bin_count, 0))

    def add_row(self, row: Sequence[float | None], weight: float = 1.0) -> None:
        """A row may be longer than the previous ones."""
        if self.row_count == self.stride * len(self._sums):
            self._sums, self._weights = _merge_bins(self._sums), _merge_bins(self._weights)
            self.stride *= 2
        self._sums, self._weights = pad_columns(self._sums, len(row)), pad_columns(self._weights, len(row))
        values, index = np.array(row, np.float64), self.row_count // self.stride
        is_defined = np.isfinite(values)
        self._sums[index] += np.where(is_defined, weight * values, 0)
        self._weights[index] += weight * is_defined
        self.row_count += 1

    def compute_points(self, rows_per_point: int) -> WeightedSums:
        """Each point but the last covers at least `rows_per_point` rows."""
        starts = np.arange(0, -(-self.row_count // self.stride), max(1, -(-rows_per_point // self.stride)))
        return WeightedSums(np.add.reduceat(self._sums, starts).T, np.add.reduceat(self._weights, starts).T)

    def compute_total(self) -> WeightedSums:
        return WeightedSums(self._sums.sum(axis=0), self._weights.sum(axis=0))


def _merge_bins(bins: Floats) -> Floats:
    return np.concatenate((bins[::2] + bins[1::2], np.zeros_like(bins[::2])))
