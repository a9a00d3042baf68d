"""The distinguishing behaviour of each online ensemble."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import recall_score, roc_auc_score

from benchmarks.samples import load_sample
from streamgauge import learners, streams
from streamgauge.kernel import kernel
from streamgauge.learners.forest import layout
from streamgauge.learners.poisson import create_poisson_table, draw_from_table, draw_poisson, set_rate
from streamgauge.rng import create_rng


@kernel
def fill_draws(rng, table, rate, draws):
    set_rate(table, rate)
    for index in range(draws.shape[1]):
        draws[0, index], draws[1, index] = draw_from_table(rng, table), draw_poisson(rng, rate)


@pytest.mark.parametrize("rate", [0.0, 0.01, 1.0, 6.0, 10.0, 40.0, 5000.0])
def test_draws_are_poisson(rate):
    draws = np.zeros((2, 50_000))
    fill_draws(create_rng(1), create_poisson_table(), rate, draws)
    for values in np.sort(draws):
        counts = np.unique(values)
        fractions = np.searchsorted(values, counts, "right") / len(values)
        assert fractions == pytest.approx(stats.poisson.cdf(counts, rate), abs=0.01)


def generate_imbalanced(event_count=20_000):
    rng = np.random.default_rng(1)
    y = (rng.random(event_count) < 0.05).astype(int)
    return rng.normal(y[:, None], 1, (event_count, 3)), y


@pytest.mark.parametrize(("spec", "select_size"), [("ob", None), ("oob", max), ("uob", min)])
def test_classes_are_sampled_at_the_published_rates(spec, select_size):
    X, y = generate_imbalanced()
    sizes, expected = np.array([0.5, 0.5]), np.zeros(2)
    for label in y:
        sizes = 0.9 * sizes + 0.1 * (np.arange(2) == label)
        expected[label] += select_size(sizes) / sizes[label] if select_size else 1
    model = learners.create(f"{spec}:max_leaves=1")
    model.learn(X, y)
    forest = model.state.forest
    weights = forest.leaves[forest.nodes["leaf"][:15], layout.CLASS_WEIGHTS :][:, :2]
    assert weights.mean(axis=0) == pytest.approx(expected, rel=0.03)


def test_resampling_improves_gmean_and_weob_lies_between():
    X, y = generate_imbalanced()
    gmean = {}
    for spec in ("ob", "oob", "uob", "weob1", "weob2"):
        predicted = learners.create(spec).test_then_train(X, y).argmax(axis=1)
        gmean[spec] = np.sqrt(recall_score(y, predicted, average=None).prod())
    assert gmean["ob"] + 0.1 < gmean["oob"] < min(gmean["weob1"], gmean["weob2"])
    assert max(gmean["weob1"], gmean["weob2"]) < gmean["uob"] + 0.02


def test_uob_learns_when_one_of_three_classes_is_absent():
    X, y = generate_imbalanced()
    assert roc_auc_score(y, learners.create("uob", classes=3).test_then_train(X, y)[:, 1]) > 0.85


@pytest.mark.parametrize("spec", ["hat", "adwin-bagging", "leveraging-bagging", "arf", "dwm"])
def test_adaptive_learners_recover_where_a_plain_tree_does_not(spec):
    X = np.random.default_rng(2).random((23_000, 3))
    y = (X[:, 0] + X[:, 1] > 1) ^ (np.arange(len(X)) >= 20_000)
    adaptive, baseline = (
        learners.create(name).test_then_train(X, y).argmax(axis=1) == y for name in (spec, "vfdt")
    )
    assert baseline[-1000:].mean() < 0.7
    assert adaptive[-1000:].mean() > 0.8


def test_hat_replaces_only_the_branch_that_changed():
    X = np.random.default_rng(3).random((40_000, 2))
    X[:, 0] = X[:, 0] < 0.03
    y = np.where(X[:, 0] == 1, 2 + ((X[:, 1] > 0.5) ^ (np.arange(len(X)) >= 20_000)), X[:, 1] * 20 % 2 > 1.8)
    model = learners.create("hat:grace=50,delta=0.01,leaves=majority", classes=4, categorical=[0])
    is_correct = model.test_then_train(X, y).argmax(axis=1) == y
    changed = X[:, 0] == 1
    assert is_correct[35_000:][changed[35_000:]].mean() > 0.9
    assert (
        is_correct[20_000:][~changed[20_000:]].mean()
        >= is_correct[15_000:20_000][~changed[15_000:20_000]].mean() - 0.01
    )


def test_boosted_stumps_outperform_one_stump():
    X = np.random.default_rng(4).random((20_000, 4))
    y = X.sum(axis=1) > 2
    stumps = "max_depth=1,leaves=majority,delta=0.1"
    boosted, single = (
        np.mean(learners.create(f"{name}:{stumps}").test_then_train(X, y).argmax(axis=1) == y)
        for name in ("boosting", "vfdt")
    )
    assert boosted > single + 0.08


def test_adaptive_size_trees_respect_their_limits():
    X = np.random.default_rng(5).random((20_000, 2))
    model = learners.create("asht-bagging:members=6,grace=20,tie=1")
    model.learn(X, np.sin(20 * X.sum(axis=1)) > 0)
    leaves = model.state.forest.members["leaf_count"]
    assert (leaves - 1 <= 2 ** np.arange(6)).all()
    assert leaves[-1] > 8


def test_random_forest_leaves_use_feature_share():
    model = learners.create("arf")
    model.learn(np.zeros((1, 10)), [0])
    forest = model.state.forest
    used = forest.leaves[forest.nodes["leaf"][:20], forest.mask_offset :][:, :10] == 0
    assert (used.sum(axis=1) == 6).all()
    assert used.any(axis=0).all()


def test_weighted_majority_downweights_naive_bayes_on_xor():
    X = np.random.default_rng(6).random((30_000, 2))
    y = (X[:, 0] > 0.4) ^ (X[:, 1] > 0.4)
    model = learners.create("weighted-majority")
    assert np.mean((model.test_then_train(X, y).argmax(axis=1) == y)[-5000:]) > 0.95
    assert model.state.weights[-1] < 0.01


def test_vfdt_matches_moa_on_electricity(data):
    sample = load_sample(
        str(data / "streams" / "electricity.arff.gz"), options=streams.SourceOptions(positive="UP")
    )
    assert sample.categorical == (1,)
    scores = sample.learner("vfdt").test_then_train(sample.X, sample.y)[:45_000, 1].reshape(45, -1)
    blocks = list(zip(sample.y[:45_000].reshape(45, -1), scores, strict=True))
    assert np.mean([np.sqrt(recall_score(y, s > 0.5, average=None).prod()) for y, s in blocks]) >= 0.79 - 0.01
    assert np.mean([roc_auc_score(y, s) for y, s in blocks]) >= 0.865 - 0.01
