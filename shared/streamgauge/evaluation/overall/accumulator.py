"""Accumulates one model's predictions, and computes its metrics over all of them."""

import math
from collections.abc import Collection
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np

from streamgauge.arrays import Bools, Floats, Ints, pad_columns
from streamgauge.evaluation.overall.external_sort import ExternalSorter
from streamgauge.evaluation.overall.ranking_sums import (
    Moments,
    RankingSums,
    TiedGroup,
    split_scores,
    update_ranking_sums,
)
from streamgauge.evaluation.records import Scores
from streamgauge.evaluation.windowing.buffer import find_scored_rows, select_rows
from streamgauge.evaluation.windowing.results import create_detail_fields, create_metric_dict
from streamgauge.metrics.batch import DEFAULT_OPERATING_POINTS, OperatingPoints
from streamgauge.metrics.delong import compute_auc_interval, compute_bessel_correction
from streamgauge.metrics.event_sums import (
    CLASS_SUM_COUNT,
    EMPTY,
    EVENT_COUNT,
    SUM_COUNT,
    add_event_sums,
    measure_event_sums,
)
from streamgauge.metrics.ranking_metrics import METRIC_NAMES, METRICS_DTYPE, create_sweep_totals
from streamgauge.metrics.threshold_sweep import SweepTotals, finish_sweep, start_sweep

_RUN_SCORE_COUNT = 1 << 19  # scores that are sorted in memory at once
_MAX_PENDING_BLOCKS = 4_096
_SPOOL_BYTES = 1 << 20


class _Block(NamedTuple):
    labels: Ints
    probabilities: Floats
    weights: Floats


class OverallAccumulator:
    """Scores spill to a temporary file until `close`: 8 bytes for each event and class, 16 with weights."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115
        self._sorters: list[ExternalSorter] = []  # by class
        self._class_sums, self._sums = np.zeros((CLASS_SUM_COUNT, 2)), np.zeros(SUM_COUNT)
        self._flagged_count = self._true_positive_count = 0
        self._has_amounts = False
        self._pending_blocks: list[_Block] = []
        self._pending_score_count = 0

    def add_block(
        self, labels: Ints, is_repeat: Bools, scores: Scores, weights: Floats = EMPTY, amounts: Floats = EMPTY
    ) -> None:
        """`is_repeat` is true where a label equals the stream's previous one."""
        self._has_amounts |= len(amounts) > 0
        labels, is_repeat, probabilities, predicted, weights, amounts = select_rows(
            find_scored_rows(scores), labels, is_repeat, *scores, weights, amounts
        )
        self._class_sums = pad_columns(self._class_sums, probabilities.shape[1])
        columns = labels, predicted, is_repeat, probabilities, weights, amounts
        add_event_sums(*columns, np.arange(len(labels), dtype=np.uint64), self._class_sums, self._sums)
        flagged_labels = labels[predicted == 1]
        self._flagged_count += len(flagged_labels)
        self._true_positive_count += int(np.count_nonzero(flagged_labels == 1))
        self._pending_blocks.append(_Block(labels, probabilities, weights))
        self._pending_score_count += probabilities.size
        if self._pending_score_count >= _RUN_SCORE_COUNT or len(self._pending_blocks) >= _MAX_PENDING_BLOCKS:
            self._spill_blocks()

    def compute_metrics(
        self, undefined: Collection[str] = (), operating_points: OperatingPoints = DEFAULT_OPERATING_POINTS
    ) -> dict[str, Any]:
        """Every metric of a window result, with None for those in `undefined`, and the event counts."""
        self._spill_blocks()
        record = np.full(1, np.nan, METRICS_DTYPE)[0]
        measure_event_sums(self._class_sums, self._sums, record)
        values = dict(zip(METRIC_NAMES, record.item(), strict=True))
        values |= self._compute_score_metrics(operating_points)
        metrics = create_metric_dict(values, values.values(), undefined)
        has_predictions, counts = "recall" not in undefined, self._class_sums[EVENT_COUNT]
        false_positive_count = self._flagged_count - self._true_positive_count
        return {
            **metrics,
            **create_detail_fields(metrics, self._sums, self._has_amounts),
            "event_count": int(counts.sum()),
            "positive_count": int(counts[1]),
            "true_positive_count": self._true_positive_count if has_predictions else None,
            "false_positive_count": false_positive_count if has_predictions else None,
        }

    def close(self) -> None:
        with suppress(OSError):  # a failed write has already been reported
            self._file.close()

    @property
    def _is_binary(self) -> bool:
        return not self._class_sums[EVENT_COUNT, 2:].any()

    def _spill_blocks(self) -> None:
        blocks, self._pending_blocks, self._pending_score_count = self._pending_blocks, [], 0
        if not blocks:
            return
        class_count = self._class_sums.shape[1]
        labels = np.concatenate([block.labels for block in blocks])
        scores = np.concatenate([pad_columns(block.probabilities, class_count) for block in blocks])
        weights = EMPTY
        if any(len(block.weights) for block in blocks):
            weights = np.concatenate(
                [b.weights if len(b.weights) else np.ones(len(b.labels)) for b in blocks]
            )
        rows = np.empty((len(labels), 2 if len(weights) else 1))
        while len(self._sorters) < class_count:
            self._add_class()
        for code, sorter in enumerate(self._sorters):
            negative_count = split_scores(labels, scores, weights, code, rows)
            defer_sort = self._is_binary and code != 1  # it is read only if a third class appears
            sorter.add_run(rows[:negative_count], is_positive=False, defer_sort=defer_sort)
            sorter.add_run(rows[negative_count:], is_positive=True, defer_sort=defer_sort)

    def _add_class(self) -> None:
        """A new class has a score of 0 in the events that have been spilled, which keep their weights."""
        sorter = ExternalSorter(self._file)
        for chunks in self._sorters[1].iter_chunks() if len(self._sorters) > 1 else ():
            rows = np.concatenate(chunks)
            rows[:, 0] = 0
            sorter.add_run(rows, is_positive=False)
        self._sorters.append(sorter)

    def _compute_score_metrics(self, operating_points: OperatingPoints) -> dict[str, float]:
        codes = [1] if self._is_binary else range(len(self._sorters))
        all_totals = {code: create_sweep_totals(self._class_sums, code, *operating_points) for code in codes}
        if not (total_weight := all_totals[1].positives + all_totals[1].negatives):
            return {}
        all_sums = {code: self._compute_sums(code, totals) for code, totals in all_totals.items()}
        metrics = {
            "brier": sum(sums.squared_errors for sums in all_sums.values()) / total_weight,
            "precision_at_top": all_totals[1].positives / total_weight,  # the value if there is one class
        }
        rankings = {
            code: _compute_ranking(all_sums[code], totals)
            for code, totals in all_totals.items()
            if totals.positives and totals.negatives
        }
        if not rankings:
            return metrics
        means = {
            name: sum(ranking[name] for ranking in rankings.values()) / len(rankings)
            for name in ("auc", "scored_auc", "pr_auc", "standard_error")
        }
        # With more than two classes, the mean of their standard errors is an upper bound on that of the mean.
        interval = compute_auc_interval(means["auc"], means.pop("standard_error") ** 2, self._class_sums)
        metrics |= means | dict(zip(("auc_low", "auc_high"), interval, strict=True))
        if 1 in rankings:
            metrics |= {name: rankings[1][name] for name in ("recall_at_fpr", "precision_at_top")}
        if self._is_binary:
            metrics |= {name: rankings[1][name] for name in ("best_threshold", "best_gmean")}
        return metrics

    def _compute_sums(self, code: int, totals: SweepTotals) -> RankingSums:
        sums = RankingSums(start_sweep(), TiedGroup(), Moments(), Moments(), 0.0)
        for negatives, positives in self._sorters[code].iter_chunks():
            sums = update_ranking_sums(sums, totals, negatives, positives, False)
        return update_ranking_sums(sums, totals, np.zeros((0, 1)), np.zeros((0, 1)), True)


def _compute_ranking(sums: RankingSums, totals: SweepTotals) -> dict[str, float]:
    variance = 0.0  # DeLong's, as in `compute_variance`
    for moments, weight in ((sums.wins, totals.positives), (sums.losses, totals.negatives)):
        mean = sums.sweep.wins / weight
        squared_deviations = moments.second - 2 * mean * moments.first + mean**2 * moments.zeroth
        variance += max(0.0, squared_deviations) * compute_bessel_correction(weight**2 / moments.zeroth)
    standard_error = math.sqrt(variance) / (totals.positives * totals.negatives)
    return finish_sweep(sums.sweep, totals)._asdict() | {"standard_error": standard_error}
