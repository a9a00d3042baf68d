"""The latest examples of each class, in separate rings so that a frequent class cannot evict a rare one."""

from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import inline, routine
from streamgauge.learners.auto.binning import FeatureBins, encode_value
from streamgauge.learners.common.window import Window, create_window, get_slot, push_example
from streamgauge.serialization import stored_as

_MAX_EXAMPLES = 6144
_MAX_VALUES = 4_000_000
_MAX_CLASS_CAPACITY = 2048
_CAPACITY_STEP = 128
_MAX_SEARCH_SIZE = 512


@stored_as("window", "codes", "times", "reach")
class ExampleBuffer(NamedTuple):
    window: Window  # a ring for each class
    codes: Flags  # [class, feature, slot]; the first `search_size` slots are repeated after the last
    times: Ints  # [class, slot]: the number of examples learned before this one
    search_size: int  # this many consecutive examples always have contiguous codes


def create_buffer(feature_count: int, class_count: int) -> ExampleBuffer:
    """The capacity per class decreases with the class count, and with thousands of features."""
    limit = min(min(_MAX_EXAMPLES, _MAX_VALUES // feature_count) // class_count, _MAX_CLASS_CAPACITY)
    capacity = max(limit // _CAPACITY_STEP, 1) * _CAPACITY_STEP
    search_size = min(capacity // 2, _MAX_SEARCH_SIZE)
    codes = np.zeros((class_count, feature_count, capacity + search_size), np.uint8)
    times = np.zeros((class_count, capacity), np.int64)
    return ExampleBuffer(create_window(feature_count, capacity, class_count), codes, times, search_size)


def copy_latest(source: ExampleBuffer, target: ExampleBuffer) -> None:
    """Fill the empty `target`, which may have more and shorter rings. Its codes must then be updated."""
    for label in range(len(source.times)):
        slots = _list_slots(source, label)[: target.times.shape[1]][::-1]
        target.window.columns[label, :, : len(slots)] = source.window.columns[label][:, slots]
        target.times[label, : len(slots)] = source.times[label, slots]
        target.window.size[label] = len(slots)
        target.window.newest_slot[label] = (len(slots) - 1) % target.times.shape[1]


def sample_columns(buffer: ExampleBuffer) -> Floats:
    """Return up to `search_size` evenly spaced examples of each class, indexed by feature and example."""
    steps = 1 + buffer.window.size // buffer.search_size
    rings = enumerate(buffer.window.columns)
    return np.hstack([columns[:, _list_slots(buffer, label)[:: steps[label]]] for label, columns in rings])


def _list_slots(buffer: ExampleBuffer, label: int) -> Ints:
    """Return a class's occupied slots, newest first."""
    ages = np.arange(buffer.window.size[label])
    slots: Ints = (buffer.window.newest_slot[label] - ages) % buffer.times.shape[1]
    return slots


@inline
def get_used_slots(buffer: ExampleBuffer, label: int) -> int:
    """Return an upper bound on a class's occupied slot indices."""
    size, end = buffer.window.size[label], buffer.window.newest_slot[label] + 1
    return int(0 if size == 0 else end if size <= end else buffer.times.shape[1])


@inline
def add_example(buffer: ExampleBuffer, x: Floats, codes: Flags, label: int, time: int) -> int:
    """Return the slot of the new example."""
    slot = push_example(buffer.window, label, x, label)
    buffer.times[label, slot] = time
    for feature in range(len(x)):
        _write_code(buffer, label, feature, slot, codes[feature])
    return slot


@inline
def count_since(buffer: ExampleBuffer, label: int, time: int) -> int:
    """Count a class's examples that were learned at or after `time`."""
    low, high = 0, buffer.window.size[label]
    if buffer.times[label, buffer.window.newest_slot[label]] < time:
        return 0
    while low < high:
        middle = (low + high) // 2
        if buffer.times[label, get_slot(buffer.window, label, middle)] >= time:
            low = middle + 1
        else:
            high = middle
    return low


@routine
def update_codes(buffer: ExampleBuffer, bins: FeatureBins) -> None:
    for label in range(len(buffer.codes)):
        for feature in range(buffer.codes.shape[1]):
            for slot in range(get_used_slots(buffer, label)):
                code = encode_value(bins, feature, buffer.window.columns[label, feature, slot])
                _write_code(buffer, label, feature, slot, code)


@inline
def _write_code(buffer: ExampleBuffer, label: int, feature: int, slot: int, code: int) -> None:
    buffer.codes[label, feature, slot] = code
    if slot < buffer.search_size:
        buffer.codes[label, feature, slot + buffer.times.shape[1]] = code
