"""ADWIN (Bifet and Gavalda, 2007): a window that drops its oldest values when their mean differs.

A window is an array of `SIZE` floats, all zero when empty. It is an exponential histogram: each level holds
buckets, oldest first, that cover twice as many values as those of the level below.
"""

import math

from streamgauge.arrays import Floats
from streamgauge.kernel import inline, routine

ROSE = 1
FELL = -1

_MAX_BUCKETS = 5  # per level
_LEVEL_COUNT = 20
_MIN_SIDE = 5  # values on each side of a cut
_COARSE_BUCKET_SIZE = 16
_COARSE_CLOCK = 32

# Sums are of differences from the first value (the origin), which keeps the variance accurate far from zero.
_OPEN_COUNT, _OPEN_SUM, _OPEN_SQUARES = range(3)  # the bucket being filled
_ORIGIN, _WIDTH, _SUM, _SQUARES, _UNTESTED_COUNT, _TOP_LEVEL, _FIRST_LEVEL = range(3, 10)
_LEVEL_SIZE = 1 + 2 * (_MAX_BUCKETS + 1)  # the bucket count, then each bucket's sum and sum of squares
SIZE = _FIRST_LEVEL + _LEVEL_COUNT * _LEVEL_SIZE


@inline
def step(window: Floats, loss: float, delta: float) -> int:
    """Add a loss to a window. Return `ROSE` or `FELL` if the window shrank, else 0. For kernels only.

    This variant is for learners that keep many windows. Its smallest bucket holds 16 values, because fewer
    can rarely pass the test, so most calls cost three additions.

    Parameters
    ----------
    window
        An array of `SIZE` floats, updated in place.
    loss
        A value from 0 to 1.
    delta
        The significance level of the test.
    """
    return _add_value(window, loss, delta, _COARSE_BUCKET_SIZE, _COARSE_CLOCK)


@inline
def update_exact(window: Floats, value: float, delta: float, clock: int) -> int:
    """Like `step`, but for any real value, with the paper's buckets and a test every `clock` values."""
    if window[_WIDTH] == 0:
        window[_ORIGIN] = value
    return _add_value(window, value - window[_ORIGIN], delta, 1, clock)


@inline
def width(window: Floats) -> float:
    """Return the number of values in `window`."""
    return float(window[_WIDTH] + window[_OPEN_COUNT])


@inline
def estimate(window: Floats) -> float:
    """Return the mean of `window`, or 0 if it is empty."""
    return float(window[_ORIGIN] + (window[_SUM] + window[_OPEN_SUM]) / max(width(window), 1.0))


@inline
def reset(window: Floats) -> None:
    """Empty `window`."""
    for index in range(len(window)):
        window[index] = 0.0


@inline
def _add_value(window: Floats, value: float, delta: float, bucket_size: int, clock: int) -> int:
    window[_OPEN_COUNT] += 1
    window[_OPEN_SUM] += value
    window[_OPEN_SQUARES] += value * value
    return _close_bucket(window, delta, clock) if window[_OPEN_COUNT] >= bucket_size else 0


@routine
def _close_bucket(window: Floats, delta: float, clock: int) -> int:
    bucket_size, total, squares = window[_OPEN_COUNT], window[_OPEN_SUM], window[_OPEN_SQUARES]
    window[_OPEN_COUNT] = window[_OPEN_SUM] = window[_OPEN_SQUARES] = 0.0
    if window[_FIRST_LEVEL + (_LEVEL_COUNT - 1) * _LEVEL_SIZE] == _MAX_BUCKETS:
        _drop_oldest_bucket(window, bucket_size)
    window[_WIDTH] += bucket_size
    window[_SUM] += total
    window[_SQUARES] += squares
    _append_bucket(window, total, squares)
    window[_UNTESTED_COUNT] += bucket_size
    if window[_UNTESTED_COUNT] < clock:
        return 0
    window[_UNTESTED_COUNT] = 0.0
    change = 0
    while True:
        direction = _find_cut(window, bucket_size, delta)
        if direction == 0:
            return change
        change = ROSE if change == ROSE else direction
        _drop_oldest_bucket(window, bucket_size)


@inline
def _append_bucket(window: Floats, total: float, squares: float) -> None:
    """Append a bucket to level 0. A level that overflows merges its oldest two into the next level."""
    for level in range(_LEVEL_COUNT):
        base = _FIRST_LEVEL + level * _LEVEL_SIZE
        count = int(window[base])
        window[base + 1 + 2 * count], window[base + 2 + 2 * count] = total, squares
        if count < _MAX_BUCKETS:
            window[base] = count + 1
            window[_TOP_LEVEL] = max(window[_TOP_LEVEL], level)
            return
        total, squares = window[base + 1] + window[base + 3], window[base + 2] + window[base + 4]
        for index in range(2 * (_MAX_BUCKETS - 1)):
            window[base + 1 + index] = window[base + 5 + index]
        window[base] = _MAX_BUCKETS - 1


@inline
def _find_cut(window: Floats, bucket_size: float, delta: float) -> int:
    """Return the direction of the change at the oldest significant bucket boundary, or 0."""
    count, total = window[_WIDTH], window[_SUM]
    if count <= 2 * _MIN_SIDE:
        return 0
    variance = max(window[_SQUARES] / count - (total / count) ** 2, 0.0)
    log_term = math.log(2.0 * math.log(count) / delta)
    variance_term = 2.0 * variance * log_term
    old_count, old_sum = 0.0, 0.0
    for level in range(int(window[_TOP_LEVEL]), -1, -1):
        base, size = _FIRST_LEVEL + level * _LEVEL_SIZE, bucket_size * (1 << level)
        for bucket in range(int(window[base])):
            old_count += size
            old_sum += window[base + 1 + 2 * bucket]
            new_count = count - old_count
            rise = total * old_count - old_sum * count  # the difference of the means, times both counts
            # The bound without its second term needs no division, and rejects nearly every boundary.
            is_small = rise * rise <= variance_term * count * old_count * new_count
            if is_small or min(old_count, new_count) < _MIN_SIDE:
                continue
            harmonic = 1.0 / (old_count - _MIN_SIDE + 1) + 1.0 / (new_count - _MIN_SIDE + 1)
            bound = math.sqrt(variance_term * harmonic) + 2 / 3 * log_term * harmonic
            if abs(rise) > old_count * new_count * bound:
                return ROSE if rise > 0 else FELL
    return 0


@routine
def _drop_oldest_bucket(window: Floats, bucket_size: float) -> None:
    level = int(window[_TOP_LEVEL])
    base = _FIRST_LEVEL + level * _LEVEL_SIZE
    window[_WIDTH] -= bucket_size * (1 << level)
    window[_SUM] -= window[base + 1]
    window[_SQUARES] -= window[base + 2]
    for index in range(2 * _MAX_BUCKETS):
        window[base + 1 + index] = window[base + 3 + index]
    window[base] -= 1
    if window[base] == 0:
        window[_TOP_LEVEL] = level - 1
