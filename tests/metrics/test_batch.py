import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from streamgauge.metrics.batch import BatchMetrics
from streamgauge.metrics.intervals import compute_t_quantile
from streamgauge.metrics.ranking_metrics import METRIC_NAMES
from streamgauge.metrics.score_order import sort_rows


def create_batch_metrics(y, scores):
    predicted = (scores > 0.5).astype(np.int64)
    return BatchMetrics(y, predicted, y == np.roll(y, 1), np.column_stack([1 - scores, scores]), 2)


def compute_metrics(y, scores):
    return dict(zip(METRIC_NAMES, create_batch_metrics(y, scores).overall.metric_values[0], strict=True))


@pytest.fixture
def sample():
    rng = np.random.default_rng(0)
    y = (rng.random(500) < 0.2).astype(np.int64)
    return y, 0.7 * rng.random(500) + 0.3 * y


def test_metric_fields_match_scikit_learn(sample):
    y, scores = sample
    predicted = scores > 0.5
    error_rate = np.mean(y != predicted)
    expected = {
        "auc": sk.roc_auc_score(y, scores),
        "pr_auc": sk.average_precision_score(y, scores),
        "brier": sk.brier_score_loss(y, scores),
        "gmean": np.sqrt(sk.recall_score(y, predicted, average=None).prod()),
        "recall": sk.recall_score(y, predicted),
        "precision": sk.precision_score(y, predicted),
        "f1": sk.f1_score(y, predicted),
        "accuracy": 1 - error_rate,
        "kappa": sk.cohen_kappa_score(y, predicted),
        "kappa_m": 1 - error_rate / y.mean(),
        "kappa_temporal": 1 - error_rate / np.mean(y != np.roll(y, 1)),
    }
    actual = compute_metrics(y, scores)
    assert {name: actual[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("row_count", [0, 1, 16, 3000])
@pytest.mark.parametrize("spread", [0, 1e-15, 1e-10, 1, 1e300])
def test_sort_rows_equals_a_stable_argsort(row_count, spread):
    rng = np.random.default_rng(row_count)
    scores = rng.choice([-1.0, 1.0], (row_count, 3)) + spread * rng.normal(size=(row_count, 3)).round(3)
    scores[::7], scores[1::7] = 0.0, -0.0
    expected = [np.arange(row_count), *scores.T[1:].argsort(stable=True)]
    np.testing.assert_array_equal(sort_rows(scores, 1, 2), expected)


def test_t_quantile_matches_scipy_and_the_cauchy_quantile():
    degrees_of_freedom = np.array([0.9, 1, 2, 4.5, 30, 1e6])
    assert compute_t_quantile(degrees_of_freedom) == pytest.approx(stats.t.ppf(0.975, degrees_of_freedom))
    assert compute_t_quantile(1) == pytest.approx(np.tan(0.475 * np.pi))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("low", "high"), [(0.2, 0.8), (-1, 0.7), (0.3, 2), (0.5, 0.5)])
def test_largest_floats_rank_like_moderate_scores(sample, low, high):
    y, scores = sample
    direction = (scores > high).astype(float) - (scores < low)
    moderate, extreme = (np.where(direction, direction * size, scores) for size in (10, np.finfo(float).max))
    expected, actual = compute_metrics(y, moderate), compute_metrics(y, extreme)
    threshold = actual.pop("best_threshold")
    assert np.array_equal(extreme >= threshold, moderate >= expected["best_threshold"])
    assert abs(threshold) < 1
    undefined = [actual.pop(name) for name in ("scored_auc", "brier", "calibration_error", "amount_recall")]
    assert np.isnan(undefined).all()
    assert actual == {name: expected[name] for name in actual}
    champion = create_batch_metrics(y, scores)
    differences = [
        create_batch_metrics(y, values).compute_auc_difference(champion) for values in (extreme, moderate)
    ]
    assert differences[0] == differences[1]
