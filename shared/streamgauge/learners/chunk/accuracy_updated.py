"""Ensembles whose members continue to learn, weighted by their recent squared error."""

from dataclasses import dataclass

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.learners.base import LEARN, Learner, Setup
from streamgauge.learners.chunk import base, member_losses
from streamgauge.learners.chunk.base import CANDIDATE, ChunkConfig, ChunkState, EnsembleLayout
from streamgauge.learners.chunk.member_losses import EPSILON, find_worst_member, get_mean_loss
from streamgauge.learners.forest.learner import MemberCount
from streamgauge.learners.forest.tree import admit, descend_trees

# In the candidate's record: the rows of the last chunk that remain to be learned, and its tree's new index.
_AUE2_STATISTICS = ("pending_rows", "new_member")


@dataclass(frozen=True, kw_only=True)
class Aue2Config(ChunkConfig):
    """Accuracy Updated Ensemble: after each chunk a new tree joins, and all are reweighted and trained.

    Brzezinski and Stefanowski, Reacting to different types of concept drift, 2014. A member's weight is
    1 / (MSE_r + MSE_i), where MSE_r is the error of random guessing; the new tree's MSE_i is 0.
    """

    members: MemberCount = 10

    def build(self, setup: Setup) -> Learner:
        layout = EnsembleLayout(self.tree, self.members, self.chunk, 0, _AUE2_STATISTICS, stores_rows=True)
        return base.ChunkEnsemble(layout, setup, _run_aue2)


@dataclass(frozen=True, kw_only=True)
class OaueConfig(ChunkConfig):
    """Online Accuracy Updated Ensemble: aue2, but members learn and are reweighted after every example.

    Brzezinski and Stefanowski, Combining block-based and online methods in learning ensembles from concept
    drifting data streams, 2014. With `linear`, the weight is MSE_r - MSE_i instead.
    """

    members: MemberCount = 10
    linear: bool = False

    def build(self, setup: Setup) -> Learner:
        layout = EnsembleLayout(self.tree, self.members, self.chunk)
        return base.ChunkEnsemble(layout, setup, _run_oaue, self.linear)


@kernel
def _run_aue2(state: ChunkState, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    forest, losses = state.forest, state.losses
    for row in range(len(X)):
        if not _train_on_last_chunk(state) or not admit(forest, X, row, actions[row]):
            return row
        base.score_and_record(state, actions[row], y[row], out[row])
        if actions[row] & LEARN:
            base.store_row(state, X[row])
            base.train_members(forest, CANDIDATE, CANDIDATE, y[row])
            if member_losses.advance_window(losses, y[row]):
                state.statistics[CANDIDATE]["new_member"] = _update_members(state)
                state.statistics[CANDIDATE]["pending_rows"] = len(state.rows)
                _update_weights(state, False)
    return len(X)


@inline
def _train_on_last_chunk(state: ChunkState) -> bool:
    """Train the older members on the last chunk. Return False if the forest must grow first."""
    progress = state.statistics[CANDIDATE]
    new_member = int(progress["new_member"])
    while progress["pending_rows"] > 0:
        position = len(state.rows) - int(progress["pending_rows"])
        if not admit(state.forest, state.rows, position, LEARN):
            return False
        descend_trees(state.forest, state.member_count[0] + 1)
        base.train_members(state.forest, CANDIDATE + 1, new_member - 1, state.losses.labels[position])
        base.train_members(state.forest, new_member + 1, state.member_count[0], state.losses.labels[position])
        progress["pending_rows"] -= 1
    return True


@kernel
def _run_oaue(state: ChunkState, X: Floats, y: Ints, actions: Flags, out: Floats, linear: bool) -> int:
    forest, losses = state.forest, state.losses
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        base.score_and_record(state, actions[row], y[row], out[row])
        if actions[row] & LEARN:
            base.train_members(forest, CANDIDATE, state.member_count[0], y[row])
            if member_losses.advance_window(losses, y[row]):
                _update_members(state)
            _update_weights(state, linear)
    return len(X)


@inline
def _update_members(state: ChunkState) -> int:
    new_member = base.add_member(state, CANDIDATE, find_worst_member(state.losses, state.member_count[0]))
    member_losses.clear_losses(state.losses, new_member)
    return new_member


@inline
def _update_weights(state: ChunkState, linear: bool) -> None:
    random_mse = member_losses.compute_random_mse(state.losses, state.forest.class_count)
    for member in range(1, state.member_count[0] + 1):
        error = get_mean_loss(state.losses, member)
        weight = max(random_mse - error, EPSILON) if linear else 1.0 / (random_mse + error + EPSILON)
        state.weights[member] = weight
