import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamgauge.kernel import kernel
from streamgauge.learners.common.neighbours import (
    ANY_LABEL,
    MISMATCH_DISTANCE,
    compute_distances,
    create_workspace,
    find_nearest,
)
from streamgauge.learners.common.scaling import create_scaler, update_scaler
from streamgauge.learners.common.window import create_window, push_example


@kernel
def fill_window(window, ring, scaler, X, y):
    for row in range(len(X)):
        update_scaler(scaler, X[row])
        push_example(window, ring, X[row], y[row])


@kernel
def search_window(window, ring, x, scaler, feature_weights, label, workspace):
    compute_distances(window, ring, x, scaler, feature_weights, workspace)
    return find_nearest(window, ring, label, len(workspace.slots), workspace)


def fit_scaler(X, horizon):
    scaler = create_scaler(X.shape[1], (), horizon)
    fill_window(create_window(X.shape[1], 1), 0, scaler, X, np.zeros(len(X), np.int64))
    return scaler


@given(
    seed=st.integers(0, 1000),
    capacity=st.integers(1, 200),
    event_count=st.integers(0, 450),
    dropped_count=st.sampled_from([0, 0, 3, 50]),
    k=st.integers(1, 70),
    label=st.sampled_from([ANY_LABEL, 0, 2]),
)
def test_search_equals_sorting_all_distances(seed, capacity, event_count, dropped_count, k, label):
    rng = np.random.default_rng(seed)
    X = np.column_stack(
        [rng.normal(size=(event_count + 1, 2)) * [1, 500], rng.integers(3, size=event_count + 1)]
    )
    X[rng.random(X.shape) < 0.15] = np.nan
    X, x, y, feature_weights = X[1:], X[0], rng.integers(3, size=event_count), rng.random(3)
    window, scaler = create_window(3, capacity, 2), create_scaler(3, [2], 1000)
    workspace = create_workspace(capacity, k)
    fill_window(window, 1, scaler, X, y)
    window.size[1] = size = max(window.size[1] - dropped_count, 0)

    count = search_window(window, 1, x, scaler, feature_weights, label, workspace)

    terms = ((X - x) * scaler.scale) ** 2
    terms = np.where(np.isnan(X), ((x - scaler.mean) * scaler.scale) ** 2 + (scaler.scale > 0), terms)
    terms[:, 2] = MISMATCH_DISTANCE * (X[:, 2] != x[2])
    distances = np.where(np.isnan(x), 0, terms) @ feature_weights
    eligible = [event for event in range(event_count - size, event_count) if label in (ANY_LABEL, y[event])]
    expected = sorted(eligible, key=lambda event: (round(distances[event], 11), -event))[:k]
    assert list(workspace.slots[:count]) == [event % capacity for event in expected]
    np.testing.assert_allclose(workspace.distances[workspace.slots[:count]], distances[expected])


def test_scaler_equals_numpy_and_skips_missing_values():
    X = np.random.default_rng(0).normal([1e9, 0], [1, 1e-6], (500, 2))
    corrupted = np.insert(X, [3, 90, 200], [[np.nan] * 2, [np.inf] * 2, [-1e300] * 2], axis=0)
    scaler = fit_scaler(corrupted, horizon=1000)
    np.testing.assert_allclose(scaler.mean, X.mean(axis=0))
    np.testing.assert_allclose(scaler.scale, 1 / X.std(axis=0), rtol=1e-6)


def test_scaler_clips_an_outlier_but_tracks_a_shift():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    X[1000, 0] = 1e30
    X[1000:, 1] += 1e4
    scaler = fit_scaler(X, horizon=100)
    assert scaler.scale == pytest.approx([1, 1], rel=0.2)
    assert scaler.mean == pytest.approx([0, 1e4], abs=0.3)
