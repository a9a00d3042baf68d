import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from streamgauge.report import Recorder
from streamgauge.report.curves import CurveSampler
from streamgauge.streams.source import StreamInfo
from tests.evaluation.prediction_records import (
    create_external_scores,
    create_labels,
    create_records,
    simulate_scores,
    simulate_stream,
    summarize_records,
)


def record_scores(y, block_size=5000, **columns):
    recorder = Recorder(StreamInfo(name="s", features=(), classes=("n", "p")))
    models = {name: create_external_scores(scores) for name, scores in columns.items()}
    summarize_records(
        create_records(y, models, range(0, len(y), block_size)), [recorder.observe], window=1000, detectors=()
    )
    return recorder


def test_curves_match_scikit_learn():
    y, scores = simulate_stream(20_000, 0.1, shift=1.5)
    scores = scores.round(1)
    curves = pickle.loads(pickle.dumps(record_scores(y, m=scores))).models["m"].curve_sampler.compute_curves()
    assert curves.sample_size is None
    assert -np.trapezoid(curves.roc[1], curves.roc[0]) == pytest.approx(roc_auc_score(y, scores), abs=0.002)
    for seq, auc in curves.incremental.T[1::40]:
        assert auc == pytest.approx(roc_auc_score(y[: int(seq) + 1], scores[: int(seq) + 1]), abs=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
def test_weighted_curves_match_scikit_learn(classes):
    y, weights = create_labels(4000, classes), np.random.default_rng(2).lognormal(0, 2, 4000)
    scores, sampler = simulate_scores(1, y, classes), CurveSampler()
    sampler.add_block(np.arange(4000), y, scores, weights)
    curves = sampler.compute_curves()
    expected = roc_auc_score(y == 1, scores.probabilities[:, 1], sample_weight=weights)
    assert -np.trapezoid(curves.roc[1], curves.roc[0]) == pytest.approx(expected, abs=0.003)
    for seq, auc in curves.incremental.T[1::40]:
        rows = slice(int(seq) + 1)
        aucs = [
            roc_auc_score(y[rows] == code, scores.probabilities[rows, code], sample_weight=weights[rows])
            for code in ([1] if classes == 2 else range(classes))
        ]
        assert auc == pytest.approx(np.mean(aucs), abs=1e-9)


def test_unscored_rows_are_excluded():
    y, scores = simulate_stream(3000, 0.1)
    scores[::3] = np.nan
    is_scored = ~np.isnan(scores)
    curves = record_scores(y, m=scores).models["m"].curve_sampler.compute_curves()
    assert curves.incremental[1, -1] == pytest.approx(roc_auc_score(y[is_scored], scores[is_scored]))


def test_the_sample_is_unbiased_and_independent_of_block_size(monkeypatch):
    monkeypatch.setattr("streamgauge.report.curves.MAX_SCORES", 20_000)
    y, scores = simulate_stream(100_000, np.arange(100_000) % 8 == 3, shift=1.2)
    first, second = (
        record_scores(y, size, m=scores).models["m"].curve_sampler.compute_curves() for size in (777, 100_000)
    )
    np.testing.assert_array_equal(first.incremental, second.incremental)
    assert 5000 <= first.sample_size <= 10_000
    assert first.incremental[1, -1] == pytest.approx(roc_auc_score(y, scores), abs=0.02)


@pytest.mark.parametrize(("positive_rate", "windows_per_point"), [(0.1, 2), (0.005, 6)])
def test_the_interval_of_merged_windows_has_nominal_coverage(positive_rate, windows_per_point):
    y, scores = simulate_stream(800_000, positive_rate, seed=2, shift=stats.norm.ppf(0.85) * np.sqrt(2))
    series = record_scores(y, m=scores).models["m"].compute_series(windows_per_point)
    assert 0.88 <= np.mean((series["auc_low"] <= 0.85) & (series["auc_high"] >= 0.85)) <= 0.99


def test_a_short_trailing_window_barely_changes_the_auc_difference():
    y, champion = simulate_stream(8004, 0.2, shift=1)
    challenger = champion + 0.01 * y
    y[8000:], champion[8000:], challenger[8000:] = (1, 1, 0, 0), (0.9, 0.8, 0.2, 0.1), (0.1, 0.2, 0.8, 0.9)
    with_tail, without_tail = (
        record_scores(y[:size], a=champion[:size], b=challenger[:size]).models["b"].compute_auc_difference()
        for size in (8004, 8000)
    )
    assert with_tail.mean == pytest.approx(without_tail.mean, abs=0.001)
    assert with_tail.low > 0
