"""FHDDM, HDDM-A and HDDM-W: tests of a mean loss against its minimum, by concentration inequalities.

Each significance level delta is passed as a `*_log` argument, equal to -log(delta).
"""

import math

from streamgauge.arrays import Floats
from streamgauge.detectors.status import DRIFT, STABLE, WARNING
from streamgauge.kernel import inline

_IS_FULL, _NEXT_INDEX, _SUM, _MIN_SUM, FHDDM_SIZE = range(5)  # followed by the window
_COUNT, _MEAN, _CUT_COUNT, _CUT_MEAN, _CUT_BOUND, HDDM_A_SIZE = range(6)
# Three exponentially weighted means, each followed by the sum of its squared weights (0 while it is empty).
_TOTAL, _TOTAL_SQUARES, _BEFORE, _BEFORE_SQUARES, _AFTER, _AFTER_SQUARES, _MIN_BOUND, HDDM_W_SIZE = range(8)

_LN2 = math.log(2.0)


@inline
def update_fhddm(state: Floats, loss: float, drift_log: float) -> int:
    length, index = len(state) - FHDDM_SIZE, FHDDM_SIZE + int(state[_NEXT_INDEX])
    state[_SUM] += loss - state[index]
    state[index] = loss
    state[_NEXT_INDEX] += 1
    if state[_NEXT_INDEX] == length:
        if not state[_IS_FULL]:
            state[_MIN_SUM] = state[_SUM]
        state[_IS_FULL], state[_NEXT_INDEX] = 1, 0
    state[_MIN_SUM] = min(state[_MIN_SUM], state[_SUM])
    rise = state[_SUM] - state[_MIN_SUM]
    return DRIFT if state[_IS_FULL] and 2.0 * rise * rise > drift_log * length else STABLE


@inline
def update_hddm_a(state: Floats, loss: float, warning_log: float, drift_log: float) -> int:
    state[_COUNT] += 1
    count = state[_COUNT]
    state[_MEAN] += (loss - state[_MEAN]) / count
    bound = state[_MEAN] + math.sqrt(drift_log / (2.0 * count))
    if count == 1 or bound <= state[_CUT_BOUND]:
        state[_CUT_COUNT], state[_CUT_MEAN], state[_CUT_BOUND] = count, state[_MEAN], bound
        return STABLE
    rise = max(state[_MEAN] - state[_CUT_MEAN], 0.0)
    statistic, count_after = 2.0 * rise * rise * state[_CUT_COUNT] * count, count - state[_CUT_COUNT]
    if statistic >= count_after * (drift_log + _LN2):
        return DRIFT
    return WARNING if statistic >= count_after * (warning_log + _LN2) else STABLE


@inline
def update_hddm_w(state: Floats, loss: float, warning_log: float, drift_log: float, weight: float) -> int:
    _update_mean(state, _TOTAL, _TOTAL_SQUARES, loss, weight)
    bound = state[_TOTAL] + math.sqrt(state[_TOTAL_SQUARES] * drift_log / 2.0)
    if state[_BEFORE_SQUARES] == 0 or bound < state[_MIN_BOUND]:
        state[_BEFORE], state[_BEFORE_SQUARES] = state[_TOTAL], state[_TOTAL_SQUARES]
        state[_MIN_BOUND], state[_AFTER_SQUARES] = bound, 0.0
        return STABLE
    _update_mean(state, _AFTER, _AFTER_SQUARES, loss, weight)
    rise = max(state[_AFTER] - state[_BEFORE], 0.0)
    statistic, squared_weights = 2.0 * rise * rise, state[_BEFORE_SQUARES] + state[_AFTER_SQUARES]
    if statistic > squared_weights * drift_log:
        return DRIFT
    return WARNING if statistic > squared_weights * warning_log else STABLE


@inline
def _update_mean(state: Floats, mean_index: int, squares_index: int, value: float, weight: float) -> None:
    if state[squares_index] == 0:
        state[mean_index], state[squares_index] = value, 1.0
    state[mean_index] = weight * value + (1.0 - weight) * state[mean_index]
    state[squares_index] = weight * weight + (1.0 - weight) ** 2 * state[squares_index]
