"""The Hoeffding tree against independent oracles, and at its limits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from river import tree as river_tree
from scipy import special, stats
from sklearn.metrics import roc_auc_score

from streamgauge import learners
from streamgauge.learners.forest import layout
from streamgauge.serialization import to_bytes


def walk_tree(forest, member=0):
    """Return the depth of each leaf, and the index of each node."""
    depths, nodes, pending = [], [], [(member, 0)]
    while pending:
        node, depth = pending.pop()
        nodes.append(node)
        child = int(forest.nodes[node]["child"])
        if child == node:
            depths.append(depth)
        else:
            pending += [(child, depth + 1), (child + 1, depth + 1)]
    return depths, nodes


def train_model(spec, X, y, **setup):
    model = learners.create(spec, **setup)
    model.learn(X, y)
    return model


@pytest.mark.parametrize(("numeric_count", "categorical", "classes"), [(3, 0, 2), (0, 3, 3), (11, 20, 10)])
def test_naive_bayes_equals_scipy(numeric_count, categorical, classes):
    rng = np.random.default_rng(1)
    y = rng.integers(classes, size=2050)
    codes = np.minimum(rng.integers(6, size=(len(y), categorical)), 4 + y[:, None] % 2)
    X = np.hstack([codes, rng.normal(0.1 * y[:, None], 1 + 0.05 * y[:, None], (len(y), numeric_count))])
    X[rng.random(X.shape) < 0.1] = np.nan
    model = train_model("nb", X[:2000], y[:2000], classes=classes, categorical=range(categorical))

    logs = np.zeros((50, classes))
    for label in range(classes):
        own = X[:2000][y[:2000] == label]
        logs[:, label] = np.log(len(own))
        for column, values in enumerate(X[2000:].T):
            observed = own[~np.isnan(own[:, column]), column]
            if column < categorical:
                term = np.log(
                    ((values[:, None] == observed).sum(axis=1) + 1) / (len(observed) + observed.max() + 1)
                )
            else:
                term = stats.norm.logpdf(values, observed.mean(), observed.std(ddof=1))
            logs[:, label] += np.where(np.isnan(values), 0, term)
    assert model.predict_proba(X[2000:]) == pytest.approx(special.softmax(logs, axis=1), abs=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_tree_matches_river(classes):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(20_000, 4))
    y = np.digitize(X[:, 0] + 0.5 * X[:, 1] ** 2 + rng.normal(0, 0.3, len(X)), [0.3, 1.2][: classes - 1])
    peer, expected = river_tree.HoeffdingTreeClassifier(max_share_to_split=1.0), []
    for row, label in zip(X.tolist(), y.tolist(), strict=True):
        expected.append(peer.predict_one(dict(enumerate(row))))
        peer.learn_one(dict(enumerate(row)), label)
    model = learners.create("vfdt", classes=classes)
    actual = model.test_then_train(X, y).argmax(axis=1)
    # Rounding can shift a split attempt by one event, and with it the later splits.
    assert len(walk_tree(model.state.forest)[0]) == pytest.approx(peer.n_leaves, abs=1)
    assert np.mean(actual == np.array(expected)) > 0.98


@pytest.mark.parametrize("seed", range(5))
def test_a_split_is_the_best_of_ten_thresholds_on_every_feature(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=200)
    X = rng.normal(rng.normal(size=(3, 12))[y], rng.uniform(0.5, 2, (3, 12))[y])
    candidates = []
    for feature, values in enumerate(X.T):
        for threshold in np.linspace(values.min(), values.max(), 12)[1:-1]:
            sides = np.zeros((2, 3))
            for label in range(3):
                own = values[y == label]
                fraction = stats.norm.cdf(threshold, own.mean(), own.std(ddof=1))
                fraction = 0 if threshold < own.min() else 1 if threshold >= own.max() else fraction
                sides[:, label] = fraction * len(own), (1 - fraction) * len(own)
            if sides.sum(axis=1).min() > 2:
                candidates.append(
                    (sides.sum(axis=1) @ stats.entropy(sides, axis=1), feature, threshold, sides)
                )
    _, feature, threshold, sides = min(candidates, key=lambda candidate: candidate[0])

    model = train_model("vfdt:tie=9,leaves=majority", X, y)
    probes = np.zeros((2, 12))
    probes[:, feature] = threshold - 1e-9, threshold + 1e-9
    assert model.predict_proba(probes) == pytest.approx(sides / sides.sum(axis=1, keepdims=True), abs=1e-6)


def test_equal_features_split_once_the_bound_falls_below_the_tie():
    values = np.random.default_rng(3).random((3400, 1))
    X, y = np.hstack([values, values]), values[:, 0] > 0.5
    assert len(walk_tree(train_model("vfdt", X[:-1], y[:-1]).state.forest)[0]) == 1
    assert len(walk_tree(train_model("vfdt", X, y).state.forest)[0]) == 2


def test_multiway_split_has_a_branch_per_category():
    rng = np.random.default_rng(4)
    X = np.column_stack([rng.integers(6, size=200), rng.random(200)])
    model = train_model("vfdt:leaves=majority", X, X[:, 0] % 2, categorical=[0])
    assert len(walk_tree(model.state.forest)[0]) == 6
    assert model.predict_proba([[code, 0.5] for code in range(6)])[:, 1].tolist() == [0, 1, 0, 1, 0, 1]


@pytest.mark.parametrize("threshold", [0.2, 0.8])
def test_a_missing_value_follows_the_heavier_branch(threshold):
    X = np.random.default_rng(5).random((200, 2))
    model = train_model("vfdt:leaves=majority", X, X[:, 0] > threshold)
    heavy, light, missing = model.predict_proba([[1 - threshold, 0], [round(threshold), 0], [np.nan, 0]])
    assert missing.tolist() == heavy.tolist() != light.tolist()


@pytest.mark.parametrize("missing_value", [np.nan, np.inf, -np.inf, 1e200])
def test_missing_values_are_excluded_from_statistics(missing_value):
    a = np.random.default_rng(6).random(600)
    y = a > 0.5
    X = np.column_stack([a, np.full(600, missing_value)])
    X[300, 0] = missing_value
    scores = learners.create("vfdt").test_then_train(X, y)
    X[300, 0] = np.nan
    assert scores == pytest.approx(learners.create("vfdt").test_then_train(X[:, :1], y), abs=1e-12)
    assert roc_auc_score(y[301:], scores[301:, 1]) > 0.98


def test_missing_values_contribute_no_gain():
    rng = np.random.default_rng(14)
    y = rng.integers(2, size=20_000)
    X = rng.normal(y[:, None], [1.0, 0.1])
    X[rng.random(len(y)) < 0.98, 1] = np.nan
    forest = train_model("vfdt", X, y).state.forest
    assert forest.nodes[0]["feature"] == 0
    assert max(walk_tree(forest)[0]) <= 5


def test_constant_feature_has_no_effect_even_on_a_new_value():
    rng = np.random.default_rng(7)
    y = rng.integers(2, size=150)
    X = np.column_stack([rng.normal(y), np.full(150, 0.1)])
    expected = train_model("nb", X[:, :1], y).predict_proba([[0.8], [0.8]])
    assert train_model("nb", X, y).predict_proba([[0.8, 0.1], [0.8, 5.0]]) == pytest.approx(expected)


def test_scores_on_wide_data_do_not_tie():
    rng = np.random.default_rng(8)
    y = rng.integers(2, size=300)
    model = train_model("nb", rng.normal(y[:, None], 1, (300, 2000)), y)
    scores = model.predict_proba(np.linspace(-1, 2, 100)[:, None] * np.ones(2000))[:, 1]
    assert (np.diff(scores) > 0).all()


@pytest.mark.parametrize("spec", ["vfdt", "hat", "asht-bagging:members=3", "arf:members=2"])
def test_snapshot_size_is_bounded_on_an_unlearnable_stream(spec):
    rows = np.arange(60_000)
    X, y = rows[:, None], rows // 2 % 2
    model = train_model(
        spec + ("," if ":" in spec else ":") + "grace=4,tie=2,max_depth=20", X[:20_000], y[:20_000]
    )
    size = len(to_bytes(model.snapshot()))
    assert np.isfinite(model.test_then_train(X[20_000:], y[20_000:])).all()
    assert len(to_bytes(model.snapshot())) <= 1.2 * size
    assert max(walk_tree(model.state.forest)[0]) <= 20


def test_leaves_are_limited_by_count_and_by_memory():
    rng = np.random.default_rng(9)
    X, y = rng.random((3000, 300)), rng.integers(20, size=3000)
    narrow = train_model("vfdt:grace=5,tie=9,max_leaves=30", X[:, :2], y).state.forest
    assert len(walk_tree(narrow)[0]) == 30
    wide = train_model("vfdt:grace=5,tie=9", X, y, classes=20).state.forest
    assert len(walk_tree(wide)[0]) == layout.MAX_TREE_BYTES // wide.leaves[0].nbytes


def test_categorical_id_column_preserves_accuracy_and_size():
    rng = np.random.default_rng(10)
    X = np.column_stack([np.arange(80_001, 100_001), rng.random(20_000)])
    y = (X[:, 1] > 0.5) ^ (rng.random(20_000) < 0.1)
    model = learners.create("vfdt", categorical=[0])
    assert np.mean(model.test_then_train(X, y).argmax(axis=1) == y) > 0.85
    assert len(to_bytes(model.snapshot())) < 100_000


def test_adding_classes_and_categories_preserves_statistics():
    rng = np.random.default_rng(11)
    X = np.column_stack([rng.random(9000), np.arange(9000) // 200, rng.integers(3, size=9000)])
    y = (X[:, 0] * (2 + np.arange(9000) // 900)).astype(int)
    undeclared = learners.create("vfdt:delta=0.1", categorical=[1, 2])
    declared = learners.create("vfdt:delta=0.1", classes=y.max() + 1, categorical=[1, 2])
    assert undeclared.test_then_train(X, y)[1:] == pytest.approx(
        declared.test_then_train(X, y)[1:], abs=1e-12
    )
    assert len(walk_tree(undeclared.state.forest)[0]) > 3


@pytest.mark.parametrize("spec", ["hat", "arf", "asht-bagging", "leveraging-bagging"])
def test_every_node_and_leaf_has_one_owner_or_is_free(spec):
    rng = np.random.default_rng(12)
    X = np.column_stack([rng.random((40_000, 2)), rng.integers(5, size=40_000)])
    phase = np.arange(40_000) // 2500
    y = (X[:, 0] > 0.5) ^ (X[:, 1] > 0.3) ^ ((X[:, 2] == phase % 5) | (phase % 4 == 3))
    forest = train_model(f"{spec}:grace=20,delta=0.3,tie=0.2", X, y, categorical=[2]).state.forest
    nodes, leaves = [], []
    for member, tree in enumerate(forest.members):
        depths, own = walk_tree(forest, member)
        assert len(depths) == tree["leaf_count"]
        nodes += own
        leaves += [forest.nodes[node]["leaf"] for node in own if forest.nodes[node]["child"] == node]
    pairs, free_leaves = (
        s[layout.STACK :][: s[layout.FREE_COUNT]] for s in (forest.free_pairs, forest.free_leaves)
    )
    allocated_count = len(forest.members) + 2 * forest.free_pairs[layout.ALLOCATED]
    assert sorted([*nodes, *pairs, *(pairs + 1)]) == list(range(allocated_count))
    assert sorted([*leaves, *free_leaves]) == list(range(1, forest.free_leaves[layout.ALLOCATED]))


@given(
    arrays(np.float64, (60, 3), elements=st.floats(), fill=st.nothing()),
    arrays(np.int64, (60, 2), elements=st.integers(0, 300), fill=st.nothing()),
)
def test_any_floats_give_probabilities(values, codes):
    model = learners.create("ob:members=3,grace=3,tie=9", categorical=[3])
    scores = model.test_then_train(np.column_stack([values, codes[:, 0]]), codes[:, 1] % 4)
    assert (scores >= 0).all()
    assert scores.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("scale", [2.0**-60, 2.0**60])
def test_scores_are_invariant_to_feature_scale(scale):
    X = np.random.default_rng(13).normal(size=(8000, 3))
    y = X[:, 0] * X[:, 1] > 0.2
    unscaled, scaled = (train_model("vfdt", X * factor, y).predict_proba(X * factor) for factor in (1, scale))
    assert scaled == pytest.approx(unscaled, abs=1e-6)
