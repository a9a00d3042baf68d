"""Baseline learners that ignore the features."""

from dataclasses import dataclass

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, LearnerRecipe, Setup
from streamgauge.learners.common.probabilities import normalise_votes
from streamgauge.learners.loop_learner import LoopLearner


@dataclass(frozen=True, kw_only=True)
class MajorityConfig(LearnerRecipe):
    """Predicts the most frequent class so far; scores are the class frequencies."""

    def build(self, setup: Setup) -> Learner:
        return _Baseline(self, setup, _run_majority)


@dataclass(frozen=True, kw_only=True)
class NoChangeConfig(LearnerRecipe):
    """Predicts the last label seen.

    A strong baseline when labels are autocorrelated (Bifet, Read, Zliobaite, Pfahringer and Holmes, 2013).
    """

    def build(self, setup: Setup) -> Learner:
        return _Baseline(self, setup, _run_no_change)


class _Baseline(LoopLearner[LearnerRecipe, Floats]):
    """A learner whose state is one number per class."""

    def _allocate(self) -> Floats:
        return np.zeros(self.classes)

    def _widen(self, state: Floats) -> Floats:
        return np.pad(state, (0, self.classes - len(state)))


@kernel
def _run_majority(counts: Floats, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    if len(counts) == 2:
        _run_binary_majority(counts, y, actions, out)
        return len(X)
    total = counts.sum()
    for row in range(len(y)):
        if actions[row] & SCORE:
            for label in range(len(counts)):
                out[row, label] = counts[label] / total if total else 1.0 / len(counts)
        if actions[row] & LEARN:
            counts[y[row]] += 1.0
            total += 1.0
    return len(X)


@inline
def _run_binary_majority(counts: Floats, y: Ints, actions: Flags, out: Floats) -> None:
    """Counting in registers is three times as fast as counting in memory."""
    positive_count, total = int(counts[1]), int(counts[0] + counts[1])
    for row in range(len(y)):
        if actions[row] & SCORE:
            fraction = positive_count / total if total else 0.5
            out[row, 0], out[row, 1] = 1.0 - fraction, fraction
        if actions[row] & LEARN:
            positive_count, total = positive_count + y[row], total + 1
    counts[0], counts[1] = total - positive_count, positive_count


@kernel
def _run_no_change(is_last: Floats, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    last = -1
    for label in range(len(is_last)):
        last = label if is_last[label] else last
    for row in range(len(y)):
        if actions[row] & SCORE and last >= 0:
            out[row, last] = 1.0
        elif actions[row] & SCORE:
            normalise_votes(out[row])
        if actions[row] & LEARN:
            last = y[row]
    for label in range(len(is_last)):
        is_last[label] = label == last
    return len(X)
