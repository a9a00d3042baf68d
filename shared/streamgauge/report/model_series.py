"""One model's window results, aggregated for the report. Each window is weighted by its events."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamgauge.arrays import Floats
from streamgauge.metrics.intervals import compute_t_quantile
from streamgauge.report.curves import CurveSampler
from streamgauge.report.downsampling import DownsampledSeries, WeightedSums

_MEAN_COLUMNS = (
    *("seq", "gmean", "recall", "best_gmean", "best_threshold"),
    *("flag_rate", "amount_recall", "recall_at_fpr", "precision_at_top", "calibration_error"),
)
_INTERVAL_COLUMNS = ("auc", "auc_difference")
_SUFFIXES = ("", "_weight", "_squared", "_low", "_high")
_COLUMNS = (*_MEAN_COLUMNS, *(name + suffix for name in _INTERVAL_COLUMNS for suffix in _SUFFIXES))
_SEGMENT_METRICS = ("auc", "gmean", "recall", "precision", "flag_rate", "amount_recall")
_MIN_WINDOWS_FOR_VARIANCE = 5


class AucDifference(NamedTuple):
    """The mean of a challenger's AUC minus the champion's, with its 95% interval."""

    mean: float
    low: float
    high: float


class ModelSeries:
    def __init__(self) -> None:
        self.champion: str | None = None  # the first that it was compared with
        self.curve_sampler = CurveSampler()
        self._windows = DownsampledSeries()
        # By column and value. The column of the first segmentation is None.
        self._segments: dict[tuple[str | None, str], DownsampledSeries] = defaultdict(
            partial(DownsampledSeries, 2)
        )

    def add_window(self, result: Mapping[str, Any]) -> None:
        self.champion = self.champion or result["champion"]
        difference = _get_moments(result if result["champion"] == self.champion else {}, "auc_difference")
        row = [*map(result.get, _MEAN_COLUMNS), *_get_moments(result, "auc"), *difference]
        self._windows.add_row(row, result["events"])
        for column, segments in {None: result["segments"], **result.get("other_segments", {})}.items():
            for name, segment in segments.items():
                row = [segment["positives"] / segment["events"], *map(segment.get, _SEGMENT_METRICS)]
                self._segments[column, name].add_row(row, segment["events"])

    def compute_series(self, windows_per_point: int) -> dict[str, Floats]:
        return (
            _compute_means(self._windows.compute_points(windows_per_point)) if self._windows.row_count else {}
        )

    def compute_auc_difference(self) -> AucDifference | None:
        if not (series := self.compute_series(self._windows.row_count)):
            return None
        values = [series["auc_difference" + suffix].item() for suffix in ("", "_low", "_high")]
        return None if np.isnan(values).any() else AucDifference(*values)

    def compute_segments(self, column: str | None = None) -> dict[str, dict[str, float]]:
        """Each segment's event and positive counts and mean metrics, by ascending AUC.

        `column` names a further segmentation; None is the first.
        """
        totals = {
            name: series.compute_total() for (key, name), series in self._segments.items() if key == column
        }
        rows = {
            name: dict(
                zip(_SEGMENT_METRICS, total.means[1:], strict=True),
                events=total.weights[0],
                positives=total.sums[0],
            )
            for name, total in totals.items()
        }
        return dict(sorted(rows.items(), key=lambda item: np.nan_to_num(item[1]["auc"], nan=2)))


def _get_moments(result: Mapping[str, Any], key: str) -> list[float | None]:
    """A value, its weight, its square, and the weighted squares of its two margins."""
    if (value := result.get(key)) is None:
        return [None] * len(_SUFFIXES)
    weight, bounds = result["events"], (result[f"{key}_low"], result[f"{key}_high"])
    return [
        value,
        weight,
        value**2,
        *(None if bound is None else weight * (value - bound) ** 2 for bound in bounds),
    ]


def _compute_means(points: WeightedSums) -> dict[str, Floats]:
    """Windows do not overlap, so the margins of their mean add in quadrature.

    That overstates the margin where positives are few, so with enough windows it comes from their variance.
    """
    series = dict(zip(_COLUMNS, points.means, strict=True))
    for name in _INTERVAL_COLUMNS:
        total_weight, mean = points.weights[_COLUMNS.index(name)], series[name]
        window_count = total_weight / series.pop(f"{name}_weight")  # Kish's effective sample size
        degrees_of_freedom = np.fmax(window_count - 1, 1)
        standard_error = np.sqrt(np.maximum(series.pop(f"{name}_squared") - mean**2, 0) / degrees_of_freedom)
        margin = standard_error * compute_t_quantile(degrees_of_freedom)
        for bound, sign in ((f"{name}_low", -1), (f"{name}_high", 1)):
            margins = np.where(
                window_count < _MIN_WINDOWS_FOR_VARIANCE, np.sqrt(series[bound] / total_weight), margin
            )
            series[bound] = np.clip(mean + sign * margins, 0 if name == "auc" else -1, 1)
    return series
