"""Replaces a learner after its stream has gained a feature, without a fall in quality.

A learner's columns are fixed. A successor learns all the columns beside it, and takes over after the first
round in which its AUC is at least as high.
"""

import numpy as np

from streamgauge.arrays import Bools, Floats
from streamgauge.learners import Learner
from streamgauge.metrics import batch_auc
from streamgauge.serialization import State

_FIRST_ROUND, _MAX_ROUND = 10, 320  # examples of each class; each round doubles
_MAX_EXAMPLES = 5_000  # the latest of each class that a round keeps


class FeatureTrial:
    def __init__(self, successor: Learner) -> None:
        self.successor = successor
        self.round_size = _FIRST_ROUND
        self.scores = [np.zeros((0, 2)), np.zeros((0, 2))]  # of both learners: on negatives, on positives

    def count_round_rows(self, is_learnt: Bools, is_positive: Bools) -> int:
        """How many of these rows belong to the current round."""
        masks = is_learnt & ~is_positive, is_learnt & is_positive
        ends = [
            np.searchsorted(np.cumsum(mask), self.round_size - len(scores))
            for mask, scores in zip(masks, self.scores, strict=True)
        ]
        return min(len(is_learnt), int(max(ends)) + 1)

    def update(self, scores: Floats, is_positive: Bools) -> bool:
        """Add both learners' scores for the positive class, and return whether the successor has won."""
        self.scores = [
            np.concatenate([earlier, scores[mask]])[-_MAX_EXAMPLES:]
            for earlier, mask in zip(self.scores, (~is_positive, is_positive), strict=True)
        ]
        if min(counts := list(map(len, self.scores))) < self.round_size:
            return False
        labels = np.repeat([0, 1], counts)
        current_auc, successor_auc = (batch_auc(labels, column) for column in np.concatenate(self.scores).T)
        self.round_size, self.scores = min(2 * self.round_size, _MAX_ROUND), [scores[:0], scores[:0]]
        return successor_auc >= current_auc

    def snapshot(self) -> State:
        return {"successor": self.successor.snapshot(), "round": self.round_size, "scores": list(self.scores)}

    def restore(self, state: State) -> None:
        self.successor.restore(state["successor"])
        self.round_size, self.scores = state["round"], list(state["scores"])
