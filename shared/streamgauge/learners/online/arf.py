"""The adaptive random forest. Of 2n members, the last n are the background trees of the first."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.detectors import adwin
from streamgauge.kernel import inline, kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, Setup
from streamgauge.learners.common.probabilities import normalise_votes
from streamgauge.learners.forest.layout import Forest
from streamgauge.learners.forest.learner import ForestLoopLearner, GracePeriod, MemberCount, TreeConfig
from streamgauge.learners.forest.pool import replace, reset
from streamgauge.learners.forest.tree import admit, classify, descend_trees, learn, predict, vote
from streamgauge.learners.online.resampling import Rate
from streamgauge.learners.poisson import create_poisson_table, draw_from_table, set_rate
from streamgauge.rng import Rng, create_rng
from streamgauge.serialization import stored_as
from streamgauge.spec import Probability, Range


@dataclass(frozen=True, kw_only=True)
class ArfConfig(TreeConfig):
    """Adaptive random forest: leaves use random features, and a tree whose error rises is replaced.

    Gomes et al., Adaptive random forests for evolving data stream classification, 2017.
    """

    members: MemberCount = 10
    grace: GracePeriod = 50
    delta: Probability = 0.01
    feature_share: Annotated[float, Range(0, 1)] = 0.6
    rate: Rate = 6.0
    warning_delta: Probability = 0.01
    drift_delta: Probability = 0.001

    def build(self, setup: Setup) -> Learner:
        return _Arf(self, setup, _run)


@stored_as(
    "forest", "rng", "poisson", "warnings", "drifts", "seen", "right", "warned", "rate", "warning_delta",
    "drift_delta",
)  # fmt: skip
class ArfState(NamedTuple):
    forest: Forest
    rng: Rng
    poisson_table: Floats
    warning_detectors: Floats  # an ADWIN per tree, in both arrays
    drift_detectors: Floats
    event_counts: Floats  # since each tree was last replaced
    correct_counts: Floats
    has_background: Flags
    rate: float
    warning_delta: float
    drift_delta: float


class _Arf(ForestLoopLearner[ArfConfig, ArfState]):
    def _allocate(self) -> ArfState:
        config, member_count = self.config, self.config.members
        tree = config.tree._replace(feature_share=config.feature_share)
        return ArfState(
            forest=self._create_forest([tree] * 2 * member_count),
            rng=create_rng(self.setup.seed),
            poisson_table=create_poisson_table(),
            warning_detectors=np.zeros((member_count, adwin.SIZE)),
            drift_detectors=np.zeros((member_count, adwin.SIZE)),
            event_counts=np.zeros(member_count),
            correct_counts=np.zeros(member_count),
            has_background=np.zeros(member_count, np.uint8),
            rate=config.rate,
            warning_delta=config.warning_delta,
            drift_delta=config.drift_delta,
        )


@kernel
def _run(state: ArfState, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    forest, member_count = state.forest, len(state.event_counts)
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        descend_trees(forest, member_count)
        for member in range(member_count):
            predicted = predict(forest, member)
            if actions[row] & SCORE:
                accuracy = (state.correct_counts[member] + 1) / (state.event_counts[member] + 1)
                vote(forest, member, accuracy, out[row])
            if actions[row] & LEARN:
                state.event_counts[member] += 1
                state.correct_counts[member] += predicted == y[row]
        if actions[row] & SCORE:
            normalise_votes(out[row])
        if actions[row] & LEARN:
            set_rate(state.poisson_table, state.rate)
            for member in range(member_count):
                weight = draw_from_table(state.rng, state.poisson_table)
                if weight > 0:
                    for background in range(1 + state.has_background[member]):
                        learn(forest, member + background * member_count, y[row], weight)
            for member in range(member_count):
                _update_detectors(state, member, 1.0 * (classify(forest, member) != y[row]))
    return len(X)


@inline
def _update_detectors(state: ArfState, member: int, error: float) -> None:
    background = member + len(state.event_counts)
    if adwin.step(state.warning_detectors[member], error, state.warning_delta) == adwin.ROSE:
        reset(state.forest, background)
        adwin.reset(state.warning_detectors[member])
        state.has_background[member] = True
    if adwin.step(state.drift_detectors[member], error, state.drift_delta) == adwin.ROSE:
        replace(state.forest, member, background)
        adwin.reset(state.warning_detectors[member])
        adwin.reset(state.drift_detectors[member])
        state.event_counts[member], state.correct_counts[member], state.has_background[member] = 0, 0, False
