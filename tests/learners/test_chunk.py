"""Each chunk ensemble against a NumPy reference implementation whose members are single-tree learners."""

from collections import deque

import numpy as np
import pytest

from streamgauge import learners

TREE = "vfdt:grace=100,delta=0.01"
CHUNK, MEMBERS, CLASSES = 200, 3, 3
SIZES = f"chunk={CHUNK},members={MEMBERS}"


@pytest.fixture(scope="module")
def chunks():
    """Nine chunks, with a concept drift after every third."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9, CHUNK, 3))
    signal = np.stack([X[chunk, :, chunk // 3] for chunk in range(9)]) + rng.normal(0, 0.5, (9, CHUNK))
    return list(zip(X, np.digitize(signal, [-0.3, 0.9]), strict=True))


def train_model(X, y, spec=TREE):
    model = learners.create(spec, classes=CLASSES)
    model.learn(X, y)
    return model


def compute_squared_errors(probabilities, y):
    return (1 - probabilities[np.arange(len(y)), y]) ** 2


def compute_random_mse(y):
    fractions = np.bincount(y) / len(y)
    return (fractions * (1 - fractions) ** 2).sum()


def average_votes(votes, weights):
    return np.average(votes, axis=0, weights=weights)


def assert_predictions_equal(spec, chunks, expected):
    """Compare from the second chunk on; during the first, the candidate predicts alone."""
    X, y = (np.concatenate(arrays) for arrays in zip(*chunks, strict=True))
    actual = learners.create(spec, classes=CLASSES).test_then_train(X, y)
    np.testing.assert_allclose(actual[CHUNK:], np.concatenate(expected), atol=1e-6)


def test_aue2(chunks):
    members, weights, expected = [train_model(*chunks[0])], [1.0], []
    for X, y in chunks[1:]:
        votes = [member.predict_proba(X) for member in members]
        expected.append(average_votes(votes, weights))
        weights = [1 / (compute_random_mse(y) + compute_squared_errors(each, y).mean()) for each in votes]
        if len(members) == MEMBERS:
            del members[np.argmin(weights)], weights[np.argmin(weights)]
        for member in members:
            member.learn(X, y)
        members.append(train_model(X, y))
        weights.append(1 / compute_random_mse(y))
    assert_predictions_equal(f"aue2:{SIZES}", chunks, expected)


@pytest.mark.parametrize("linear", [False, True])
def test_oaue(chunks, linear):
    members, errors, expected = [train_model(*chunks[0])], [deque(maxlen=CHUNK)], []
    labels = deque(chunks[0][1], maxlen=CHUNK)
    for X, y in chunks[1:]:
        votes = np.array([member.test_then_train(X, y) for member in members])
        for row, label in enumerate(y):
            means = np.array([np.mean(each or 0) for each in errors])
            weights = (
                np.maximum(compute_random_mse(labels) - means, 1e-9)
                if linear
                else 1 / (compute_random_mse(labels) + means)
            )
            expected.append([average_votes(votes[:, row], weights)])
            labels.append(label)
            for member, each in enumerate(errors):
                each.append((1 - votes[member, row, label]) ** 2)
        if len(members) == MEMBERS:
            worst = np.argmax([np.mean(each) for each in errors])
            del members[worst], errors[worst]
        members.append(train_model(X, y))
        errors.append(deque(maxlen=CHUNK))
    assert_predictions_equal(f"oaue:{SIZES},linear={linear}", chunks, expected)


def test_awe(chunks):
    tree, members, weights, expected = TREE + ",leaves=bayes", [], [], []
    for X, y in chunks:
        votes = [member.predict_proba(X) for member in members]
        expected += [average_votes(votes, weights)] if members else []
        folds = np.arange(CHUNK) * 4 // CHUNK
        held_out = [
            train_model(X[folds != f], y[folds != f], tree).predict_proba(X[folds == f]) for f in range(4)
        ]
        errors = np.array(
            [compute_squared_errors(each, y).mean() for each in [*votes, np.concatenate(held_out)]]
        )
        best, members = errors.argsort()[:5], [*members, train_model(X, y, tree)]
        members = [members[index] for index in best]
        weights = np.maximum(compute_random_mse(y) - errors[best], 1e-9) * (np.arange(len(best)) < MEMBERS)
    assert_predictions_equal(f"awe:{SIZES},stored=5,folds=4", chunks, expected)


def test_sea_ensemble(chunks):
    members, pending, expected, rows = [train_model(*chunks[0])], None, [], np.arange(CHUNK)
    for X, y in chunks[1:]:
        fractions = np.mean(
            [np.eye(CLASSES)[member.predict_proba(X).argmax(axis=1)] for member in members], axis=0
        )
        expected.append(fractions)
        if len(members) < MEMBERS:
            members.append(train_model(X, y))
            continue
        if pending:
            _, second, first = np.sort(fractions).T
            reward = 1 - first + np.where(fractions.argmax(axis=1) == y, second, fractions[rows, y])
            quality = [
                np.where(
                    predictions == y, reward, abs(fractions[rows, y] - fractions[rows, predictions]) - 1
                ).sum()
                for predictions in (tree.predict_proba(X).argmax(axis=1) for tree in [*members, pending])
            ]
            if quality[-1] > min(quality[:-1]):
                members[np.argmin(quality)] = pending
        pending = train_model(X, y)
    assert_predictions_equal(f"sea-ensemble:{SIZES}", chunks, expected)


@pytest.mark.parametrize("prune", ["error", "age"])
def test_learn_nse(chunks, prune):
    members, histories, weights, expected = [], [], [], []
    for X, y in chunks:
        example_weights = np.ones(CHUNK)
        if members:
            expected.append(average_votes([member.predict_proba(X) for member in members], weights))
            wrong = expected[-1].argmax(axis=1) != y
            example_weights = np.where(wrong, 1, wrong.mean())
        members.append(train_model(X, y, "nb"))
        histories.append([])
        errors = [
            np.average(member.predict_proba(X).argmax(axis=1) != y, weights=example_weights)
            for member in members
        ]
        for history, error in zip(histories, np.minimum(errors, 0.5), strict=True):
            history.append(error / (1 - error))
        if len(members) > MEMBERS:
            pruned = np.argmax(errors[:-1]) if prune == "error" else 0
            del members[pruned], histories[pruned]
        odds = [
            np.average(history, weights=1 / (1 + np.exp(5 - np.arange(len(history)) / 2)))
            for history in histories
        ]
        weights = np.maximum(-np.log(odds), 1e-9)
    assert_predictions_equal(f"learn-nse:{SIZES},prune={prune}", chunks, expected)


@pytest.mark.parametrize("prune", ["age", "accuracy"])
@pytest.mark.parametrize(("rule", "k"), [("knora-e", 9), ("knora-u", 5), ("ola", 5), ("lca", 5)])
def test_dynse(chunks, rule, k, prune):
    X, y = (np.concatenate(arrays) for arrays in zip(*chunks, strict=True))
    window, pool, expected = 300, [], []
    mean, variance = np.zeros(3), np.zeros(3)
    for event in range(len(y)):
        if pool:
            rows = np.arange(max(0, event - window), event)
            nearest = rows[((X[rows] - X[event]) ** 2 / variance).sum(axis=1).argsort()]
            predictions = np.array(pool)[:, event]
            neighbourhoods = [
                nearest[y[nearest] == predicted][:k] if rule == "lca" else nearest[:k]
                for predicted in predictions
            ]
            correct_counts = np.array(
                [(member[each] == y[each]).sum() for member, each in zip(pool, neighbourhoods, strict=True)]
            )
            min_count = min(k - 2, correct_counts.max()) if rule == "knora-e" else correct_counts.max()
            votes = (
                correct_counts if rule == "knora-u" and correct_counts.any() else correct_counts >= min_count
            )
            expected.append([np.bincount(predictions, votes, CLASSES) / votes.sum()])
        rate, deviation = 1 / min(event + 1, window), X[event] - mean
        mean, variance = mean + rate * deviation, (1 - rate) * (variance + rate * deviation**2)
        if (event + 1) % CHUNK == 0:
            pool.append(train_model(*chunks[event // CHUNK], "vfdt").predict_proba(X).argmax(axis=1))
            if len(pool) > MEMBERS:
                correct_counts = (np.array(pool) == y)[:, event + 1 - window : event + 1].sum(axis=1)
                del pool[correct_counts.argmin() if prune == "accuracy" else 0]
    assert_predictions_equal(f"dynse:{SIZES},window={window},rule={rule},prune={prune}", chunks, expected)


@pytest.fixture(scope="module")
def recurring():
    """The concept reverses at event 3,000, and returns at 4,000."""
    X = np.random.default_rng(0).normal(size=(5000, 3))
    return X, ((X[:, 0] > 0) ^ (np.arange(5000) // 1000 == 3)).astype(int)


def compute_accuracy(spec, X, y, start, stop):
    return (learners.create(spec).test_then_train(X, y).argmax(axis=1) == y)[start:stop].mean()


def test_ace_reuses_a_member_when_a_concept_recurs(recurring):
    assert compute_accuracy("ace", *recurring, 4030, 4130) > 0.9


def test_ace_starts_a_new_tree_on_drift_without_waiting_for_the_chunk(recurring):
    assert compute_accuracy("ace:chunk=2000", *recurring, 3150, 3400) > 0.9


def test_dynse_adaptive_recovers_before_dynse(recurring):
    assert compute_accuracy("dynse-adaptive", *recurring, 3100, 3300) > 0.9
    assert compute_accuracy("dynse", *recurring, 3100, 3300) < 0.5


@pytest.mark.parametrize("detector", ["ddm", "(page-hinkley:threshold=20)"])
def test_dynse_adaptive_grows_its_window_until_drift_and_keeps_its_pool(recurring, detector):
    X, y = recurring
    model = learners.create(f"dynse-adaptive:window=2500,detector={detector}")
    model.learn(X[:3000], y[:3000])
    size, member_count = model.state.pool.window.size[0], model.state.pool.member_count[0]
    model.learn(X[3000:3200], y[3000:3200])
    assert size > 2000
    assert model.state.pool.window.size[0] <= 200
    assert model.state.pool.member_count[0] > member_count >= 15


@pytest.mark.parametrize("name", learners.chunk.RECIPES)
def test_candidate_predicts_during_the_first_chunk(name, recurring):
    assert compute_accuracy(name, *recurring, 30, 150) > 0.85


@pytest.mark.parametrize("name", learners.chunk.RECIPES)
def test_one_member_with_frequent_splits_learns(name, recurring):
    parameters = "" if name == "learn-nse" else ",grace=2,tie=1"
    assert compute_accuracy(f"{name}:members=1,chunk=100{parameters}", *recurring, 1000, 3000) > 0.8
