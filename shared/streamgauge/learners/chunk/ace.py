"""The Adaptive Classifiers-Ensemble."""

import math
from dataclasses import dataclass

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, Setup
from streamgauge.learners.chunk import base, member_losses
from streamgauge.learners.chunk.base import CANDIDATE, ChunkConfig, ChunkSize, ChunkState, EnsembleLayout
from streamgauge.learners.chunk.member_losses import find_worst_member, get_mean_loss, record_loss
from streamgauge.learners.common.probabilities import find_top_class
from streamgauge.learners.forest.learner import MemberCount
from streamgauge.learners.forest.tree import admit

# A member's error at the last drift test, and the number of examples that the candidate has learned.
_STATISTICS = ("previous_error", "example_count")
_Z = 2.576  # of a 99% interval


@dataclass(frozen=True, kw_only=True)
class AceConfig(ChunkConfig):
    """Adaptive Classifiers-Ensemble: an online tree and frozen ones, weighted by their latest accuracy.

    Nishida, Yamauchi and Omori, 2005. Implementation choices, from descriptions: a tree's weight is 1 /
    error^3, with its Laplace-smoothed error over the last `recent` examples. The online tree is frozen and
    replaced after `chunk` examples, or on drift. Drift is tested every `recent` examples: the error of the
    best frozen tree is outside the 99% Wilson interval of the previous test. Beyond `members`, the frozen
    tree with the highest recent error is removed.
    """

    members: MemberCount = 25
    recent: ChunkSize = 30

    def build(self, setup: Setup) -> Learner:
        layout = EnsembleLayout(self.tree, self.members, self.recent, statistics=_STATISTICS)
        return base.ChunkEnsemble(layout, setup, _run, self.chunk)


@kernel
def _run(state: ChunkState, X: Floats, y: Ints, actions: Flags, out: Floats, chunk: int) -> int:
    forest, losses = state.forest, state.losses
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        base.predict_members(forest, CANDIDATE, state.member_count[0])
        if actions[row] & SCORE:
            for tree in range(state.member_count[0] + 1):
                state.weights[tree] = ((losses.counts[tree] + 2.0) / (losses.totals[tree] + 1.0)) ** 3
            base.combine_votes(state, out[row])
        if actions[row] & LEARN:
            for tree in range(state.member_count[0] + 1):
                record_loss(losses, tree, find_top_class(forest.votes[tree], forest.class_count) != y[row])
            base.train_members(forest, CANDIDATE, CANDIDATE, y[row])
            state.statistics[CANDIDATE]["example_count"] += 1
            has_drifted = member_losses.advance_window(losses, y[row]) and _detect_drift(state)
            limit = 2 * len(losses.labels) if has_drifted else chunk
            if state.statistics[CANDIDATE]["example_count"] >= limit:
                _freeze_candidate(state)
    return len(X)


@inline
def _detect_drift(state: ChunkState) -> bool:
    losses, best, window_size = state.losses, CANDIDATE + 1, len(state.losses.labels)
    for member in range(2, state.member_count[0] + 1):
        best = member if get_mean_loss(losses, member) < get_mean_loss(losses, best) else best
    error, previous_error = get_mean_loss(losses, best), state.statistics[best]["previous_error"]
    for member in range(1, state.member_count[0] + 1):
        state.statistics[member]["previous_error"] = get_mean_loss(losses, member)
    # Equivalent to `error` lying outside the Wilson interval around `previous_error`.
    return bool(abs(error - previous_error) > _Z * math.sqrt(error * (1.0 - error) / window_size))


@inline
def _freeze_candidate(state: ChunkState) -> None:
    losses = state.losses
    new_member = base.add_member(state, CANDIDATE, find_worst_member(losses, state.member_count[0]))
    losses.totals[new_member], losses.counts[new_member] = losses.totals[CANDIDATE], losses.counts[CANDIDATE]
    for position in range(len(losses.labels)):
        losses.values[position, new_member] = losses.values[position, CANDIDATE]
    member_losses.clear_losses(losses, CANDIDATE)
    state.statistics[new_member]["previous_error"] = get_mean_loss(losses, new_member)
    state.statistics[CANDIDATE]["example_count"] = 0
