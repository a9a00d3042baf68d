"""Samples feature rows and measures the positive class's difficulty, for the metrics service."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgauge.arrays import Bools, Floats, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.learners.common.scaling import create_scaler
from streamgauge.profiling.example_types import count_types
from streamgauge.profiling.profile import FeatureValues, Profile
from streamgauge.profiling.xmeans import count_clusters
from streamgauge.schema.blocks import Feature
from streamgauge.serialization import State

_BLOCK_SIZE = 2_000  # consecutive events in which neighbours are searched
_SAMPLE_GAP = 6  # the minimum distance in events between two samples of one side
_CLUSTER_SAMPLE_SIZE = 256  # the latest sampled positives
_MAX_Z = 4.0  # values are clipped, so that a long tail does not form clusters
_MAX_MAGNITUDE = 3e38  # fits float32; larger values count as missing
_MAX_FEATURES = 1_000  # a wider stream has no difficulty profile

# Rows seen, positives sampled, and the first row at which each side may be sampled again.
_COUNTERS = np.dtype([(name, np.int64) for name in ("rows", "positives", "next_negative", "next_positive")])


class DifficultyProfile(NamedTuple):
    """The types of the positives in the block that ends at `seq`.

    It is stored by position. The field names are keys of the report's data and of Prometheus series.
    """

    seq: int
    examples: int  # the denominator of the four fractions
    safe: float
    borderline: float
    rare: float
    outlier: float
    clusters: int


def get_difficulty_profiles(profile: Profile) -> list[DifficultyProfile]:
    if "difficulty" not in profile.arrays:
        return []
    return [
        DifficultyProfile._make((seq, sum(counts), *(count / sum(counts) for count in counts), cluster_count))
        for seq, cluster_count, *counts in profile.arrays["difficulty"].tolist()
    ]


def get_sampled_rows(profile: Profile) -> tuple[Ints, Bools, FeatureValues]:
    """Return the samples' indices in the next `Evaluated` block, their positive mask and their features."""
    return profile.arrays["rows"].astype(np.int64), profile.arrays["positive"], profile.arrays["values"]


class Profiler:
    """Its samples and measurements do not depend on how the input is batched."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._categorical = [index for index, feature in enumerate(features) if feature.categorical]
        self._has_features = bool(features)
        self._width = len(features) if len(features) <= _MAX_FEATURES else 0
        self._counters = np.zeros(1, _COUNTERS)
        self._positives = np.zeros((_CLUSTER_SAMPLE_SIZE, self._width), np.float32)
        self._block = np.empty((0, self._width + 1), np.float32)  # the features, then 1 for a positive

    def update(self, X: Floats, y: Ints, seq: Ints) -> Profile | None:
        """Return the profile of these evaluated rows, or None if it would be empty."""
        if not self._has_features:
            return None
        X, y = np.require(X, np.float64, ("C", "W")), np.require(y, np.int64, ("C", "W"))
        capacity = 2 * (len(y) // _SAMPLE_GAP + 1) + 1  # the kernel writes one element past the samples
        rows, values = np.empty(capacity, np.int32), np.empty((capacity, X.shape[1]), np.float32)
        offset, start, size, difficulty = self._counters["rows"].item(), 0, 0, []
        while start < len(y):
            block_start, block_end = _get_block_range(offset + start)
            if block_start < offset + len(y) and not len(self._block):
                self._block = np.empty((_BLOCK_SIZE, self._width + 1), np.float32)
            state = self._counters, self._positives, self._block
            start, size = _sample_rows(*state, block_start, X, y, start, rows, values, size)
            if offset + start == block_end:
                difficulty += self._measure_difficulty(int(seq[start - 1]))
        if not size and not difficulty:
            return None
        arrays = {"rows": rows[:size], "positive": y[rows[:size]] == 1, "values": values[:size]}
        return Profile(arrays=arrays | ({"difficulty": np.array(difficulty, np.int64)} if difficulty else {}))

    def _measure_difficulty(self, seq: int) -> list[list[int]]:
        block, self._block = self._block, self._block[:0].copy()
        if not self._width or not block[:, -1].any():
            return []
        scaler = create_scaler(self._width, self._categorical, _BLOCK_SIZE)
        columns = np.array(block.T[:-1], np.float64, order="C")
        type_counts = count_types(columns, block[:, -1].astype(np.int64), scaler)
        points = (self._positives[: self._counters["positives"].item()] - scaler.mean) * scaler.scale
        points[np.isnan(points)] = 0.0
        return [[seq, count_clusters(points.T.clip(-_MAX_Z, _MAX_Z)), *type_counts]]

    def snapshot(self) -> State:
        row_count = self._counters["rows"].item()
        block = self._block[: max(row_count - _get_block_range(row_count)[0], 0)].copy()
        positives = self._positives[: self._counters["positives"].item()].copy()
        return {"tally": self._counters.view(np.int64).copy(), "positives": positives, "block": block}

    def restore(self, state: State) -> None:
        self._counters = state["tally"].view(_COUNTERS).copy()
        self._positives[: len(state["positives"])] = state["positives"]
        if len(state["block"]):
            self._block = np.pad(state["block"], ((0, _BLOCK_SIZE - len(state["block"])), (0, 0)))


def _get_block_range(row_count: int) -> tuple[int, int]:
    """Return the rows of the first block that is incomplete after `row_count` rows."""
    period = _BLOCK_SIZE if row_count < 10_000 else 10_000 if row_count < 100_000 else 25_000
    end = (row_count // period + 1) * period
    return end - _BLOCK_SIZE, end


@kernel
def _sample_rows(
    counter_array: NDArray[np.void],
    positives: FeatureValues,
    block: FeatureValues,
    block_start: int,
    X: Floats,
    y: Ints,
    start: int,
    rows: NDArray[np.int32],
    values: FeatureValues,
    old_size: int,
) -> tuple[int, int]:
    """Process rows from `start` to at most the block's end. Return the next row and the sample size."""
    counters = counter_array[0]
    offset, width = counters["rows"] - start, positives.shape[1]
    end, size = min(len(y), block_start + _BLOCK_SIZE - offset), old_size
    next_negative, next_positive = counters["next_negative"] - offset, counters["next_positive"] - offset
    for row in range(start, end):
        positive, negative = (y[row] == 1) & (row >= next_positive), (y[row] != 1) & (row >= next_negative)
        next_positive = row + _SAMPLE_GAP if positive else next_positive
        next_negative = row + _SAMPLE_GAP if negative else next_negative
        rows[size] = row
        size += positive | negative
    counters["rows"] = end + offset
    counters["next_negative"], counters["next_positive"] = next_negative + offset, next_positive + offset
    for index in range(old_size, size):
        row = rows[index]
        for feature in range(X.shape[1]):
            values[index, feature] = _replace_overflow(X[row, feature])
        if y[row] == 1:
            for feature in range(width):
                positives[counters["positives"] % _CLUSTER_SAMPLE_SIZE, feature] = values[index, feature]
            counters["positives"] += 1
    for row in range(max(start, block_start - offset), end):
        for feature in range(width):
            block[row + offset - block_start, feature] = _replace_overflow(X[row, feature])
        block[row + offset - block_start, width] = y[row] == 1
    return end, size


@inline
def _replace_overflow(value: float) -> float:
    return value if abs(value) <= _MAX_MAGNITUDE else np.nan
