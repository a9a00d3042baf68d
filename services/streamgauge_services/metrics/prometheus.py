"""A stream's Prometheus samples. An undefined value has no sample."""

from collections.abc import Iterator, Mapping
from typing import Any

from streamgauge.evaluation.records import Start
from streamgauge.evaluation.windowing.results import WindowResult
from streamgauge.metrics.event_sums import BIN_COUNT
from streamgauge_services.metrics.stream import MeasuredStream
from streamgauge_services.observability.samples import MetricSample

MODEL_METRICS = (
    *("auc", "auc_low", "auc_high", "gmean", "precision", "accuracy", "kappa", "f1", "pr_auc", "brier"),
    *("best_threshold", "best_gmean", "flag_rate", "amount_recall", "recall_at_fpr", "precision_at_top"),
    "calibration_error",
)
CHALLENGER_METRICS = ("auc_difference", "auc_difference_low", "auc_difference_high")
SEGMENT_METRICS = ("auc", "auc_low", "auc_high", "gmean", "recall", "events", "flag_rate", "amount_recall")
_BIN_NAMES = [f"{index / BIN_COUNT:.1f}-{(index + 1) / BIN_COUNT:.1f}" for index in range(BIN_COUNT)]


def iter_stream_samples(name: str, stream: MeasuredStream) -> Iterator[MetricSample]:
    labels, evaluator = {"stream": name}, stream.evaluator
    start, alert_manager = evaluator.start, evaluator.alert_manager
    assert start is not None
    yield MetricSample("data_age_seconds", labels, stream.scored_counts.total())
    yield MetricSample("stream_ended", labels, stream.has_ended)
    yield MetricSample("positive_class", labels | {"class": start.classes[1]}, 1)
    if start.drifts is not None:
        yield MetricSample("true_drifts_total", labels, _count_started_drifts(start, stream.max_seq))
    for model in start.models:
        yield MetricSample("events_total", labels | {"model": model}, stream.scored_counts[model])
        yield MetricSample(
            "unscored_events_total", labels | {"model": model}, evaluator.unscored_counts[model]
        )
    for result in evaluator.window_evaluator.get_sliding_results():
        model_labels = labels | {"model": result["model"]}
        yield from _iter_window_samples(result, model_labels)
        yield from _iter_segment_samples(result, model_labels, start)
    for status in alert_manager.get_statuses():
        rule_labels = labels | {"model": status.model, "detector": status.detector}
        yield MetricSample("alerts_total", rule_labels, status.alert_count)
        yield MetricSample("incident_open", rule_labels, status.is_open)
    for detector, count in alert_manager.data_alert_counts.items():
        yield MetricSample("data_alerts_total", labels | {"detector": detector}, count)
    if profile := alert_manager.difficulty:
        yield MetricSample("minority_clusters", labels, profile.clusters)
        ratios = {
            "safe": profile.safe,
            "borderline": profile.borderline,
            "rare": profile.rare,
            "outlier": profile.outlier,
        }
        for example_type, ratio in ratios.items():
            yield MetricSample("minority_examples_ratio", labels | {"type": example_type}, ratio)


def _iter_window_samples(result: WindowResult, labels: dict[str, str]) -> Iterator[MetricSample]:
    yield from _create_samples("", result, MODEL_METRICS, labels)
    yield from _create_samples(
        "", result, CHALLENGER_METRICS, labels | {"champion": result["champion"] or ""}
    )
    for class_name, count in result["counts"].items():
        yield MetricSample("window_events", labels | {"class": class_name}, count)
    for class_name, recall in result["recalls"].items():
        if recall is not None:
            yield MetricSample("recall", labels | {"class": class_name}, recall)
    for row in result["reliability"] or ():
        gap = row["positive_rate"] - row["mean_score"]
        yield MetricSample("calibration_gap", labels | {"scores": _BIN_NAMES[row["bin"]]}, gap)
    if (missing_count := result["missing_amount_count"]) is not None:
        yield MetricSample("window_missing_amounts", labels, missing_count)


def _iter_segment_samples(
    result: WindowResult, labels: dict[str, str], start: Start
) -> Iterator[MetricSample]:
    """The label `by` exists only if the stream has several segmentations."""
    for column, segments in {start.by or "": result["segments"], **result["other_segments"]}.items():
        column_labels = labels | {"by": column} if start.other_by else labels
        for name, values in segments.items():
            yield from _create_samples("segment_", values, SEGMENT_METRICS, column_labels | {"segment": name})


def _create_samples(
    prefix: str, values: Mapping[str, Any], keys: tuple[str, ...], labels: dict[str, str]
) -> list[MetricSample]:
    return [MetricSample(prefix + key, labels, values[key]) for key in keys if values[key] is not None]


def _count_started_drifts(start: Start, seq: int) -> int:
    ages = [seq - drift.start for drift in start.drifts or () if drift.start <= seq]
    return sum(1 + (age // start.drift_period if start.drift_period else 0) for age in ages)
