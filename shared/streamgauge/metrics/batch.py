"""Metrics of a fixed set of events: a window, a block or a whole stream."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamgauge.arrays import Bools, Floats, Ints, pad_columns
from streamgauge.metrics import ranking_metrics
from streamgauge.metrics.delong import compute_paired_error
from streamgauge.metrics.event_sums import CLASS_SUM_COUNT, EMPTY, SUM_COUNT
from streamgauge.metrics.intervals import compute_t_quantile
from streamgauge.metrics.ranking_metrics import METRIC_NAMES, METRICS_DTYPE, measure_groups
from streamgauge.metrics.score_order import Indexes, sort_rows
from streamgauge.metrics.validation import validate_scores, validate_window

_AUC_INDEX = METRIC_NAMES.index("auc")
_MIN_DEGREES_OF_FREEDOM = 0.9


class OperatingPoints(NamedTuple):
    """The parameters of `recall_at_fpr` and `precision_at_top`."""

    fpr: float = 0.01
    top_fraction: float = 0.01


DEFAULT_OPERATING_POINTS = OperatingPoints()


class GroupMetrics(NamedTuple):
    metric_values: Floats  # [group, index in METRIC_NAMES]
    class_sums: Floats  # [group, row, class]; see event_sums.py
    sums: Floats  # [group, index]; see event_sums.py
    placements: Floats  # each event's contribution to the AUC of its group, per unit of weight


class BatchMetrics:
    """The metrics of one model's predictions on a set of events, which are sorted only once.

    `class_count` is 2 until the stream has had a label above 1. `scores` has a column for each label and
    each predicted class. `repeats` is true where a label equals the previous one. `weights` and `amounts`
    are empty if there are none.
    """

    def __init__(
        self,
        labels: Ints,
        predicted: Ints,
        repeats: Bools,
        scores: Floats,
        class_count: int,
        weights: Floats = EMPTY,
        amounts: Floats = EMPTY,
        operating_points: OperatingPoints = DEFAULT_OPERATING_POINTS,
    ) -> None:
        self._inputs = labels, predicted, repeats, scores, weights, amounts, *operating_points
        self._labels, self._weights, self._workspace = labels, weights, np.empty((2, scores.shape[1]))
        self._orders = sort_rows(scores, 1, 1) if class_count == 2 else sort_rows(scores, 0, class_count)
        self.overall = self._compute_metrics(self._orders, np.array((0, len(labels))))

    def compute_group_metrics(self, groups: Ints) -> GroupMetrics:
        """Return the metrics of each group without sorting again. `groups` numbers them from 0."""
        sizes = np.bincount(groups)
        bounds, orders = np.concatenate(((0,), sizes.cumsum())), np.empty_like(self._orders)
        ranking_metrics.partition_by_group(self._orders, groups, bounds, np.empty_like(sizes), orders)
        return self._compute_metrics(orders, bounds)

    def compute_auc_difference(self, other: BatchMetrics) -> tuple[float, float, float]:
        """Return this AUC minus `other`'s on the same events, and the bounds of its paired 95% interval."""
        difference = self.overall.metric_values.item(_AUC_INDEX) - other.overall.metric_values.item(
            _AUC_INDEX
        )
        placements, class_sums = self.overall.placements - other.overall.placements, self.overall.class_sums
        error, degrees = compute_paired_error(
            self._labels, placements, self._weights, self._orders[0], class_sums[0], self._workspace
        )
        margin = error * float(compute_t_quantile(degrees)) if degrees >= _MIN_DEGREES_OF_FREEDOM else np.nan
        return difference, max(difference - margin, -1.0), min(difference + margin, 1.0)

    def _compute_metrics(self, orders: Indexes, bounds: Ints) -> GroupMetrics:
        records, placements = np.empty(len(bounds) - 1, METRICS_DTYPE), np.zeros(len(self._labels))
        class_sums = np.zeros((len(records), CLASS_SUM_COUNT, self._workspace.shape[1]))
        sums = np.zeros((len(records), SUM_COUNT))
        measure_groups(*self._inputs, orders, bounds, class_sums, sums, placements, self._workspace, records)
        values = np.ndarray((len(records), len(METRIC_NAMES)), np.float64, records)
        return GroupMetrics(values, class_sums, sums, placements)


def batch_auc(y: ArrayLike, scores: ArrayLike) -> float:
    """Return the AUC of all events, with ties counting half; NaN if they are all of one class.

    Parameters
    ----------
    y
        Class codes. Class 1 is positive.
    scores
        The scores of the positive class, or one column per class, on any scale.

    Examples
    --------
    >>> batch_auc([1, 0, 1, 0], [0.9, 0.2, 0.4, 0.4])
    0.875
    """
    return compute_ranking_metrics(*validate_scores(y, scores)).item(_AUC_INDEX)


def block_auc(y: ArrayLike, scores: ArrayLike, window: int = 1000) -> Floats:
    """Return the AUC of each complete block, which equals the prequential AUC at the block's last event.

    Parameters
    ----------
    y, scores
        As for `batch_auc`.
    window
        The number of events per block.

    Examples
    --------
    >>> block_auc([1, 0, 1, 0], [0.9, 0.2, 0.4, 0.4], window=2)
    array([1. , 0.5])
    """
    labels, matrix, _ = validate_scores(y, scores)
    window, class_counts = validate_window(window), np.maximum.accumulate(labels).clip(1) + 1
    blocks = (slice(end - window, end) for end in range(window, len(labels) + 1, window))
    results = (compute_ranking_metrics(labels[rows], matrix[rows], class_counts[rows][-1]) for rows in blocks)
    return np.array([metrics[_AUC_INDEX] for metrics in results])


def compute_ranking_metrics(labels: Ints, scores: Floats, class_count: int) -> Floats:
    """Return a value for each of `METRIC_NAMES`. Those that need predicted classes are meaningless."""
    repeats, scores = np.zeros(len(labels), np.bool_), pad_columns(scores, class_count)
    return BatchMetrics(labels, labels, repeats, scores, class_count).overall.metric_values.ravel()
