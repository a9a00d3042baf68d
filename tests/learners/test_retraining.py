import numpy as np
import pytest

from streamgauge import detectors, learners
from streamgauge.errors import Refusal, SpecError
from streamgauge.learners.base import BOTH, LEARN, SCORE
from streamgauge.learners.plugins.errors import PluginError
from streamgauge.serialization import from_bytes, to_bytes


def generate_reversals(event_count=6000, period=2000):
    rng = np.random.default_rng(1)
    X = rng.random((event_count, 2))
    y = (X[:, 0] > 0.5) ^ (np.arange(event_count) // period % 2 == 1) ^ (rng.random(event_count) < 0.05)
    return X, y.astype(np.int64)


def run_reference(detector, X, y, actions):
    """Apply the documented rule one event at a time."""
    model, successor, generation = learners.create("ob:members=2"), None, 1
    drift_detector, scores = detectors.create(detector), np.zeros((len(y), 3))
    for row, action in enumerate(actions):
        event = X[row : row + 1], y[row : row + 1]
        prediction = model.predict_proba(event[0])[0]
        scores[row, : len(prediction)] = prediction * (action & SCORE)
        if action & LEARN:
            status = drift_detector.update([prediction.argmax() != y[row]])[0]
            if status:
                successor = successor or learners.create("ob:members=2", generation + 1, model.classes)
                successor.learn(*event)
            model.learn(*event)
            if status == 2:
                generation += 1
                model, drift_detector = successor, detectors.create(detector, generation)
            if status != 1:
                successor = None
    return scores


@pytest.mark.parametrize("detector", detectors.CATALOG.entries)
def test_blocks_late_labels_and_restarts_follow_the_event_by_event_rule(detector):
    X, y = generate_reversals()
    y[2020::50] = 2
    rng = np.random.default_rng(2)
    actions = rng.choice(np.array([SCORE, LEARN, BOTH], np.uint8), len(y))
    expected, spec = run_reference(detector, X, y, actions), f"ob:members=2,retrain={detector}"
    assert np.array_equal(learners.create(spec).process(X, y, actions), expected)

    model = learners.create(spec)
    for part in np.split(np.arange(len(y)), np.sort(rng.integers(len(y), size=60))):
        scores = model.process(X[part], y[part], actions[part])
        assert np.array_equal(scores, expected[part, : scores.shape[1]])
        saved, model = to_bytes(model.snapshot()), learners.create(spec)
        model.restore(from_bytes(saved))


@pytest.mark.parametrize("detector", detectors.CATALOG.entries)
def test_accuracy_recovers_with_every_detector(detector):
    X, y = generate_reversals(4000)
    is_correct = learners.create(f"nb:retrain={detector}").test_then_train(X, y).argmax(axis=1) == y
    assert is_correct[3000:].mean() > 0.85


def test_one_drift_causes_one_replacement():
    y = np.repeat([0, 1], 1000)
    model = learners.create("majority:retrain=adwin")
    predicted = model.test_then_train(np.zeros((2000, 1)), y).argmax(axis=1)
    assert model.replacement_count == 1
    assert predicted[1100:].all()


@pytest.mark.parametrize("detector", ["adwin", "page-hinkley", "fhddm", "hddm-a"])
def test_falling_error_causes_no_replacement(detector):
    X, y = generate_reversals(4000, period=4000)
    y[:2000] ^= np.arange(2000) % 5 < 2
    model = learners.create(f"nb:retrain=({detector}:direction=both)")
    model.learn(X, y)
    assert model.replacement_count == 0


class FailingPredictor:
    """Predicts class 0, and raises on a negative feature; with `fails_late`, only after 900 events."""

    def __init__(self, fails_late=False):
        self.remaining_count = 900 if fails_late else 0

    def predict_proba_one(self, x):
        if min(x.values()) < 0 and self.remaining_count <= 0:
            raise ValueError("negative")
        return {0: 1.0}

    def learn_one(self, x, y):
        self.remaining_count -= 1


def test_plugin_error_holds_the_earlier_predictions(monkeypatch):
    monkeypatch.setattr(learners, "Failing", FailingPredictor, raising=False)
    X, y = np.ones((1400, 1)), np.repeat([0, 1], [1100, 300])
    X[1300] = -1
    spec = "river:class=streamgauge.learners.Failing,retrain=adwin"
    with pytest.raises(PluginError) as caught:
        learners.create(spec).test_then_train(X, y)
    assert caught.value.probabilities_before_failure.tolist()[1:] == [[1, 0]] * 1299
    assert len(learners.create(spec + ",fails_late=true").test_then_train(X, y)) == 1400


class FailingSuccessor:
    """Predicts class 0, and raises on learning a negative feature during its first 900 events."""

    learned_count = 0

    def predict(self, x):
        return [1, 0]

    def learn(self, x, y):
        self.learned_count += 1
        if x[0] < 0 and self.learned_count < 900:
            raise ValueError("negative")


def test_successor_error_holds_the_earlier_predictions(monkeypatch):
    monkeypatch.setattr(learners, "Failing", FailingSuccessor, raising=False)
    X, y = np.ones((1400, 1)), np.arange(1400) % 10 == 0
    y[1100:] = True
    last_warning_row = np.argmax(detectors.create("ddm").update(y) == 2) - 1
    X[last_warning_row] = -1
    with pytest.raises(PluginError) as caught:
        learners.create("python:class=streamgauge.learners.Failing,retrain=ddm").test_then_train(X, y)
    assert len(caught.value.probabilities_before_failure) == last_warning_row > 1100


def test_invalid_input_is_rejected_before_learning():
    with pytest.raises(SpecError, match="did you mean 'adwin'"):
        learners.create("vfdt:retrain=adwim")
    model = learners.create("esos-elm:retrain=ddm")
    with pytest.raises(Refusal):
        model.learn(np.zeros((1001, 1)), [0] * 1000 + [2])
    assert model.snapshot()["model"]["state"] is None
