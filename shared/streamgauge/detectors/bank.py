"""An array of detectors of one kind, for use inside kernels."""

import math
from typing import NamedTuple

from streamgauge.arrays import Flags, Floats
from streamgauge.detectors import adwin, cusum, ddm, hoeffding, kswin
from streamgauge.detectors.status import DRIFT, STABLE
from streamgauge.kernel import inline, kernel, routine
from streamgauge.rng import Rng
from streamgauge.serialization import stored_as

ADWIN, KSWIN, CUSUM, DDM, RDDM, EDDM, FHDDM, HDDM_A, HDDM_W = range(9)


@stored_as("kind", "both", "mirrored", "settings", "cells", "rng")
class DetectorArray(NamedTuple):
    kind: int
    is_two_sided: bool  # whether a decrease is also a drift
    is_mirrored: bool  # if so, the second half of a state row runs the same test on 1 - value
    parameters: Floats  # the trailing arguments of the kind's update function, in order
    states: Floats  # one row per detector, initially all zero
    rng: Rng


@routine
def step(bank: DetectorArray, slot: int, value: float) -> int:
    """Update one detector and return its status. It resets itself after a drift. For kernels only.

    Parameters
    ----------
    bank
        The result of `CATALOG.parse(spec).bank(slots, seed)`.
    slot
        The index of the detector.
    value
        The loss. NaN is skipped.
    """
    return _update_slot(bank, slot, value)


@inline
def reset(bank: DetectorArray, slot: int) -> None:
    """Reset the detector at index `slot`. For kernels only."""
    adwin.reset(bank.states[slot])


@kernel
def update_first_slot(
    kind: int,
    is_two_sided: bool,
    is_mirrored: bool,
    parameters: Floats,
    states: Floats,
    rng: Rng,
    low: float,
    high: float,
    values: Floats,
    statuses: Flags,
) -> bool:
    """Update slot 0 with all values. If any is outside [low, high], change nothing and return False.

    The fields are separate arguments because Numba unboxes those several times faster than a tuple.
    """
    bank, is_out_of_range = DetectorArray(kind, is_two_sided, is_mirrored, parameters, states, rng), False
    for index in range(len(values)):
        is_out_of_range |= (values[index] < low) | (values[index] > high)
    if is_out_of_range:
        return False
    for index in range(len(values)):
        statuses[index] = _update_slot(bank, 0, values[index])
    return True


@inline
def _update_slot(bank: DetectorArray, slot: int, value: float) -> int:
    if math.isnan(value):
        return STABLE
    state, status = bank.states[slot], STABLE
    size = len(state) >> bank.is_mirrored
    for side in range(1 + bank.is_mirrored):
        status = max(status, _update_state(bank, state[side * size : (side + 1) * size], value))
        value = 1.0 - value
    if status == DRIFT and (bank.kind != RDDM or bank.is_mirrored):
        reset(bank, slot)
    return status


@inline
def _update_state(bank: DetectorArray, state: Floats, value: float) -> int:
    kind, args = bank.kind, bank.parameters
    if kind == ADWIN:
        change = adwin.update_exact(state, value, args[0], int(args[1]))
        return DRIFT if change == adwin.ROSE or (bank.is_two_sided and change == adwin.FELL) else STABLE
    if kind == KSWIN:
        return kswin.update(state, value, args[0], args[1], bank.is_two_sided, bank.rng)
    if kind == CUSUM:
        return cusum.update(state, value, args[0], args[1], args[2], args[3])
    if kind == DDM:
        return ddm.update_ddm(state, value, args[0], args[1], args[2])
    if kind == RDDM:
        return ddm.update_rddm(state, value, args[0], args[1], args[2], args[3], args[4])
    if kind == EDDM:
        return ddm.update_eddm(state, value, args[0], args[1], args[2])
    if kind == FHDDM:
        return hoeffding.update_fhddm(state, value, args[0])
    if kind == HDDM_A:
        return hoeffding.update_hddm_a(state, value, args[0], args[1])
    return hoeffding.update_hddm_w(state, value, args[0], args[1], args[2])
