"""Turns one stream's prediction records into results and alerts, for `evaluate` and the metrics service."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from streamgauge.evaluation.alert_manager import Alert, AlertManager
from streamgauge.evaluation.model_changes import ModelChanges
from streamgauge.evaluation.records import UNSCORED, End, Evaluated, PredictionRecord, Start
from streamgauge.evaluation.settings import BASE_WINDOW, Settings
from streamgauge.evaluation.windowing.evaluator import WindowEvaluator
from streamgauge.evaluation.windowing.results import EndResult, WindowResult
from streamgauge.metrics.batch import OperatingPoints
from streamgauge.serialization import State


class EvaluationOutput(NamedTuple):
    windows: list[WindowResult]
    alerts: list[Alert]
    end: EndResult | None


class StreamEvaluator:
    def __init__(self, stream: str, settings: Settings) -> None:
        self.stream = stream
        self._create_components(settings)
        self.start: Start | None = None
        self.unscored_counts: Counter[str] = Counter()  # labelled events with no prediction, by model

    def process(self, record: PredictionRecord) -> EvaluationOutput:
        if isinstance(record, Start):
            self._apply_model_changes(ModelChanges(self.start, record))
            self.start = record
        elif isinstance(record, Evaluated):
            for model, scores in record.models.items():
                self.unscored_counts[model] += int(np.count_nonzero(scores.predicted == UNSCORED))
        end = self._create_end_result(record) if isinstance(record, End) else None
        return EvaluationOutput(
            self.window_evaluator.process(record), self.alert_manager.process(record), end
        )

    def apply_settings(self, settings: Settings) -> None:
        """Windows start empty if their settings have changed, and so do rules that are new."""
        previous, state = self.settings, self.snapshot()
        self._create_components(settings)
        self.alert_manager.restore(state["alerting"])
        # An adaptive window can continue from one of its smallest size.
        if (
            previous.window in (settings.window, settings.window or BASE_WINDOW)
            and previous.max_segments == settings.max_segments
        ):
            self.window_evaluator.restore(state["gauge"])
        elif self.start:
            self.window_evaluator.process(self.start)

    def snapshot(self) -> State:
        return {
            "stream": self.stream,
            "settings": self.settings.to_state(),
            "start": self.start and self.start.to_state(),
            "gauge": self.window_evaluator.snapshot(),
            "alerting": self.alert_manager.snapshot(),
            "unscored": dict(self.unscored_counts),
        }

    @classmethod
    def from_state(cls, state: State) -> StreamEvaluator:
        evaluator = cls(state["stream"], Settings.from_state(state["settings"]))
        evaluator.start = state["start"] and Start.from_state(state["start"])
        evaluator.window_evaluator.restore(state["gauge"])
        evaluator.alert_manager.restore(state["alerting"])
        evaluator.unscored_counts = Counter(state["unscored"])
        return evaluator

    def _apply_model_changes(self, changes: ModelChanges) -> None:
        # Zero counts are dropped, so that retired versions do not accumulate.
        self.unscored_counts = +Counter(changes.map_keys(self.unscored_counts))
        self.window_evaluator.apply_model_changes(changes)
        self.alert_manager.apply_model_changes(changes)

    def _create_components(self, settings: Settings) -> None:
        self.settings = settings
        self.window_evaluator = WindowEvaluator(
            self.stream,
            settings.window,
            settings.champion,
            settings.max_segments,
            OperatingPoints(float(settings.fpr), float(settings.top_fraction)),
        )
        self.alert_manager = AlertManager(settings.detectors, settings.window or BASE_WINDOW)

    def _create_end_result(self, end: End) -> EndResult:
        assert self.start is not None
        return {
            "stream": self.stream,
            "kind": "end",
            "events": end.events,
            "evaluated": self.alert_manager.row_count,
            "start": self.start.to_state(),
            "skipped": end.skipped,
            "unscored": dict.fromkeys(self.start.models, 0) | dict(+self.unscored_counts),
            "missing_threshold": sorted(self.alert_manager.score_types.out_of_range_positions),
        }
