"""Learn++.NSE."""

import math
from dataclasses import dataclass
from typing import Literal

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, LearnerRecipe, Setup
from streamgauge.learners.chunk import base
from streamgauge.learners.chunk.base import CANDIDATE, ChunkSize, ChunkState, EnsembleLayout
from streamgauge.learners.chunk.member_losses import EPSILON, advance_window, record_loss
from streamgauge.learners.common.probabilities import clear_scores, find_top_class
from streamgauge.learners.forest.learner import MemberCount
from streamgauge.learners.forest.storage import NAIVE_BAYES
from streamgauge.learners.forest.tree import admit, load_event

# `losses` holds each member's 0-1 losses, and the ensemble's in the candidate's column.
_STATISTICS = ("age", "error", "odds_sum", "time_weight_sum")
_SLOPE, _MIDPOINT = 0.5, 10.0


@dataclass(frozen=True, kw_only=True)
class LearnNseConfig(LearnerRecipe):
    """Learn++.NSE: a frozen naive Bayes per chunk, weighted by its error history on difficult examples.

    Elwell and Polikar, Incremental learning of concept drift in nonstationary environments, 2011. The
    published form keeps every member. Here memory is bounded: past `members`, a new member replaces the one
    with the highest current error, or the oldest.
    """

    chunk: ChunkSize = 250
    members: MemberCount = 15
    prune: Literal["error", "age"] = "error"

    def build(self, setup: Setup) -> Learner:
        layout = EnsembleLayout(
            NAIVE_BAYES, self.members, self.chunk, statistics=_STATISTICS, stores_rows=True
        )
        return base.ChunkEnsemble(layout, setup, _run, self.prune == "age")


@kernel
def _run(state: ChunkState, X: Floats, y: Ints, actions: Flags, out: Floats, prunes_by_age: bool) -> int:
    forest, losses = state.forest, state.losses
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        base.predict_members(forest, CANDIDATE, state.member_count[0])
        base.combine_votes(state, out[row])
        if actions[row] & LEARN:
            is_wrong = find_top_class(out[row], forest.class_count) != y[row]
            record_loss(losses, CANDIDATE, is_wrong or state.member_count[0] == 0)
            for member in range(1, state.member_count[0] + 1):
                is_wrong = find_top_class(forest.votes[member], forest.class_count) != y[row]
                record_loss(losses, member, is_wrong)
            base.store_row(state, X[row])
            base.train_members(forest, CANDIDATE, CANDIDATE, y[row])
            if advance_window(losses, y[row]):
                _update_members(state, prunes_by_age)
        if not actions[row] & SCORE:
            clear_scores(out[row])
    return len(X)


@inline
def _update_members(state: ChunkState, prunes_by_age: bool) -> None:
    forest, losses, worst = state.forest, state.losses, 1
    for member in range(1, state.member_count[0] + 1):
        _update_weight(state, member)
        current, other = state.statistics[member], state.statistics[worst]
        is_worse = current["age"] > other["age"] if prunes_by_age else current["error"] > other["error"]
        worst = member if is_worse else worst
    new_member = base.add_member(state, CANDIDATE, worst)
    for position in range(len(state.rows)):
        load_event(forest, state.rows, position)
        base.predict_members(forest, new_member, new_member)
        is_wrong = find_top_class(forest.votes[new_member], forest.class_count) != losses.labels[position]
        losses.totals[new_member] += is_wrong - losses.values[position, new_member]
        losses.values[position, new_member] = is_wrong
    statistics = state.statistics[new_member]
    statistics["age"] = statistics["odds_sum"] = statistics["time_weight_sum"] = 0.0
    _update_weight(state, new_member)


@inline
def _update_weight(state: ChunkState, member: int) -> None:
    """Examples that the ensemble classified correctly are down-weighted by its error rate."""
    losses, statistics = state.losses, state.statistics[member]
    easy_weight = max(losses.totals[CANDIDATE] / len(state.rows), EPSILON)
    weighted_errors = total = 0.0
    for position in range(len(state.rows)):
        weight = max(losses.values[position, CANDIDATE], easy_weight)
        weighted_errors += weight * losses.values[position, member]
        total += weight
    statistics["error"] = weighted_errors / total
    error = min(max(weighted_errors / total, 0.5 / len(state.rows)), 0.5)
    time_weight = 1.0 / (1.0 + math.exp(-_SLOPE * (statistics["age"] - _MIDPOINT)))
    statistics["odds_sum"] += time_weight * error / (1.0 - error)
    statistics["time_weight_sum"] += time_weight
    statistics["age"] += 1.0
    state.weights[member] = max(math.log(statistics["time_weight_sum"] / statistics["odds_sum"]), EPSILON)
