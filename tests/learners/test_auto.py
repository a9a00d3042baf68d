"""Accuracy and robustness of `auto`. The conformance suite covers the contract of all learners."""

import numpy as np
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from streamgauge import learners, streams
from streamgauge.evaluation.api import evaluate
from streamgauge.evaluation.settings import Settings
from streamgauge.evaluation.source_factory import open_source
from streamgauge.learners.base import LEARN
from streamgauge.serialization import from_bytes, to_bytes
from streamgauge.streams.wrappers import limit_source


def run_learner(X, y, spec="auto", **setup):
    return learners.create(spec, **setup).test_then_train(X, y)


def compute_gmean(y, probabilities):
    recalls = recall_score(y, probabilities.argmax(axis=1), labels=np.unique(y), average=None)
    return recalls.prod() ** (1 / len(recalls))


def evaluate_gmeans(source, event_count, *models, **settings):
    settings = Settings(models=models, detectors=(), **settings)
    result = evaluate(limit_source(open_source(source, settings), event_count), settings)
    return [model["gmean"] for model in result["models"]]


def generate_gaussians(event_count, minority, feature_count=2, separation=2.0):
    """The optimal G-mean is Phi(separation / 2), and AUC Phi(separation / sqrt 2): 0.841 and 0.921."""
    rng = np.random.default_rng(0)
    y = (rng.random(event_count) < minority).astype(int)
    X = rng.normal(size=(event_count, feature_count))
    X[:, 0] += separation * y
    return X, y


def generate_disc(event_count):
    X = np.random.default_rng(0).normal(size=(event_count, 2))
    return X, (np.hypot(*X.T) < 0.5).astype(int)


@pytest.mark.parametrize("minority", [0.5, 0.05, 0.005, 0.95])
def test_near_optimal_at_any_class_ratio(minority):
    X, y = generate_gaussians(100_000, minority)
    scores = run_learner(X, y)
    assert compute_gmean(y, scores) > 0.841 - 0.025
    assert roc_auc_score(y, scores[:, 1]) > 0.921 - 0.02


def test_the_threshold_follows_a_sudden_change_of_class_ratio():
    (rare, rare_labels), (common, common_labels) = (
        generate_gaussians(10_000, 0.02),
        generate_gaussians(3_000, 0.9),
    )
    scores = run_learner(np.concatenate([rare, common]), np.concatenate([rare_labels, common_labels]))
    assert compute_gmean(common_labels[1_000:], scores[11_000:]) > 0.841 - 0.04


def test_learns_from_few_positives():
    X, y = generate_gaussians(1_000, 0.02, feature_count=10, separation=3.0)
    assert compute_gmean(y, run_learner(X, y)) > 0.75


def test_chance_level_on_noise():
    X, y = generate_gaussians(20_000, 0.1, separation=0.0)
    scores = run_learner(X, y)
    assert roc_auc_score(y, scores[:, 1]) == pytest.approx(0.5, abs=0.02)
    assert compute_gmean(y, scores) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    "transform",
    [
        lambda X, rng: X * [1e-9, 1e9] + [0, 1e12],
        lambda X, rng: np.sinh(4 * X),
        lambda X, rng: np.where(rng.random(X.shape) < 0.002, 1e140, X),
        lambda X, rng: np.where(rng.random(X.shape) < 0.02, np.nan, X),
        lambda X, rng: np.column_stack([rng.normal(size=(len(X), 60)), X]),
        lambda X, rng: np.column_stack([np.arange(len(X)), X]),
    ],
    ids=["units", "heavy tails", "outliers", "missing", "irrelevant", "counter"],
)
def test_robust_to_feature_distributions(transform):
    X, y = generate_disc(12_000)
    assert compute_gmean(y[4_000:], run_learner(transform(X, np.random.default_rng(1)), y)[4_000:]) > 0.96


def test_learns_from_missingness():
    X, y = generate_gaussians(2_000, 0.1, separation=0.0)
    X[y == 1, 1] = np.nan
    assert compute_gmean(y[500:], run_learner(X, y)[500:]) > 0.99


def test_learns_a_high_cardinality_category():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(400, size=20_000), rng.normal(size=20_000)])
    y = (rng.random(400) < 0.1)[X[:, 0].astype(int)].astype(int)
    assert compute_gmean(y[10_000:], run_learner(X, y, categorical=[0])[10_000:]) > 0.97


def test_new_classes_are_learned_and_restored():
    rng = np.random.default_rng(0)
    y = rng.integers(2 + np.arange(12_000) // 500)
    X = rng.normal(size=(25, 6))[y] + rng.normal(0, 0.1, (len(y), 6))
    expected = run_learner(X, y)
    assert compute_gmean(y, expected) > 0.9
    first, second = learners.create("auto"), learners.create("auto")
    first.learn(X[:7_000], y[:7_000])
    second.restore(from_bytes(to_bytes(first.snapshot())))
    np.testing.assert_array_equal(second.test_then_train(X[7_000:], y[7_000:]), expected[7_000:])


def test_rare_class_is_retained_through_a_long_absence():
    X, y = generate_gaussians(62_000, 0.2, separation=6.0)
    mask = (y == 0) | (np.arange(len(y)) < 1_000) | (np.arange(len(y)) > 61_900)
    X, y = X[mask], y[mask]
    assert compute_gmean(y[-100:], run_learner(X, y)[-100:]) > 0.95


def test_recovers_from_a_reversed_concept():
    X, y = generate_disc(23_000)
    y[20_000:] = 1 - y[20_000:]
    assert compute_gmean(y[20_500:], run_learner(X, y)[20_500:]) > 0.93


def test_label_delay_is_applied_to_neighbour_search():
    # Positives arrive in close triples at random positions. Without the delay, G-mean is below 0.2.
    source = "paper:Rare100 (static)"
    assert evaluate_gmeans(source, 30_000, "auto")[0] > 0.78
    assert evaluate_gmeans(source, 30_000, "auto", label_delay=1_000)[0] > 0.45


@pytest.mark.parametrize(
    ("component", "source"),
    [
        ("neighbours", "rbf:classes=5"),
        ("trees", "agrawal:minority=0.1,concepts=[4]"),
        ("additive", "hyperplane:features=30"),
        ("forgetting", "agrawal:minority=0.1,every=6000"),
    ],
)
def test_each_component_improves_gmean(component, source):
    full, without = evaluate_gmeans(source, 30_000, "auto", f"auto:{component}=false")
    assert full > without + 0.003


def test_threshold_favours_the_class_with_lower_recall():
    X, y = generate_gaussians(3_000, 0.02, feature_count=20, separation=1.0)
    adjusted, unadjusted = run_learner(X, y), run_learner(X, y, "auto:threshold=false")
    assert recall_score(y, unadjusted.argmax(axis=1)) < 0.5
    assert compute_gmean(y, adjusted) > compute_gmean(y, unadjusted) + 0.01
    assert roc_auc_score(y, adjusted[:, 1]) > roc_auc_score(y, unadjusted[:, 1]) - 0.02


def test_late_argument_equals_a_late_action():
    X, y = streams.open("sea:minority=0.2").draw(1500)
    with_delay, without_delay, through_actions = (learners.create("auto") for _ in range(3))
    with_delay.learn(X, y, late=100)
    without_delay.learn(X, y)
    through_actions.process(X, y, np.full(len(y), LEARN + 4 * (100).bit_length(), np.uint8))
    np.testing.assert_array_equal(with_delay.predict_proba(X), through_actions.predict_proba(X))
    assert not np.array_equal(with_delay.predict_proba(X), without_delay.predict_proba(X))
