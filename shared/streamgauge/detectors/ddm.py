"""DDM, RDDM and EDDM: tests of the error rate, or the distance between errors, against its best value."""

import math

from streamgauge.arrays import Floats
from streamgauge.detectors.status import DRIFT, STABLE, WARNING
from streamgauge.kernel import inline, routine

_COUNT, _RATE, _MIN_RATE, _MIN_STD, DDM_SIZE = range(5)
_WARNING_COUNT, _STORED_COUNT, _NEXT_INDEX, RDDM_SIZE = range(DDM_SIZE, DDM_SIZE + 4)  # the losses follow
_EVENT_COUNT, _LOSS_SUM, _ERROR_COUNT, _LAST_ERROR = range(4)
_GAP_MEAN, _GAP_SQUARES, _MAX_BOUND, _STATUS, EDDM_SIZE = range(4, 9)


@inline
def update_ddm(state: Floats, loss: float, warm_up: float, warning: float, drift: float) -> int:
    state[_COUNT] += 1
    state[_RATE] += (loss - state[_RATE]) / state[_COUNT]
    rate = state[_RATE]
    std = math.sqrt(rate * (1.0 - rate) / state[_COUNT])
    # An error-free prefix has std 0. As the minimum, it would make the first error a drift.
    if state[_COUNT] <= warm_up or std == 0:
        return STABLE
    if state[_MIN_STD] == 0 or rate + std <= state[_MIN_RATE] + state[_MIN_STD]:
        state[_MIN_RATE], state[_MIN_STD] = rate, std
    if rate + std > state[_MIN_RATE] + drift * state[_MIN_STD]:
        return DRIFT
    return WARNING if rate + std > state[_MIN_RATE] + warning * state[_MIN_STD] else STABLE


@inline
def update_rddm(
    state: Floats, loss: float, warm_up: float, warning: float, drift: float, timeout: float, max_count: float
) -> int:
    capacity = len(state) - RDDM_SIZE
    state[RDDM_SIZE + int(state[_NEXT_INDEX])] = loss
    state[_NEXT_INDEX] = state[_NEXT_INDEX] + 1 if state[_NEXT_INDEX] + 1 < capacity else 0
    state[_STORED_COUNT] = min(state[_STORED_COUNT] + 1, capacity)
    status = update_ddm(state, loss, warm_up, warning, drift)
    if status == WARNING and state[_WARNING_COUNT] >= timeout:
        status, state[_WARNING_COUNT] = DRIFT, 0
    if status == DRIFT:
        state[_STORED_COUNT] = min(state[_STORED_COUNT], state[_WARNING_COUNT] + 1)
        state[_MIN_STD] = 0.0
        _replay_losses(state, warm_up)
    elif status == STABLE and state[_COUNT] >= max_count:
        _replay_losses(state, math.inf)  # an endless warm-up leaves the minimum unchanged
    state[_WARNING_COUNT] = state[_WARNING_COUNT] + 1 if status == WARNING else 0
    return status


@routine
def _replay_losses(state: Floats, warm_up: float) -> None:
    """Recompute the error rate from the stored losses only."""
    state[_COUNT] = state[_RATE] = 0.0
    for index in range(int(state[_NEXT_INDEX] - state[_STORED_COUNT]), int(state[_NEXT_INDEX])):
        update_ddm(state, state[index if index < 0 else RDDM_SIZE + index], warm_up, 0.0, 0.0)


@inline
def update_eddm(state: Floats, loss: float, warm_up: float, warning: float, drift: float) -> int:
    """Fractional losses accumulate into errors. The status changes only at errors."""
    state[_EVENT_COUNT] += 1
    state[_LOSS_SUM] += loss
    if state[_LOSS_SUM] < 1:
        return int(state[_STATUS])
    state[_LOSS_SUM] -= 1
    state[_ERROR_COUNT] += 1
    gap, state[_LAST_ERROR] = state[_EVENT_COUNT] - state[_LAST_ERROR], state[_EVENT_COUNT]
    deviation = gap - state[_GAP_MEAN]
    state[_GAP_MEAN] += deviation / state[_ERROR_COUNT]
    state[_GAP_SQUARES] += deviation * (gap - state[_GAP_MEAN])
    status = STABLE
    if state[_EVENT_COUNT] > warm_up:
        bound = state[_GAP_MEAN] + 2.0 * math.sqrt(state[_GAP_SQUARES] / max(state[_ERROR_COUNT] - 1, 1))
        state[_MAX_BOUND] = max(state[_MAX_BOUND], bound)
        if state[_ERROR_COUNT] > warm_up:
            ratio = bound / state[_MAX_BOUND]
            status = DRIFT if ratio < drift else WARNING if ratio < warning else STABLE
    state[_STATUS] = status
    return status
