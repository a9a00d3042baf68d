"""The state and operations shared by chunk ensembles: a set of members, and a candidate in training.

The candidate is tree 0 and the members are trees 1, 2, ... The candidate learns each example on arrival,
which is equivalent to learning the chunk at its end. Until the first member is added, it predicts alone.
"""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import inline
from streamgauge.learners.base import LEARN, SCORE
from streamgauge.learners.chunk.member_losses import MemberLosses, create_member_losses, record_loss
from streamgauge.learners.common.probabilities import normalise_votes
from streamgauge.learners.forest.layout import Forest, Records
from streamgauge.learners.forest.learner import ForestLoopLearner, GracePeriod, TreeConfig
from streamgauge.learners.forest.pool import replace
from streamgauge.learners.forest.storage import TreeParameters
from streamgauge.learners.forest.tree import descend_trees, learn, predict, vote
from streamgauge.serialization import stored_as
from streamgauge.spec import Probability, Range

CANDIDATE: Any = np.int64(0)  # a literal would compile each routine a second time

ChunkSize = Annotated[int, Range(10, 100_000)]


@dataclass(frozen=True, kw_only=True)
class ChunkConfig(TreeConfig):
    """Tree defaults that split sooner than those of a single tree, since a chunk is short."""

    grace: GracePeriod = 100
    delta: Probability = 0.01
    chunk: ChunkSize = 500


@stored_as("forest", "card", "weights", "seated", "rows", "notes")
class ChunkState(NamedTuple):
    forest: Forest
    losses: MemberLosses
    weights: Floats  # of the candidate and each member
    member_count: Ints  # scalar
    rows: Floats  # the current chunk, if `stores_rows`
    statistics: Records  # [tree], with fields that the algorithm defines


@dataclass(frozen=True)
class EnsembleLayout:
    """The array sizes that an algorithm requires."""

    tree: TreeParameters
    capacity: int
    chunk: int
    auxiliary_count: int = 0  # additional trees, after the members
    statistics: tuple[str, ...] = ()  # field names
    stores_rows: bool = False


class ChunkEnsemble(ForestLoopLearner[EnsembleLayout, ChunkState]):
    def _allocate(self) -> ChunkState:
        layout = self.config
        tree_count = 1 + layout.capacity + layout.auxiliary_count
        fields = [(name, "f8") for name in layout.statistics]
        return ChunkState(
            self._create_forest([layout.tree] * tree_count),
            create_member_losses(tree_count, layout.chunk),
            weights=np.eye(1, 1 + layout.capacity)[0],
            member_count=np.zeros(1, np.int64),
            rows=np.zeros((layout.chunk * layout.stores_rows, self.features)),
            statistics=np.zeros(tree_count, fields) if fields else np.zeros((0, tree_count)),
        )


@inline
def predict_members(forest: Forest, first: int, last: int) -> None:
    """Predict the current event with trees `first` to `last`, inclusive."""
    if first == 0:
        descend_trees(forest, last + 1)
    for tree in range(first, last + 1):
        predict(forest, tree)


@inline
def train_members(forest: Forest, first: int, last: int, label: int) -> None:
    for tree in range(first, last + 1):
        learn(forest, tree, label, 1.0)


@inline
def combine_votes(state: ChunkState, scores: Floats) -> None:
    """Write the weighted mean of the probabilities from `predict_members` to `scores`."""
    for member in range(state.member_count[0] + 1):
        vote(state.forest, member, state.weights[member], scores)
    normalise_votes(scores)


@inline
def score_and_record(state: ChunkState, action: int, label: int, scores: Floats) -> None:
    """Write `scores` if `action` has SCORE, and record each member's squared error if it has LEARN."""
    predict_members(state.forest, CANDIDATE, state.member_count[0])
    if action & SCORE:
        combine_votes(state, scores)
    if action & LEARN:
        for member in range(1, state.member_count[0] + 1):
            record_loss(state.losses, member, (1.0 - state.forest.votes[member, label]) ** 2)


@inline
def store_row(state: ChunkState, x: Floats) -> None:
    for feature in range(len(x)):
        state.rows[state.losses.position[0], feature] = x[feature]


@inline
def is_full(state: ChunkState) -> bool:
    return bool(state.member_count[0] == len(state.weights) - 1)


@inline
def add_member(state: ChunkState, tree: int, worst: int) -> int:
    """Move `tree` to a free member index, or to `worst` if the ensemble is full, and return that index."""
    index: int = worst if is_full(state) else state.member_count[0] + 1
    state.member_count[0] = max(state.member_count[0], index)
    state.weights[0] = 0.0
    replace(state.forest, index, tree)
    return index
