import numpy as np
import pytest

from benchmarks.samples import load_sample
from streamgauge import alerting
from streamgauge.alerting.base import PredictionBatch


def find_alert_rows(source, learner, event_count=None):
    sample = load_sample(source, event_count)
    scores = sample.learner(learner).test_then_train(sample.X, sample.y)
    batch = PredictionBatch(0, np.arange(len(scores)), sample.y, scores, scores.argmax(axis=1), ("0", "1"))
    return [event.row for event in alerting.create("auc-drop").update(batch) if event.kind == "drift"]


@pytest.mark.parametrize("source", ["agrawal:minority=0.1", "paper:StaticIm10+Rare40(static)", "paper:Im1"])
def test_stationary_stream_gives_no_alert(source):
    assert find_alert_rows(source, "oob", 150_000) == []


def test_concept_drift_gives_one_alert():
    (row,) = find_alert_rows("agrawal:minority=0.1,drifts=[30000]", "oob", 60_000)
    assert 30_000 < row < 30_500


@pytest.mark.parametrize("name", ["electricity.arff.gz", "noaa_weather.csv.gz", "occupancy.csv.gz"])
def test_autocorrelated_streams_give_few_alerts(data, name):
    assert len(find_alert_rows(str(data / "streams" / name), "vfdt")) <= 5
