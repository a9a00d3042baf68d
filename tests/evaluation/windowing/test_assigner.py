import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from streamgauge.evaluation.windowing.evaluator import WindowEvaluator
from streamgauge.serialization import from_bytes, to_bytes
from tests.evaluation.oracles import compute_gmean
from tests.evaluation.prediction_records import (
    create_external_scores,
    create_records,
    simulate_stream,
    summarize_records,
)


def evaluate_windows(y, scores, boundaries=(), should_restore=False, window=None):
    """The window results, and the sliding results before the end."""
    evaluator, results = WindowEvaluator("s", window), []
    *records, end = create_records(y, {"m": create_external_scores(scores)}, boundaries)
    for record in records:
        results += evaluator.process(record)
        sliding_results = evaluator.get_sliding_results()
        if should_restore:
            state, evaluator = to_bytes(evaluator.snapshot()), WindowEvaluator("s", window)
            evaluator.restore(from_bytes(state))
    return results + evaluator.process(end), sliding_results


@pytest.mark.parametrize("seed", range(4))
def test_default_window_means_match_scikit_learn_with_rare_positives(seed):
    y, scores = simulate_stream(500_000, 0.001, seed)
    (model,) = summarize_records(create_records(y, {"m": create_external_scores(scores)}), detectors=())[
        "models"
    ]
    assert model["windows"] >= 4
    assert model["gmean"] == pytest.approx(compute_gmean(y, scores > 0.5), abs=0.02)
    assert model["pr_auc"] == pytest.approx(average_precision_score(y, scores), abs=0.02)


@pytest.mark.parametrize("positive_rate", [0.05, 0.5, 0.95])
def test_default_window_is_1000_unless_a_class_is_rare(positive_rate):
    y, scores = simulate_stream(30_000, positive_rate)
    assert evaluate_windows(y, scores) == evaluate_windows(y, scores, window=1000)


def test_default_window_follows_the_positive_rate():
    y, scores = simulate_stream(140_000, np.repeat([0.1, 0.005, 0.1], [10_000, 120_000, 10_000]))
    results, _ = evaluate_windows(y, scores)
    sizes = [result["events"] for result in results]
    assert sum(sizes) == len(y)
    assert sizes[:10] == [1000] * 10 and sizes[-8:] == [1000] * 8
    assert all(
        8000 < result["events"] < 30_000 for result in results if 10_000 < result["evaluated"] < 130_000
    )


def test_default_window_is_bounded_without_positives():
    y, scores = simulate_stream(1_100_000, 0)
    evaluator, results = WindowEvaluator("s"), []
    for record in create_records(y, {"m": create_external_scores(scores)}, range(0, len(y), 50_000))[:-1]:
        results += evaluator.process(record)
    assert [result["events"] for result in results] == [500_000, 500_000]
    assert len(evaluator.snapshot()["buffer"]["labels"]) == 500_000


def test_explicit_window_is_exact_with_rare_positives():
    results, (sliding,) = evaluate_windows(*simulate_stream(30_503, 0.001), window=12_000)
    assert [result["events"] for result in results] == [12_000, 12_000, 6503]
    assert (sliding["events"], sliding["evaluated"]) == (12_000, 30_503)


@settings(max_examples=15)
@given(st.sets(st.integers(1, 45_676), max_size=10), st.booleans())
def test_adaptive_results_are_independent_of_block_boundaries_and_restores(boundaries, should_restore):
    y, scores = simulate_stream(45_677, np.repeat([0.05, 0.006], [3000, 42_677]))
    (results, (sliding,)), (expected, (expected_sliding,)) = (
        evaluate_windows(y, scores, boundaries, should_restore),
        evaluate_windows(y, scores),
    )
    assert json.dumps(results) == json.dumps(expected)
    assert sliding | {"seq": None} == expected_sliding | {"seq": None}
    rows = slice(sliding["evaluated"] - sliding["events"], sliding["evaluated"])
    assert len(y) - rows.stop < sliding["events"] / 100
    assert sliding["pr_auc"] == pytest.approx(average_precision_score(y[rows], scores[rows]))
