"""The Streaming Ensemble Algorithm."""

from dataclasses import dataclass

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, Setup
from streamgauge.learners.chunk import base, member_losses
from streamgauge.learners.chunk.base import CANDIDATE, ChunkConfig, ChunkState, EnsembleLayout
from streamgauge.learners.chunk.member_losses import find_worst_member, get_mean_loss, record_loss
from streamgauge.learners.common.probabilities import clear_scores, find_top_class, normalise_votes
from streamgauge.learners.forest.learner import MemberCount
from streamgauge.learners.forest.pool import replace
from streamgauge.learners.forest.tree import admit


@dataclass(frozen=True, kw_only=True)
class SeaEnsembleConfig(ChunkConfig):
    """Streaming Ensemble Algorithm: an unweighted vote of frozen trees, one from each chunk.

    Street and Kim, 2001. Once the ensemble is full, a new tree is evaluated on the next chunk, and replaces
    the worst member if it scored higher. Implementation choices, from descriptions: with P the ensemble's
    vote fractions, a correct prediction scores 1 - |P(first) - P(runner-up)|, or 1 - |P(first) - P(true
    class)| if the ensemble was wrong, and a wrong prediction costs 1 - |P(true class) - P(predicted class)|.
    The members are Hoeffding trees, not C4.5.
    """

    members: MemberCount = 25

    def build(self, setup: Setup) -> Learner:
        # The auxiliary tree is the last chunk's tree, which is evaluated for one chunk before it can join.
        layout = EnsembleLayout(self.tree, self.members, self.chunk, 1, statistics=("is_trained",))
        return base.ChunkEnsemble(layout, setup, _run)


@kernel
def _run(state: ChunkState, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    forest, pending = state.forest, len(state.weights)
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        base.predict_members(forest, CANDIDATE, pending if base.is_full(state) else state.member_count[0])
        _count_votes(state, out[row])
        if actions[row] & LEARN:
            if base.is_full(state):
                _record_losses(state, out[row], y[row])
            base.train_members(forest, CANDIDATE, CANDIDATE, y[row])
            if member_losses.advance_window(state.losses, y[row]):
                _update_members(state)
        if not actions[row] & SCORE:
            clear_scores(out[row])
    return len(X)


@inline
def _count_votes(state: ChunkState, scores: Floats) -> None:
    for member in range(state.member_count[0] + 1):
        votes = state.forest.votes[member]
        predicted = find_top_class(votes, len(scores))
        scores[predicted] += state.weights[member] if votes[predicted] > 0.0 else 0.0
    normalise_votes(scores)


@inline
def _record_losses(state: ChunkState, scores: Floats, label: int) -> None:
    first, runner_up = find_top_class(scores, len(scores)), 0.0
    for other in range(len(scores)):
        runner_up = max(runner_up, scores[other] if other != first else 0.0)
    reward = 1.0 - (scores[first] - (runner_up if first == label else scores[label]))
    for tree in range(1, len(state.forest.members)):
        predicted = find_top_class(state.forest.votes[tree], len(scores))
        loss = 1.0 - reward if predicted == label else 2.0 - abs(scores[label] - scores[predicted])
        record_loss(state.losses, tree, loss)


@inline
def _update_members(state: ChunkState) -> None:
    pending, worst = len(state.weights), find_worst_member(state.losses, state.member_count[0])
    if not base.is_full(state):
        state.weights[base.add_member(state, CANDIDATE, worst)] = 1.0
        return
    is_better = get_mean_loss(state.losses, pending) < get_mean_loss(state.losses, worst)
    if state.statistics[pending]["is_trained"] and is_better:
        base.add_member(state, pending, worst)
    replace(state.forest, pending, CANDIDATE)
    state.statistics[pending]["is_trained"] = 1.0
