import numpy as np
import pytest

from benchmarks.samples import load_sample
from streamgauge import learners
from streamgauge.errors import Refusal
from streamgauge.learners.standalone import elm


def generate_sphere(event_count, seed=0):
    X = np.random.default_rng(seed).uniform(-1, 1, (event_count, 3))
    return X, ((X**2).sum(axis=1) < 0.35).astype(int)


def compute_gmean(scores, y):
    is_correct = scores.argmax(axis=1) == y
    return np.sqrt(is_correct[y == 0].mean() * is_correct[y == 1].mean())


def test_hidden_units_are_sigmoids_of_the_scaled_inputs():
    X = np.random.default_rng(0).uniform(100, 300, (200, 4))
    scaler = elm.create_input_scaler(np.zeros(4, np.bool_))
    elm.fit_range(scaler, X)
    layer = 5 * elm.create_random_layers(scaler, 70, np.random.default_rng(1))
    scaled = 2 * (X - X.min(axis=0)) / np.ptp(X, axis=0) - 1
    expected = 1 / (1 + np.exp(-(scaled @ layer[:-1] + layer[-1])))
    np.testing.assert_allclose(elm.compute_hidden_rows(scaler, layer, X), expected, atol=5e-5)


def test_one_network_on_balanced_data_is_the_least_squares_fit():
    X, y = np.random.default_rng(0).uniform(-1, 1, (800, 6)), np.arange(800) % 2
    X[:, 0] += y
    model = learners.create("esos-elm:members=1,hidden=8")
    model.learn(X, y)
    hidden = elm.compute_hidden_rows(model.state.scaler, model.state.networks.layers, X)
    outputs = hidden @ np.linalg.lstsq(hidden, np.eye(2)[y])[0]
    margin = outputs[:, 1] - outputs[:, 0]
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], (1 + margin / (1 + abs(margin))) / 2, atol=1e-6)


@pytest.mark.parametrize(("name", "published"), [("StaticIm10+Rare20", 0.901), ("StaticIm5+Im95", 0.937)])
def test_matches_the_published_gmean(name, published):
    X, y, _ = load_sample(f"paper:{name}")
    blocks = zip(
        learners.create("esos-elm").test_then_train(X, y).reshape(200, -1, 2), y.reshape(200, -1), strict=True
    )
    assert np.mean([compute_gmean(*block) for block in blocks]) == pytest.approx(published, abs=0.01)


def test_waits_for_a_second_class_before_it_starts():
    X, y = generate_sphere(12_000)
    y[:4000] = 0
    scores = learners.create("esos-elm").test_then_train(X, y)
    assert (scores[: y.argmax() + 1] == 0.5).all()
    assert compute_gmean(scores[10_000:], y[10_000:]) > 0.8


def test_recovers_from_an_absent_class_and_from_all_weights_reaching_zero():
    X, _ = generate_sphere(30_000)
    X[:, 0] += np.sign(X[:, 0])
    y = (X[:, 0] > 0).astype(int)
    X[3000:6000, 0], y[3000:6000] = -np.abs(X[3000:6000, 0]), 0
    y[8500:] ^= 1
    scores = learners.create("esos-elm").test_then_train(X, y)
    assert np.isfinite(scores).all()
    assert compute_gmean(scores[8500:9500], y[8500:9500]) == 0
    assert compute_gmean(scores[-2000:], y[-2000:]) > 0.95


def test_scores_are_invariant_to_feature_scale():
    X, y = generate_sphere(4000)
    unscaled, scaled = (learners.create("esos-elm").test_then_train(rows, y) for rows in (X, X * 1e4 + 7))
    assert compute_gmean(unscaled[1500:], y[1500:]) > 0.9
    np.testing.assert_allclose(scaled, unscaled, atol=1e-3)


def test_refuses_a_third_class():
    with pytest.raises(Refusal, match="two classes"):
        learners.create("esos-elm").learn(np.zeros((3, 1)), [0, 1, 2])
