"""Assigns evaluated events to consecutive windows. Positions count the stream's evaluated events."""

import math
from collections.abc import Callable

import numpy as np

from streamgauge.arrays import Ints
from streamgauge.evaluation.settings import BASE_WINDOW
from streamgauge.metrics.validation import validate_window
from streamgauge.serialization import State

# The minority events that close an adaptive window: the first number in BASE_WINDOW events, growing with the
# square root of the size up to the second. With few of them, G-mean is biased low and PR-AUC high.
_MIN_MINORITY_COUNT, _MAX_MINORITY_COUNT = 20, 100
_MIN_STRIDED_SIZE = 10_000
_MAX_SCORE_COUNT = 1_000_000  # events times classes, which bounds an adaptive window's memory


class WindowAssigner:
    """Windows have `window` events or, if that is None, a multiple of BASE_WINDOW set by their labels."""

    def __init__(self, window: int | None) -> None:
        self._is_adaptive = window is None
        self._step = BASE_WINDOW if window is None else validate_window(window)
        self.position = 0
        self.open_start = 0  # the position at which the open window begins
        self._previous_size = 0
        self._positive_count = 0  # in the open window, up to its last complete step
        self._class_count = 2

    @property
    def remaining_count(self) -> int:
        """The events until the end of the current step, the next position at which a window may close."""
        return self._step - self.position % self._step

    def advance_position(self, event_count: int, read_labels: Callable[[range], Ints]) -> range | None:
        """Consume up to `remaining_count` events. Return the positions of the window that closes, if any."""
        self.position += event_count
        if self.position % self._step:
            return None
        class_counts = np.bincount(read_labels(range(self.position - self._step, self.position)), minlength=2)
        self._positive_count += class_counts.item(1)
        self._class_count = max(self._class_count, len(class_counts))
        if self._is_adaptive and not self._is_complete():
            return None
        positions = range(self.open_start, self.position)
        self.open_start, self._previous_size, self._positive_count = self.position, len(positions), 0
        return positions

    def get_sliding_window(self, is_exact: bool = False) -> range:
        """The latest events, as many as in the previous window or the open one, whichever is larger.

        Unless `is_exact`, a large adaptive window moves in strides of up to 1% of its size, to save work.
        """
        size = max(self._previous_size, self.position - self.open_start)
        has_stride = self._is_adaptive and not is_exact and size >= _MIN_STRIDED_SIZE
        stride = 10 ** int(math.log10(size // 100)) if has_stride else 1
        stop = self.position - self.position % stride
        return range(min(self.open_start, stop - self._previous_size), stop)

    def _is_complete(self) -> bool:
        size = self.position - self.open_start
        required_count = min(_MAX_MINORITY_COUNT, _MIN_MINORITY_COUNT * math.sqrt(size / BASE_WINDOW))
        minority_count = min(self._positive_count, size - self._positive_count)
        return minority_count >= required_count or size * self._class_count >= _MAX_SCORE_COUNT

    def snapshot(self) -> State:
        return {
            "position": self.position,
            "open_start": self.open_start,
            "previous_size": self._previous_size,
            "positive_count": self._positive_count,
            "class_count": self._class_count,
        }

    def restore(self, state: State) -> None:
        self.position, self.open_start = state["position"], state["open_start"]
        self._previous_size = state["previous_size"]
        self._positive_count, self._class_count = state["positive_count"], state["class_count"]
