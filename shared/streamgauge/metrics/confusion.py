"""Confusion-matrix metrics of a sliding window, after every event."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamgauge.arrays import Flags, Floats, Ints, pad_columns
from streamgauge.kernel import kernel
from streamgauge.metrics import confusion_counts as cc
from streamgauge.metrics.validation import validate_predictions, validate_window
from streamgauge.serialization import State


class Rates(NamedTuple):
    """The metrics of a sliding window, with one row per event and NaN where one is undefined.

    Attributes
    ----------
    gmean, accuracy, kappa
        The geometric mean of the classes' recalls, the accuracy and Cohen's kappa.
    precision
        The precision of class 1.
    recall, counts
        Each class's recall and event count, with one column per class seen so far.

    Examples
    --------
    >>> PrequentialConfusion(window=3).update([1, 0, 1], [1, 0, 0]).recall[-1]
    array([1. , 0.5])
    """

    gmean: Floats
    accuracy: Floats
    kappa: Floats
    precision: Floats
    recall: Floats
    counts: Ints


class PrequentialConfusion:
    """G-mean, accuracy, kappa, precision, recalls and class counts of a sliding window.

    Parameters
    ----------
    window
        The number of most recent events that the metrics cover.

    Examples
    --------
    >>> PrequentialConfusion(window=2).update([1, 0, 1, 0], [1, 0, 0, 0]).accuracy
    array([1. , 1. , 0.5, 0.5])
    """

    def __init__(self, window: int = 1000) -> None:
        self.window = validate_window(window)
        self._event_count = 0
        self._buffer = np.zeros((self.window, 2), np.uint8)  # a ring of (label, predicted class)
        self._confusion = np.zeros((3, 2), np.int64)

    def update(self, y: ArrayLike, predicted: ArrayLike) -> Rates:
        """Return the metrics after each event, with NaN where one is undefined.

        Parameters
        ----------
        y, predicted
            The true and predicted class codes. Class 1 is positive.
        """
        labels, predictions, class_count = validate_predictions(y, predicted)
        self._confusion = pad_columns(self._confusion, class_count)
        shape = len(labels), self._confusion.shape[1]
        out = np.empty((4, len(labels))), np.empty(shape), np.empty(shape, np.int64)
        _update_window(self._event_count, self._buffer, self._confusion, labels, predictions, *out)
        self._event_count += len(labels)
        return Rates._make((*out[0], *out[1:]))

    def snapshot(self) -> State:
        """Return a copy of the state, for `restore`."""
        buffer = self._buffer[: self._event_count].copy()
        return {"seen": self._event_count, "held": buffer, "tally": self._confusion.copy()}

    def restore(self, state: State) -> None:
        """Continue from `state`, the `snapshot` of an instance with the same `window`."""
        self._event_count, self._confusion = state["seen"], state["tally"].copy()
        self._buffer[: self._event_count] = state["held"]


@kernel
def _update_window(
    event_count: int,
    buffer: Flags,
    confusion: Ints,
    y: Ints,
    predicted: Ints,
    overall: Floats,
    recalls: Floats,
    counts: Ints,
) -> None:
    gmean, accuracy, kappa, precision = overall[0], overall[1], overall[2], overall[3]
    slot = event_count % len(buffer)
    for row in range(len(y)):
        if event_count + row >= len(buffer):
            cc.update_counts(confusion, buffer[slot, 0], buffer[slot, 1], -1)
        cc.update_counts(confusion, y[row], predicted[row], 1)
        buffer[slot, 0], buffer[slot, 1] = y[row], predicted[row]
        slot = slot + 1 if slot + 1 < len(buffer) else 0
        size = min(event_count + row + 1, len(buffer))
        gmean[row], accuracy[row] = cc.compute_gmean(confusion), cc.count_correct(confusion) / size
        kappa[row], precision[row] = cc.compute_kappa(confusion, size), cc.compute_precision(confusion)
        for code in range(confusion.shape[1]):
            recalls[row, code] = cc.compute_recall(confusion, code)
            counts[row, code] = confusion[cc.ACTUAL, code]
