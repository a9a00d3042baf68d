import itertools
import json
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

from streamgauge.evaluation.records import End, ModelDisabled, Scores
from streamgauge.evaluation.windowing.evaluator import WindowEvaluator
from streamgauge.evaluation.windowing.results import SegmentResult, WindowResult
from streamgauge.schema.blocks import TIME
from streamgauge.serialization import from_bytes, to_bytes
from tests.evaluation.oracles import compute_expected_metrics, compute_gmean
from tests.evaluation.prediction_records import (
    create_block,
    create_external_scores,
    create_labels,
    create_start,
    simulate_scores,
)


def evaluate_windows(y, models, classes=2, segments=None, **settings):
    evaluator = WindowEvaluator("s", **settings)
    records = (
        create_start(*models, classes=classes),
        create_block(y, models, segments=segments),
        End(events=len(y)),
    )
    return [result for record in records for result in evaluator.process(record)]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("levels", [3, 10**6])
def test_every_metric_matches_its_oracle(classes, levels):
    y = create_labels(1100, classes)
    model_scores = simulate_scores(1, y, classes, levels)
    results = evaluate_windows(y, {"m": model_scores}, classes, window=500)
    assert [(result["seq"], result["evaluated"]) for result in results] == [
        (499, 500),
        (999, 1000),
        (1099, 1100),
    ]
    window_labels, (scores, predicted) = y[500:1000], (column[500:1000] for column in model_scores)
    expected = compute_expected_metrics(window_labels, scores, predicted, y[499])
    assert {name: results[1][name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert list(results[1]["recalls"].values()) == pytest.approx(
        sk.recall_score(window_labels, predicted, average=None)
    )
    assert results[1]["counts"] == dict(zip("npqr", np.bincount(window_labels), strict=False))
    assert results[1].keys() == WindowResult.__annotations__.keys()


@pytest.mark.parametrize("levels", [3, 10**6])
def test_the_best_threshold_gives_the_best_gmean(levels):
    y = create_labels(400)
    model_scores = simulate_scores(2, y, levels=levels)
    (result,), scores = evaluate_windows(y, {"m": model_scores}), model_scores.probabilities[:, 1]
    false, true, _ = sk.roc_curve(y, scores, drop_intermediate=False)
    assert result["best_gmean"] == pytest.approx(np.sqrt(true * (1 - false)).max())
    for predicted in (scores > result["best_threshold"], scores >= result["best_threshold"]):
        assert compute_gmean(y, predicted) == pytest.approx(result["best_gmean"])


def test_auc_matches_the_published_example():
    (result,) = evaluate_windows([1, 1, 0, 0], {"m": create_external_scores([0.5, 0.5, 0.5, 0.2])})
    assert (result["auc"], result["scored_auc"]) == (0.75, pytest.approx(0.15))


def test_the_paired_interval_is_delongs():
    y = create_labels(600)
    models = {"old": simulate_scores(1, y), "new": simulate_scores(2, y)}
    old, new = evaluate_windows(y, models)
    wins = [np.sign(s[y == 1, 1][:, None] - s[y == 0, 1]) / 2 + 0.5 for s, _ in models.values()]
    difference = wins[1] - wins[0]
    error = np.hypot(stats.sem(difference.mean(axis=0)), stats.sem(difference.mean(axis=1)))
    assert (old["champion"], old["auc_difference"], new["champion"]) == (None, None, "old")
    assert new["auc_difference"] == pytest.approx(difference.mean())
    assert new["auc_difference_high"] - difference.mean() == pytest.approx(1.97 * error, rel=0.005)
    assert evaluate_windows(y, models, champion="new")[0]["auc_difference_low"] == -new["auc_difference_high"]
    assert [result["champion"] for result in evaluate_windows(y, models, champion="absent")] == [None, None]


def test_equal_rankings_have_zero_auc_difference():
    y = create_labels(300)
    model_scores = simulate_scores(1, y)
    scaled = evaluate_windows(
        y, {"m": model_scores, "twin": Scores(model_scores.probabilities * 8, model_scores.predicted)}
    )[1]
    assert scaled["auc_difference_low"] == scaled["auc_difference_high"] == 0


def test_a_challenger_is_compared_on_shared_events_only():
    y = create_labels(600)
    models = {"old": simulate_scores(1, y), "new": simulate_scores(2, y)}
    shared = evaluate_windows(
        y[200:500], {name: Scores(s[200:500], p[200:500]) for name, (s, p) in models.items()}
    )[1]
    models["new"].predicted[:200] = -1
    models["old"].probabilities[500:] = np.nan
    old, new = evaluate_windows(y, models)
    assert (old["events"], new["events"]) == (500, 400)
    assert new["auc"] == pytest.approx(sk.roc_auc_score(y[200:], models["new"].probabilities[200:, 1]))
    assert all(new[key] == shared[key] for key in ("auc_difference", "auc_difference_low"))


def test_segments_are_capped_and_the_rest_pooled():
    y = create_labels(900)
    model_scores, names = simulate_scores(3, y), np.array(["z", None, "a", "late", "later"] * 180)
    unordered = pa.array(names[::-1]).dictionary_encode()[::-1]
    (result,) = evaluate_windows(y, {"m": model_scores}, segments=unordered, max_segments=2)
    members = {"z": [0], "(none)": [1], "a": [2], "(other)": [3, 4]}
    assert result["segments"].keys() == members.keys()
    for name, indexes in members.items():
        rows = np.isin(np.arange(900) % 5, indexes)
        (segment_result,) = evaluate_windows(
            y[rows], {"m": Scores(model_scores.probabilities[rows], model_scores.predicted[rows])}
        )
        expected = segment_result | {"positives": y[rows].sum()}
        assert result["segments"][name] == {key: expected[key] for key in SegmentResult.__annotations__}


def test_undefined_metrics_are_none():
    evaluator = WindowEvaluator("s", window=3)
    evaluator.process(create_start("m"))
    assert evaluator.get_sliding_results() == []
    (full,) = evaluator.process(
        create_block([1, 0, 0, 0], {"m": create_external_scores([0.9, 0.1, 0.2, 0.3])})
    )
    (sliding,) = evaluator.get_sliding_results()
    assert (full["auc"], sliding["seq"], sliding["counts"]) == (1, 3, {"n": 3, "p": 0})
    assert {sliding[key] for key in ("auc", "auc_low", "gmean", "recall", "kappa", "best_threshold")} == {
        None
    }
    (tail,) = evaluator.process(End(events=4))
    assert (tail["events"], tail["auc"], tail["accuracy"]) == (1, None, 1)
    assert evaluator.get_sliding_results() == [sliding]


def test_scores_on_any_scale_have_an_auc_but_no_brier():
    (result,) = evaluate_windows(
        [0, 1, 0, 1], {"m": create_external_scores([-sys.float_info.max, sys.float_info.max, 40, 700])}
    )
    assert result["scored_auc"] is None
    assert (result["auc"], result["best_threshold"], result["brier"]) == (1, 370, None)
    assert result["auc_low"] < 0.7
    json.dumps(result, allow_nan=False)


def test_sliding_results_cover_the_latest_events():
    y = create_labels(130)
    model_scores, evaluator = simulate_scores(4, y), WindowEvaluator("s", window=100)
    evaluator.process(create_start("m"))
    evaluator.process(
        create_block(y, {"m": model_scores}, times=pa.array([1_798_884_000_000_000] * 130, TIME))
    )
    (sliding,) = evaluator.get_sliding_results()
    assert sliding["auc"] == pytest.approx(sk.roc_auc_score(y[30:], model_scores.probabilities[30:, 1]))
    no_change = np.mean(y[30:] == y[29:-1])
    assert sliding["kappa_temporal"] == pytest.approx((sliding["accuracy"] - no_change) / (1 - no_change))
    assert (sliding["time"], sliding["events"]) == ("2027-01-02T10:00:00.000000Z", 100)
    evaluator.process(ModelDisabled(model="m", seq=130, reason="refused"))
    assert evaluator.get_sliding_results() == []


def evaluate_changing_stream(boundaries, should_restore):
    """A third class comes at 430, which the first model refuses; another model joins at 250."""
    y = create_labels(1000, 3)
    y[:430] %= 2
    y[430] = 2
    models = {name: simulate_scores(seed, y, 3) for seed, name in enumerate(["binary", "any", "late"])}
    for scores, predicted in models.values():
        scores[:431, 2], predicted[:431] = 0, predicted[:431] % 2
    models["binary"].predicted[430:] = models["late"].predicted[:250] = -1
    segments = pa.array([None if seq < 120 else f"g{seq * seq % 11}" for seq in range(1000)])
    evaluator, results = WindowEvaluator("s", window=100, max_segments=3), []
    for first, end in itertools.pairwise([0, *sorted(boundaries), 1000]):
        rows, classes = slice(first, end), 3 if end > 430 else 2
        running = [
            name for name in models if (name != "binary" or first < 430) and (name != "late" or end > 250)
        ]
        model_scores = {
            name: Scores(models[name][0][rows, :classes], models[name][1][rows]) for name in running
        }
        evaluator.process(create_start(*running, classes=classes))
        results += evaluator.process(
            create_block(y[rows], model_scores, first, segments=segments[rows] if end > 120 else None)
        )
        if should_restore:
            evaluator.get_sliding_results()
            saved, evaluator = (
                to_bytes(evaluator.snapshot()),
                WindowEvaluator("s", window=100, max_segments=3),
            )
            evaluator.restore(from_bytes(saved))
    return results


@given(st.sets(st.integers(1, 999), max_size=30) | st.just(range(1, 1000)), st.booleans())
def test_results_are_independent_of_block_boundaries_and_restores(boundaries, should_restore):
    assert json.dumps(evaluate_changing_stream(boundaries, should_restore)) == json.dumps(
        evaluate_changing_stream([], False)
    )


def test_models_and_classes_are_added_and_removed():
    results = {
        (result["evaluated"], result["model"]): result for result in evaluate_changing_stream([450], False)
    }
    assert (results[300, "late"]["events"], results[500, "binary"]["events"]) == (50, 30)
    assert not {(200, "late"), (600, "binary")} & results.keys()
    assert (results[500, "late"]["champion"], results[600, "late"]["champion"]) == ("binary", "any")
    assert [list(results[end, "any"]["counts"]) for end in (400, 500)] == [["n", "p"], ["n", "p", "q"]]
