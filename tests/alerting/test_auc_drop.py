import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.simulated_scores import FAMILIES, create_auc_steps, create_batch, simulate_batch
from streamgauge import alerting
from streamgauge.alerting.base import PredictionBatch


def run_rule(batch, spec="auc-drop"):
    return alerting.create(spec).update(batch)


def find_alerts(batch, spec="auc-drop"):
    return [event for event in run_rule(batch, spec) if event.kind == "drift"]


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("minority", [0.5, 0.05])
def test_false_alerts_stay_within_budget_at_zero_tolerance(rng, family, minority):
    batch = simulate_batch(rng, create_auc_steps((0.8, 1_000_000)), minority, family, "negatives")
    assert len(find_alerts(batch, "auc-drop:budget=20,tolerance=0")) <= 20


def test_larger_budget_allows_more_alerts(rng):
    assert (
        len(
            find_alerts(
                simulate_batch(rng, create_auc_steps((0.8, 1_000_000)), 0.1),
                "auc-drop:budget=200,tolerance=0",
            )
        )
        > 10
    )


@pytest.mark.parametrize("moving", ["positives", "negatives"])
@pytest.mark.parametrize(("minority", "max_delay"), [(0.5, 150), (0.1, 400), (0.01, 2500), (0.99, 2500)])
def test_sudden_fall_gives_one_alert_within_max_delay(rng, moving, minority, max_delay):
    results = [
        find_alerts(
            simulate_batch(rng, create_auc_steps((0.9, 40_000), (0.7, 15_000)), minority, moving=moving)
        )
        for _ in range(20)
    ]
    assert [len(alerts) for alerts in results] == [1] * 20
    assert 0 < np.median([alert.row - 40_000 for (alert,) in results]) <= max_delay
    assert np.median([abs(alert.details["began"] - 40_000) for (alert,) in results]) <= max_delay / 4


def test_alert_reports_exact_auc_after_and_class_fractions(rng):
    batch = simulate_batch(
        rng, create_auc_steps((0.9, 20_000), (0.6, 2_000)), create_auc_steps((0.1, 20_000), (0.4, 2_000))
    )
    (alert,) = find_alerts(batch)
    rows = slice(alert.details["began"], alert.row + 1)
    assert alert.details["auc_after"] == round(roc_auc_score(batch.labels[rows], batch.scores[rows, 1]), 4)
    assert alert.details["auc_before"] == pytest.approx(0.9, abs=0.03)
    assert alert.details["class_share_before"] == pytest.approx(0.1, abs=0.02)
    assert alert.details["class_share_after"] == pytest.approx(batch.labels[rows].mean(), abs=1e-6)


def test_recovery_closes_incident_and_next_fall_opens_another(rng):
    rule = alerting.create("auc-drop")
    fall, recovery, second_fall = rule.update(
        simulate_batch(rng, create_auc_steps(*[(0.9, 20_000), (0.7, 20_000)] * 2), 0.1)
    )
    assert (fall.kind, recovery.kind, second_fall.kind) == ("drift", "recovered", "drift")
    assert 40_000 < recovery.row < 50_000
    assert recovery.details["alert_seq"] == fall.row
    assert rule.open


def test_second_fall_after_stable_period_gives_second_alert(rng):
    results = run_rule(
        simulate_batch(rng, create_auc_steps((0.95, 20_000), (0.8, 20_000), (0.6, 20_000)), 0.1)
    )
    assert [(event.kind, event.row // 20_000) for event in results] == [("drift", 1), ("drift", 2)]


def test_gradual_fall_usually_gives_one_alert(rng):
    auc = np.r_[create_auc_steps((0.95, 20_000)), np.linspace(0.95, 0.65, 30_000).round(3)]
    counts = [len(find_alerts(simulate_batch(rng, auc, 0.1))) for _ in range(20)]
    assert min(counts) == 1
    assert np.mean(counts) <= 1.3


def test_baseline_follows_an_improving_model(rng):
    auc = np.r_[np.linspace(0.5, 0.95, 40_000).round(3), create_auc_steps((0.95, 5_000), (0.8, 2_000))]
    (alert,) = run_rule(simulate_batch(rng, auc, 0.1))
    assert alert.row > 45_000


def test_class_ratio_and_score_scale_changes_give_no_alert(rng):
    batch = simulate_batch(
        rng, create_auc_steps((0.9, 400_000)), np.repeat([0.5, 0.01, 0.9, 0.1] * 5, 20_000)
    )
    offset = np.repeat(rng.normal(0, 1e3, 40), 10_000)
    assert run_rule(create_batch(batch.labels, 50 * batch.scores[:, 1] + offset)) == []


def test_constant_scores_alert_only_after_informative_scores(rng):
    batch = simulate_batch(rng, create_auc_steps((0.9, 200_000)), 0.1)
    assert run_rule(create_batch(batch.labels, np.zeros(200_000))) == []
    (alert,) = run_rule(create_batch(batch.labels, batch.scores[:, 1] * (batch.seq < 100_000)))
    assert 100_000 < alert.row < 100_500


def test_duplicated_events_do_not_inflate_false_alerts(rng):
    batch = simulate_batch(rng, create_auc_steps((0.85, 200_000)), 0.2)
    assert len(find_alerts(create_batch(batch.labels.repeat(5), batch.scores[:, 1].repeat(5)))) <= 3


def simulate_multiclass(rng, separation):
    """`separation[event, class]` is added to the score of the event's true class."""
    event_count, class_count = separation.shape
    labels, scores = rng.integers(class_count, size=event_count), rng.standard_normal(separation.shape)
    scores[np.arange(event_count), labels] += separation[np.arange(event_count), labels]
    return PredictionBatch(
        0, np.arange(event_count), labels, scores, scores.argmax(axis=1), tuple("abcdefghij")
    )


def test_alert_names_the_degraded_class(rng):
    separation = np.full((60_000, 10), 2.0)
    separation[50_000:, 7] = 0.5
    (alert,) = run_rule(simulate_multiclass(rng, separation))
    assert alert.details["class"] == "h"
    assert alert.message.startswith("AUC of class 'h' fell")


def test_degradation_of_all_classes_is_one_incident(rng):
    separation = np.repeat([2.0, 0.5, 2.0], 30_000)[:, None].repeat(10, axis=1)
    results = run_rule(simulate_multiclass(rng, separation))
    assert [(event.kind, event.row // 30_000) for event in results] == [("drift", 1), ("recovered", 2)]
