"""Online bagging: every tree learns each event with a random weight."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, Setup
from streamgauge.learners.forest.layout import Forest
from streamgauge.learners.forest.learner import ForestLoopLearner, MemberCount, TreeConfig
from streamgauge.learners.forest.tree import admit, average_votes, predict_all
from streamgauge.learners.online import resampling
from streamgauge.learners.online.resampling import OVERSAMPLE, UNDERSAMPLE, UNIFORM, compute_rate
from streamgauge.learners.poisson import create_poisson_table, set_rate
from streamgauge.rng import Rng, create_rng
from streamgauge.serialization import stored_as
from streamgauge.spec import Probability


@dataclass(frozen=True, kw_only=True)
class ObConfig(TreeConfig):
    """Online bagging of Hoeffding trees.

    Oza and Russell, Online bagging and boosting, 2001.
    """

    sampling: ClassVar[int] = UNIFORM
    members: MemberCount = 15

    def build(self, setup: Setup) -> Learner:
        return _Bagging(self, setup, _run)


@dataclass(frozen=True, kw_only=True)
class OobConfig(ObConfig):
    """Online bagging that oversamples the classes that were recently rare.

    Wang, Minku and Yao, Resampling-based ensemble methods for online class imbalance learning, 2015.
    """

    sampling: ClassVar[int] = OVERSAMPLE
    decay: Probability = 0.9


@dataclass(frozen=True, kw_only=True)
class UobConfig(OobConfig):
    """Online bagging that undersamples the classes that were recently common.

    Wang, Minku and Yao, Resampling-based ensemble methods for online class imbalance learning, 2015.
    """

    sampling: ClassVar[int] = UNDERSAMPLE


@stored_as("forest", "rng", "poisson", "sizes", "sampling", "decay")
class BaggingState(NamedTuple):
    forest: Forest
    rng: Rng
    poisson_table: Floats
    class_sizes: Floats
    sampling: int
    decay: float


class _Bagging(ForestLoopLearner[ObConfig, BaggingState]):
    def _allocate(self) -> BaggingState:
        config, rng = self.config, create_rng(self.setup.seed)
        sizes = resampling.create_class_sizes(self.classes)
        forest = self._create_forest([config.tree] * config.members)
        decay = config.decay if isinstance(config, OobConfig) else 0.0
        return BaggingState(forest, rng, create_poisson_table(), sizes, config.sampling, decay)

    def _widen(self, state: BaggingState) -> BaggingState:
        class_sizes = np.pad(state.class_sizes, (0, self.classes - len(state.class_sizes)))
        return super()._widen(state)._replace(class_sizes=class_sizes)


@kernel
def _run(state: BaggingState, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    forest, member_count = state.forest, len(state.forest.members)
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        if actions[row] & SCORE:
            predict_all(forest, member_count)
            average_votes(forest, 0, member_count, out[row])
        if actions[row] & LEARN:
            if state.sampling == UNIFORM:
                set_rate(state.poisson_table, 1.0)
            else:
                resampling.update_class_sizes(state.class_sizes, y[row], state.decay)
                set_rate(state.poisson_table, compute_rate(state.class_sizes, y[row], state.sampling))
            resampling.learn_resampled(forest, 0, member_count, y[row], state.rng, state.poisson_table)
    return len(X)
