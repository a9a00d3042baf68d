"""The Python interface to one detector."""

import numpy as np
from numpy.typing import ArrayLike

from streamgauge.arrays import Flags
from streamgauge.detectors.bank import DetectorArray, update_first_slot
from streamgauge.errors import InputError
from streamgauge.serialization import State, from_state, to_state

_MAX_MAGNITUDE = 1e100  # keeps sums of squares finite


class Detector:
    """A change detector, made by `detectors.create`. Results do not depend on how the input is batched."""

    def __init__(self, bank: DetectorArray, is_bounded: bool) -> None:
        self._bank = bank
        self._range = (0.0, 1.0) if is_bounded else (-_MAX_MAGNITUDE, _MAX_MAGNITUDE)

    def update(self, values: ArrayLike) -> Flags:
        """Return a status for each value: 0 stable, 1 warning, 2 drift.

        Parameters
        ----------
        values
            One loss per event. NaN is skipped, and has status 0.

        Raises
        ------
        InputError
            If a value is not a number or is out of the detector's range. The state is then unchanged.

        Examples
        --------
        >>> from streamgauge import detectors
        >>> detectors.create("cusum:threshold=1,warm_up=1").update([0, 0, 1, 1])
        array([0, 0, 0, 2], dtype=uint8)
        """
        try:
            losses = np.array(values, np.float64, ndmin=1)
        except (TypeError, ValueError) as error:
            raise InputError(f"values must be numbers: {error}") from None
        if losses.ndim != 1:
            raise InputError(f"values must be one-dimensional, but have shape {losses.shape}")
        (low, high), statuses = self._range, np.empty(len(losses), np.uint8)
        if not update_first_slot(*self._bank, low, high, losses, statuses):
            index = np.argmax((losses < low) | (losses > high))
            raise InputError(f"values must be from {low:g} to {high:g}, but value {index} is {losses[index]}")
        return statuses

    def snapshot(self) -> State:
        """Return a copy of the state, for `restore`."""
        state: State = to_state(self._bank)
        return state

    def restore(self, state: State) -> None:
        """Continue from the `snapshot` of a detector with the same spec."""
        self._bank = from_state(self._bank, state)
