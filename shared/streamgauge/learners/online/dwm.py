"""Dynamic weighted majority. The active experts are the first members of the forest."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import kernel, routine
from streamgauge.learners.base import LEARN, SCORE, Learner, LearnerRecipe, Setup
from streamgauge.learners.common.probabilities import clear_scores, find_top_class, normalise_votes
from streamgauge.learners.forest.layout import TOTAL_WEIGHT, Forest, Records
from streamgauge.learners.forest.learner import ForestLoopLearner, MemberCount
from streamgauge.learners.forest.pool import replace, reset
from streamgauge.learners.forest.storage import NAIVE_BAYES
from streamgauge.learners.forest.tree import admit, classify, learn
from streamgauge.serialization import stored_as
from streamgauge.spec import Probability, Range


@dataclass(frozen=True, kw_only=True)
class DwmConfig(LearnerRecipe):
    """Dynamic weighted majority: adds a naive Bayes expert when the vote is wrong, and drops low weights.

    Kolter and Maloof, Dynamic weighted majority, 2007. At `members` experts, a new one replaces the weakest.
    """

    members: MemberCount = 64
    period: Annotated[int, Range(1)] = 50
    beta: Probability = 0.5
    threshold: Probability = 0.01

    def build(self, setup: Setup) -> Learner:
        return _Dwm(self, setup, _run)


_COUNTERS = np.dtype([("expert_count", "i8"), ("events_since_update", "i8")])


@stored_as("forest", "weights", "counts", "tally", "period", "beta", "threshold")
class DwmState(NamedTuple):
    forest: Forest
    weights: Floats
    counters: Records  # one record of `_COUNTERS`
    class_votes: Floats  # all zero between events
    period: int
    beta: float
    threshold: float


class _Dwm(ForestLoopLearner[DwmConfig, DwmState]):
    def _allocate(self) -> DwmState:
        config = self.config
        forest, weights = self._create_forest([NAIVE_BAYES] * config.members), np.ones(config.members)
        counters, class_votes = np.array([(1, 0)], _COUNTERS), np.zeros(self.classes)
        return DwmState(forest, weights, counters, class_votes, config.period, config.beta, config.threshold)

    def _widen(self, state: DwmState) -> DwmState:
        return super()._widen(state)._replace(class_votes=np.zeros(self.classes))


@kernel
def _run(state: DwmState, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    forest, counters = state.forest, state.counters[0]
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        if actions[row] & SCORE:
            if forest.leaves[forest.nodes[0]["leaf"], TOTAL_WEIGHT] > 0:
                for member in range(counters["expert_count"]):
                    out[row, classify(forest, member)] += state.weights[member]
            normalise_votes(out[row])
        if actions[row] & LEARN:
            counters["events_since_update"] += 1
            if counters["events_since_update"] == state.period:
                counters["events_since_update"] = 0
                _update_experts(state, y[row])
            for member in range(counters["expert_count"]):
                learn(forest, member, y[row], 1.0)
    return len(X)


@routine
def _update_experts(state: DwmState, label: int) -> None:
    forest, weights, expert_count = state.forest, state.weights, state.counters[0]["expert_count"]
    max_weight = 0.0
    for member in range(expert_count):
        predicted = classify(forest, member)
        if predicted != label:
            weights[member] *= state.beta
        state.class_votes[predicted] += weights[member]
        max_weight = max(max_weight, weights[member])
    retained_count = weakest = 0
    for member in range(expert_count):
        if weights[member] / max_weight >= state.threshold:
            weights[retained_count] = weights[member] / max_weight
            if retained_count != member:
                replace(forest, retained_count, member)
            weakest = retained_count if weights[retained_count] < weights[weakest] else weakest
            retained_count += 1
    if find_top_class(state.class_votes, forest.class_count) != label:
        new_member = retained_count if retained_count < len(weights) else weakest
        reset(forest, new_member)
        weights[new_member] = 1.0
        retained_count = min(retained_count + 1, len(weights))
    state.counters[0]["expert_count"] = retained_count
    clear_scores(state.class_votes)
