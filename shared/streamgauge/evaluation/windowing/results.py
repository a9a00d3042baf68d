"""The records of the metrics topic. They are serializable as JSON, with None for an undefined value."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal, TypedDict

import numpy as np

from streamgauge.arrays import Floats
from streamgauge.metrics.event_sums import FIRST_BIN, MISSING_AMOUNTS
from streamgauge.metrics.threshold_sweep import MAX_SCORE_MAGNITUDE
from streamgauge.serialization import State


class SegmentResult(TypedDict):
    events: int
    positives: int
    auc: float | None
    auc_low: float | None
    auc_high: float | None
    gmean: float | None
    recall: float | None
    precision: float | None
    accuracy: float | None
    flag_rate: float | None
    amount_recall: float | None
    calibration_error: float | None


class ReliabilityBin(TypedDict):
    bin: int  # scores above bin / 10, and up to (bin + 1) / 10
    weight: float  # the event count, if there are no sample weights
    mean_score: float
    positive_rate: float


class WindowResult(TypedDict):
    """One model over one window. `recall`, `precision` and `f1` are the positive class's."""

    stream: str
    model: str
    seq: int  # of the window's last event
    evaluated: int  # the stream's evaluated events so far
    time: str | None  # of the window's last event
    events: int  # those in the window that the model scored
    auc: float | None
    auc_low: float | None
    auc_high: float | None
    gmean: float | None
    recall: float | None
    precision: float | None
    f1: float | None
    accuracy: float | None
    kappa: float | None
    kappa_m: float | None
    kappa_temporal: float | None
    flag_rate: float | None
    amount_recall: float | None
    scored_auc: float | None
    pr_auc: float | None
    brier: float | None
    best_threshold: float | None
    best_gmean: float | None
    recall_at_fpr: float | None
    precision_at_top: float | None
    calibration_error: float | None
    reliability: list[ReliabilityBin] | None  # the bins that are not empty
    missing_amount_count: int | None  # positives with no amount
    fpr: float
    top_fraction: float
    recalls: dict[str, float | None]  # by each class that has appeared as a label
    counts: dict[str, int]
    champion: str | None  # None for the champion itself
    auc_difference: float | None  # this model's minus the champion's, on the events that both scored
    auc_difference_low: float | None
    auc_difference_high: float | None
    segments: dict[str, SegmentResult]  # of the first `by` column
    other_segments: dict[str, dict[str, SegmentResult]]  # by each further column


class EndResult(TypedDict):
    """The last record of a stream that has ended."""

    stream: str
    kind: Literal["end"]
    events: int
    evaluated: int
    start: State  # the stream's last `Start`
    skipped: dict[str, int]  # by a key of SKIP_REASONS
    unscored: dict[str, int]  # by running model
    missing_threshold: list[str]  # the models whose threshold metrics are undefined


def create_metric_dict(
    names: Iterable[str], values: Iterable[float], undefined: Collection[str] = ()
) -> dict[str, float | None]:
    """NaN, values that stand for infinity and the metrics named in `undefined` become None."""
    low, high = -MAX_SCORE_MAGNITUDE, MAX_SCORE_MAGNITUDE
    metrics = {name: value if low < value < high else None for name, value in zip(names, values, strict=True)}
    return metrics | dict.fromkeys(metrics.keys() & undefined) if undefined else metrics


def create_detail_fields(metrics: Mapping[str, Any], sums: Floats, has_amounts: bool) -> dict[str, Any]:
    """The fields that go with `calibration_error` and `amount_recall`, from an array of event sums."""
    bins = [
        {"bin": index, "weight": weight, "mean_score": score / weight, "positive_rate": positives / weight}
        for index, (weight, score, positives) in enumerate(sums[FIRST_BIN:].reshape(-1, 3).tolist())
        if weight
    ]
    return {
        "reliability": None if metrics["calibration_error"] is None else bins,
        "missing_amount_count": int(sums[MISSING_AMOUNTS]) if has_amounts else None,
    }


def format_timestamp(microseconds: int | None) -> str | None:
    return None if microseconds is None else f"{np.datetime64(microseconds, 'us')}Z"
