"""Rates from confusion counts: an array of shape (3, classes) of labels, predictions and true positives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamgauge.kernel import inline

ACTUAL, PREDICTED, CORRECT = range(3)

type Counts = NDArray[Any]  # integers, or sums of weights


@inline
def update_counts(
    confusion: Counts, label: int | np.uint64, predicted: int | np.uint64, change: float
) -> None:
    confusion[ACTUAL, label] += change
    confusion[PREDICTED, predicted] += change
    confusion[CORRECT, label] += change * (label == predicted)


@inline
def divide_or_nan(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else np.nan


@inline
def compute_recall(confusion: Counts, code: int) -> float:
    return divide_or_nan(confusion[CORRECT, code], confusion[ACTUAL, code])


@inline
def compute_precision(confusion: Counts) -> float:
    return divide_or_nan(confusion[CORRECT, 1], confusion[PREDICTED, 1])


@inline
def compute_f1(confusion: Counts) -> float:
    return divide_or_nan(2 * confusion[CORRECT, 1], confusion[ACTUAL, 1] + confusion[PREDICTED, 1])


@inline
def compute_gmean(confusion: Counts) -> float:
    """Return the geometric mean of the recalls of the classes present; NaN with fewer than two."""
    product, class_count = 1.0, 0
    for code in range(confusion.shape[1]):
        class_count += confusion[ACTUAL, code] > 0
    if class_count < 2:
        return np.nan
    for code in range(confusion.shape[1]):
        if confusion[ACTUAL, code]:
            # The root is taken first, because a product of many small recalls would underflow.
            recall = compute_recall(confusion, code)
            product *= recall if class_count == 2 else recall ** (1 / class_count)
    return np.sqrt(product) if class_count == 2 else product


@inline
def count_correct(confusion: Counts) -> float:
    total = 0
    for code in range(confusion.shape[1]):
        total += confusion[CORRECT, code]
    return total


@inline
def compute_error_reduction(correct_count: float, baseline_correct_count: float, event_count: float) -> float:
    """Return the fraction of a baseline's errors that were avoided. Every kappa statistic has this form."""
    return divide_or_nan(correct_count - baseline_correct_count, event_count - baseline_correct_count)


@inline
def compute_kappa(confusion: Counts, event_count: float) -> float:
    chance_agreement = 0
    for code in range(confusion.shape[1]):
        chance_agreement += confusion[ACTUAL, code] * confusion[PREDICTED, code]
    return compute_error_reduction(count_correct(confusion) * event_count, chance_agreement, event_count**2)
