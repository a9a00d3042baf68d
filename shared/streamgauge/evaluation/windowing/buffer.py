"""The recent evaluated events of one stream, with each model's predictions."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Bools, Ints, pad_columns
from streamgauge.evaluation.records import Evaluated, Scores
from streamgauge.schema.attributes import AMOUNT, WEIGHT
from streamgauge.serialization import State

_DEFAULTS = {WEIGHT: 1.0, AMOUNT: math.nan}  # for rows without the attribute; a segment's is code 0


class WindowData(NamedTuple):
    """The events of a window, oldest first."""

    labels: Ints
    is_repeat: Bools  # whether the label equals the previous one
    attributes: dict[str, np.ndarray]  # weights, amounts and segment codes, by attribute key
    models: dict[str, Scores]


def find_scored_rows(scores: Scores) -> Bools | None:
    """The mask of rows with a prediction and no NaN score; None if that is every row."""
    if not len(scores.predicted):
        return None
    # On small arrays `argmin` is several times faster than `min`. It finds a NaN, if there is one.
    lowest_score = scores.probabilities.item(scores.probabilities.argmin())
    if scores.predicted.item(scores.predicted.argmin()) >= 0 and not math.isnan(lowest_score):
        return None
    mask: Bools = (scores.predicted >= 0) & ~np.isnan(scores.probabilities).any(axis=1)
    return mask


def select_rows(mask: Bools | None, *columns: np.ndarray) -> Iterable[np.ndarray]:
    """Apply a mask from `find_scored_rows`. An empty column, which stands for an absent one, stays empty."""
    return columns if mask is None else [column[mask] if len(column) else column for column in columns]


class WindowBuffer:
    """Contiguous columns, addressed by position in the stream. Discarded rows are freed when it is full."""

    def __init__(self) -> None:
        self.models: dict[str, Scores] = {}
        self.first_position = 0  # rows before it may be discarded
        self._offset = 0  # the position of row 0
        self._row_count = 0
        self._labels = np.zeros(0, np.int64)
        self._attributes: dict[str, np.ndarray] = {}
        self._previous_label = 0  # of the row before row 0

    def has_capacity(self, row_count: int) -> bool:
        return self._row_count + row_count <= len(self._labels)

    def append_rows(self, block: Evaluated, attributes: Mapping[str, np.ndarray], rows: slice) -> None:
        labels = block.labels[rows]
        if not self.has_capacity(len(labels)):
            self._compact_rows(len(labels))
        if block.models.keys() != self.models.keys():
            self.set_models(self.models | block.models)
        target = slice(self._row_count, self._row_count + len(labels))
        self._labels[target] = labels
        if attributes or self._attributes:
            self._write_attributes(attributes, rows, target)
        for name, (probabilities, predicted) in self.models.items():
            if (scores := block.models.get(name)) is None:
                predicted[target] = -1
                continue
            if scores.probabilities.shape[1] > probabilities.shape[1]:
                probabilities = pad_columns(probabilities, scores.probabilities.shape[1])
                self.models[name] = Scores(probabilities, predicted)
            probabilities[target] = pad_columns(scores.probabilities[rows], probabilities.shape[1])
            predicted[target] = scores.predicted[rows]
        self._row_count = target.stop

    def set_models(self, names: Iterable[str]) -> None:
        """Retain only these models, in this order. A new one has no prediction in the existing rows."""
        capacity = len(self._labels)
        self.models = {
            name: self.models.get(name) or Scores(np.zeros((capacity, 2)), np.full(capacity, -1))
            for name in names
        }

    def drop_attribute(self, key: str) -> None:
        self._attributes.pop(key, None)

    def read_labels(self, positions: range) -> Ints:
        return self._labels[positions.start - self._offset : positions.stop - self._offset]

    def read_window(self, positions: range) -> WindowData:
        """The arrays are views, valid until the next append."""
        rows = slice(positions.start - self._offset, positions.stop - self._offset)
        labels = self._labels[rows]
        is_repeat = np.empty(len(labels), np.bool_)
        is_repeat[0] = labels.item(0) == self._get_previous_label(rows.start)
        np.equal(labels[1:], labels[:-1], out=is_repeat[1:])
        models = {name: Scores(s.probabilities[rows], s.predicted[rows]) for name, s in self.models.items()}
        attributes = {key: column[rows] for key, column in self._attributes.items()}
        return WindowData(labels, is_repeat, attributes, models)

    def snapshot(self) -> State:
        rows = slice(self.first_position - self._offset, self._row_count)
        return {
            "first_position": self.first_position,
            "previous_label": self._get_previous_label(rows.start),
            "labels": self._labels[rows].astype(np.uint8),
            "attributes": {
                key: column[rows].astype(np.float64 if key in _DEFAULTS else np.int32)
                for key, column in self._attributes.items()
            },
            "models": [
                [name, probabilities[rows].copy(), predicted[rows].astype(np.int16)]
                for name, (probabilities, predicted) in self.models.items()
            ],
        }

    def restore(self, state: State) -> None:
        self.first_position = self._offset = state["first_position"]
        self._row_count, self._previous_label = len(state["labels"]), state["previous_label"]
        self._labels = state["labels"].astype(np.int64)
        self._attributes = {
            key: column.astype(np.float64 if key in _DEFAULTS else np.int64)
            for key, column in state["attributes"].items()
        }
        self.models = {
            name: Scores(probabilities.copy(), predicted.astype(np.int64))
            for name, probabilities, predicted in state["models"]
        }

    def _write_attributes(self, attributes: Mapping[str, np.ndarray], rows: slice, target: slice) -> None:
        for key in attributes:
            if key not in self._attributes:
                self._attributes[key] = np.full(len(self._labels), _DEFAULTS.get(key, 0))
        for key, column in self._attributes.items():
            column[target] = attributes[key][rows] if key in attributes else _DEFAULTS.get(key, 0)

    def _get_previous_label(self, row: int) -> int:
        return self._labels.item(row - 1) if row else self._previous_label

    def _compact_rows(self, new_row_count: int) -> None:
        rows = slice(self.first_position - self._offset, self._row_count)
        self._previous_label = self._get_previous_label(rows.start)
        self._offset, self._row_count = self.first_position, rows.stop - rows.start
        # The slack amortizes the copy. A small window gets more, in proportion.
        capacity = self._row_count + new_row_count
        capacity += max(capacity // 4, min(4 * capacity, 8_000))

        def resize_column(column: np.ndarray) -> np.ndarray:
            resized = np.zeros((capacity, *column.shape[1:]), column.dtype)
            resized[: self._row_count] = column[rows]
            return resized

        self._labels = resize_column(self._labels)
        self._attributes = {key: resize_column(column) for key, column in self._attributes.items()}
        self.models = {name: Scores(*map(resize_column, scores)) for name, scores in self.models.items()}
