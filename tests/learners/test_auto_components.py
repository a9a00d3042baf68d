"""The components of `auto` against NumPy reference implementations."""

import numpy as np
import pytest

from streamgauge import learners
from streamgauge.learners.auto import binning, neighbour_features, stacking, trees
from streamgauge.learners.base import LEARN


@pytest.fixture(params=[40, 700, 9_000], ids=["small", "partial", "wrapped"])
def model(request):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(size=(request.param, 2)), rng.integers(40, size=request.param)])
    y = (X[:, 0] + (X[:, 2] % 2) + rng.normal(size=len(X)) > 2).astype(int)
    X[rng.random(X.shape) < 0.05] = np.nan
    model = learners.create("auto:forgetting=false", categorical=[2])
    model.learn(X, y)
    return model


def list_slots(buffer, label):
    newest, size = buffer.window.newest_slot[label], buffer.window.size[label]
    return (newest - np.arange(size)[::-1]) % buffer.times.shape[1]


def test_codes_preserve_the_order_of_values(model):
    buffer = model.state.buffer
    slots = list_slots(buffer, 0)
    values, codes = buffer.window.columns[0, 0, slots], buffer.codes[0, 0, slots].astype(int)
    is_present = ~np.isnan(values)
    assert ((codes == binning.MISSING) == ~is_present).all()
    assert (np.diff(codes[is_present][np.argsort(values[is_present])]) >= 0).all()
    assert len(set(codes)) > 15


def test_stored_margins_match_the_current_trees(model):
    buffer, ensemble = model.state.buffer, model.state.trees
    for label in range(2):
        slots = list_slots(buffer, label)
        expected = np.zeros((2, len(slots)))
        for splits, values in zip(ensemble.splits, ensemble.values, strict=True):
            nodes = np.ones(len(slots), int)
            for _ in range(trees.DEPTH):
                codes = buffer.codes[label, splits["feature"][nodes], slots].astype(int)
                nodes = 2 * nodes + ((codes - splits["low"][nodes]) % 256 <= splits["width"][nodes])
            expected += values[:, nodes - trees.LEAF_COUNT]
        assert np.ptp(expected) > 0.1
        np.testing.assert_allclose(ensemble.margins[label][:, slots], expected, atol=1e-9)


@pytest.mark.parametrize("late", [0, 15])
def test_distances_exclude_examples_newer_than_the_label_delay(model, late):
    before = model.snapshot()
    action = np.array([LEARN + 4 * late.bit_length()], np.uint8)
    model.process(np.array([[1.3, np.nan, 7.0]]), np.array([0]), action)
    actual, query = model.workspace.inputs[:, stacking.OWN :].copy(), model.workspace.codes.astype(int)
    model.restore(before)
    buffer, feature_weights = model.state.buffer, model.state.feature_weights
    for label in range(2):
        slots = list_slots(buffer, label)
        slots = slots[buffer.times[label, slots] <= buffer.times.max() - late][-buffer.search_size :]
        codes = buffer.codes[label][:, slots].astype(int)
        numeric = np.where(codes[0] == binning.MISSING, 100**2, (codes[0] - query[0]) ** 2)
        squares = feature_weights[0] * numeric + feature_weights[2] * 100**2 * (codes[2] != query[2])
        logs = (np.log(squares + 1) - 7) / 2
        groups = [logs[::-1][start : start + 64].min() for start in range(0, len(logs), 64)]
        expected = [logs.min(), np.mean(groups), groups[0], logs[-8:].min()]
        np.testing.assert_allclose(actual[label, : neighbour_features.DISTANCE_COUNT], expected, atol=1e-5)


def test_stacker_covariance_is_symmetric_and_positive_definite(model):
    for covariance in model.state.stacker.covariance:
        np.testing.assert_array_equal(covariance, covariance.T)
        assert 0 < np.linalg.eigvalsh(covariance).min() < 0.1
