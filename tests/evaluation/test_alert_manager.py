import json
from functools import cache
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamgauge.evaluation.alert_manager import AlertManager, AlertStatus
from streamgauge.evaluation.records import DataAlert, End, Evaluated, ModelDisabled, Scores, Start
from streamgauge.profiling.profiler import Profiler
from streamgauge.schema.blocks import TIME, Feature
from streamgauge.serialization import from_bytes, to_bytes

EVENT_COUNT = 24_000
FEATURES = Feature("noise"), Feature("amount"), Feature("country", True), Feature("age")
SPECS = "auc-drop", "page-hinkley", "adwin:signal=balanced-error", "hddm-a:signal=gmean", "kswin"


def create_start(models, classes=("ok", "fraud")):
    return Start(stream="payments", features=FEATURES, classes=classes, models=models)


@cache
def create_stream(third_class_from=EVENT_COUNT):
    """The score is `amount`, which does not separate the classes from 8,000 to 16,000."""
    rng, seq = np.random.default_rng(3), np.arange(EVENT_COUNT)
    labels = (rng.random(EVENT_COUNT) < 0.2).astype(np.int64)
    labels[(seq >= third_class_from) & (seq % 7 == 0)] = 2
    X = rng.standard_normal((EVENT_COUNT, 4))
    X[:, 1] += 2.5 * (labels == 1) * (seq // 8000 != 1)
    X[:, 2] = rng.integers(4, size=EVENT_COUNT)
    scores = np.column_stack([-X[:, 1], X[:, 1], (labels == 2) + X[:, 0]]) * 100
    return X, labels, scores, (X[:, 1] > 1.2).astype(np.int64)


def run_manager(data, boundaries=(), specs=("auc-drop",), seq=None, should_restore=False):
    X, labels, scores, predicted = data
    seq = np.arange(len(labels)) if seq is None else seq
    manager, profiler, alerts = AlertManager(specs, 1000), Profiler(FEATURES), []
    for low, high in pairwise(sorted({0, *boundaries, len(labels)})):
        rows, classes = slice(low, high), ("ok", "fraud", "test")[: max(labels[:high].max() + 1, 2)]
        table = scores[rows, : len(classes)] * (
            np.arange(len(classes)) <= np.maximum.accumulate(labels)[rows, None].clip(1)
        )
        models = {"first": Scores(table, predicted[rows]), "second": Scores(table.round(-2), predicted[rows])}
        profile = profiler.update(X[rows], labels[rows], seq[rows])
        block = Evaluated(
            seq=seq[rows], labels=labels[rows], models=models, times=pa.array(seq[rows] * 10**6, TIME)
        )
        for record in filter(None, (create_start(dict.fromkeys(models, 0), classes), profile, block)):
            alerts += manager.process(record)
            if should_restore:
                state, manager = to_bytes(manager.snapshot()), AlertManager(specs, 1000)
                manager.restore(from_bytes(state))
    return alerts, manager


def test_an_alert_names_the_drifted_feature_and_is_json():
    alerts, manager = run_manager(create_stream())
    assert json.loads(json.dumps(alerts, allow_nan=False)) == alerts
    assert len({alert["id"] for alert in alerts}) == 4
    fall, recovery = (alert for alert in alerts if alert["model"] == "first")
    assert (fall["stream"], fall["detector"], fall["kind"]) == ("payments", "auc-drop", "drift")
    assert 7950 < fall["details"]["began"] < fall["seq"] < 8200
    assert np.datetime64(fall["time"].removesuffix("Z")) == np.datetime64(fall["seq"], "s")
    moved = fall["details"]["features"][0]
    assert (moved["feature"], moved["among"], moved["measure"]) == ("amount", "positive", "mean")
    assert [change["clear"] for change in fall["details"]["features"]] == [True, False, False]
    assert "'amount'" in fall["message"]
    assert (recovery["kind"], recovery["details"]["alert_seq"]) == ("recovered", fall["seq"])
    assert manager.get_statuses() == [
        AlertStatus(model, "auc-drop", 1, False) for model in ("first", "second")
    ]
    assert manager.difficulty.seq == 19_999


@pytest.mark.parametrize(
    ("column", "change", "measure"),
    [
        (2, lambda values: 9, "share of one category"),
        (3, lambda values: np.nan, "missing share"),
        (3, lambda values: values * 10, "spread"),
    ],
)
def test_each_kind_of_feature_drift_is_named(column, change, measure):
    X, *rest = create_stream()
    X = X.copy()
    X[8000:, column] = change(X[8000:, column])
    changes = {
        moved["feature"]: moved
        for moved in run_manager((X, *rest))[0][0]["details"]["features"]
        if moved["clear"]
    }
    assert changes[FEATURES[column].name]["measure"] == measure


@settings(max_examples=12)
@given(
    st.lists(st.integers(0, EVENT_COUNT) | st.integers(7990, 8150), max_size=12), st.booleans(), st.booleans()
)
def test_alerts_are_independent_of_block_boundaries_and_restores(boundaries, should_restore, third_class):
    data = create_stream(5000 if third_class else EVENT_COUNT)
    expected, actual = (
        run_manager(data, specs=SPECS),
        run_manager(data, boundaries, SPECS, should_restore=should_restore),
    )
    assert {alert["detector"] for alert in expected[0]} >= set(SPECS[:4])
    assert actual[0] == expected[0]
    assert (actual[1].get_statuses(), actual[1].difficulty) == (
        expected[1].get_statuses(),
        expected[1].difficulty,
    )
    assert [alert["seq"] for alert in expected[0]] == sorted(alert["seq"] for alert in expected[0])


def test_one_event_at_a_time_gives_the_same_alerts():
    assert (
        run_manager(create_stream(), [*range(0, 7900, 50), *range(7900, 8300)])[0]
        == run_manager(create_stream())[0]
    )


def test_unscored_rows_are_skipped():
    X, labels, scores, predicted = create_stream()
    is_scored = np.arange(EVENT_COUNT) % 3 > 0
    sparse = X, labels, np.where(is_scored[:, None], scores, np.nan), np.where(is_scored, predicted, -1)
    dense = run_manager(
        [column[is_scored] for column in create_stream()], specs=SPECS, seq=np.flatnonzero(is_scored)
    )[0]
    assert dense
    assert [alert["id"] for alert in run_manager(sparse, specs=SPECS)[0]] == [alert["id"] for alert in dense]


def test_late_labels_keep_their_own_seq():
    seq = np.random.default_rng(0).permutation(EVENT_COUNT) * 2
    plain, late = run_manager(create_stream())[0][0], run_manager(create_stream(), seq=seq)[0][0]
    assert (late["seq"], late["details"]["began"]) == (seq[plain["seq"]], seq[plain["details"]["began"]])
    assert late["details"]["features"] == plain["details"]["features"]


def test_models_are_added_and_disabled():
    _, manager = run_manager([column[:12_000] for column in create_stream()])
    manager.process(create_start({"first": 0, "second": 12_000, "third": 12_000}))
    assert [status[2:] for status in manager.get_statuses()] == [(1, True), (0, False), (0, False)]
    (alert,) = manager.process(ModelDisabled(model="third", seq=12_001, reason="two classes\nonly"))
    assert (alert["kind"], alert["seq"], alert["message"]) == (
        "set-aside",
        12_001,
        "set aside: two classes only",
    )
    assert [status.model for status in manager.get_statuses()] == ["first", "second"]
    assert manager.process(End(events=12_002)) == []


def test_rule_state_survives_a_change_of_other_settings():
    _, old = run_manager([column[:9_000] for column in create_stream()], specs=["auc-drop", "adwin", "ddm"])
    new = AlertManager(["fhddm", "auc-drop", "adwin"], window=50)
    new.restore(old.snapshot())
    assert [status[2:] for status in new.get_statuses()[:3]] == [(0, False), (1, True), (1, False)]


def test_snapshot_size_is_bounded():
    _, manager = run_manager(
        [np.concatenate([column] * 40) for column in create_stream()], range(0, 40 * EVENT_COUNT, 50_000)
    )
    assert len(to_bytes(manager.snapshot())) < 100_000


def test_data_alerts_have_distinct_ids_and_are_counted_by_detector():
    manager = AlertManager()
    manager.process(create_start({"m": 0}))
    records = [
        DataAlert(detector="d", seq=5, kind=kind, message=message)
        for kind, message in (("data", "a"), ("data", "b"), ("recovered", "a"))
    ]
    alerts = [alert for record in records for alert in manager.process(record)]
    assert len({alert["id"] for alert in alerts}) == 3
    assert {(alert["stream"], alert["model"], alert["time"]) for alert in alerts} == {
        ("payments", None, None)
    }
    restored = AlertManager()
    restored.restore(from_bytes(to_bytes(manager.snapshot())))
    assert restored.data_alert_counts == {"d": 2}
