"""The exact AUC of a sliding window after every event (Brzezinski and Stefanowski, 2017)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamgauge.arrays import Floats, Ints, pad_columns
from streamgauge.errors import InputError
from streamgauge.kernel import kernel
from streamgauge.metrics.order_statistic_tree import (
    HEADER,
    ScoreTrees,
    create_trees,
    has_capacity,
    update_tree,
)
from streamgauge.metrics.validation import MAX_WINDOW, validate_scores, validate_window
from streamgauge.serialization import State

_MIN_CAPACITY = 1024


class PrequentialAUC:
    """The AUC of a sliding window, with ties counting half.

    It ranks the score of class 1 until a label above 1 occurs. From then on it is the mean one-vs-rest AUC
    of the classes in the window.

    Parameters
    ----------
    window
        The number of most recent events that the AUC covers.

    Examples
    --------
    >>> PrequentialAUC(window=3).update([1, 0, 1, 0], [0.9, 0.2, 0.4, 0.4])
    array([ nan, 1.  , 1.  , 0.75])
    """

    _scores: Floats

    def __init__(self, window: int = 1000) -> None:
        self.window = validate_window(window)
        self._allocate_buffers(0, class_count=2, column_count=2)

    def update(self, y: ArrayLike, scores: ArrayLike) -> Floats:
        """Return the AUC after each event; NaN while the window holds only one class.

        Parameters
        ----------
        y
            Class codes. Class 1 is positive.
        scores
            The scores of the positive class, or one column per class, on any scale.

        Raises
        ------
        InputError
            If a score is NaN or a class code is invalid. The state is then unchanged.
        """
        labels, matrix, _ = validate_scores(y, scores)
        self._scores = pad_columns(self._scores, matrix.shape[1])
        out = np.empty(len(labels))
        start = self._add_events(labels, matrix, out)
        while start < len(labels):
            class_count = max(len(self._class_sizes), int(labels[start]) + 1)
            self._rebuild_trees(*self._get_events(), class_count, len(labels) - start)
            start += self._add_events(labels[start:], matrix[start:], out[start:])
        return out

    def snapshot(self) -> State:
        """Return a copy of the state, for `restore`."""
        labels, scores = self._get_events()
        return {"classes": len(self._class_sizes), "labels": labels, "scores": scores}

    def restore(self, state: State) -> None:
        """Continue from `state`, the `snapshot` of an instance with the same `window`."""
        self._rebuild_trees(state["labels"], state["scores"], state["classes"], 0)

    def _add_events(self, labels: Ints, scores: Floats, out: Floats) -> int:
        # Numba unboxes plain arrays several times faster than tuples or structured arrays.
        buffers = self._class_sizes, self._labels, self._scores, *self._trees
        added_count = _update_window(self.window, self._event_count, *buffers, labels, scores, out)
        self._event_count += added_count
        return added_count

    def _get_events(self) -> tuple[Ints, Floats]:
        """Return the labels and scores in the window, oldest first."""
        slots = np.arange(max(self._event_count - self.window, 0), self._event_count) % len(self._labels)
        return self._labels[slots], self._scores[slots]

    def _allocate_buffers(self, capacity: int, class_count: int, column_count: int) -> None:
        capacity = min(self.window, max(capacity, _MIN_CAPACITY))
        self._event_count = 0  # since this allocation
        self._class_sizes = np.zeros(class_count, np.int64)
        self._labels = np.zeros(capacity, np.int64)
        self._scores = np.zeros((capacity, column_count))
        headers, nodes, children = create_trees(1 if class_count == 2 else class_count, capacity)
        self._trees = headers.view(np.int64), nodes, children

    def _rebuild_trees(self, labels: Ints, scores: Floats, class_count: int, reserve: int) -> None:
        self._allocate_buffers(2 * len(labels) + reserve, class_count, max(class_count, scores.shape[1]))
        self._add_events(labels, scores, np.empty(len(labels)))


class IncrementalAUC(PrequentialAUC):
    """The AUC of all events so far. Its memory grows with the stream, up to 100 million events.

    Examples
    --------
    >>> IncrementalAUC().update([1, 0, 1, 0], [0.9, 0.2, 0.4, 0.4])
    array([  nan, 1.   , 1.   , 0.875])
    """

    def __init__(self) -> None:
        super().__init__(MAX_WINDOW)

    def update(self, y: ArrayLike, scores: ArrayLike) -> Floats:
        """Return the AUC of all events up to each one. Parameters are as for `PrequentialAUC.update`."""
        if self._event_count + np.size(y) > self.window:
            raise InputError(f"IncrementalAUC supports at most {self.window:,} events")
        return super().update(y, scores)


@kernel
def _update_window(
    window: int,
    event_count: int,
    class_sizes: Ints,
    window_labels: Ints,
    window_scores: Floats,
    header_words: Ints,
    nodes: Floats,
    children: NDArray[np.int32],
    labels: Ints,
    scores: Floats,
    out: Floats,
) -> int:
    """Add rows until one has a new class or a buffer is full. Return the number added."""
    headers = header_words.view(HEADER)
    trees, first_code = ScoreTrees(headers, nodes, children), len(class_sizes) - len(headers)
    slot, size = event_count % len(window_labels), min(event_count, window)
    for row in range(len(labels)):
        if labels[row] >= len(class_sizes) or len(window_labels) == size < window:
            return row
        for tree in range(len(headers)):
            if not has_capacity(trees, tree):
                return row
        # Remove the slot's old event if the window is full, then add the new event.
        for change in range(-1 if size == window else 1, 2, 2):
            if change == 1:
                window_labels[slot] = labels[row]
                for column in range(window_scores.shape[1]):
                    window_scores[slot, column] = scores[row, column] if column < scores.shape[1] else 0.0
            label = window_labels[slot]
            class_sizes[label] += change
            size += change
            for tree in range(len(headers)):
                code = first_code + tree
                rank = update_tree(trees, tree, window_scores[slot, code], int(label == code), change)
                twice_concordant = rank if label == code else 2 * class_sizes[code] - rank
                headers[tree]["twice_concordant"] += change * twice_concordant
        slot = slot + 1 if slot + 1 < len(window_labels) else 0
        total, defined_count = 0.0, 0
        for tree in range(len(headers)):
            class_size = class_sizes[first_code + tree]
            if 0 < class_size < size:
                total += headers[tree]["twice_concordant"] / (2 * class_size * (size - class_size))
                defined_count += 1
        out[row] = total / defined_count if defined_count else np.nan
    return len(labels)
