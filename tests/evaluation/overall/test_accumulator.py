import sys
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix, roc_auc_score

from streamgauge.evaluation.overall import accumulator, external_sort
from streamgauge.evaluation.records import Scores
from streamgauge.metrics.ranking_metrics import METRIC_NAMES
from tests.evaluation.oracles import compute_expected_metrics
from tests.evaluation.prediction_records import (
    create_block,
    create_external_scores,
    create_labels,
    create_records,
    create_start,
    simulate_scores,
    simulate_stream,
    summarize_records,
)


@pytest.fixture(scope="module")
def small_buffers():
    """Makes a few thousand events spill to disk in many runs, and merge in many chunks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(accumulator, "_RUN_SCORE_COUNT", 200)
        patch.setattr(accumulator, "_SPOOL_BYTES", 1000)
        patch.setattr(external_sort, "_PAGE_SIZE", 16)
        patch.setattr(external_sort, "_MERGED_PAGE_COUNT", 5)
        yield


def compute_overall(records, **settings):
    return summarize_records(records, detectors=(), **settings)["models"][0]["overall"]


def test_memory_does_not_grow_with_the_stream():
    y, scores = simulate_stream(100_000, 0.3)
    peaks = []
    for block_count in (1, 10, 40):  # the first loads the kernels
        overall = accumulator.OverallAccumulator()
        tracemalloc.start()
        for _ in range(block_count):
            overall.add_block(y.copy(), y == 1, create_external_scores(scores))
        auc = overall.compute_metrics()["auc"]
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        overall.close()
    assert auc == pytest.approx(roc_auc_score(y, scores), abs=1e-12)
    assert peaks[2] < peaks[1] + 2_000_000


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("levels", [3, 10**6])
@settings(max_examples=5)
@given(boundaries=st.sets(st.integers(1, 1999), min_size=3, max_size=30))
def test_metrics_match_scikit_learn_for_any_block_boundaries(small_buffers, classes, levels, boundaries):
    y = create_labels(2000, classes)
    models = {"m": simulate_scores(1, y, classes, levels)}
    overall = compute_overall(create_records(y, models, boundaries, classes=classes))
    expected = compute_expected_metrics(y, *models["m"]) | {"event_count": 2000}
    assert {name: overall[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert overall == compute_overall(create_records(y, models, classes=classes))


@pytest.mark.parametrize("levels", [3, 10**6])
def test_intervals_and_best_threshold_equal_those_of_a_single_window(small_buffers, levels):
    y, items = create_labels(2000), []
    scores = simulate_scores(2, y, levels=levels)
    overall = compute_overall(
        create_records(y, {"m": scores}, range(0, 2000, 150)), observers=[items.append], window=2000
    )
    expected = {name: items[-3][name] for name in METRIC_NAMES}
    assert {name: overall[name] for name in METRIC_NAMES} == pytest.approx(expected, abs=1e-12)
    (_, false_positives), (_, true_positives) = confusion_matrix(y, scores.predicted)
    assert (overall["true_positive_count"], overall["false_positive_count"]) == (
        true_positives,
        false_positives,
    )


def test_a_late_class_has_a_score_of_zero_in_earlier_events(small_buffers):
    y = create_labels(1500, 3)
    y[:900] %= 2
    early, late = simulate_scores(1, y[:900]), simulate_scores(2, y[900:], 3)
    start, first_block, end = create_records(y[:900], {"m": early})
    records = [start, first_block, create_start("m", classes=3), create_block(y[900:], {"m": late}, 900), end]
    probabilities = np.vstack([np.pad(early.probabilities, ((0, 0), (0, 1))), late.probabilities])
    expected = compute_expected_metrics(y, probabilities, np.r_[early.predicted, late.predicted])
    overall = compute_overall(records)
    assert {name: overall[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert overall["auc_low"] < overall["auc"] < overall["auc_high"] < overall["auc"] + 0.05


def test_unscored_events_are_counted_and_excluded():
    y, scores = simulate_stream(3000, 0.2)
    probabilities, predicted = create_external_scores(scores)
    mask = np.arange(3000) % 3 > 0
    models = {
        "some": Scores(probabilities, np.where(mask, predicted, -1)),
        "none": Scores(probabilities, predicted * 0 - 1),
    }
    some, none = summarize_records(create_records(y, models))["models"]
    assert (some["unscored"], some["overall"]["event_count"]) == (1000, 2000)
    assert some["overall"]["auc"] == pytest.approx(roc_auc_score(y[mask], scores[mask]), abs=1e-12)
    assert (none["unscored"], none["overall"]["event_count"], none["overall"]["auc"]) == (3000, 0, None)


def test_the_largest_float_ranks_as_infinity():
    scores = create_external_scores([-sys.float_info.max, sys.float_info.max, 40, 700, 800])
    overall = compute_overall(create_records([0, 1, 0, 1, 0], {"m": scores}))
    assert (overall["auc"], overall["scored_auc"], overall["brier"]) == (5 / 6, None, None)
    overall = compute_overall(create_records([0, 1], {"m": create_external_scores([3, sys.float_info.max])}))
    assert 3 < overall["best_threshold"] < 3.001


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("levels", [3, 10**6])
def test_weighted_metrics_match_scikit_learn_and_ignore_block_boundaries(small_buffers, classes, levels):
    y, weights = create_labels(1500, classes), np.random.default_rng(1).lognormal(0, 2, 1500)
    weights[::9] = 0
    models, options = {"m": simulate_scores(1, y, classes, levels)}, {"fpr": 0.2, "top_fraction": 0.1}
    overall, *others = (
        compute_overall(create_records(y, models, cuts, {"weight": weights}, classes=classes), **options)
        for cuts in (range(0, 1500, 70), range(0, 1500, 333), ())
    )
    expected = compute_expected_metrics(y, *models["m"], weights=weights, **options)
    assert {name: overall[name] for name in expected} == pytest.approx(expected, abs=1e-9)
    assert others == [overall, overall]


def test_weights_and_a_class_may_begin_late(small_buffers):
    y, weights = create_labels(1500, 3), np.random.default_rng(1).lognormal(0, 1, 1500)
    y[:900] %= 2
    weights[:400] = 1
    parts = simulate_scores(1, y[:400]), simulate_scores(2, y[400:900]), simulate_scores(3, y[900:], 3)
    start, first_block, end = create_records(y[:400], {"m": parts[0]})
    second_block, third_block = (
        create_block(y[rows], {"m": scores}, rows.start, attributes={"weight": pa.array(weights[rows])})
        for rows, scores in ((slice(400, 900), parts[1]), (slice(900, 1500), parts[2]))
    )
    overall = compute_overall(
        [start, first_block, second_block, create_start("m", classes=3), third_block, end]
    )
    probabilities = np.vstack([np.pad(table, ((0, 0), (0, 3 - table.shape[1]))) for table, _ in parts])
    predicted = np.concatenate([scores.predicted for scores in parts])
    expected = compute_expected_metrics(y, probabilities, predicted, weights=weights)
    assert {name: overall[name] for name in expected} == pytest.approx(expected, abs=1e-9)
