"""Encoding of features as one-byte codes that are robust to scale, skew and outliers.

A numeric code is a weighted mean of the value's rank among the buffered examples and its clipped z-score.
Ranks alone lose the gaps between clusters; z-scores alone map a heavy-tailed feature to a few codes.
"""

from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Bools, Floats
from streamgauge.kernel import inline
from streamgauge.learners.common.scaling import is_valid_value
from streamgauge.serialization import stored_as
from streamgauge.simd import LANES, count_true, load

BIN_WIDTH = 8  # codes
BIN_COUNT = 32
MAX_CODE = (BIN_COUNT - 1) * BIN_WIDTH - 1  # the last bin is reserved for missing values
MISSING = 255

_KNOT_COUNT = 4 * LANES
_RANK_WEIGHT = 0.4
_MAX_Z_SCORE = 3.0


@stored_as("categorical", "knots", "places", "centre", "scale")
class FeatureBins(NamedTuple):
    categorical: Bools
    knots: Floats  # [feature, knot]: evenly spaced quantiles
    knot_codes: Floats  # [feature, knot]
    centre: Floats
    scale: Floats


def create_bins(categorical: Bools) -> FeatureBins:
    feature_count = len(categorical)
    return FeatureBins(categorical, *np.zeros((2, feature_count, _KNOT_COUNT)), *np.zeros((2, feature_count)))


def fit_bins(bins: FeatureBins, columns: Floats) -> None:
    """Fit the knots and scales to `columns`, which is indexed by feature and example."""
    ordered, quantiles = np.sort(columns, axis=1), np.linspace(0, 1, _KNOT_COUNT)
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1) - 1, 0)
    indices = np.rint(last[:, None] * quantiles).astype(np.int64)
    knots = bins.knots[:] = np.nan_to_num(np.take_along_axis(ordered, indices, axis=1))
    # The extreme knots are excluded from the variance, unless all the others are equal.
    low, high = knots[:, 1:2], knots[:, -2:-1]
    inner = np.where(low < high, np.clip(knots, low, high), knots)
    bins.centre[:] = inner.mean(axis=1)
    bins.scale[:] = (inner[:, 0] < inner[:, -1]) / np.maximum(inner.std(axis=1), 1e-150)
    scores = np.clip((knots - bins.centre[:, None]) * bins.scale[:, None], -_MAX_Z_SCORE, _MAX_Z_SCORE)
    scores = (scores - scores[:, :1]) / np.maximum(scores[:, -1:] - scores[:, :1], 1e-9)
    bins.knot_codes[:] = MAX_CODE * (_RANK_WEIGHT * quantiles + (1 - _RANK_WEIGHT) * scores)


@inline
def encode_value(bins: FeatureBins, feature: int, value: float) -> int:
    if not is_valid_value(value):
        return MISSING
    if bins.categorical[feature]:
        # Low codes, which tend to be the frequent categories, get one bin each.
        category = int(value)
        return category % (BIN_COUNT - 1) * BIN_WIDTH + category // (BIN_COUNT - 1) % BIN_WIDTH
    knots, knot_codes = bins.knots[feature], bins.knot_codes[feature]
    below_count, at_most_count = 0, _KNOT_COUNT
    for start in range(0, _KNOT_COUNT, LANES):
        below_count += count_true(load(knots, start) < value)
        at_most_count -= count_true(load(knots, start) > value)
    if at_most_count > below_count:
        return int(0.5 * (knot_codes[below_count] + knot_codes[at_most_count - 1]))
    if below_count == 0:
        return 0
    if below_count == _KNOT_COUNT:
        return MAX_CODE
    lower, upper = below_count - 1, below_count
    fraction = (value - knots[lower]) / (knots[upper] - knots[lower])
    return int(knot_codes[lower] + fraction * (knot_codes[upper] - knot_codes[lower]))


@inline
def compute_z_score(bins: FeatureBins, feature: int, value: float) -> float:
    score: float = (value - bins.centre[feature]) * bins.scale[feature]
    return max(-_MAX_Z_SCORE, min(score, _MAX_Z_SCORE))
