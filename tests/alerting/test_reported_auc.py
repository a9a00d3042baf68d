"""The AUCs in alerts, against scikit-learn over the ranges that docs/alerts.md defines."""

import itertools

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.simulated_scores import create_auc_steps, create_batch, simulate_batch
from streamgauge import alerting
from streamgauge.alerting.e_detector import RECENT_SIZE
from streamgauge.alerting.run_sample import RESERVOIR_SIZE
from streamgauge.serialization import from_bytes, to_bytes

EVENT_COUNT = 400_000
# Falls that can take far more than RECENT_SIZE events to detect: (AUC, fraction of positives) per event.
SCENARIOS = {
    "slow fall": (np.interp(np.arange(EVENT_COUNT), [50_000, EVENT_COUNT], [0.9, 0.7]).round(3), 0.01),
    "rare class": (create_auc_steps((0.9, 300_000), (0.6, 100_000)), 0.001),
    "label runs": (create_auc_steps((0.9, 300_000), (0.6, 100_000)), np.arange(EVENT_COUNT) // 1_000 % 2),
}


def simulate_scenario(name, seed=0):
    return simulate_batch(np.random.default_rng(seed), *SCENARIOS[name])


def slice_batch(batch, start, end=None):
    columns = {name: getattr(batch, name)[start:end] for name in ("seq", "labels", "scores", "predicted")}
    return batch._replace(first_row=start, **columns)


def compute_reference_auc(batch, start, end):
    return roc_auc_score(batch.labels[start:end], batch.scores[start:end, 1])


def get_first_alert(batch):
    return alerting.create("auc-drop").update(batch)[0]


def compute_error_bound(labels):
    """Return the documented bound on the standard error of `auc_after`."""
    sampled_side_count = np.sum(np.bincount(labels) > RESERVOIR_SIZE)
    return np.sqrt(sampled_side_count / (4 * RESERVOIR_SIZE))


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("score_trend", [0, 2e-5])
def test_auc_after_covers_a_long_fall(scenario, score_trend):
    relative_errors, lengths = [], []
    for seed in range(8):
        batch = simulate_scenario(scenario, seed)
        batch = create_batch(batch.labels, batch.scores[:, 1] + score_trend * batch.seq)
        alert = get_first_alert(batch)
        start, end = alert.details["began"], alert.row + 1
        error = alert.details["auc_after"] - compute_reference_auc(batch, start, end)
        relative_errors.append(error / (compute_error_bound(batch.labels[start:end]) + 5e-5))  # 4 decimals
        lengths.append(end - start)
    assert max(lengths) > 5 * RECENT_SIZE
    assert np.sqrt(np.mean(np.square(relative_errors))) < 1
    assert np.abs(relative_errors).max() < 2


def test_auc_after_is_exact_while_each_side_fits_its_reservoir():
    exact_count = 0
    for seed in range(20):
        batch = simulate_batch(
            np.random.default_rng(seed), create_auc_steps((0.9, 60_000), (0.7, 30_000)), 0.004
        )
        alert = get_first_alert(batch)
        start, end = alert.details["began"], alert.row + 1
        if RECENT_SIZE < end - start <= RESERVOIR_SIZE:
            assert alert.details["auc_after"] == round(compute_reference_auc(batch, start, end), 4)
            exact_count += 1
    assert exact_count >= 4


def test_auc_before_and_recovered_auc_are_exact_with_100_examples_per_side():
    batch = simulate_batch(
        np.random.default_rng(0), create_auc_steps((0.9, 20_000), (0.6, 3_000), (0.9, 20_000)), 0.3
    )
    rule = alerting.create("auc-drop")
    alert, recovery = rule.update(batch)
    expected = compute_reference_auc(batch, alert.row + 1 - RECENT_SIZE, alert.details["began"])
    assert alert.details["auc_before"] == recovery.details["auc_before"] == round(expected, 4)
    rule = alerting.create("auc-drop")
    rule.update(slice_batch(batch, 0, end := recovery.row + 1))
    baseline_length = int(rule.snapshot()["tracks"]["history"]["baseline"]["events"].item())
    expected = compute_reference_auc(batch, end - min(baseline_length, RECENT_SIZE), end)
    assert recovery.details["auc_after"] == round(expected, 4)


def test_auc_before_and_recovered_auc_are_estimated_for_a_rare_class():
    before_errors, recovery_errors = [], []
    for seed in range(12):
        levels = create_auc_steps((0.9, 50_000), (0.7, 10_000), (0.9, 100_000))
        batch = simulate_batch(np.random.default_rng(seed), levels, 0.01)
        alert, *recoveries = alerting.create("auc-drop").update(batch)
        expected = compute_reference_auc(batch, 0, alert.details["began"])
        before_errors.append(alert.details["auc_before"] - expected)
        for recovery in recoveries:
            expected = compute_reference_auc(batch, 60_000, recovery.row + 1)
            recovery_errors.append(recovery.details["auc_after"] - expected)
    assert len(recovery_errors) >= 6
    assert np.sqrt(np.mean(np.square(before_errors))) < 0.01
    assert np.sqrt(np.mean(np.square(recovery_errors))) < 0.02


@pytest.mark.parametrize("scenario", ["rare class", "label runs"])
def test_long_fall_is_invariant_to_batching_and_restore(scenario):
    batch, events, rule = simulate_scenario(scenario), [], alerting.create("auc-drop")
    for start, end in itertools.pairwise([*range(0, EVENT_COUNT, 2_777), EVENT_COUNT]):
        events += rule.update(slice_batch(batch, start, end))
        state, rule = to_bytes(rule.snapshot()), alerting.create("auc-drop")
        rule.restore(from_bytes(state))
        assert len(state) < 220_000
    assert events[0].row - events[0].details["began"] > RESERVOIR_SIZE
    assert events == alerting.create("auc-drop").update(batch)


def test_fall_that_began_before_a_format_1_snapshot_uses_the_running_estimate():
    batch, rule = simulate_scenario("rare class"), alerting.create("auc-drop")
    expected = get_first_alert(batch)
    start, split = expected.details["began"], expected.row - 100
    assert split - start > RECENT_SIZE
    rule.update(slice_batch(batch, 0, split))
    state, rule = rule.snapshot(), alerting.create("auc-drop")
    del state["samples"]
    rule.restore(state)
    alert = rule.update(slice_batch(batch, split))[0]
    assert (alert.row, alert.details["began"]) == (expected.row, start)
    reference = compute_reference_auc(batch, start, alert.row + 1)
    assert alert.details["auc_after"] == pytest.approx(reference, abs=0.05)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spec", ["auc-drop", "page-hinkley"])
def test_largest_floats_give_the_same_alerts_as_moderate_scores(spec):
    batch = simulate_batch(
        np.random.default_rng(0), create_auc_steps((0.9, 20_000), (0.6, 5_000), (0.9, 20_000)), 0.1
    )
    moderate = batch.scores.clip(-1.5, 1.5)
    extreme = np.where(np.abs(moderate) == 1.5, np.sign(moderate) * np.finfo(float).max, moderate)
    expected = alerting.create(spec).update(batch._replace(scores=moderate))
    assert expected
    assert alerting.create(spec).update(batch._replace(scores=extreme)) == expected


def test_long_fall_of_a_third_class_is_invariant_to_batching_and_restore():
    batch = simulate_scenario("rare class")
    labels = np.where(batch.labels, 2, batch.seq % 2)
    scores = np.column_stack([labels == 0, labels == 1, batch.scores[:, 1]])
    batch = batch._replace(labels=labels, scores=scores, classes=("a", "b", "c"))
    expected, rule = get_first_alert(batch), alerting.create("auc-drop")
    rule.update(slice_batch(batch, 0, split := expected.row - 100))
    state, rule = to_bytes(rule.snapshot()), alerting.create("auc-drop")
    rule.restore(from_bytes(state))
    assert rule.update(slice_batch(batch, split))[0] == expected
    rows = slice(expected.details["began"], expected.row + 1)
    assert rows.stop - rows.start > RESERVOIR_SIZE
    reference = roc_auc_score(labels[rows] == 2, scores[rows, 2])
    assert expected.details["auc_after"] == pytest.approx(reference, abs=0.02)
