"""Online softmax regression."""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints, pad_columns
from streamgauge.kernel import inline, kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, LearnerRecipe, Setup
from streamgauge.learners.common.one_hot import compute_input_offsets, get_category_input
from streamgauge.learners.common.probabilities import normalise_votes
from streamgauge.learners.common.scaling import (
    Scaler,
    create_scaler,
    is_valid_value,
    standardise_value,
    update_scaler,
)
from streamgauge.learners.loop_learner import LoopLearner
from streamgauge.limits import MAX_CLASSES
from streamgauge.serialization import stored_as
from streamgauge.spec import Range

_INPUTS_PER_CATEGORICAL = 256
_SCALING_HORIZON = 100_000
_MAX_Z_SCORE = 10.0  # limits the effect of an outlier on the weights


@dataclass(frozen=True, kw_only=True)
class LogisticConfig(LearnerRecipe):
    """Logistic (softmax) regression by stochastic gradient descent.

    Numeric features are standardised online and clipped at 10 standard deviations; categories are one-hot,
    and codes that differ by a multiple of 256 share a weight. A missing value adds nothing. The rate is
    constant, so that the model follows drift.
    """

    rate: Annotated[float, Range(0, 100, open=True)] = 0.01

    def build(self, setup: Setup) -> Learner:
        return _Logistic(self, setup, _run, self.rate, np.empty(MAX_CLASSES))


@stored_as("scaler", "starts", "weights")
class LogisticState(NamedTuple):
    scaler: Scaler
    offsets: Ints
    weights: Floats  # [input, class]; the last input is the intercept's


class _Logistic(LoopLearner[LogisticConfig, LogisticState]):
    def _allocate(self) -> LogisticState:
        scaler = create_scaler(self.features, self.setup.categorical, _SCALING_HORIZON)
        offsets = compute_input_offsets(scaler.categorical, _INPUTS_PER_CATEGORICAL)
        return LogisticState(scaler, offsets, np.zeros((offsets[-1] + 1, self.classes)))

    def _widen(self, state: LogisticState) -> LogisticState:
        return state._replace(weights=pad_columns(state.weights, self.classes))


@kernel
def _run(
    state: LogisticState, X: Floats, y: Ints, actions: Flags, out: Floats, rate: float, scratch: Floats
) -> int:
    scores = scratch[: out.shape[1]]
    for row in range(len(X)):
        _predict_row(state, X[row], scores)
        if actions[row] & SCORE:
            for label in range(len(scores)):
                out[row, label] = scores[label]
        if actions[row] & LEARN:
            scores[y[row]] -= 1.0
            for feature in range(X.shape[1] + 1):
                index, value = _get_input(state, X[row], feature)
                for label in range(len(scores)):
                    state.weights[index, label] -= rate * value * scores[label]
            update_scaler(state.scaler, X[row])
    return len(X)


@inline
def _predict_row(state: LogisticState, x: Floats, scores: Floats) -> None:
    for label in range(len(scores)):
        scores[label] = 0.0
    for feature in range(len(x) + 1):
        index, value = _get_input(state, x, feature)
        for label in range(len(scores)):
            scores[label] += value * state.weights[index, label]
    max_margin = -math.inf
    for label in range(len(scores)):
        max_margin = max(max_margin, scores[label])
    for label in range(len(scores)):
        scores[label] = math.exp(scores[label] - max_margin)
    normalise_votes(scores)


@inline
def _get_input(state: LogisticState, x: Floats, feature: int) -> tuple[int, float]:
    """Return a feature's input index and value. `feature == len(x)` selects the intercept."""
    if feature == len(x):
        return state.offsets[feature], 1.0
    if state.scaler.categorical[feature] and is_valid_value(x[feature]):
        return get_category_input(state.offsets, feature, x[feature]), 1.0
    value = standardise_value(state.scaler, feature, x[feature])
    return state.offsets[feature], max(-_MAX_Z_SCORE, min(value, _MAX_Z_SCORE))
