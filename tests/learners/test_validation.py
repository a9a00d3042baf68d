"""Cold starts and input validation, which all learners share."""

import numpy as np
import pytest

from streamgauge import learners
from streamgauge.errors import InputError
from streamgauge.learners.online import RECIPES
from streamgauge.serialization import to_bytes


@pytest.mark.parametrize("spec", RECIPES)
def test_cold_model_is_uniform_and_unseen_class_scores_zero(spec):
    assert learners.create(spec, classes=4).predict_proba([[0.3]]).tolist() == [[0.25] * 4]
    X = np.random.default_rng(1).random((900, 1))
    y = np.where((np.arange(900) >= 600) & (X[:, 0] > 0.8), 2, X[:, 0] > 0.5)
    scores = learners.create(spec).test_then_train(X, y)
    first = np.argmax(y == 2)
    assert scores[0].tolist() == [0.5, 0.5, 0]
    assert not scores[: first + 1, 2].any()
    assert scores[first + 1 :, 2].any()
    assert scores.sum(axis=1) == pytest.approx(1)


def test_no_features_gives_the_class_priors():
    model = learners.create("vfdt")
    model.learn(np.empty((400, 0)), [0, 0, 0, 1] * 100)
    assert model.predict_proba(np.empty((1, 0)))[0] == pytest.approx([0.75, 0.25], abs=1e-6)


@pytest.mark.parametrize("spec", ["vfdt", "vfdt:retrain=ddm"])
@pytest.mark.parametrize(
    ("row", "label", "message"),
    [
        ([0.5, 1], 0.5, r"y\[1000\] is 0.5"),
        ([0.5, 1], np.nan, r"y\[1000\] is nan"),
        ([0.5, 1], None, r"y\[1000\] is None"),
        ([0.5, 1], "fraud", "integer class codes"),
        ([0.5, 1], -1, r"y\[1000\] is -1"),
        ([0.5, 1], 10**9, "256 classes at most"),
        ([0.5, -1], 0, "column 1 is categorical.*row 1000 has -1"),
        ([0.5, 1.5], 0, "row 1000 has 1.5"),
        ([0.5, np.inf], 0, "row 1000 has inf"),
        ([0.5, 100_001], 0, "to 100,000"),
        ([0.5, "DE"], 0, "X must hold numbers"),
        ([0.5], 0, "X must hold numbers"),
    ],
)
def test_invalid_input_is_reported_and_changes_no_state(spec, row, label, message):
    model = learners.create(spec, categorical=[1])
    model.learn([[0.1, 0]], [1])
    before = to_bytes(model.snapshot())
    with pytest.raises(InputError, match=message):
        model.test_then_train([[0.2, 2]] * 1000 + [row], [0] * 1000 + [label])
    assert to_bytes(model.snapshot()) == before


def test_shapes_must_agree():
    with pytest.raises(InputError, match="categorical lists column 2, but X has 2 columns"):
        learners.create("vfdt", categorical=[2]).predict_proba([[0, 0]])
    model = learners.create("vfdt")
    model.learn([[0, 0]], [0])
    with pytest.raises(InputError, match="earlier rows had 2"):
        model.predict_proba([[0]])
    with pytest.raises(InputError, match="shape of y"):
        model.learn([[0, 0]], [0, 1])


def test_any_numeric_array_is_accepted():
    X = np.random.default_rng(2).integers(9, size=(300, 4))
    y = X[:, 0] > 4
    expected = learners.create("vfdt").test_then_train(X.astype(float), y.astype(int))
    read_only = X.astype(float)
    read_only.flags.writeable = False
    for rows, labels in [
        (np.asfortranarray(X), y),
        (read_only, y.astype(float)),
        (X.tolist(), y.astype(np.uint8)),
    ]:
        assert np.array_equal(learners.create("vfdt").test_then_train(rows, labels), expected)
