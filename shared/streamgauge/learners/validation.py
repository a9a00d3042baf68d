"""Input validation, so that no kernel receives a label or category code that is out of range."""

import reprlib
from collections import Counter
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.errors import InputError
from streamgauge.kernel import kernel
from streamgauge.limits import MAX_CATEGORIES

_FLOAT, _INT = np.dtype(np.float64), np.dtype(np.int64)
_NAME_LIST = reprlib.Repr(maxlist=10, maxstring=100)


def convert_features(X: ArrayLike) -> Floats:
    try:
        rows: Floats = np.asarray(X, _FLOAT, "C")
    except (TypeError, ValueError) as error:
        raise InputError(f"X must hold numbers, with categories as codes: {error}") from None
    if rows.ndim != 2:
        raise InputError(f"X must be two-dimensional, with a row per event, but its shape is {rows.shape}")
    return rows if rows.flags.writeable else rows.copy()


def get_column_names(X: ArrayLike) -> list[str] | None:
    """Return the column names of an Arrow, pandas or Polars table, or None for any other input."""
    names = getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", None)
    return None if names is None else [str(name) for name in names]


def reorder_columns(X: ArrayLike, names: list[str], expected: list[str]) -> Floats:
    """Convert a table whose columns are `names` to an array whose columns are `expected`."""
    indices = {name: index for index, name in enumerate(names)}
    name_counts = Counter(names) | Counter(expected)
    problems = {
        "missing": sorted(set(expected) - set(names)),
        "unexpected": sorted(set(names) - set(expected)),
        "duplicated": sorted(name for name, count in name_counts.items() if count > 1),
    }
    details = [f"{problem} {_NAME_LIST.repr(columns)}" for problem, columns in problems.items() if columns]
    if details:
        raise InputError(f"the columns of X differ from those of the first table: {'; '.join(details)}")
    return convert_features(X).take([indices[name] for name in expected], axis=1)


def convert_labels(y: ArrayLike, row_count: int) -> Ints:
    labels = np.asarray(y, order="C")
    if labels.shape != (row_count,):
        raise InputError(f"X has {row_count} rows, but the shape of y is {labels.shape}")
    if labels.dtype is _INT and labels.flags.writeable:
        return labels
    if labels.dtype.kind not in "biu":
        for row, label in enumerate(labels.tolist()):
            if not isinstance(label, Real) or not (abs(float(label)) < 2**53 and float(label).is_integer()):
                raise InputError(f"labels must be integer class codes from 0, but y[{row}] is {label!r}")
    return labels.astype(np.int64)


def describe_invalid_value(X: Floats, y: Ints, row: int, column: int) -> str:
    if column < 0:
        return f"labels must be class codes from 0, but y[{row}] is {y[row]}"
    expected = f"integers from 0 to {MAX_CATEGORIES:,} or NaN"
    return f"column {column} is categorical and must hold {expected}, but row {row} has {X[row, column]}"


@kernel
def scan_input(X: Floats, y: Ints, actions: Flags, learn: int, categorical: Ints) -> tuple[int, int, int]:
    """Return the highest label, and the row and column of the first invalid value (-1 if not applicable)."""
    min_label = max_label = 0
    for row in range(len(y)):  # no early exit, so that the loop is vectorised
        label = y[row] * (actions[row] & learn != 0)
        min_label, max_label = min(min_label, label), max(max_label, label)
    if min_label == 0 and len(categorical) == 0:
        return max_label, -1, -1
    for row in range(len(X)):
        if actions[row] & learn and y[row] < 0:
            return max_label, row, -1
        for index in range(len(categorical)):
            code = X[row, categorical[index]]
            if (code < 0) | (code > MAX_CATEGORIES) | (code > np.floor(code)):
                return max_label, row, categorical[index]
    return max_label, -1, -1
