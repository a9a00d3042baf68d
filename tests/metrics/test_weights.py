"""Sample weights, operating points and calibration, on one set of events."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from benchmarks.weighted_intervals import SAMPLING_DESIGNS, compute_weighted_coverage
from streamgauge.metrics.batch import BatchMetrics, OperatingPoints
from streamgauge.metrics.event_sums import EMPTY
from streamgauge.metrics.ranking_metrics import METRIC_NAMES
from tests.evaluation.prediction_records import (
    create_external_scores,
    create_records,
    simulate_stream,
    summarize_records,
)


def create_batch(y, scores, weights=EMPTY, amounts=EMPTY, **options):
    y, (probabilities, predicted) = np.array(y), create_external_scores(scores)
    numbers = np.array(weights, float), np.array(amounts, float)
    return BatchMetrics(
        y, predicted, y == np.roll(y, 1), probabilities, 2, *numbers, OperatingPoints(**options)
    )


def compute_metrics(*columns, **options):
    return dict(zip(METRIC_NAMES, create_batch(*columns, **options).overall.metric_values[0], strict=True))


@pytest.mark.parametrize("scale", [1e-25, 0.1, 1e25])
def test_the_scale_of_weights_changes_no_metric_or_interval(scale):
    y, scores = simulate_stream(1000, 0.1)
    actual = compute_metrics(y, scores, np.full(1000, scale), fpr=0.02)
    assert actual == pytest.approx(compute_metrics(y, scores, fpr=0.02), abs=1e-9, nan_ok=True)


def test_a_weight_of_zero_equals_removing_the_event():
    y, scores = simulate_stream(600, 0.2)
    mask = np.arange(600) % 3 > 0
    actual, expected = (
        compute_metrics(y, np.where(mask, scores, 7), mask),
        compute_metrics(y[mask], scores[mask]),
    )
    del actual["kappa_temporal"], expected["kappa_temporal"]  # the previous label may be a removed one
    assert actual == pytest.approx(expected, abs=1e-12, nan_ok=True)
    assert np.isnan(list(compute_metrics(y, scores, np.zeros(600)).values())).all()
    assert np.isnan(compute_metrics(y, scores, 1 - y)["auc"])


def test_the_best_threshold_maximizes_the_weighted_gmean():
    y, scores = simulate_stream(500, 0.2, shift=1)
    weights = np.random.default_rng(0).lognormal(0, 1.5, 500)
    false_rates, true_rates, _ = sk.roc_curve(y, scores, sample_weight=weights, drop_intermediate=False)
    actual = compute_metrics(y, scores, weights)
    recalls = sk.recall_score(y, scores > actual["best_threshold"], average=None, sample_weight=weights)
    expected = np.sqrt(true_rates * (1 - false_rates)).max()
    assert [actual["best_gmean"], stats.gmean(recalls)] == pytest.approx([expected] * 2, abs=1e-9)


def test_ties_are_never_split_by_recall_at_fpr_and_are_prorated_by_precision_at_top():
    y, scores = [1, 1, 0, 0, 1, 0, 0, 0], [0.9, 0.7, 0.7, 0.7, 0.4, 0.3, 0.2, 0.1]
    recalls = [compute_metrics(y, scores, fpr=fpr)["recall_at_fpr"] for fpr in (0.0, 0.39, 0.4)]
    assert recalls == pytest.approx([1 / 3, 1 / 3, 1])
    precisions = [compute_metrics(y, scores, top_fraction=k / 8)["precision_at_top"] for k in (1, 2, 4, 8)]
    assert precisions == pytest.approx([1, (1 + 1 / 3) / 2, 2 / 4, 3 / 8])
    one_class = compute_metrics([0, 0], [0.2, 0.9])
    assert np.isnan(one_class["recall_at_fpr"])
    assert (one_class["precision_at_top"], one_class["flag_rate"]) == (0, 0.5)


def test_amount_recall_uses_magnitudes_and_is_undefined_without_a_positive_amount():
    y, scores = [1, 1, 1, 0], [0.9, 0.1, 0.1, 0.9]
    assert compute_metrics(y, scores, [2, 1, 1, 1], [-30, 40, np.nan, 500])["amount_recall"] == 0.6
    assert np.isnan(compute_metrics(y, scores, EMPTY, [0, 0, np.nan, 500])["amount_recall"])


def test_reliability_equals_the_calibration_curve_at_bin_edges():
    scores = np.tile(np.r_[np.arange(101) / 100, np.linspace(0, 1, 11)], 5)
    y = (np.random.default_rng(0).random(len(scores)) < scores**2).astype(np.int64)
    result = summarize_records(create_records(y, {"m": create_external_scores(scores)}))
    bins = [
        (row["positive_rate"], row["mean_score"]) for row in result["models"][0]["overall"]["reliability"]
    ]
    assert np.transpose(bins) == pytest.approx(
        np.array(calibration_curve(y, scores, n_bins=10, strategy="uniform")), abs=1e-12
    )


@pytest.mark.parametrize("design", SAMPLING_DESIGNS)
def test_weighted_intervals_cover_the_population_values(design):
    assert compute_weighted_coverage(design, 0.75, 500) == pytest.approx([0.95, 0.95], abs=0.035)
