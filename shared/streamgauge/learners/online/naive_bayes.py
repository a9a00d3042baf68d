"""Naive Bayes, implemented as a root leaf that never splits."""

from dataclasses import dataclass
from typing import NamedTuple

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, LearnerRecipe, Setup
from streamgauge.learners.forest.layout import TOTAL_WEIGHT, Forest
from streamgauge.learners.forest.leaf import update_statistics
from streamgauge.learners.forest.learner import ForestLoopLearner
from streamgauge.learners.forest.storage import NAIVE_BAYES
from streamgauge.learners.forest.tree import check_capacity, encode_event
from streamgauge.learners.online.leaf_prediction import finalise_scores, predict_bayes, predict_majority
from streamgauge.serialization import stored_as


@dataclass(frozen=True, kw_only=True)
class NaiveBayesConfig(LearnerRecipe):
    """Naive Bayes, with a Gaussian per class and numeric feature."""

    def build(self, setup: Setup) -> Learner:
        return _NaiveBayes(self, setup, _run)


@stored_as("forest")
class NaiveBayesState(NamedTuple):
    forest: Forest


class _NaiveBayes(ForestLoopLearner[NaiveBayesConfig, NaiveBayesState]):
    def _allocate(self) -> NaiveBayesState:
        return NaiveBayesState(self._create_forest([NAIVE_BAYES]))


@kernel
def _run(state: NaiveBayesState, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    forest = state.forest
    leaf, row_count = forest.leaves[forest.nodes[0]["leaf"]], len(X)
    for row in range(len(X)):
        encode_event(forest, X, row, forest.event)
        if actions[row] & LEARN and not check_capacity(forest):
            row_count = row
            break
        if actions[row] & SCORE:
            if leaf[TOTAL_WEIGHT] > 0:
                predict_bayes(forest, leaf, out, row)
            else:
                predict_majority(forest, leaf, out, row)
        if actions[row] & LEARN:
            update_statistics(forest, leaf, y[row], 1.0)
    finalise_scores(forest, out, row_count)
    return row_count
