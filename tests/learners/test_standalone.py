from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from streamgauge import learners


def test_majority_scores_are_the_class_frequencies():
    scores = learners.create("majority").test_then_train(np.zeros((5, 1)), [1, 1, 0, 2, 0])
    expected = [[1 / 2, 1 / 2, 0], [0, 1, 0], [0, 1, 0], [1 / 3, 2 / 3, 0], [1 / 4, 1 / 2, 1 / 4]]
    np.testing.assert_allclose(scores, expected)


def test_no_change_repeats_the_last_label():
    scores = learners.create("no-change").test_then_train(np.zeros((5, 1)), [1, 1, 0, 2, 0])
    assert scores.tolist() == [[0.5, 0.5, 0], [0, 1, 0], [0, 1, 0], [1, 0, 0], [0, 0, 1]]


def test_knn_equals_scikit_learn_on_the_window():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 4)) * [1, 100, 0.01, 5], rng.integers(3, size=300)
    model = learners.create("knn:k=7,window=70", classes=3)
    model.learn(X[:100], y[:100])
    scaled = StandardScaler().fit(X[:100]).transform(X)
    oracle = KNeighborsClassifier(7).fit(scaled[30:100], y[30:100])
    np.testing.assert_allclose(model.predict_proba(X[100:]), oracle.predict_proba(scaled[100:]))


def test_knn_breaks_ties_for_the_newer_example():
    model = learners.create("knn:k=3", categorical=[0])
    model.learn([[4]] * 13, [0] * 10 + [1] * 3)
    assert model.predict_proba([[4]]).tolist() == [[0, 1]]


def test_logistic_converges_to_the_batch_fit():
    rng = np.random.default_rng(0)
    numbers, category = rng.normal(size=(60_000, 2)), rng.integers(3, size=60_000)
    inputs = np.column_stack([numbers, np.eye(3)[category]])
    y = (inputs @ rng.normal(size=(5, 3)) + rng.gumbel(size=(60_000, 3))).argmax(axis=1)
    X = np.column_stack([numbers * [1000, 0.001] + 50, category])
    model = learners.create("logistic:rate=0.002", classes=3, categorical=[2])
    model.learn(X, y)
    oracle = LogisticRegression(C=1e6).fit(inputs, y).predict_proba(inputs[:500])
    assert np.abs(model.predict_proba(X[:500]) - oracle).mean() < 0.015


@pytest.mark.parametrize("spec", ["logistic", "knn"])
def test_accuracy_recovers_from_an_outlier(spec):
    X = np.random.default_rng(0).normal(size=(3000, 2))
    y = (X[:, 0] > 0).astype(int)
    X[500, 0] = 1e40
    scores = learners.create(spec).test_then_train(X, y)
    assert (scores.argmax(axis=1) == y)[2000:].mean() > 0.95


def test_docs_list_every_learner():
    index = (Path(__file__).parents[2] / "docs" / "learners.md").read_text().split("\n## ")[0]
    assert [name for name in learners.CATALOG.entries if f"`{name}`" not in index] == []
