"""Checks that apply only to learners."""

import numpy as np

from streamgauge.arrays import Floats, Ints, pad_columns
from streamgauge.conformance.harness import (
    CATEGORICAL_COLUMN,
    EVENT_COUNT,
    LearnerHarness,
    require,
    require_equal,
    slice_sample,
)
from streamgauge.errors import Refusal
from streamgauge.learners.base import LEARN, SCORE
from streamgauge.learners.plugins.errors import PluginError
from streamgauge.limits import MAX_CATEGORIES

_THIRD_CLASS_START = 600


def check_stateless_scoring(harness: LearnerHarness) -> None:
    model, sample, actual = harness.create(), harness.create_sample(), []
    unrelated_rows = sample[0][::400] * 3
    for start in range(0, EVENT_COUNT, 50):
        model.predict_proba(unrelated_rows)
        actual.append(harness.process(model, slice_sample(sample, start, start + 50)))
    require_equal(np.concatenate(actual), harness.expected, "with other rows scored in between")


def check_separate_actions(harness: LearnerHarness) -> None:
    X, y = harness.create_sample()
    actions = np.tile(np.array([SCORE, LEARN], np.uint8), EVENT_COUNT)
    # Score-only rows get the wrong label, to detect a learner that reads it.
    actual = harness.create().process(X.repeat(2, axis=0), np.column_stack([1 - y, y]).ravel(), actions)
    require_equal(actual[::2], harness.expected, "when each row is scored, then learnt")
    require(not actual[1::2].any(), "a row that was only learnt has a score")


def check_probabilities(harness: LearnerHarness) -> None:
    _require_probabilities(harness.expected, 2)


def check_untrained_model(harness: LearnerHarness) -> None:
    for class_count in (2, 5):
        try:
            actual = harness.create(class_count).predict_proba(harness.create_sample()[0][:10])
        except Refusal:
            require(class_count > 2, "two classes were refused")
        else:
            _require_probabilities(actual, class_count)
            require(np.allclose(actual, 1 / class_count), f"untrained, it predicts {actual[0].tolist()}")


def check_missing_values(harness: LearnerHarness) -> None:
    X, y = harness.create_sample()
    X[:, 1] = X[:50, 2] = X[::37] = np.nan
    _require_valid_output(harness, X, y)


def check_infinite_values(harness: LearnerHarness) -> None:
    X, y = harness.create_sample()
    X[::41, 0], X[5::43, 1], X[9::47, :CATEGORICAL_COLUMN] = np.inf, -np.inf, np.inf
    _require_valid_output(harness, X, y)


def check_constant_features(harness: LearnerHarness) -> None:
    X, y = harness.create_sample()
    X[:, 1], X[:2_000, 2], X[:, CATEGORICAL_COLUMN] = 0.0, 5.0, 1.0
    _require_valid_output(harness, X, y)
    _require_valid_output(harness, np.ones_like(X), y)


def check_new_categories(harness: LearnerHarness) -> None:
    X, y = harness.create_sample()
    X[1_000:, CATEGORICAL_COLUMN] = np.arange(EVENT_COUNT - 1_000)
    X[-10:, CATEGORICAL_COLUMN] = MAX_CATEGORIES - 1
    _require_valid_output(harness, X, y)


def check_single_class_prefix(harness: LearnerHarness) -> None:
    X, y = harness.create_sample()
    y[:2_000] = 0
    _require_valid_output(harness, X, y)


def check_third_class(harness: LearnerHarness) -> None:
    X, y = harness.create_sample()
    rows = _THIRD_CLASS_START + np.flatnonzero(np.arange(EVENT_COUNT - _THIRD_CLASS_START) % 8 < 6)
    X[rows, 2], y[rows] = X[rows, 2] + 6.0, 2
    try:
        actual = harness.process(harness.create(), (X, y))
    except Refusal as refusal:
        cause = refusal.__cause__ if isinstance(refusal, PluginError) else refusal
        require(isinstance(cause, Refusal), str(refusal))
        require("class" in str(cause), f"the refusal does not say that a class is the cause: '{cause}'")
        return
    _require_probabilities(actual, 3)
    require(not actual[: _THIRD_CLASS_START + 1, 2].any(), "the third class had a score before it was known")
    require((actual[rows].argmax(axis=1) == 2).any(), "the third class was neither learnt nor refused")
    model = harness.create()
    before = harness.process(model, slice_sample((X, y), 0, _THIRD_CLASS_START))
    after = harness.process(model, slice_sample((X, y), _THIRD_CLASS_START))
    joined = np.concatenate([pad_columns(before, 3), after])
    require_equal(joined, actual, "when the third class starts a block")


def _require_valid_output(harness: LearnerHarness, X: Floats, y: Ints) -> None:
    _require_probabilities(harness.process(harness.create(), (X, y)), 2)


def _require_probabilities(actual: Floats, class_count: int) -> None:
    require(actual.shape[1] == class_count, f"there are {actual.shape[1]} columns for {class_count} classes")
    is_valid = ((actual >= 0) & (actual <= 1)).all(axis=1) & (np.abs(actual.sum(axis=1) - 1) <= 1e-9)
    event = int(is_valid.argmin())
    require(is_valid[event], f"event {event:,} gives {actual[event].tolist()}, which are not probabilities")


CHECKS = {
    "scoring changes no state": check_stateless_scoring,
    "scoring then learning equals doing both": check_separate_actions,
    "probabilities sum to 1": check_probabilities,
    "a cold model is uniform": check_untrained_model,
    "missing values are safe": check_missing_values,
    "infinite values are safe": check_infinite_values,
    "constant features are safe": check_constant_features,
    "new categories are safe": check_new_categories,
    "one class at first is safe": check_single_class_prefix,
    "a third class is learnt or refused clearly": check_third_class,
}
