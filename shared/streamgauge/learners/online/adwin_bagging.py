"""Online bagging that resets its worst member whenever any member's error rises."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.detectors import adwin
from streamgauge.kernel import kernel, routine
from streamgauge.learners.base import LEARN, SCORE, Learner, Setup
from streamgauge.learners.forest.layout import Forest
from streamgauge.learners.forest.learner import ForestLoopLearner, MemberCount, TreeConfig
from streamgauge.learners.forest.pool import reset
from streamgauge.learners.forest.tree import admit, average_votes, classify, predict_all
from streamgauge.learners.online.resampling import Rate, learn_resampled
from streamgauge.learners.poisson import create_poisson_table, set_rate
from streamgauge.rng import Rng, create_rng
from streamgauge.serialization import stored_as
from streamgauge.spec import Probability


@dataclass(frozen=True, kw_only=True)
class AdwinBaggingConfig(TreeConfig):
    """Online bagging with an ADWIN on each member's error; a rise resets the worst member.

    Bifet, Holmes, Pfahringer, Kirkby and Gavalda, New ensemble methods for evolving data streams, 2009.
    """

    members: MemberCount = 10
    rate: Rate = 1.0
    drift_delta: Probability = 0.002

    def build(self, setup: Setup) -> Learner:
        return _AdwinBagging(self, setup, _run)


@dataclass(frozen=True, kw_only=True)
class LeveragingBaggingConfig(AdwinBaggingConfig):
    """ADWIN bagging with heavier resampling, and without output codes.

    Bifet, Holmes and Pfahringer, Leveraging bagging for evolving data streams, 2010.
    """

    rate: Rate = 6.0


@stored_as("forest", "rng", "poisson", "errors", "rate", "drift_delta")
class AdwinBaggingState(NamedTuple):
    forest: Forest
    rng: Rng
    poisson_table: Floats
    detectors: Floats  # an ADWIN on each member's errors
    rate: float
    drift_delta: float


class _AdwinBagging(ForestLoopLearner[AdwinBaggingConfig, AdwinBaggingState]):
    def _allocate(self) -> AdwinBaggingState:
        config, rng = self.config, create_rng(self.setup.seed)
        forest = self._create_forest([config.tree] * config.members)
        adwins = np.zeros((config.members, adwin.SIZE))
        return AdwinBaggingState(forest, rng, create_poisson_table(), adwins, config.rate, config.drift_delta)


@kernel
def _run(state: AdwinBaggingState, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    forest, member_count = state.forest, len(state.detectors)
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        if actions[row] & SCORE:
            predict_all(forest, member_count)
            average_votes(forest, 0, member_count, out[row])
        if actions[row] & LEARN:
            set_rate(state.poisson_table, state.rate)
            learn_resampled(forest, 0, member_count, y[row], state.rng, state.poisson_table)
            has_risen = False
            for member in range(member_count):
                error = 1.0 * (classify(forest, member) != y[row])
                has_risen |= adwin.step(state.detectors[member], error, state.drift_delta) == adwin.ROSE
            if has_risen:
                worst = _find_worst_member(state.detectors)
                reset(forest, worst)
                adwin.reset(state.detectors[worst])
    return len(X)


@routine
def _find_worst_member(detectors: Floats) -> int:
    worst = 0
    for member in range(len(detectors)):
        if adwin.estimate(detectors[member]) > adwin.estimate(detectors[worst]):
            worst = member
    return worst
