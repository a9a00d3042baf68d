"""Detection metrics of alerts, given the true drifts of a synthetic stream."""

from collections.abc import Iterable, Sequence
from typing import TypedDict

import numpy as np

from streamgauge.streams.source import Drift

MAX_DELAY = 10_000


class DetectionMetrics(TypedDict):
    drifts: int
    missed: int
    false: int
    delay: float | None  # the mean, in events, over the detected drifts


def compute_detection_metrics(
    alert_seqs: Iterable[int], drifts: Sequence[Drift], drift_period: int | None, events: int, since: int = 0
) -> DetectionMetrics:
    """Score the alerts on the events from `since` to `events`.

    A drift is detected by the first alert from its start until `MAX_DELAY` events after its end, or until
    the next drift starts if that is sooner. Its delay counts from the start. Every other alert is false.
    """
    intervals = np.array(drifts, np.int64).reshape(-1, 2)
    if drift_period:
        intervals = (intervals + np.arange(0, events, drift_period)[:, None, None]).reshape(-1, 2)
    intervals = intervals[(intervals[:, 0] < events) & (intervals[:, 1] > since)]
    starts, inverse = np.unique(np.maximum(intervals[:, 0], since), return_inverse=True)
    deadlines = np.zeros(len(starts), np.int64)
    np.maximum.at(deadlines, inverse, intervals[:, 1] + MAX_DELAY)
    deadlines[:-1] = np.minimum(deadlines[:-1], starts[1:])
    alerts = np.array([*sorted(alert_seqs), np.iinfo(np.int64).max])
    first_alerts = alerts[np.searchsorted(alerts, starts)]
    delays = (first_alerts - starts)[first_alerts < deadlines]
    return {
        "drifts": len(starts),
        "missed": len(starts) - len(delays),
        "false": len(alerts) - 1 - len(delays),
        "delay": float(delays.mean()) if len(delays) else None,
    }
