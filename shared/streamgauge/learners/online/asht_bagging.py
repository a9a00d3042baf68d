"""Bagging of adaptive-size trees: small ones follow drift, large ones learn detail."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, Setup
from streamgauge.learners.forest.layout import Forest
from streamgauge.learners.forest.learner import ForestLoopLearner, TreeConfig
from streamgauge.learners.forest.pool import get_next_node, promote
from streamgauge.learners.forest.tree import admit, average_votes, learn, predict_all
from streamgauge.learners.poisson import create_poisson_table, draw_from_table, set_rate
from streamgauge.rng import Rng, create_rng
from streamgauge.serialization import stored_as
from streamgauge.spec import Range


@dataclass(frozen=True, kw_only=True)
class AshtBaggingConfig(TreeConfig):
    """Online bagging of trees capped at 1, 2, 4, ... splits; a full tree keeps just the branch in use.

    Bifet, Holmes, Pfahringer, Kirkby and Gavalda, New ensemble methods for evolving data streams, 2009.
    """

    members: Annotated[int, Range(1, 30)] = 10

    def build(self, setup: Setup) -> Learner:
        return _AshtBagging(self, setup, _run)


@stored_as("forest", "rng", "poisson")
class AshtBaggingState(NamedTuple):
    forest: Forest
    rng: Rng
    poisson_table: Floats


class _AshtBagging(ForestLoopLearner[AshtBaggingConfig, AshtBaggingState]):
    def _allocate(self) -> AshtBaggingState:
        forest = self._create_forest([self.config.tree] * self.config.members)
        return AshtBaggingState(forest, create_rng(self.setup.seed), create_poisson_table())


@kernel
def _run(state: AshtBaggingState, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    forest, member_count = state.forest, len(state.forest.members)
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        if actions[row] & SCORE:
            predict_all(forest, member_count)
            average_votes(forest, 0, member_count, out[row])
        if actions[row] & LEARN:
            set_rate(state.poisson_table, 1.0)
            for member in range(member_count):
                weight = draw_from_table(state.rng, state.poisson_table)
                if weight > 0:
                    learn(forest, member, y[row], weight)
                    while forest.members[member]["leaf_count"] - 1 >= 1 << member:
                        promote(forest, member, get_next_node(forest, member))
    return len(X)
