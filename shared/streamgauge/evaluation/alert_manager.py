"""Runs every model's alert rules over one stream's prediction records."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from streamgauge import alerting
from streamgauge.alerting.base import AlertRule, PredictionBatch, RuleEvent
from streamgauge.evaluation.model_changes import ModelChanges
from streamgauge.evaluation.records import DataAlert, Evaluated, ModelDisabled, PredictionRecord, Start
from streamgauge.evaluation.score_types import ScoreTypes
from streamgauge.evaluation.settings import BASE_WINDOW, Settings
from streamgauge.evaluation.windowing.results import format_timestamp
from streamgauge.profiling.feature_drift import FeatureSampleHistory, describe_drift
from streamgauge.profiling.profile import Profile
from streamgauge.profiling.profiler import DifficultyProfile, get_difficulty_profiles, get_sampled_rows
from streamgauge.schema.blocks import Feature
from streamgauge.serialization import State

AlertKind = Literal["drift", "recovered", "set-aside", "data"]


class Alert(TypedDict):
    id: str
    stream: str
    model: str | None  # None for an alert about the data
    detector: str  # the spec as typed; "" for a disabled model
    seq: int
    time: str | None
    kind: AlertKind
    message: str
    details: dict[str, Any]


class AlertStatus(NamedTuple):
    model: str
    detector: str
    alert_count: int  # of the kind "drift"
    is_open: bool


@dataclass
class _RuleState:
    rule: AlertRule
    alert_count: int = 0


class AlertManager:
    """Its alerts depend neither on block boundaries nor on snapshots."""

    def __init__(self, specs: Sequence[str] = Settings.detectors, window: int = BASE_WINDOW) -> None:
        self.difficulty: DifficultyProfile | None = None  # the latest
        self.data_alert_counts: Counter[str] = Counter()  # by detector
        self.score_types = ScoreTypes()
        self._window = window
        self._configs = {spec: alerting.parse(spec) for spec in specs}
        self._stream = ""
        self._features: tuple[Feature, ...] = ()
        self._classes: tuple[str, ...] = ()
        self._start_seqs: dict[str, int] = {}
        self._rules: dict[str, dict[str, _RuleState]] = {}  # by model and spec
        self._history = FeatureSampleHistory(0)
        self.row_count = 0

    def process(self, record: PredictionRecord) -> list[Alert]:
        self.score_types.process(record, self.row_count)
        match record:
            case Evaluated():
                alerts = sorted(self._update_rules(record), key=lambda pair: pair[0])
                self.row_count += len(record.seq)
                return [alert for _, alert in alerts]
            case Profile():
                self._history.add_samples(self.row_count, *get_sampled_rows(record))
                self.difficulty = [self.difficulty, *get_difficulty_profiles(record)][-1]
            case Start():
                self._configure_stream(record.stream, record.features, record.classes, record.models)
            case ModelDisabled(model=model, seq=seq, reason=reason):
                self._rules.pop(model, None)
                message = "set aside: " + " ".join(reason.split())
                return [self._create_alert(model, "", seq, None, "set-aside", message, {"reason": reason})]
            case DataAlert(detector=detector, seq=seq, time=time, kind=kind):
                self.data_alert_counts[detector] += kind == "data"
                return [self._create_alert(None, detector, seq, time, kind, record.message, record.details)]
        return []

    def apply_model_changes(self, changes: ModelChanges) -> None:
        self._rules, self._start_seqs = changes.map_keys(self._rules), changes.map_keys(self._start_seqs)
        self.score_types.apply_model_changes(changes)

    def get_statuses(self) -> list[AlertStatus]:
        return [
            AlertStatus(model, spec, state.alert_count, state.rule.open)
            for model, states in self._rules.items()
            for spec, state in states.items()
        ]

    def _configure_stream(
        self, stream: str, features: tuple[Feature, ...], classes: tuple[str, ...], start_seqs: dict[str, int]
    ) -> None:
        if features[: len(self._features)] != self._features:
            self._history = FeatureSampleHistory(len(features))
        retained = {
            model: states
            for model, states in self._rules.items()
            if start_seqs.get(model) == self._start_seqs[model]
        }
        self._rules = {model: retained.get(model) or self._create_rules() for model in start_seqs}
        self._stream, self._features, self._classes = stream, features, classes
        self._start_seqs = dict(start_seqs)

    def _create_rules(self) -> dict[str, _RuleState]:
        return {spec: _RuleState(config.build(self._window)) for spec, config in self._configs.items()}

    def _update_rules(self, block: Evaluated) -> Iterator[tuple[int, Alert]]:
        """Yield each alert with its row in the block."""
        seq, labels = _as_kernel_array(block.seq, np.int64), _as_kernel_array(block.labels, np.int64)
        for model, states in self._rules.items():
            if model not in block.models:
                continue
            scores, predicted = map(
                _as_kernel_array, block.models[model], (np.float64, np.int64), strict=True
            )
            batch = PredictionBatch(self.row_count, seq, labels, scores, predicted, self._classes)
            for spec, state in states.items():
                for event in self._update_rule(model, spec, batch):
                    state.alert_count += event.kind == "drift"
                    row = event.row - self.row_count
                    time = None if block.times is None else format_timestamp(block.times[row].value)
                    yield (
                        row,
                        self._create_alert(
                            model, spec, seq.item(row), time, event.kind, *self._explain_event(event)
                        ),
                    )

    def _update_rule(self, model: str, spec: str, batch: PredictionBatch) -> list[RuleEvent]:
        """A rule is silent where its input, the ranking or the predicted class, is undefined."""
        rule, uses_ranking = self._rules[model][spec].rule, self._configs[spec].uses_ranking
        if uses_ranking:
            return [] if model in self.score_types.class_only_models else rule.update(batch)
        if (position := self.score_types.out_of_range_positions.get(model)) is not None:
            is_defined = np.arange(len(batch.seq)) < position - self.row_count
            batch = batch._replace(predicted=np.where(is_defined, batch.predicted, -1))
        return rule.update(batch)

    def _explain_event(self, event: RuleEvent) -> tuple[str, dict[str, Any]]:
        if event.first_changed_row is None:
            return event.message, event.details
        changes = self._history.find_changed_features(self._features, event.first_changed_row, event.row)
        return event.message + describe_drift(changes), {**event.details, "features": changes}

    def _create_alert(
        self,
        model: str | None,
        detector: str,
        seq: int,
        time: str | None,
        kind: AlertKind,
        message: str,
        details: dict[str, Any],
    ) -> Alert:
        # One check of the data can raise several alerts at one event.
        identity = [self._stream, model, detector, seq, kind, *([message] if model is None else [])]
        return {
            "id": hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16],
            "stream": self._stream,
            "model": model,
            "detector": detector,
            "seq": seq,
            "time": time,
            "kind": kind,
            "message": message,
            "details": details,
        }

    def snapshot(self) -> State:
        return {
            "window": self._window,
            "stream": self._stream,
            "features": [list(feature) for feature in self._features],
            "classes": list(self._classes),
            "began": {model: self._start_seqs[model] for model in self._rules},
            "watches": {
                model: {spec: [state.alert_count, state.rule.snapshot()] for spec, state in states.items()}
                for model, states in self._rules.items()
            },
            "history": self._history.snapshot(self.row_count),
            "rows": self.row_count,
            "difficulty": self.difficulty and list(self.difficulty),
            "data_alerts": dict(self.data_alert_counts),
            "score_types": self.score_types.snapshot(),
        }

    def restore(self, state: State) -> None:
        """A rule starts empty if the snapshot lacks its spec, or if it depends on a window that differs."""
        features = tuple(map(Feature._make, state["features"]))
        self._configure_stream(state["stream"], features, tuple(state["classes"]), state["began"])
        for model, states in self._rules.items():
            for spec in states.keys() & state["watches"][model].keys():
                states[spec].alert_count, rule_state = state["watches"][model][spec]
                if state["window"] == self._window or not self._configs[spec].windowed:
                    states[spec].rule.restore(rule_state)
        self._history.restore(state["history"])
        self.score_types.restore(state["score_types"])
        self.row_count, self.data_alert_counts = state["rows"], Counter(state["data_alerts"])
        self.difficulty = state["difficulty"] and DifficultyProfile._make(state["difficulty"])


def _as_kernel_array(column: np.ndarray, dtype: type) -> np.ndarray:
    return column if column.flags.carray and column.dtype == dtype else np.array(column, dtype, order="C")
