import pytest

from streamgauge.alerting.detection_metrics import compute_detection_metrics
from streamgauge.streams.source import Drift

TWO_DRIFTS = Drift(1000, 1000), Drift(5000, 8000)


@pytest.mark.parametrize(
    ("alerts", "drifts", "period", "since", "expected"),
    [
        ([], TWO_DRIFTS, None, 0, (2, 2, 0, None)),
        ([1000, 5200], TWO_DRIFTS, None, 0, (2, 0, 0, 100)),
        ([1200, 999, 1100], TWO_DRIFTS, None, 0, (2, 1, 2, 100)),  # early, then a repeat
        ([5000], TWO_DRIFTS, None, 0, (2, 1, 0, 0)),  # the next drift has begun
        ([17_999], TWO_DRIFTS, None, 0, (2, 1, 0, 12_999)),
        ([18_000], TWO_DRIFTS, None, 0, (2, 2, 1, None)),
        ([50], (), None, 0, (0, 0, 1, None)),
        ([1010, 21_030], TWO_DRIFTS, 20_000, 0, (3, 1, 0, 20)),  # the fourth is past the end
        ([6100], TWO_DRIFTS, None, 6000, (1, 0, 0, 100)),  # a model added during a drift
        ([12_000], (Drift(1000, 1000), Drift(1000, 3000)), None, 0, (1, 0, 0, 11_000)),
    ],
)
def test_detection_metrics_match_definition(alerts, drifts, period, since, expected):
    metrics = compute_detection_metrics(alerts, drifts, period, 25_000, since)
    assert (metrics["drifts"], metrics["missed"], metrics["false"], metrics["delay"]) == expected
