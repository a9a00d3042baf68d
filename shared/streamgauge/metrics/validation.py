"""Validation of the callers' input, and its conversion to the arrays that the metric kernels take."""

import numpy as np
from numpy.typing import ArrayLike

from streamgauge.arrays import Floats, Ints
from streamgauge.errors import InputError, SpecError
from streamgauge.kernel import kernel
from streamgauge.limits import MAX_CLASSES

MAX_WINDOW = 100_000_000

_INVALID_CODE, _INVALID_SCORE = -1, -2
_CODE_ERROR = f"class codes must be integers from 0 to {MAX_CLASSES - 1}"
_INT, _FLOAT = np.dtype(np.int64), np.dtype(np.float64)


def validate_window(window: int) -> int:
    if not 1 <= window <= MAX_WINDOW or window != int(window):
        raise SpecError(f"window must be a whole number between 1 and {MAX_WINDOW:,}, not {window}")
    return int(window)


def validate_scores(y: ArrayLike, scores: ArrayLike) -> tuple[Ints, Floats, int]:
    """Return the labels, a matrix with one score column per class, and the class count of the labels."""
    labels = _convert_codes(y)
    try:
        matrix = np.asarray(scores, _FLOAT)
    except (TypeError, ValueError) as error:
        raise InputError(f"scores must be numbers: {error}") from None
    if not 1 <= matrix.ndim <= 2 or len(matrix) != len(labels):
        raise InputError(f"y has {len(labels)} labels, but scores has shape {matrix.shape}")
    if is_single_column := matrix.size == len(labels):
        column, matrix = matrix.ravel(), np.zeros((len(labels), 2))
        matrix[:, 1] = column
    elif not matrix.flags.carray:
        matrix = matrix.copy()
    class_count = _count_classes(labels, matrix)
    if class_count < 0:
        raise InputError(_CODE_ERROR if class_count == _INVALID_CODE else "scores must not contain NaN")
    if matrix.shape[1] < 2 or (is_single_column and class_count > 2):
        raise InputError(f"y has {class_count} classes, so scores must have one column per class")
    return labels, matrix, class_count


def validate_predictions(y: ArrayLike, predicted: ArrayLike) -> tuple[Ints, Ints, int]:
    """Return the labels, the predicted classes, and the class count of both."""
    labels, predictions, no_scores = _convert_codes(y), _convert_codes(predicted), np.empty((0, 0))
    if len(labels) != len(predictions):
        raise InputError(f"y has {len(labels)} labels, but predicted has {len(predictions)}")
    class_counts = _count_classes(labels, no_scores), _count_classes(predictions, no_scores)
    if _INVALID_CODE in class_counts:
        raise InputError(_CODE_ERROR)
    return labels, predictions, max(class_counts)


def _convert_codes(values: ArrayLike) -> Ints:
    codes = np.asarray(values)
    if codes.ndim != 1:
        raise InputError(f"class codes must be one-dimensional, but have shape {codes.shape}")
    if codes.dtype is _INT and codes.flags.carray:
        return codes
    if codes.dtype.kind not in "biu" and not np.isin(codes, np.arange(MAX_CLASSES)).all():
        raise InputError(_CODE_ERROR)
    return codes.astype(_INT)


@kernel
def _count_classes(codes: Ints, scores: Floats) -> int:
    min_code, max_code, has_nan = 0, 1, False
    for row in range(len(codes)):
        min_code, max_code = min(min_code, codes[row]), max(max_code, codes[row])
    for score in scores.flat:
        has_nan |= score != score
    if min_code < 0 or max_code >= MAX_CLASSES:
        return _INVALID_CODE
    return _INVALID_SCORE if has_nan else max_code + 1
