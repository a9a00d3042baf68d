"""Every metric of a set of events, from one pass over their sorted scores."""

import numpy as np
from numpy.typing import NDArray

from streamgauge.arrays import Bools, Floats, Ints
from streamgauge.kernel import inline, kernel, routine
from streamgauge.metrics import confusion_counts as cc
from streamgauge.metrics.delong import compute_auc_interval, compute_variance
from streamgauge.metrics.event_sums import add_event_sums, get_weight, measure_event_sums
from streamgauge.metrics.score_order import Indexes
from streamgauge.metrics.threshold_sweep import (
    MAX_SCORE_MAGNITUDE,
    RankingMetrics,
    SweepTotals,
    advance_sweep,
    count_losses,
    count_wins,
    finish_sweep,
    start_sweep,
)

# The metrics of the predicted classes.
RATE_NAMES = (
    *("gmean", "recall", "precision", "f1", "accuracy", "kappa", "kappa_m", "kappa_temporal"),
    *("flag_rate", "amount_recall"),
)
_SCORE_METRIC_NAMES = (
    *("scored_auc", "pr_auc", "brier", "best_threshold", "best_gmean"),
    *("recall_at_fpr", "precision_at_top", "calibration_error"),
)
METRIC_NAMES = ("auc", "auc_low", "auc_high", *RATE_NAMES, *_SCORE_METRIC_NAMES)
METRICS_DTYPE = np.dtype([(name, np.float64) for name in METRIC_NAMES])


@kernel
def partition_by_group(orders: Indexes, groups: Ints, bounds: Ints, cursors: Ints, out: Indexes) -> None:
    """Stably sort each row of `orders` by group, so that group g occupies `bounds[g] : bounds[g + 1]`."""
    for index in range(len(orders)):
        for group in range(len(cursors)):
            cursors[group] = bounds[group]
        for row in orders[index]:
            out[index, cursors[groups[row]]] = row
            cursors[groups[row]] += 1


@kernel
def measure_groups(
    labels: Ints,
    predicted: Ints,
    repeats: Bools,
    scores: Floats,
    weights: Floats,
    amounts: Floats,
    fpr: float,
    top_fraction: float,
    orders: Indexes,
    bounds: Ints,
    group_class_sums: Floats,
    group_sums: Floats,
    placements: Floats,
    workspace: Floats,
    out: NDArray[np.void],
) -> None:
    """Compute each group's event sums and `METRICS_DTYPE` record, and each event's placement value.

    `orders[0]` lists the rows in arrival order. The other orders are by ascending score: of class 1 if there
    is only one, else of each class. Ties must be in arrival order, which fixes the rounding of their weights.
    """
    is_binary = len(orders) == 2
    for group in range(len(out)):
        start, end, metrics = bounds[group], bounds[group + 1], out[group]
        rows, class_sums, sums = orders[0][start:end], group_class_sums[group], group_sums[group]
        add_event_sums(labels, predicted, repeats, scores, weights, amounts, rows, class_sums, sums)
        measure_event_sums(class_sums, sums, metrics)
        metrics["best_threshold"] = metrics["best_gmean"] = metrics["recall_at_fpr"] = np.nan
        auc = scored_auc = pr_auc = total_weight = 0.0
        ranked_count = 0
        for index in range(1, len(orders)):
            code = 1 if is_binary else index - 1
            totals = create_sweep_totals(class_sums, code, fpr, top_fraction)
            total_weight = totals.positives + totals.negatives
            if code == 1:  # the value if there is one class
                metrics["precision_at_top"] = cc.divide_or_nan(totals.positives, total_weight)
            if not (totals.positives and totals.negatives):
                continue
            order = orders[index][start:end]
            ranking = _measure_ranking(labels, scores, weights, order, code, totals, placements)
            auc += ranking.auc
            scored_auc += ranking.scored_auc
            pr_auc += ranking.pr_auc
            ranked_count += 1
            if code == 1:
                metrics["recall_at_fpr"] = ranking.recall_at_fpr
                metrics["precision_at_top"] = ranking.precision_at_top
            if is_binary:
                metrics["best_threshold"], metrics["best_gmean"] = ranking.best_threshold, ranking.best_gmean
        metrics["auc"] = cc.divide_or_nan(auc, ranked_count)
        metrics["auc_low"] = metrics["auc_high"] = np.nan
        if ranked_count > 1:
            for row in rows:
                placements[row] /= ranked_count
        if ranked_count:
            variance = compute_variance(labels, placements, weights, rows, class_sums, workspace)
            interval = compute_auc_interval(metrics["auc"], variance, class_sums)
            metrics["auc_low"], metrics["auc_high"] = interval
        scored_auc = cc.divide_or_nan(scored_auc, ranked_count)
        metrics["scored_auc"] = scored_auc if scored_auc < MAX_SCORE_MAGNITUDE else np.nan
        metrics["pr_auc"] = cc.divide_or_nan(pr_auc, ranked_count)
        squared_errors = _sum_squared_errors(labels, scores, weights, rows, is_binary)
        metrics["brier"] = cc.divide_or_nan(squared_errors, total_weight)


@kernel
def create_sweep_totals(class_sums: Floats, code: int, fpr: float, top_fraction: float) -> SweepTotals:
    """Return the totals for class `code` against the rest."""
    negatives = 0.0
    for other_code in range(class_sums.shape[1]):
        negatives += class_sums[cc.ACTUAL, other_code] * (other_code != code)
    return SweepTotals(class_sums[cc.ACTUAL, code], negatives, fpr, top_fraction)


@routine
def _measure_ranking(
    labels: Ints,
    scores: Floats,
    weights: Floats,
    order: Indexes,
    code: int,
    totals: SweepTotals,
    placements: Floats,
) -> RankingMetrics:
    """Return the metrics of class `code` against the rest, and add to each event's placement value."""
    state, pair_weight, end = start_sweep(), 1 / (totals.positives * totals.negatives), len(order)
    column = np.uint64(code)
    while end > 0:
        start, row = end - 1, order[end - 1]
        score, weight, is_positive = scores[row, column], get_weight(weights, row), labels[row] == code
        positives, negatives = weight * is_positive, weight * (not is_positive)
        while start > 0 and scores[order[start - 1], column] == score:
            start -= 1
            weight, is_positive = get_weight(weights, order[start]), labels[order[start]] == code
            positives += weight * is_positive
            negatives += weight * (not is_positive)
        wins, losses = count_wins(state, totals, negatives), count_losses(state, positives)
        for index in range(np.uint64(start), np.uint64(end)):
            row = order[index]
            placements[row] += (wins if labels[row] == code else losses) * pair_weight
        if positives + negatives:
            state = advance_sweep(state, totals, score, positives, negatives)
        end = start
    return finish_sweep(state, totals)


@inline
def _sum_squared_errors(
    labels: Ints, scores: Floats, weights: Floats, rows: Indexes, is_binary: bool
) -> float:
    total = 0.0
    for row in rows:
        weight = get_weight(weights, row)
        for code in range(1 if is_binary else 0, 2 if is_binary else scores.shape[1]):
            if 0 <= scores[row, code] <= 1:
                total += weight * (scores[row, code] - (labels[row] == code)) ** 2
            elif weight:
                return np.nan
    return total
