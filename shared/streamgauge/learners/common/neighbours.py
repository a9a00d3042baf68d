"""Exhaustive nearest-neighbour search over a window: `compute_distances`, then `find_nearest`.

The squared distance is a sum over the features that the query has, each multiplied by its weight:

- numeric: the squared difference in standard deviations, or its mean over the stream if the stored example
  lacks the value;
- categorical: `MISMATCH_DISTANCE`, unless the stored example has the same category.

Distances that agree to 32 bits are tied, and the newer example wins.
"""

from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import inline, routine
from streamgauge.learners.common.scaling import Scaler, is_valid_value, standardise_value
from streamgauge.learners.common.window import Window, get_slot

MISMATCH_DISTANCE = 2.0  # the mean squared difference of two standardised values
ANY_LABEL = -1
MAX_CAPACITY = 1 << 20

# A key is a distance's bit pattern with the example's age in the low bits. Keys sort by distance, break ties
# and identify the example, so selection needs only integer minima, which vectorise.
_AGE_MASK = MAX_CAPACITY - 1
_NO_KEY = np.iinfo(np.int64).max
_GROUP_SIZE = 64


class NeighbourWorkspace(NamedTuple):
    """Scratch arrays for one query; not part of a snapshot."""

    distances: Floats  # [slot], squared
    slots: Ints  # slots, nearest first
    keys: Ints  # [slot], padded to whole groups
    group_minima: Ints  # [group]


def create_workspace(capacity: int, max_neighbours: int) -> NeighbourWorkspace:
    group_count = -(-capacity // _GROUP_SIZE)
    lengths = max_neighbours, group_count * _GROUP_SIZE, group_count
    return NeighbourWorkspace(np.zeros(capacity), *(np.zeros(length, np.int64) for length in lengths))


@routine
def compute_distances(
    window: Window, ring: int, x: Floats, scaler: Scaler, feature_weights: Floats, work: NeighbourWorkspace
) -> None:
    """Fill `work.distances` with the squared distance from `x` to each example in a ring."""
    low, high = _get_slot_range(window, ring)
    distances = work.distances[low:high]
    for index in range(len(distances)):
        distances[index] = 0.0
    for feature in range(len(x)):
        value, column = x[feature], window.columns[ring, feature, low:high]
        if not is_valid_value(value):
            continue
        weight = feature_weights[feature] * scaler.scale[feature] ** 2
        if scaler.categorical[feature]:
            mismatch = feature_weights[feature] * MISMATCH_DISTANCE
            for index in range(len(distances)):
                distances[index] += 0.0 if column[index] == value else mismatch
        elif weight > 0.0:
            missing_distance = feature_weights[feature] * (
                standardise_value(scaler, feature, value) ** 2 + 1.0
            )
            for index in range(len(distances)):
                delta = column[index] - value
                distances[index] += delta * delta * weight if delta == delta else missing_distance


@routine
def find_nearest(window: Window, ring: int, label: int, count: int, work: NeighbourWorkspace) -> int:
    """Write the `count` nearest slots with `label` (or `ANY_LABEL`) to the workspace; return their number."""
    low, high = _get_slot_range(window, ring)
    group_minima = work.group_minima[: (high - low + _GROUP_SIZE - 1) // _GROUP_SIZE]
    keys = work.keys[: len(group_minima) * _GROUP_SIZE]
    bits, labels = work.distances[low:high].view(np.int64), window.labels[ring, low:high]
    newest, size, capacity = window.newest_slot[ring] - low, window.size[ring], window.labels.shape[1]
    for index in range(len(bits)):
        age = newest - index + (capacity if index > newest else 0)
        eligible = (age < size) & ((label == ANY_LABEL) | (labels[index] == label))
        key = (bits[index] & ~_AGE_MASK) | age
        keys[index] = key if eligible else _NO_KEY
    for index in range(len(bits), len(keys)):
        keys[index] = _NO_KEY
    for group in range(len(group_minima)):
        group_minima[group] = _find_minimum(keys[group * _GROUP_SIZE : (group + 1) * _GROUP_SIZE])
    for rank in range(count):
        key = _find_minimum(group_minima)
        if key == _NO_KEY:
            return rank
        slot = work.slots[rank] = get_slot(window, ring, key & _AGE_MASK)
        keys[slot - low] = _NO_KEY
        group = (slot - low) // _GROUP_SIZE
        group_minima[group] = _find_minimum(keys[group * _GROUP_SIZE : (group + 1) * _GROUP_SIZE])
    return count


@inline
def _get_slot_range(window: Window, ring: int) -> tuple[int, int]:
    """Return a range of slots that contains all of a ring's examples."""
    high = window.newest_slot[ring] + 1
    low = high - window.size[ring]
    return (low, high) if low >= 0 else (0, window.labels.shape[1])


@inline
def _find_minimum(keys: Ints) -> int:
    minimum = _NO_KEY
    for index in range(len(keys)):
        minimum = min(minimum, keys[index])
    return minimum
