"""The data of one source's charts, which report.js draws."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamgauge.arrays import Floats
from streamgauge.report.curves import get_spaced_indexes
from streamgauge.report.recorder import Recorder
from streamgauge.report.summary_text import MIN_RAREST_CLASS_COUNT

_MIN_POINTS = 12
_MAX_CLASSES = 8
_DIFFICULTY_KEYS = ("seq", "examples", "safe", "borderline", "rare", "outlier", "clusters")


def get_windows_per_point(recorder: Recorder, max_points: int) -> int:
    """Enough to stay within `max_points` and, in a long stream, to reduce the noise from a rare class."""
    series, rarest_count = recorder.class_series, recorder.rarest_class_count
    min_count = (
        min(round(MIN_RAREST_CLASS_COUNT / rarest_count), series.row_count // _MIN_POINTS)
        if rarest_count
        else 1
    )
    return math.ceil(max(1, series.row_count / max_points, min_count) / series.stride) * series.stride


def create_chart_data(recorder: Recorder, summary: Mapping[str, Any], max_points: int) -> dict[str, Any]:
    window_count = get_windows_per_point(recorder, max_points)
    models = [model for model in summary["models"] if not model["failed"]]
    return {
        "events": summary["events"],
        "models": [_create_model_data(recorder, model, window_count, max_points) for model in models],
        "classes": _create_class_data(recorder, window_count),
        "difficulty": _create_difficulty_data(recorder, max_points),
        "drifts": _get_drift_spans(recorder, summary["events"], max_points),
    }


def _create_model_data(
    recorder: Recorder, model: Mapping[str, Any], windows_per_point: int, max_points: int
) -> dict[str, Any]:
    model_series = recorder.models[model["name"]]
    curves, series = (
        model_series.curve_sampler.compute_curves(),
        model_series.compute_series(windows_per_point),
    )
    alert_seqs = [alert["seq"] for alert in model["alerts"] if alert["kind"] == "drift"]
    data = {
        "name": model["name"],
        **{
            name: _round_values(values, name)
            for name, values in series.items()
            if np.isfinite(values).any() and model.get(name, True) is not None
        },
        "alerts": [alert_seqs[index] for index in get_spaced_indexes(len(alert_seqs), max_points)],
    }
    if model["overall"]["auc"] is not None:
        data["incremental"] = _downsample_curve(curves.incremental, max_points, "seq")
        data["roc"] = _downsample_curve(curves.roc, 2 * max_points)
    if bins := model["overall"]["reliability"]:
        data["reliability"] = [
            _round_values(np.array([row[key] for row in bins]))
            for key in ("mean_score", "positive_rate", "weight")
        ]
    return data


def _create_class_data(recorder: Recorder, windows_per_point: int) -> list[dict[str, Any]]:
    if not recorder.class_series.row_count:
        return []
    points = recorder.class_series.compute_points(windows_per_point)
    fractions = points.sums[1:] / points.sums[1:].sum(axis=0)
    other_codes = (
        [code for code in np.argsort(-fractions.sum(axis=1)) if code != 1] if len(fractions) > 2 else []
    )
    seq = _round_values(points.means[0], "seq")
    return [
        {"name": recorder.classes[code], "seq": seq, "fraction": _round_values(fractions[code])}
        for code in [1, *other_codes][:_MAX_CLASSES]
    ]


def _create_difficulty_data(recorder: Recorder, max_points: int) -> dict[str, Any] | None:
    if not (row_count := recorder.difficulty_series.row_count):
        return None
    means = recorder.difficulty_series.compute_points(math.ceil(row_count / max_points)).means
    return {key: _round_values(values, key) for key, values in zip(_DIFFICULTY_KEYS, means, strict=True)}


def _get_drift_spans(recorder: Recorder, event_count: int, max_count: int) -> list[tuple[int, int]]:
    """Empty if there are more than `max_count`, since they would hide the chart."""
    drifts, period = recorder.info.drifts or (), recorder.info.drift_period
    offsets = range(0, event_count, period) if period else range(1)
    if len(drifts) * len(offsets) > max_count:
        return []
    spans = ((offset + start, offset + end) for offset in offsets for start, end in drifts)
    return [(start, min(end, event_count)) for start, end in spans if start < event_count]


def _downsample_curve(curve: Floats, max_points: int, x_name: str = "") -> list[list[float | None]]:
    x, y = curve[:, get_spaced_indexes(curve.shape[1], max_points)]
    return [_round_values(x, x_name), _round_values(y)]


def _round_values(values: Floats, name: str = "") -> list[float | None]:
    if name == "seq":
        return [round(value) for value in values.tolist()]
    format_spec = ".6g" if name == "best_threshold" else ".3g"
    return [float(format(value, format_spec)) if math.isfinite(value) else None for value in values.tolist()]
