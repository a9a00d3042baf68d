"""k nearest neighbours over a sliding window."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import kernel
from streamgauge.learners.base import LEARN, SCORE, KernelLearner, Learner, LearnerRecipe, Setup
from streamgauge.learners.common import neighbours
from streamgauge.learners.common.neighbours import ANY_LABEL, MAX_CAPACITY, NeighbourWorkspace
from streamgauge.learners.common.probabilities import normalise_votes
from streamgauge.learners.common.scaling import Scaler, create_scaler, update_scaler
from streamgauge.learners.common.window import Window, create_window, push_example
from streamgauge.serialization import stored_as
from streamgauge.spec import Range


@dataclass(frozen=True, kw_only=True)
class NearestNeighboursConfig(LearnerRecipe):
    """A vote of the `k` nearest neighbours among the last `window` examples.

    Distance is Euclidean, over features scaled by a running standard deviation. Ties go to the newer example.
    """

    k: Annotated[int, Range(1, MAX_CAPACITY)] = 10
    window: Annotated[int, Range(1, MAX_CAPACITY)] = 1000

    def build(self, setup: Setup) -> Learner:
        return _Knn(setup, self)


@stored_as("window", "scaler", "emphasis")
class KnnState(NamedTuple):
    window: Window
    scaler: Scaler
    feature_weights: Floats


class _Knn(KernelLearner[KnnState]):
    def __init__(self, setup: Setup, config: NearestNeighboursConfig) -> None:
        super().__init__(setup)
        self.config = config
        self.workspace = neighbours.create_workspace(config.window, config.k)

    def _allocate(self) -> KnnState:
        scaler = create_scaler(self.features, self.setup.categorical, horizon=max(self.config.window, 100))
        return KnnState(create_window(self.features, self.config.window), scaler, np.ones(self.features))

    def _widen(self, state: KnnState) -> KnnState:
        return state

    def _run(self, state: KnnState, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
        return _run(state, self.workspace, X, y, actions, out)


@kernel
def _run(state: KnnState, work: NeighbourWorkspace, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    for row in range(len(X)):
        if actions[row] & SCORE:
            neighbours.compute_distances(state.window, 0, X[row], state.scaler, state.feature_weights, work)
            for rank in range(neighbours.find_nearest(state.window, 0, ANY_LABEL, len(work.slots), work)):
                out[row, state.window.labels[0, work.slots[rank]]] += 1.0
            normalise_votes(out[row])
        if actions[row] & LEARN:
            update_scaler(state.scaler, X[row])
            push_example(state.window, 0, X[row], y[row])
    return len(X)
