"""Online boosting: each member gives more weight to the events that earlier members misclassified."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, Setup
from streamgauge.learners.common.probabilities import normalise_votes
from streamgauge.learners.forest.layout import Forest
from streamgauge.learners.forest.learner import ForestLoopLearner, MemberCount, TreeConfig
from streamgauge.learners.forest.tree import admit, classify, learn, predict_all, vote
from streamgauge.learners.poisson import draw_poisson
from streamgauge.rng import Rng, create_rng
from streamgauge.serialization import stored_as

_MIN_FIRST_WEIGHT = 1e-9  # keeps the total vote weight positive


@dataclass(frozen=True, kw_only=True)
class BoostingConfig(TreeConfig):
    """Online boosting of Hoeffding trees.

    Oza and Russell, Online bagging and boosting, 2001. A member need only beat chance to vote, which with
    more than two classes is the rule of SAMME (Zhu, Zou, Rosset and Hastie, 2009).
    """

    members: MemberCount = 10

    def build(self, setup: Setup) -> Learner:
        return _Boosting(self, setup, _run)


@stored_as("forest", "rng", "masses")
class BoostingState(NamedTuple):
    forest: Forest
    rng: Rng
    rate_sums: Floats  # [member, is_wrong]: the sum of the Poisson rates of its events


class _Boosting(ForestLoopLearner[BoostingConfig, BoostingState]):
    def _allocate(self) -> BoostingState:
        forest = self._create_forest([self.config.tree] * self.config.members)
        return BoostingState(forest, create_rng(self.setup.seed), np.zeros((self.config.members, 2)))


@kernel
def _run(state: BoostingState, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    forest, rate_sums = state.forest, state.rate_sums
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        if actions[row] & SCORE:
            predict_all(forest, len(rate_sums))
            for member in range(len(rate_sums)):
                odds = (rate_sums[member, 0] + 0.5) / (rate_sums[member, 1] + 0.5)
                odds *= max(forest.class_count - 1, 1)
                vote(forest, member, max(math.log(odds), _MIN_FIRST_WEIGHT * (member == 0)), out[row])
            normalise_votes(out[row])
        if actions[row] & LEARN:
            rate, event_count = 1.0, rate_sums[0, 0] + rate_sums[0, 1] + 1.0
            for member in range(len(rate_sums)):
                weight = draw_poisson(state.rng, rate)
                if weight > 0:
                    learn(forest, member, y[row], weight)
                is_wrong = int(classify(forest, member) != y[row])
                rate_sums[member, is_wrong] += rate
                rate *= event_count / (2 * rate_sums[member, is_wrong])
    return len(X)
