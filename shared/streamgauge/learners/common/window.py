"""Sliding windows of examples, stored feature by feature so that a scan over one vectorises.

A `Window` holds one or more rings of equal capacity, such as one for each class. An example's slot does not
change, so a learner can index its own per-example arrays by slot.
"""

from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import inline, routine
from streamgauge.learners.common.scaling import is_valid_value
from streamgauge.serialization import stored_as


@stored_as("columns", "labels", "size", "newest")
class Window(NamedTuple):
    columns: Floats  # [ring, feature, slot]; NaN is missing
    labels: Ints  # [ring, slot]
    size: Ints  # [ring]; decreasing it drops the oldest examples
    newest_slot: Ints  # [ring]: the slot last written


def create_window(feature_count: int, capacity: int, ring_count: int = 1) -> Window:
    columns = np.zeros((ring_count, feature_count, capacity))
    labels = np.zeros((ring_count, capacity), np.int64)
    return Window(columns, labels, np.zeros(ring_count, np.int64), np.full(ring_count, capacity - 1))


@routine
def push_example(window: Window, ring: int, x: Floats, label: int) -> int:
    """Add an example, overwriting the oldest if the ring is full, and return its slot."""
    capacity = window.labels.shape[1]
    slot: int = window.newest_slot[ring] + 1 if window.newest_slot[ring] + 1 < capacity else 0
    for feature in range(len(x)):
        window.columns[ring, feature, slot] = x[feature] if is_valid_value(x[feature]) else np.nan
    window.labels[ring, slot] = label
    window.newest_slot[ring] = slot
    window.size[ring] = min(window.size[ring] + 1, capacity)
    return slot


@inline
def get_slot(window: Window, ring: int, age: int) -> int:
    """Return the slot of the example added `age` examples before the newest."""
    slot: int = window.newest_slot[ring] - age
    return slot if slot >= 0 else slot + window.labels.shape[1]


@inline
def read_example(window: Window, ring: int, slot: int, x: Floats) -> int:
    """Copy an example's features into `x`, and return its label."""
    for feature in range(len(x)):
        x[feature] = window.columns[ring, feature, slot]
    return int(window.labels[ring, slot])
