"""One model's ROC curve and incremental AUC, from a bounded sample of its predictions."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Bools, Floats, Ints, pad_columns
from streamgauge.evaluation.records import Scores
from streamgauge.evaluation.windowing.buffer import find_scored_rows
from streamgauge.metrics import IncrementalAUC

MAX_SCORES = 2_000_000  # a million events of two classes
_POINT_COUNT = 200
_GOLDEN_RATIO_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SEQ, _LABEL, _WEIGHT, _SCORES = range(4)


class Curves(NamedTuple):
    sample_size: int | None  # None if every event was used
    incremental: Floats  # seq, AUC
    roc: Floats  # false and true positive rates, of the positive class against the rest


class CurveSampler:
    """Retains every prediction up to `MAX_SCORES`, and past that a uniform half, quarter and so on."""

    def __init__(self) -> None:
        self._rows, self._row_count, self._halving_count = np.zeros((0, _SCORES)), 0, 0
        self._curves: Curves | None = None

    def add_block(self, seq: Ints, labels: Ints, scores: Scores, weights: Floats | None = None) -> None:
        mask, scored_mask = self._select_rows(seq), find_scored_rows(scores)
        indexes = np.flatnonzero(mask if scored_mask is None else mask & scored_mask)
        end = self._row_count + len(indexes)
        self._rows = pad_columns(self._rows, _SCORES + scores.probabilities.shape[1])
        if end > len(self._rows):
            self._rows = np.pad(self._rows, ((0, end + end // 2 - len(self._rows)), (0, 0)))
        new_rows, self._row_count = self._rows[self._row_count : end], end
        new_rows[:, _SEQ], new_rows[:, _LABEL] = seq[indexes], labels[indexes]
        new_rows[:, _WEIGHT] = 1 if weights is None else weights[indexes]
        new_rows[:, _SCORES:] = pad_columns(scores.probabilities[indexes], new_rows.shape[1] - _SCORES)
        while self._row_count * (self._rows.shape[1] - _SCORES) > MAX_SCORES:
            self._halving_count += 1
            rows = self._rows[: self._row_count]
            rows = rows.compress(self._select_rows(rows[:, _SEQ]), axis=0)
            self._rows[: len(rows)], self._row_count = rows, len(rows)

    def compute_curves(self) -> Curves:
        """The first call frees the sample."""
        if self._curves is None:
            rows, self._rows = self._rows[: self._row_count], np.zeros((0, _SCORES))
            labels = rows[:, _LABEL].astype(np.int64)
            scores = pad_columns(rows[:, _SCORES:].copy(), int(labels.max(initial=1)) + 1)
            weights, indexes = rows[:, _WEIGHT], get_spaced_indexes(len(labels), _POINT_COUNT)
            if (weights == 1).all():
                aucs = IncrementalAUC().update(labels, scores)[indexes]
            else:
                aucs = _compute_weighted_aucs(labels, scores, weights, indexes)
            self._curves = Curves(
                len(labels) if self._halving_count else None,
                np.array([np.maximum.accumulate(rows[:, _SEQ])[indexes], aucs]),
                _compute_roc(labels == 1, scores[:, 1], weights),
            )
        return self._curves

    def _select_rows(self, seq: Ints | Floats) -> Bools:
        # Multiples of the golden ratio are uniform on any periodic pattern, unlike every nth event.
        return seq.astype(np.uint64) * _GOLDEN_RATIO_MULTIPLIER <= np.uint64(
            (2**64 - 1) >> self._halving_count
        )


def get_spaced_indexes(length: int, max_count: int) -> Ints:
    """Evenly spaced indexes, including the first and the last."""
    return np.linspace(0, length - 1, min(length, max_count)).round().astype(np.int64)


def _compute_weighted_aucs(labels: Ints, scores: Floats, weights: Floats, indexes: Ints) -> Floats:
    """The AUC of the events up to each of `indexes`, inclusive. Each class's scores are sorted once."""
    sums, class_counts = np.zeros((2, len(indexes)))
    is_multiclass = np.maximum.accumulate(labels)[indexes] > 1
    for code in range(scores.shape[1]) if is_multiclass.any() else [1]:
        values, ranks = np.unique(scores[:, code], return_inverse=True)
        negatives, positives = histograms = np.zeros((2, len(values)))
        for point, (start, stop) in enumerate(pairwise((0, *(indexes + 1)))):
            rows = slice(start, stop)
            np.add.at(histograms, ((labels[rows] == code).astype(np.int64), ranks[rows]), weights[rows])
            if (code == 1 or is_multiclass[point]) and (pair_weight := histograms.sum(axis=1).prod()):
                sums[point] += (positives @ negatives.cumsum() - positives @ negatives / 2) / pair_weight
                class_counts[point] += 1
    aucs: Floats = sums / np.where(class_counts, class_counts, np.nan)
    return aucs


def _compute_roc(is_positive: Bools, scores: Floats, weights: Floats) -> Floats:
    order = scores.argsort()
    class_rows = [order[(mask & (weights > 0))[order]] for mask in (~is_positive, is_positive)]
    if not all(map(len, class_rows)):
        return np.zeros((2, 0))
    quantiles = [scores[rows[get_spaced_indexes(len(rows), _POINT_COUNT // 2)]] for rows in class_rows]
    thresholds, rates = np.unique(np.concatenate(quantiles)), []
    for rows in class_rows:
        # Both ends of each tie are included, so that it is drawn as a diagonal.
        sorted_scores, weight_below = scores[rows], np.cumulative_sum(weights[rows], include_initial=True)
        ranks = sorted_scores.searchsorted(thresholds), sorted_scores.searchsorted(thresholds, "right")
        rates.append(1 - weight_below[np.column_stack(ranks).ravel()] / weight_below[-1])
    return np.array(rates)
