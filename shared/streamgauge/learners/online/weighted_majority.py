"""Weighted majority over four fixed experts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, LearnerRecipe, Setup
from streamgauge.learners.common.probabilities import normalise_votes
from streamgauge.learners.forest.layout import ADAPTIVE, BAYES, MAJORITY, Forest
from streamgauge.learners.forest.learner import ForestLoopLearner
from streamgauge.learners.forest.storage import NAIVE_BAYES, TreeParameters
from streamgauge.learners.forest.tree import admit, descend_trees, learn, predict, vote
from streamgauge.serialization import stored_as
from streamgauge.spec import Probability


@dataclass(frozen=True, kw_only=True)
class WeightedMajorityConfig(LearnerRecipe):
    """Naive Bayes and a tree with each kind of leaf, whose weights are reduced on each error.

    Littlestone and Warmuth, The weighted majority algorithm, 1994. A weight below `floor` divided by the
    number of experts falls no further, so that an expert can recover.
    """

    beta: Probability = 0.9
    floor: Probability = 0.01

    def build(self, setup: Setup) -> Learner:
        return _WeightedMajority(self, setup, _run)


@stored_as("forest", "weights", "beta", "floor")
class WeightedMajorityState(NamedTuple):
    forest: Forest
    weights: Floats
    beta: float
    floor: float


class _WeightedMajority(ForestLoopLearner[WeightedMajorityConfig, WeightedMajorityState]):
    def _allocate(self) -> WeightedMajorityState:
        trees = [*(TreeParameters(rule=rule) for rule in (MAJORITY, BAYES, ADAPTIVE)), NAIVE_BAYES]
        forest, weights = self._create_forest(trees), np.full(len(trees), 1 / len(trees))
        return WeightedMajorityState(forest, weights, self.config.beta, self.config.floor / len(trees))


@kernel
def _run(state: WeightedMajorityState, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    forest, weights = state.forest, state.weights
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        descend_trees(forest, len(weights))
        for member in range(len(weights)):
            predicted = predict(forest, member)
            if actions[row] & SCORE:
                vote(forest, member, weights[member], out[row])
            if actions[row] & LEARN:
                is_penalised = (predicted != y[row]) & (weights[member] > state.floor)
                weights[member] *= state.beta if is_penalised else 1.0
                learn(forest, member, y[row], 1.0)
        if actions[row] & SCORE:
            normalise_votes(out[row])
        if actions[row] & LEARN:
            normalise_votes(weights)
    return len(X)
