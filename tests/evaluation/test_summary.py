import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.intervals import compute_coverage
from streamgauge.evaluation.records import DataAlert, End, ModelDisabled, Start
from streamgauge.evaluation.score_types import RANKING_METRICS, THRESHOLD_METRICS
from streamgauge.evaluation.summary import MEAN_METRICS, Summary
from streamgauge.streams.source import Drift
from tests.evaluation.prediction_records import (
    create_external_scores,
    create_records,
    create_start,
    simulate_stream,
    summarize_records,
)


def test_means_are_weighted_by_events_and_skip_undefined_windows():
    y, scores = simulate_stream(3003, 0.2)
    y[1000:2000], y[3000:], scores[3000:] = 0, (1, 0, 0), (0.1, 0.8, 0.9)
    (model,) = summarize_records(create_records(y, {"m": create_external_scores(scores)}), window=1000)[
        "models"
    ]
    aucs = [roc_auc_score(y[start : start + 1000], scores[start : start + 1000]) for start in (0, 2000, 3000)]
    assert model["windows"] == 4
    assert model["auc"] == pytest.approx(np.average(aucs, weights=(1000, 1000, 3)))
    assert model["accuracy"] == pytest.approx(np.mean(y == (scores > 0.5)))


def test_detection_metrics_count_drifts_after_the_model_started():
    drifts = Drift(100, 100), Drift(30_000, 30_000), Drift(60_000, 60_000)
    start = Start(stream="s", features=(), classes=("0", "1"), models={"m": 20_000}, drifts=drifts)
    events = [(25_000, "drift"), (30_400, "drift"), (35_000, "recovered")]
    alerts = [
        {"model": "m", "detector": "adwin", "seq": seq, "time": None, "kind": kind} for seq, kind in events
    ]
    summary = Summary("s", ["adwin"])
    for item in (*alerts, {"kind": "end", "events": 80_000, "start": start.to_state()}):
        summary.observe(item)
    (model,) = summary.compute_result()["models"]
    assert model["detection"] == {"adwin": {"drifts": 2, "missed": 1, "false": 1, "delay": 400}}
    assert model["alerts"] == alerts


def test_a_failed_model_has_no_metrics():
    y, scores = simulate_stream(2500, 0.2)
    *records, end = create_records(y, dict.fromkeys("ab", create_external_scores(scores)))
    records += [create_start("b"), ModelDisabled(model="a", seq=2500, reason="it raised"), end]
    failed, running = summarize_records(records)["models"]
    assert (failed["failed"], running["failed"]) == (True, False)
    assert {failed[key] for key in (*MEAN_METRICS, "overall", "unscored")} == {None}
    assert running["auc"] > 0.9


def test_data_alerts_and_skipped_counts_are_at_the_top_level():
    alert = DataAlert(detector="label-match", seq=3, message="no label matches")
    result = summarize_records([create_start("m"), alert, End(events=5, skipped={"expired": 5})])
    assert [(alert["model"], alert["message"]) for alert in result["alerts"]] == [(None, "no label matches")]
    assert (result["skipped"], result["evaluated"]) == ({"expired": 5}, 0)
    assert [model["name"] for model in result["models"]] == ["m"]


def simulate_drift():
    y, scores = simulate_stream(12_000, 0.2, shift=5)
    scores[6000:] = np.random.default_rng(1).random(6000)
    return y, scores


@pytest.mark.parametrize("boundaries", [(), (1499, 1500, 1501), range(0, 12_000, 700)])
def test_scores_outside_the_unit_interval_need_a_threshold_key(boundaries):
    (y, scores), items = simulate_drift(), []
    scores[1500] = 7
    models = dict.fromkeys(("external", "external:threshold=0.5"), create_external_scores(scores))
    result = summarize_records(
        create_records(y, models, boundaries, {"amount": np.ones(len(y))}),
        [items.append],
        detectors=("auc-drop", "ddm"),
    )
    default, explicit = result["models"]
    for key in THRESHOLD_METRICS:
        assert (default[key], default["overall"][key]) == (None, None)
        assert None not in (explicit[key], explicit["overall"][key])
    assert default["overall"]["auc"] == pytest.approx(roc_auc_score(y, scores))
    windows = [
        item for item in items if isinstance(item, dict) and "recalls" in item and item["model"] == "external"
    ]
    assert [window["recalls"]["p"] is None for window in windows] == [False] + [True] * 11
    assert {alert["detector"] for alert in default["alerts"] if alert["seq"] > 1500} == {"auc-drop"}
    assert {alert["detector"] for alert in explicit["alerts"] if alert["seq"] > 1500} == {"auc-drop", "ddm"}
    (warning,) = result["warnings"]
    assert warning.startswith("external: ") and "'threshold' key" in warning


def test_a_class_only_model_has_no_ranking_metrics_or_auc_alerts():
    y, scores = simulate_drift()
    models = dict.fromkeys(("scores", "classes"), create_external_scores(scores > 0.5))
    records = create_records(y, models, class_only_models=("classes",))
    ranked, class_only = summarize_records(records, detectors=("auc-drop", "ddm"))["models"]
    assert {class_only["overall"][key] for key in RANKING_METRICS} == {None}
    assert (class_only["auc"], class_only["auc_difference"], class_only["gmean"]) == (
        None,
        None,
        ranked["gmean"],
    )
    assert {alert["detector"] for alert in ranked["alerts"]} == {"auc-drop", "ddm"}
    assert {alert["detector"] for alert in class_only["alerts"]} == {"ddm"}


def test_only_a_significantly_inverted_external_score_gets_a_warning():
    for seed in range(30):
        y, scores = simulate_stream(300, 0.1, seed, shift=0)
        assert not summarize_records(create_records(y, {"external": create_external_scores(scores)}))[
            "warnings"
        ]
    y, scores = simulate_stream(300, 0.1)
    models = dict.fromkeys(("nb", "external"), create_external_scores(1 - scores))
    (warning,) = summarize_records(create_records(y, models))["warnings"]
    assert warning.startswith("external: ") and "--positive" in warning


@pytest.mark.parametrize("minority", [0.5, 0.1])
@pytest.mark.parametrize("auc", [0.65, 0.95])
def test_intervals_have_nominal_coverage(auc, minority):
    assert compute_coverage("normal", minority, auc, window_count=1500, seed=7) == pytest.approx(
        (0.95, 0.95), abs=0.03
    )
