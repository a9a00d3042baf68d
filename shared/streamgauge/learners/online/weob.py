"""OOB and UOB combined by their recent G-means. The first half of the forest is OOB."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, Setup
from streamgauge.learners.common.probabilities import find_top_class
from streamgauge.learners.forest.layout import Forest
from streamgauge.learners.forest.learner import ForestLoopLearner, MemberCount, TreeConfig
from streamgauge.learners.forest.tree import admit, average_votes, predict_all
from streamgauge.learners.online import resampling
from streamgauge.learners.online.resampling import OVERSAMPLE, UNDERSAMPLE, compute_rate
from streamgauge.learners.poisson import create_poisson_table, set_rate
from streamgauge.rng import Rng, create_rng
from streamgauge.serialization import stored_as
from streamgauge.spec import Probability

_MIN_RECALL = 1e-3  # a recall of 0 would hide the other classes' recalls in the G-mean


@dataclass(frozen=True, kw_only=True)
class Weob1Config(TreeConfig):
    """OOB and UOB, mixed in proportion to their recent G-means.

    Wang, Minku and Yao, Resampling-based ensemble methods for online class imbalance learning, 2015, from a
    summary of it. Implementation choices: each half has `members` trees; a class's recall decays by `decay`
    with each of its events; the G-mean is smoothed exponentially, by `smoothing` with every event.
    """

    is_mixture: ClassVar[bool] = True
    members: MemberCount = 15
    decay: Probability = 0.9
    smoothing: Probability = 0.98

    def build(self, setup: Setup) -> Learner:
        return _Weob(self, setup, _run)


@dataclass(frozen=True, kw_only=True)
class Weob2Config(Weob1Config):
    """OOB and UOB; the one with the higher recent G-mean predicts.

    Otherwise the same as `weob1`. OOB predicts on a tie.
    """

    is_mixture: ClassVar[bool] = False


@stored_as("forest", "rng", "poisson", "recalls", "gmeans", "tallies", "sizes", "mixes", "decay", "smoothing")
class WeobState(NamedTuple):
    forest: Forest
    rng: Rng
    poisson_tables: Floats  # this field and the next three have a row per half
    recalls: Floats
    gmeans: Floats
    half_votes: Floats
    class_sizes: Floats
    is_mixture: bool
    decay: float
    smoothing: float


class _Weob(ForestLoopLearner[Weob1Config, WeobState]):
    def _allocate(self) -> WeobState:
        config = self.config
        return WeobState(
            forest=self._create_forest([config.tree] * 2 * config.members),
            rng=create_rng(self.setup.seed),
            poisson_tables=np.array([create_poisson_table(), create_poisson_table()]),
            recalls=np.full((2, self.classes), 0.5),
            gmeans=np.full(2, 0.5),
            half_votes=np.zeros((2, self.classes)),
            class_sizes=resampling.create_class_sizes(self.classes),
            is_mixture=config.is_mixture,
            decay=config.decay,
            smoothing=config.smoothing,
        )

    def _widen(self, state: WeobState) -> WeobState:
        padding = (0, self.classes - len(state.class_sizes))
        recalls = np.pad(state.recalls, ((0, 0), padding), constant_values=0.5)
        return self._grow_state(state)._replace(
            recalls=recalls, half_votes=np.zeros_like(recalls), class_sizes=np.pad(state.class_sizes, padding)
        )

    def _compact_state(self, state: WeobState) -> WeobState:
        return super()._compact_state(state)._replace(half_votes=np.zeros_like(state.half_votes))


@kernel
def _run(state: WeobState, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    forest, votes, half_size = state.forest, state.half_votes, len(state.forest.members) // 2
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        predict_all(forest, 2 * half_size)
        for half in range(2):
            average_votes(forest, half * half_size, (half + 1) * half_size, votes[half])
        if actions[row] & SCORE:
            oob, uob = state.gmeans[0], state.gmeans[1]
            weight = oob / (oob + uob) if state.is_mixture else 1.0 * (oob >= uob)
            for label in range(forest.class_count):
                out[row, label] = weight * votes[0, label] + (1 - weight) * votes[1, label]
        if actions[row] & LEARN:
            resampling.update_class_sizes(state.class_sizes, y[row], state.decay)
            for half in range(2):
                _update_gmean(state, half, y[row])
                table, first = state.poisson_tables[half], half * half_size
                set_rate(table, compute_rate(state.class_sizes, y[row], UNDERSAMPLE if half else OVERSAMPLE))
                resampling.learn_resampled(forest, first, first + half_size, y[row], state.rng, table)
    return len(X)


@inline
def _update_gmean(state: WeobState, half: int, label: int) -> None:
    recalls = state.recalls[half]
    is_correct = find_top_class(state.half_votes[half], state.forest.class_count) == label
    recalls[label] = max(state.decay * recalls[label] + (1 - state.decay) * is_correct, _MIN_RECALL)
    log_sum = 0.0
    for other in range(len(recalls)):
        log_sum += math.log(recalls[other])
    state.gmeans[half] += (1 - state.smoothing) * (math.exp(log_sum / len(recalls)) - state.gmeans[half])
