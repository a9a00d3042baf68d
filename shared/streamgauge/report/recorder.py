"""Records the series that the report draws for one source."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import cast

import numpy as np

from streamgauge.evaluation.records import End, Evaluated, Start
from streamgauge.evaluation.windowing.results import WindowResult
from streamgauge.limits import MAX_CLASSES
from streamgauge.profiling.profile import Profile
from streamgauge.profiling.profiler import get_difficulty_profiles
from streamgauge.report.downsampling import DownsampledSeries
from streamgauge.report.model_series import ModelSeries
from streamgauge.schema.attributes import WEIGHT, get_numeric_attributes
from streamgauge.streams.source import StreamInfo


class Recorder:
    """An observer of one evaluation. Its memory is bounded, and it can be pickled."""

    def __init__(self, info: StreamInfo, warnings: Sequence[str] = ()) -> None:
        self.info, self.warnings = info, warnings
        self.classes, self.features = info.classes, info.features
        self.class_counts = np.zeros(MAX_CLASSES, np.int64)
        self.class_weights = np.zeros(MAX_CLASSES)
        self.segment_columns: tuple[str, ...] = ()
        self.models: dict[str, ModelSeries] = defaultdict(ModelSeries)
        self.class_series = DownsampledSeries()  # a window's seq, then its count of each class
        self.difficulty_series = DownsampledSeries()  # the fields of `DifficultyProfile`
        self._start: Start | None = None
        self._window_results: list[WindowResult] = []  # of the latest window

    @property
    def rarest_class_count(self) -> float:
        """The mean number of events of the rarest class in a window."""
        counts, window_count = self.class_counts[self.class_counts > 0], self.class_series.row_count
        return float(counts.min() / window_count) if len(counts) and window_count else 0.0

    def observe(self, item: object) -> None:
        """Takes prediction records and, at any time after them, their window results."""
        match item:
            case Start():
                self._start, self.classes, self.features = item, item.classes, item.features
                self.segment_columns = item.segment_columns
            case Evaluated():
                self.class_counts += np.bincount(item.labels, minlength=MAX_CLASSES)
                weights = get_numeric_attributes(item.attributes).get(WEIGHT)
                self.class_weights += np.bincount(item.labels, weights, minlength=MAX_CLASSES)
                for model, scores in item.models.items():
                    self.models[model].curve_sampler.add_block(item.seq, item.labels, scores, weights)
            case Profile():
                for profile in get_difficulty_profiles(item):
                    self.difficulty_series.add_row(profile)
            case End():
                for series in self.models.values():
                    series.curve_sampler.compute_curves()
            case {"kind": "end"}:
                self._add_class_counts()
            case {"counts": _}:
                self._add_window(cast(WindowResult, item))

    def _add_window(self, result: WindowResult) -> None:
        self.models[result["model"]].add_window(result)
        if self._window_results and result["evaluated"] > self._window_results[0]["evaluated"]:
            self._add_class_counts()
        self._window_results.append(result)

    def _add_class_counts(self) -> None:
        """The counts are those of the window's first model, summed over its versions."""
        results, self._window_results = self._window_results, []
        if not results or self._start is None:
            return
        parents, counts = [self._start.get_parent(result["model"]) for result in results], Counter[str]()
        for result, parent in zip(results, parents, strict=True):
            if parent == parents[0]:
                counts.update(result["counts"])
        self.class_series.add_row([results[0]["seq"], *(counts[name] for name in self.classes)])
