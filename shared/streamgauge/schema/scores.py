"""Reads an external model's column: scores, lists of class probabilities, or predicted classes."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamgauge.arrays import Bools, Floats
from streamgauge.schema import numbers
from streamgauge.schema.cells import Kind, get_kind
from streamgauge.schema.labels import UNKNOWN, UNSEEN, LabelEncoder
from streamgauge.schema.messages import get_validity, is_scalar
from streamgauge.schema.text import encode_dictionary

_FORMAT = numbers.NumberFormat(is_score=True)
_LIST_TYPES = pa.ListType, pa.LargeListType, pa.FixedSizeListType
_LARGEST = np.finfo(np.float64).max


class ScoreColumn(NamedTuple):
    values: Floats  # for two classes, the positive one's score; else a column for each class
    is_invalid: Bools | None = None
    reason: str = ""
    holds_classes: bool = False


def read_scores(cells: pa.Array, labels: LabelEncoder) -> ScoreColumn:
    if isinstance(cells.type, _LIST_TYPES) and get_kind(cells.type.value_type) is Kind.NUMBER:
        return _read_probabilities(cells, labels.names)
    if not is_scalar(cells):
        return ScoreColumn(np.full(len(cells), np.nan), get_validity(cells), f"cannot hold {cells.type}")
    scores, is_text = _parse_scores(cells)
    return ScoreColumn(scores) if is_text is None else _read_classes(cells, scores, is_text, labels)


def _parse_scores(cells: pa.Array) -> tuple[Floats, Bools | None]:
    values, is_text = numbers.parse_numbers(cells, _FORMAT)
    return values.to_numpy(False).clip(-_LARGEST, _LARGEST), is_text  # an infinite logit keeps its rank


def _read_classes(cells: pa.Array, scores: Floats, is_text: Bools, labels: LabelEncoder) -> ScoreColumn:
    column, class_count = encode_dictionary(cells, Kind.STRING), len(labels.names)
    lookup = np.array([labels.find_code(text or "") for text in column.values.to_pylist()])
    if UNSEEN in labels.names:
        # No label has named the other class yet. If that is the positive one, the row stays unscored.
        lookup[lookup == UNKNOWN] = 0 if labels.names[1] else -1
    codes = lookup[column.codes.to_numpy()]
    is_class, is_invalid = is_text & (codes >= 0), is_text & (codes == UNKNOWN)
    if class_count > 2:
        scores = np.where(is_class[:, None], codes[:, None] == np.arange(class_count), np.nan)
    else:
        scores = np.where(is_class, codes, scores)
    reason = "has text that is neither a number nor a class"
    return ScoreColumn(scores, is_invalid, reason, holds_classes=bool(is_class.any()))


def _read_probabilities(cells: pa.Array, classes: list[str]) -> ScoreColumn:
    """The list is in the sorted order of the labels, as in scikit-learn and Spark."""
    lengths, class_count = pc.list_value_length(cells).fill_null(0).to_numpy(), len(classes)
    flat, starts = _parse_scores(cells.flatten())[0], np.cumsum(lengths) - lengths
    matrix = np.full((len(cells), class_count), np.nan)
    is_complete, is_single = lengths == class_count, (lengths == 1) & (class_count == 2)
    classes = ["0", "1"] if set(classes) <= {UNSEEN, "0", "1"} and classes[0] != "1" else classes
    if UNSEEN not in classes:
        values = {name: numbers.parse_number(name, ".") or () for name in classes}
        ordered = sorted(classes, key=values.__getitem__) if all(values.values()) else sorted(classes)
        matrix[is_complete] = flat[starts[is_complete, None] + [ordered.index(name) for name in classes]]
    matrix[is_single, 1] = flat[starts[is_single]]
    is_invalid = (lengths > 0) & ~is_complete & ~is_single
    reason = f"must list {class_count} probabilities, one for each class"
    return ScoreColumn(matrix[:, 1] if class_count == 2 else matrix, is_invalid, reason)
