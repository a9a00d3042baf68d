import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

from streamgauge import metrics
from streamgauge.errors import InputError, SpecError
from streamgauge.serialization import from_bytes, to_bytes


def compute_pairwise_auc(positive, scores):
    positives, negatives = scores[positive][:, None], scores[~positive][None]
    return ((positives > negatives).sum() + (positives == negatives).sum() / 2) / (
        positives.size * negatives.size
    )


def compute_reference_aucs(y, matrix, window):
    out = np.full(len(y), np.nan)
    for end in range(1, len(y) + 1):
        rows = slice(max(0, end - window), end)
        if len(present := np.unique(y[rows])) > 1:
            ranked = present if y[:end].max() > 1 else [1]
            out[end - 1] = np.mean(
                [compute_pairwise_auc(y[rows] == code, matrix[rows, code]) for code in ranked]
            )
    return out


SCORES = st.sampled_from([-np.inf, -3e300, -0.0, 0.0, 5e-324, 0.5, 7.0, np.inf]) | st.floats(allow_nan=False)


@given(
    st.lists(st.tuples(st.sampled_from([0, 0, 0, 1, 1, 1, 2, 3]), st.tuples(*[SCORES] * 4)), min_size=1),
    st.integers(1, 12),
)
def test_auc_matches_pair_count_for_any_scores(events, window):
    y, matrix = (np.array(column) for column in zip(*events, strict=True))
    expected = compute_reference_aucs(y, matrix, window)
    assert_allclose(metrics.PrequentialAUC(window).update(y, matrix), expected, atol=1e-15)
    assert_allclose(metrics.block_auc(y, matrix, window), expected[window - 1 :: window], atol=1e-15)


SCORE_TRANSFORMS = {
    "continuous": lambda noise: noise,
    "heavy ties": np.round,
    "half tied": lambda noise: np.maximum(noise, 0),
    "rising": lambda noise: np.arange(len(noise)) + 50 * noise,
    "falling": lambda noise: -np.arange(len(noise), dtype=float),
}


@pytest.mark.parametrize("window", [100, 1000, 20_000])
@pytest.mark.parametrize("transform", SCORE_TRANSFORMS)
def test_long_streams_match_scikit_learn(transform, window):
    rng = np.random.default_rng(1)
    y = rng.random(100_000) < 0.2
    scores = SCORE_TRANSFORMS[transform](rng.normal(size=len(y)) + y)
    auc = metrics.PrequentialAUC(window)
    actual = np.concatenate(
        [auc.update(y[start : start + 777], scores[start : start + 777]) for start in range(0, len(y), 777)]
    )
    for end in rng.integers(100, len(y), 12):
        rows = slice(max(0, end - window), end)
        assert actual[end - 1] == pytest.approx(roc_auc_score(y[rows], scores[rows]), abs=1e-12)


@given(st.lists(st.integers(0, 3000), max_size=8), st.sampled_from([50, 1500]))
def test_results_are_invariant_to_batching_and_restore_with_a_new_class(splits, window):
    rng = np.random.default_rng(2)
    y, matrix = rng.integers(0, 2, 3000), rng.random((3000, 3)).round(3)
    y[1200::3], matrix[:1201, 2] = 2, 0
    auc, parts = metrics.PrequentialAUC(window), []
    for start, end in itertools.pairwise([0, *sorted(splits), 3000]):
        parts.append(auc.update(y[start:end], matrix[start:end, : 3 if end > 1201 else 2]))
        saved, auc = to_bytes(auc.snapshot()), metrics.PrequentialAUC(window)
        auc.restore(from_bytes(saved))
    assert_array_equal(np.concatenate(parts), metrics.PrequentialAUC(window).update(y, matrix))


def test_multiclass_auc_matches_scikit_learn():
    rng = np.random.default_rng(3)
    y, matrix = rng.integers(0, 7, 4000), rng.dirichlet(np.ones(7), 4000)
    expected = roc_auc_score(y[-1000:], matrix[-1000:], multi_class="ovr")
    assert metrics.PrequentialAUC().update(y, matrix)[-1] == pytest.approx(expected, abs=1e-12)
    assert metrics.batch_auc(y[-1000:], matrix[-1000:]) == pytest.approx(expected, abs=1e-12)


def test_incremental_auc_covers_all_events():
    rng = np.random.default_rng(4)
    y, scores, auc = rng.random(9000) < 0.3, rng.random(9000), metrics.IncrementalAUC()
    for end in range(300, 9001, 300):
        positives = y[:end].sum()
        concordant_count = rankdata(scores[:end])[y[:end]].sum() - positives * (positives + 1) / 2
        actual = auc.update(y[end - 300 : end], scores[end - 300 : end])[-1]
        assert (
            actual
            == concordant_count / (positives * (end - positives))
            == metrics.batch_auc(y[:end], scores[:end])
        )


@pytest.mark.parametrize("order", list(itertools.permutations(range(4))))
def test_ties_count_half_in_any_order(order):
    y, scores = np.array([1, 1, 0, 0])[list(order)], np.array([0.7, 0.7, 0.7, 0.2])[list(order)]
    assert metrics.PrequentialAUC().update(y, scores)[-1] == metrics.batch_auc(y, scores) == 0.75


def test_close_scores_are_not_binned():
    assert metrics.PrequentialAUC().update([0, 0, 1, 1], [0.001, 0.002, 0.003, 0.004])[-1] == 1


def test_auc_of_single_class_is_nan():
    actual = metrics.PrequentialAUC(3).update([1, 0, 0, 0], [0.9, 0.1, 0.2, 0.3])
    assert_array_equal(actual, [np.nan, 1, 1, np.nan])
    assert np.isnan([metrics.batch_auc([1, 1], [0.1, 0.2]), metrics.batch_auc([], [])]).all()


@pytest.mark.parametrize(
    ("y", "scores", "message"),
    [
        ([0, 1], [0.5, np.nan], "NaN"),
        ([0, -1], [0.5, 0.5], "integers"),
        ([0, 0.5], [0.5, 0.5], "integers"),
        ([0, 256], [0.5, 0.5], "integers"),
        (["no", "yes"], [0.5, 0.5], "integers"),
        ([0, 1], ["low", "high"], "must be numbers"),
        ([0, 1], [0.5], "2 labels"),
        ([0, 2], [0.5, 0.5], "one column per class"),
        (1, 0.5, "one-dimensional"),
    ],
)
def test_invalid_input_raises_and_leaves_state_unchanged(y, scores, message):
    auc = metrics.PrequentialAUC()
    auc.update([0, 1], [0.2, 0.8])
    with pytest.raises(InputError, match=message):
        auc.update(y, scores)
    assert auc.update([0], [0.9]).tolist() == [0.5]


@pytest.mark.parametrize("window", [0, -5, 2.5, 10**12])
def test_invalid_window_raises(window):
    with pytest.raises(SpecError, match="window"):
        metrics.PrequentialAUC(window)
