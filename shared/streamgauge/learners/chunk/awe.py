"""The Accuracy Weighted Ensemble."""

from dataclasses import dataclass
from typing import Annotated

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.learners.base import LEARN, Learner, Setup
from streamgauge.learners.chunk import base, member_losses
from streamgauge.learners.chunk.base import CANDIDATE, ChunkConfig, ChunkState, EnsembleLayout
from streamgauge.learners.chunk.member_losses import EPSILON, find_worst_member, get_mean_loss
from streamgauge.learners.forest.learner import LeafRule, MemberCount
from streamgauge.learners.forest.pool import reset
from streamgauge.learners.forest.tree import admit, load_event
from streamgauge.spec import Range


@dataclass(frozen=True, kw_only=True)
class AweConfig(ChunkConfig):
    """Accuracy Weighted Ensemble: a frozen tree per chunk, weighted by its MSE relative to random guessing.

    Wang, Fan, Yu and Han, Mining concept-drifting data streams using ensemble classifiers, 2003. Of the
    `stored` trees, the best `members` vote. A new tree's error is cross-validated on its own chunk.
    Implementation choice: if no voter is better than random, as is common under imbalance, weights are equal.
    """

    leaves: LeafRule = "bayes"
    members: MemberCount = 15
    stored: MemberCount = 30
    folds: Annotated[int, Range(2, 100)] = 10

    def build(self, setup: Setup) -> Learner:
        capacity = max(self.stored, self.members)
        layout = EnsembleLayout(self.tree, capacity, self.chunk, auxiliary_count=self.folds, stores_rows=True)
        return base.ChunkEnsemble(layout, setup, _run, self.members)


@kernel
def _run(state: ChunkState, X: Floats, y: Ints, actions: Flags, out: Floats, voter_count: int) -> int:
    forest, losses = state.forest, state.losses
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        base.score_and_record(state, actions[row], y[row], out[row])
        if actions[row] & LEARN:
            base.store_row(state, X[row])
            test_fold = _get_fold_tree(state, losses.position[0])
            base.train_members(forest, CANDIDATE, CANDIDATE, y[row])
            base.train_members(forest, len(state.weights), test_fold - 1, y[row])
            base.train_members(forest, test_fold + 1, len(forest.members) - 1, y[row])
            if member_losses.advance_window(losses, y[row]):
                _update_members(state, _cross_validate(state))
                _update_weights(state, voter_count)
    return len(X)


@inline
def _get_fold_tree(state: ChunkState, position: int) -> int:
    """Return the auxiliary tree whose held-out fold contains `position`."""
    return len(state.weights) + position * (len(state.forest.members) - len(state.weights)) // len(state.rows)


@inline
def _cross_validate(state: ChunkState) -> float:
    forest, total = state.forest, 0.0
    for position in range(len(state.rows)):
        fold = _get_fold_tree(state, position)
        load_event(forest, state.rows, position)
        base.predict_members(forest, fold, fold)
        total += (1.0 - forest.votes[fold, state.losses.labels[position]]) ** 2
    for fold in range(len(state.weights), len(forest.members)):
        reset(forest, fold)
    return total / len(state.rows)


@inline
def _update_members(state: ChunkState, error: float) -> None:
    losses = state.losses
    worst = find_worst_member(losses, state.member_count[0])
    if base.is_full(state) and error >= get_mean_loss(losses, worst):
        reset(state.forest, CANDIDATE)
        return
    new_member = base.add_member(state, CANDIDATE, worst)
    losses.totals[new_member], losses.counts[new_member] = error * len(state.rows), len(state.rows)
    for position in range(len(state.rows)):
        losses.values[position, new_member] = error


@inline
def _update_weights(state: ChunkState, voter_count: int) -> None:
    random_mse = member_losses.compute_random_mse(state.losses, state.forest.class_count)
    for member in range(1, state.member_count[0] + 1):
        error, better_count = get_mean_loss(state.losses, member), 0
        for other in range(1, state.member_count[0] + 1):
            better_count += (get_mean_loss(state.losses, other), other) < (error, member)
        state.weights[member] = max(random_mse - error, EPSILON) if better_count < voter_count else 0.0
