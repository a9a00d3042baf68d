"""Summarizes a whole stream: each model's overall metrics, window means and alerts. `--json` prints it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streamgauge.alerting.detection_metrics import compute_detection_metrics
from streamgauge.evaluation import score_types
from streamgauge.evaluation.model_names import check_model_count, order_model_names
from streamgauge.evaluation.overall.accumulator import OverallAccumulator
from streamgauge.evaluation.records import SKIP_REASONS, Evaluated, Start
from streamgauge.evaluation.settings import BASE_WINDOW
from streamgauge.metrics.batch import DEFAULT_OPERATING_POINTS, OperatingPoints
from streamgauge.metrics.event_sums import EMPTY
from streamgauge.schema.attributes import AMOUNT, WEIGHT, get_numeric_attributes

MEAN_METRICS = (
    *("auc", "gmean", "recall", "accuracy", "precision", "f1", "kappa", "kappa_m", "kappa_temporal"),
    *("scored_auc", "pr_auc", "brier", "best_gmean", "auc_difference"),
    *("flag_rate", "amount_recall", "recall_at_fpr", "precision_at_top", "calibration_error"),
)
_NO_PREDICTIONS_WARNING = (
    "The overall metrics are absent, since the log no longer holds every prediction; "
    "a run on a new log has them."
)


class _ModelTotals:
    def __init__(self) -> None:
        self.sums = dict.fromkeys(MEAN_METRICS, 0.0)
        self.weights = dict.fromkeys(MEAN_METRICS, 0.0)
        self.window_count = 0
        self.alerts: list[Mapping[str, Any]] = []
        self.overall = OverallAccumulator()

    def add_window(self, result: Mapping[str, Any]) -> None:
        self.window_count += 1
        weight = result["events"] / BASE_WINDOW
        for key in MEAN_METRICS:
            if (value := result.get(key)) is not None:  # format 1 had fewer metrics
                self.sums[key] += weight * value
                self.weights[key] += weight


class Summary:
    """Only the order within each kind of item matters. `close` releases its temporary files."""

    def __init__(self, stream: str, detectors: Sequence[str], models: Sequence[str] = ()) -> None:
        self._stream, self._detectors, self._configured_names = stream, detectors, models
        self._models = defaultdict(_ModelTotals, {name: _ModelTotals() for name in models})
        self._data_alerts: list[Mapping[str, Any]] = []
        self._end: Mapping[str, Any] = {}
        self._evaluated_count = self._max_window_size = self._previous_label = 0
        self._has_predictions = False
        self._operating_points: OperatingPoints | None = None  # of the latest window

    def observe(self, item: object) -> None:
        """Takes all of the stream's prediction records or none, and its results and alerts."""
        match item:
            case Evaluated():
                self._add_block(item)
            case Start():
                check_model_count(len(self._models))
            case dict() if item.get("kind") == "end":
                self._end = item
                self._evaluated_count = item.get("evaluated", self._evaluated_count)
            case dict() if "detector" in item:
                alerts = self._data_alerts if item["model"] is None else self._models[item["model"]].alerts
                alerts.append(item | {"time": item.get("time")})  # format 1 had no time
            case dict():
                self._models[item["model"]].add_window(item)
                self._max_window_size = max(self._max_window_size, item["events"])
                self._evaluated_count = item["evaluated"]
                if "fpr" in item:
                    self._operating_points = OperatingPoints(item["fpr"], item["top_fraction"])

    def compute_result(self) -> dict[str, Any]:
        start = Start.from_state(self._end["start"])
        alerted = {name for name, totals in self._models.items() if totals.alerts}
        names = order_model_names([*self._models, *start.models], self._configured_names, alerted)
        models = [self._summarize_model(name, start) for name in names]
        return {
            "stream": self._stream,
            "events": self._end["events"],
            "evaluated": self._evaluated_count,
            "skipped": self._end.get("skipped", {}),
            "max_window_events": self._max_window_size,
            "positive": start.classes[1],
            "weight": start.weight,
            "amount": start.amount,
            "fpr": self._operating_points and self._operating_points.fpr,
            "top_fraction": self._operating_points and self._operating_points.top_fraction,
            "models": models,
            "alerts": self._data_alerts,
            "warnings": list(self._iter_warnings(models, start)),
        }

    def close(self) -> None:
        for totals in self._models.values():
            totals.overall.close()

    def _add_block(self, block: Evaluated) -> None:
        is_repeat = block.labels == np.concatenate(((self._previous_label,), block.labels[:-1]))
        self._previous_label, self._has_predictions = block.labels.item(-1), True
        numbers = get_numeric_attributes(block.attributes)
        weights, amounts = numbers.get(WEIGHT, EMPTY), numbers.get(AMOUNT, EMPTY)
        for model, scores in block.models.items():
            self._models[model].overall.add_block(block.labels, is_repeat, scores, weights, amounts)

    def _summarize_model(self, name: str, start: Start) -> dict[str, Any]:
        totals, undefined = self._models[name], frozenset[str]()
        has_failed = any(alert["kind"] == "set-aside" for alert in totals.alerts)
        if start.get_parent(name) in start.class_only_models:
            undefined = score_types.RANKING_METRICS
        elif name in self._end.get("missing_threshold", ()):
            undefined = score_types.THRESHOLD_METRICS
        means = {
            key: totals.sums[key] / weight if weight and key not in undefined and not has_failed else None
            for key, weight in totals.weights.items()
        }
        has_overall = not has_failed and (self._has_predictions or not self._evaluated_count)
        operating_points = self._operating_points or DEFAULT_OPERATING_POINTS
        model: dict[str, Any] = {
            "name": name,
            **means,
            "windows": totals.window_count,
            "overall": totals.overall.compute_metrics(undefined, operating_points) if has_overall else None,
            "unscored": self._end.get("unscored", {}).get(name),
            "failed": has_failed,
            "alerts": totals.alerts,
        }
        if start.drifts is not None:
            drift_alerts = [alert for alert in totals.alerts if alert["kind"] == "drift"]
            model["detection"] = {
                detector: compute_detection_metrics(
                    [alert["seq"] for alert in drift_alerts if alert["detector"] == detector],
                    start.drifts,
                    start.drift_period,
                    self._end["events"],
                    start.models.get(name, 0),
                )
                for detector in self._detectors
            }
        return model

    def _iter_warnings(self, models: list[dict[str, Any]], start: Start) -> Iterator[str]:
        if self._evaluated_count and not self._has_predictions:
            yield _NO_PREDICTIONS_WARNING
        for model in models:
            name = model["name"]
            if name in self._end.get("missing_threshold", ()):
                yield f"{name}: {score_types.MISSING_THRESHOLD_WARNING}."
            if model["overall"] and (count := model["overall"]["missing_amount_count"]):
                yield f"{name}: {count:,} positives have no amount, and are not in amount_recall."
            if model["overall"] and score_types.is_score_inverted(start.get_spec(name), model["overall"]):
                yield f"{name}: {score_types.INVERTED_SCORE_WARNING}."


def get_sorted_alerts(result: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """All of a summary's alerts, about the data and about models, by `seq`."""
    alerts = [alert for owner in (result, *result["models"]) for alert in owner["alerts"]]
    return sorted(alerts, key=lambda alert: alert["seq"])


def describe_exclusions(result: Mapping[str, Any]) -> list[str]:
    """A sentence for each failed model, and for each cause of input that a summary's metrics leave out."""
    lines = [
        f"Not evaluated: {count:,} {SKIP_REASONS.get(reason, reason)}."
        for reason, count in result["skipped"].items()
    ]
    for model in result["models"]:
        if model["unscored"]:
            lines.append(
                f"{model['name']}: {model['unscored']:,} events are unscored, and not in its metrics."
            )
        lines += [
            f"{model['name']} failed at event {alert['seq']:,}: {alert['details']['reason']}"
            for alert in model["alerts"]
            if alert["kind"] == "set-aside"
        ]
    return lines
