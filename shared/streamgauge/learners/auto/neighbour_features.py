"""Distances from an event to the latest examples of a class, at several time scales.

The searched examples are split by age into eight groups, and only each group's minimum distance is found.
This needs no sorting, and the mean over the groups estimates class density as a k-th neighbour would.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamgauge.arrays import Bools, Flags, Floats
from streamgauge.kernel import inline
from streamgauge.learners.auto.binning import MISSING
from streamgauge.learners.auto.example_buffer import ExampleBuffer, count_since
from streamgauge.learners.common.window import get_slot
from streamgauge.simd import LANES, broadcast, get_lane, log, replace_lane

Float32s = NDArray[np.float32]

# Log-distances: the overall minimum, the mean of the group minima, the minimum of the newest group, and the
# minimum of the last `_LATEST_COUNT` examples.
NEAREST, MEAN, RECENT, LATEST = range(4)
DISTANCE_COUNT = 4

_LATEST_COUNT = 8
_MISMATCH_DISTANCE = np.float32(100.0**2)  # the mean squared difference of two random codes
_MAX_DISTANCE = np.float32(200.0**2)
_MAX_DISTANCE_BITS = _MAX_DISTANCE.view(np.int32)
_CENTRE = 7.0  # a typical log of a squared distance
_MIN_WEIGHT = 0.02


@inline
def compute_features(
    buffer: ExampleBuffer,
    label: int,
    before: int,
    codes: Flags,
    categorical: Bools,
    feature_weights: Floats,
    distances: Float32s,
    out: Floats,
) -> None:
    """Write the log-distances to `out`, using only the examples learned before the time `before`."""
    search_size, size = buffer.search_size, buffer.window.size[label]
    # Skip newer examples, but retain at least one, and leave `search_size` slots of the ring to search.
    newer_count = count_since(buffer, label, before)
    skipped_count = max(min(newer_count, size - 1, buffer.times.shape[1] - search_size), 0)
    start = get_slot(buffer.window, label, skipped_count + search_size - 1)
    empty_count = max(search_size - size + skipped_count, 0)  # the oldest searched slots may be unoccupied
    for index in range(search_size):
        distances[index] = _MAX_DISTANCE if index < empty_count else np.float32(0)
    for feature in range(len(codes)):
        if feature_weights[feature] > 0 and codes[feature] != MISSING:
            column = buffer.codes[label, feature, start : start + search_size]
            weight = np.float32(feature_weights[feature])
            _add_distances(distances, column, codes[feature], categorical[feature], weight)

    bits, group_size, logs = distances.view(np.int32), search_size // LANES, broadcast(0.0)
    for group in range(LANES):
        logs = replace_lane(logs, group, _find_minimum(bits[group * group_size : (group + 1) * group_size]))
    logs = 0.5 * (log(logs + 1.0) - _CENTRE)
    oldest = min(empty_count // group_size, LANES - 1)
    nearest, total = math.inf, 0.0
    for group in range(oldest, LANES):
        nearest, total = min(nearest, get_lane(logs, group)), total + get_lane(logs, group)
    out[NEAREST], out[MEAN], out[RECENT] = nearest, total / (LANES - oldest), get_lane(logs, LANES - 1)
    out[LATEST] = 0.5 * (math.log(_find_minimum(bits[search_size - _LATEST_COUNT :]) + 1.0) - _CENTRE)


@inline
def update_feature_weights(gains: Floats, feature_weights: Floats) -> None:
    """Weight features by their split gains, and zero the weights of those with negligible gain."""
    max_gain = total = 0.0
    for feature in range(len(gains)):
        max_gain = max(max_gain, gains[feature])
    for feature in range(len(gains)):
        ratio = (gains[feature] + 1e-3) / (max_gain + 1e-3)
        feature_weights[feature] = ratio if ratio > _MIN_WEIGHT else 0.0
        total += feature_weights[feature]
    for feature in range(len(gains)):
        feature_weights[feature] /= total


@inline
def _add_distances(distances: Float32s, column: Flags, code: int, categorical: bool, weight: Any) -> None:
    if categorical:
        for index in range(len(distances)):
            distances[index] += np.float32(0) if column[index] == code else weight * _MISMATCH_DISTANCE
    else:
        for index in range(len(distances)):
            delta = np.float32(column[index]) - np.float32(code)
            distances[index] += weight * (_MISMATCH_DISTANCE if column[index] == MISSING else delta * delta)


@inline
def _find_minimum(bits: NDArray[np.int32]) -> float:
    """Non-negative floats sort as their bit patterns do, and an integer minimum vectorises."""
    minimum = _MAX_DISTANCE_BITS
    for index in range(len(bits)):
        minimum = min(minimum, bits[index])
    return float(np.float64(np.int32(minimum).view(np.float32)))
