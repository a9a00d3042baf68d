"""Dynse, with a window of fixed length."""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, Setup
from streamgauge.learners.chunk import selection
from streamgauge.learners.chunk.base import CANDIDATE, ChunkSize, train_members
from streamgauge.learners.chunk.selection import SelectionState, SelectionWorkspace
from streamgauge.learners.common.neighbours import MAX_CAPACITY
from streamgauge.learners.common.scaling import create_scaler
from streamgauge.learners.common.window import create_window
from streamgauge.learners.forest.layout import Forest
from streamgauge.learners.forest.learner import ForestLoopLearner, MemberCount, TreeConfig
from streamgauge.learners.forest.tree import admit
from streamgauge.serialization import stored_as
from streamgauge.spec import Range

WindowSize = Annotated[int, Range(10, MAX_CAPACITY)]
NeighbourCount = Annotated[int | None, Range(1, 1000)]
Slack = Annotated[int, Range(0, 1000)]


@dataclass(frozen=True, kw_only=True)
class DynseConfig(TreeConfig):
    """Dynse: a frozen tree per chunk; the trees that are correct on an event's nearest neighbours vote.

    Almeida, Oliveira, Britto and Sabourin, Adapting dynamic classifier selection for concept drift, 2018. `k`
    defaults to 9 for knora-e, which alone uses `slack`, and to 5 otherwise. Implementation choices: the score
    is the vote fraction; if no member is correct on any neighbour, the whole pool votes; features are
    standardised; ties in distance go to the newer example.
    """

    chunk: ChunkSize = 250
    window: WindowSize = 1000
    members: MemberCount = 25
    rule: Literal["knora-e", "knora-u", "ola", "lca"] = "knora-e"
    k: NeighbourCount = None
    slack: Slack = 2
    prune: Literal["age", "accuracy"] = "age"

    def build(self, setup: Setup) -> Learner:
        return _Dynse(self, setup, _run)


class SelectionLearner[S](ForestLoopLearner[DynseConfig, S]):
    """Runs `loop(state, X, y, actions, out, workspace, chunk)`."""

    def _create_forest_and_pool(self) -> tuple[Forest, SelectionState]:
        config, tree_count = self.config, 1 + self.config.members
        k = config.k or (9 if config.rule == "knora-e" else 5)
        self.arguments = selection.create_workspace(self.features, tree_count, config.window, k), config.chunk
        return self._create_forest([config.tree] * tree_count), SelectionState(
            create_window(self.features, config.window),
            create_scaler(self.features, self.setup.categorical, horizon=max(config.window, 100)),
            correct=np.zeros((config.window, tree_count), np.uint8),
            join_order=np.zeros(tree_count, np.int64),
            member_count=np.zeros(1, np.int64),
            candidate_size=np.zeros(1, np.int64),
            rule=selection.RULES.index(config.rule),
            slack=min(config.slack, k - 1),
            prunes_by_accuracy=config.prune == "accuracy",
        )


@stored_as("forest", "pool")
class DynseState(NamedTuple):
    forest: Forest
    pool: SelectionState


class _Dynse(SelectionLearner[DynseState]):
    def _allocate(self) -> DynseState:
        return DynseState(*self._create_forest_and_pool())


@kernel
def _run(
    state: DynseState, X: Floats, y: Ints, actions: Flags, out: Floats, work: SelectionWorkspace, chunk: int
) -> int:
    forest, pool = state
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        selection.predict_pool(forest, pool.member_count[0], work.predictions)
        if actions[row] & SCORE:
            selection.select_and_vote(forest, pool, work, X[row], min(pool.member_count[0], 1), out[row])
        if actions[row] & LEARN:
            train_members(forest, CANDIDATE, CANDIDATE, y[row])
            selection.add_example(pool, work, X[row], y[row])
            if pool.candidate_size[0] == chunk:
                selection.freeze_candidate(forest, pool, work)
    return len(X)
