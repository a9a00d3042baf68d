import numpy as np
import pytest

from benchmarks.simulated_scores import create_auc_steps, simulate_batch
from streamgauge import alerting, detectors
from streamgauge.alerting.base import PredictionBatch
from streamgauge.alerting.signals import SIGNALS
from streamgauge.errors import SpecError


def create_batch(is_error, labels=None):
    labels = np.arange(len(is_error)) % 2 if labels is None else labels
    predicted = labels ^ is_error
    return PredictionBatch(0, np.arange(len(is_error)), labels, np.eye(2)[predicted], predicted, ("0", "1"))


def find_alert_rows(spec, batch, window=1000):
    return [event.row for event in alerting.create(spec, window).update(batch)]


@pytest.mark.parametrize("name", detectors.CATALOG.entries)
def test_one_change_is_one_incident(name):
    (row,) = find_alert_rows(name, create_batch(np.arange(2000) >= 1000))
    assert row >= 1000


@pytest.mark.parametrize("signal", SIGNALS)
def test_only_a_degradation_gives_an_alert(signal):
    high_loss, low_loss = (np.tile(np.arange(20) < error_count, 150) for error_count in (18, 2))
    assert (
        len(find_alert_rows(f"page-hinkley:signal={signal}", create_batch(np.r_[low_loss, high_loss]))) == 1
    )
    assert find_alert_rows(f"page-hinkley:signal={signal}", create_batch(np.r_[high_loss, low_loss])) == []


def test_undefined_auc_is_skipped():
    labels = np.r_[np.arange(2000) % 2, np.zeros(5000, int), np.arange(2000) % 2]
    assert find_alert_rows("page-hinkley", create_batch(np.zeros(9000, int), labels), window=100) == []


def test_incident_stays_open_for_one_window():
    rule = alerting.create("adwin", window=500)
    rule.update(create_batch(np.arange(1200) >= 1000))
    assert rule.open
    rule.update(create_batch(np.ones(500, int)))
    assert not rule.open


def test_balanced_error_detects_errors_on_a_rare_class():
    labels = (np.random.default_rng(0).random(40_000) < 0.01).astype(int)
    batch = create_batch(labels * (np.arange(40_000) >= 20_000), labels)
    assert find_alert_rows("fhddm", batch) == []
    assert len(find_alert_rows("fhddm:signal=balanced-error", batch)) == 1


@pytest.mark.parametrize("class_fractions", [(0.5, 0.3, 0.2), (0.96, 0.02, 0.02)])
def test_balanced_error_is_invariant_to_class_ratio(class_fractions):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 200_000, p=class_fractions)
    predicted = (labels + (rng.random(len(labels)) < np.array([0.1, 0.2, 0.6])[labels])) % 3
    losses = SIGNALS["balanced-error"](1000).compute_losses(labels, np.empty((0, 3)), predicted)
    assert np.nanmean(losses) == pytest.approx(0.3, abs=0.01)


def test_page_hinkley_defaults_to_auc_signal_with_windowed_parameters():
    batch = simulate_batch(np.random.default_rng(0), create_auc_steps((0.9, 50_000), (0.7, 5_000)), 0.1)
    (row,) = find_alert_rows("page-hinkley", batch)
    assert find_alert_rows("page-hinkley:signal=auc,delta=0.1,threshold=100", batch) == [row]
    assert 51_000 < row < 53_000


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("auc-dorp", "'auc-drop'"),
        ("adwn", "'adwin'"),
        ("adwin:sigal=auc", "'signal'"),
        ("adwin:signal=g-mean", "'gmean'"),
        ("auc-drop:budget=0", "budget must be"),
    ],
)
def test_invalid_spec_error_names_the_cause(spec, message):
    with pytest.raises(SpecError, match=message):
        alerting.create(spec)


def test_only_auc_rules_use_the_ranking():
    specs = ["auc-drop", "page-hinkley", "adwin:signal=auc", "adwin", "page-hinkley:signal=gmean"]
    assert [alerting.parse(spec).uses_ranking for spec in specs] == [True, True, True, False, False]
