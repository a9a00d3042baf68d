"""Online standardisation: a running mean and variance for each numeric feature."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Bools, Floats
from streamgauge.kernel import inline, routine
from streamgauge.serialization import stored_as

MAX_ABS_VALUE = 1e150  # the square of anything larger may overflow
_MIN_VARIANCE = 1e-200
# One outlier would inflate a variance for a long time, so deviations are clipped to `_MAX_Z_SCORE` once a
# feature has enough values. A persistent shift is still tracked quickly.
_MIN_COUNT_TO_CLIP, _MAX_Z_SCORE = 10, 50.0


@stored_as("categorical", "seen", "mean", "variance", "scale", "horizon")
class Scaler(NamedTuple):
    categorical: Bools
    counts: Floats
    mean: Floats
    variance: Floats
    scale: Floats  # 1 / standard deviation; 0 for a constant or categorical feature
    horizon: float


def create_categorical_mask(feature_count: int, categorical: Iterable[int]) -> Bools:
    return np.isin(np.arange(feature_count), list(categorical))


def create_scaler(feature_count: int, categorical: Iterable[int], horizon: float) -> Scaler:
    """The first `horizon` values are weighted equally; later updates use the rate 1 / `horizon`."""
    counts, mean, variance, scale = np.zeros((4, feature_count))
    mask = create_categorical_mask(feature_count, categorical)
    return Scaler(mask, counts, mean, variance, scale, float(horizon))


@inline
def is_valid_value(value: float) -> bool:
    """Return False for NaN, and for a magnitude above `MAX_ABS_VALUE`."""
    return abs(value) <= MAX_ABS_VALUE


@routine
def update_scaler(scaler: Scaler, x: Floats) -> None:
    for feature in range(len(x)):
        if is_valid_value(x[feature]) and not scaler.categorical[feature]:
            scaler.counts[feature] = min(scaler.counts[feature] + 1.0, scaler.horizon)
            rate = 1.0 / scaler.counts[feature]
            deviation = x[feature] - scaler.mean[feature]
            is_outlier = abs(deviation) * scaler.scale[feature] > _MAX_Z_SCORE
            if is_outlier and scaler.counts[feature] > _MIN_COUNT_TO_CLIP:
                deviation = math.copysign(_MAX_Z_SCORE / scaler.scale[feature], deviation)
            scaler.mean[feature] += rate * deviation
            variance = (1.0 - rate) * (scaler.variance[feature] + rate * deviation * deviation)
            has_variance = variance > _MIN_VARIANCE
            scaler.variance[feature] = variance if has_variance else 0.0
            scaler.scale[feature] = 1.0 / math.sqrt(variance) if has_variance else 0.0


@inline
def standardise_value(scaler: Scaler, feature: int, value: float) -> float:
    """Return the z-score, or 0 for a missing value."""
    return (value - scaler.mean[feature]) * scaler.scale[feature] if is_valid_value(value) else 0.0
