"""The weighted sums that need no sorting, and their metrics: confusion rates, amount recall and calibration.

An empty `weights` array means weight 1 for every event, and an empty `amounts` array means no amounts.
"""

import numpy as np

from streamgauge.arrays import Bools, Floats, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.metrics import confusion_counts as cc
from streamgauge.metrics.score_order import Indexes

EMPTY = np.zeros(0)

# A `class_sums` array has a column for each class. These rows follow ACTUAL, PREDICTED and CORRECT.
EVENT_COUNT, SQUARED_WEIGHT, CLASS_SUM_COUNT = 3, 4, 5

# A `sums` array has these elements, and then each calibration bin's weight, score sum and positive weight.
LABEL_CHANGES, POSITIVE_AMOUNT, FLAGGED_AMOUNT, MISSING_AMOUNTS, OUT_OF_RANGE, FIRST_BIN = range(6)
BIN_COUNT = 10
SUM_COUNT = FIRST_BIN + 3 * BIN_COUNT


@inline
def get_weight(weights: Floats, row: int | np.uint64) -> float:
    return weights[row] if len(weights) else 1.0


@inline
def compute_effective_size(class_sums: Floats, code: int) -> float:
    """Return Kish's effective sample size of a class. With equal weights it is the event count."""
    weight = class_sums[cc.ACTUAL, code]
    return weight * weight / class_sums[SQUARED_WEIGHT, code] if weight else 0.0


@kernel
def add_event_sums(
    labels: Ints,
    predicted: Ints,
    repeats: Bools,
    scores: Floats,
    weights: Floats,
    amounts: Floats,
    rows: Indexes,
    class_sums: Floats,
    sums: Floats,
) -> None:
    """Add `rows` one at a time, so that the sums do not depend on how a stream is split between calls."""
    label_changes = sums[LABEL_CHANGES]
    for row in rows:
        label, score, weight = np.uint64(labels[row]), scores[row, 1], get_weight(weights, row)
        cc.update_counts(class_sums, label, np.uint64(predicted[row]), weight)
        class_sums[EVENT_COUNT, label] += 1
        class_sums[SQUARED_WEIGHT, label] += weight * weight
        label_changes += weight * (1 - repeats[row])
        is_positive = labels[row] == 1
        if 0 <= score <= 1:
            offset = np.uint64(FIRST_BIN + 3 * _find_bin(score))
            sums[offset] += weight
            sums[offset + np.uint64(1)] += weight * score
            sums[offset + np.uint64(2)] += weight * is_positive
        else:
            sums[OUT_OF_RANGE] += weight
        if len(amounts) and is_positive:
            if np.isnan(amounts[row]):
                sums[MISSING_AMOUNTS] += 1
            else:
                sums[POSITIVE_AMOUNT] += weight * abs(amounts[row])
                sums[FLAGGED_AMOUNT] += weight * abs(amounts[row]) * (predicted[row] == 1)
    sums[LABEL_CHANGES] = label_changes


@kernel
def measure_event_sums(class_sums: Floats, sums: Floats, metrics: np.void) -> None:
    """Set `calibration_error` and the `RATE_NAMES` fields of `metrics`."""
    correct_weight, total_weight, majority_weight = cc.count_correct(class_sums), 0.0, 0.0
    for class_weight in class_sums[cc.ACTUAL]:
        total_weight += class_weight
        majority_weight = max(majority_weight, class_weight)
    metrics["gmean"] = cc.compute_gmean(class_sums)
    metrics["recall"] = cc.compute_recall(class_sums, 1)
    metrics["precision"] = cc.compute_precision(class_sums)
    metrics["f1"] = cc.compute_f1(class_sums)
    metrics["accuracy"] = cc.divide_or_nan(correct_weight, total_weight)
    metrics["kappa"] = cc.compute_kappa(class_sums, total_weight)
    metrics["kappa_m"] = cc.compute_error_reduction(correct_weight, majority_weight, total_weight)
    avoided_errors = sums[LABEL_CHANGES] - (total_weight - correct_weight)
    metrics["kappa_temporal"] = cc.divide_or_nan(avoided_errors, sums[LABEL_CHANGES])
    metrics["flag_rate"] = cc.divide_or_nan(min(class_sums[cc.PREDICTED, 1], total_weight), total_weight)
    metrics["amount_recall"] = cc.divide_or_nan(sums[FLAGGED_AMOUNT], sums[POSITIVE_AMOUNT])
    error = 0.0
    for offset in range(FIRST_BIN, SUM_COUNT, 3):
        error += abs(sums[offset + 2] - sums[offset + 1])
    metrics["calibration_error"] = np.nan if sums[OUT_OF_RANGE] else cc.divide_or_nan(error, total_weight)


@kernel
def find_out_of_range_row(scores: Floats, predicted: Ints) -> int:
    """Return the first scored row whose positive score is outside [0, 1], or -1."""
    for row in range(len(predicted)):
        if (scores[row, 1] < 0 or scores[row, 1] > 1) and predicted[row] >= 0:
            return row
    return -1


@inline
def _find_bin(score: float) -> int:
    """Bins include their upper edge, as in scikit-learn's `calibration_curve`."""
    index = int(score * BIN_COUNT)
    return max(0, index - int(score <= index * (1 / BIN_COUNT)))
