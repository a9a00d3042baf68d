"""Dynse, with a window that a drift detector shortens."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamgauge import detectors
from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.detectors import bank
from streamgauge.detectors.status import DRIFT, STABLE
from streamgauge.kernel import kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, Setup
from streamgauge.learners.chunk import selection
from streamgauge.learners.chunk.base import CANDIDATE, ChunkSize, train_members
from streamgauge.learners.chunk.dynse import DynseConfig, NeighbourCount, SelectionLearner, Slack, WindowSize
from streamgauge.learners.chunk.selection import SelectionState, SelectionWorkspace
from streamgauge.learners.common.probabilities import clear_scores, find_top_class
from streamgauge.learners.forest.layout import Forest
from streamgauge.learners.forest.tree import admit, load_event
from streamgauge.serialization import stored_as

_MIN_WINDOW_SIZE = 5


@dataclass(frozen=True, kw_only=True)
class DynseAdaptiveConfig(DynseConfig):
    """Incremental Dynse: the window grows, up to `window`, until a detector shrinks it; the pool is kept.

    After Barboza, Almeida, Britto, Sabourin and Cruz, IncA-DES, 2025. The newest tree votes while it learns,
    and is frozen after `chunk` examples or on drift. The detector reads the ensemble's errors once a tree is
    frozen; a drift retains the examples since its warning began, and at least 5. Implementation choices: the
    search is exact and Euclidean, with no shortcut for unanimous neighbours, which would hide rare classes.
    """

    chunk: ChunkSize = 200
    window: WindowSize = 5000
    k: NeighbourCount = 5
    slack: Slack = 0
    detector: str = "rddm"

    def build(self, setup: Setup) -> Learner:
        return _DynseAdaptive(setup, self)


@stored_as("forest", "pool", "detector", "warned")
class IncaDesState(NamedTuple):
    forest: Forest
    pool: SelectionState
    detector: bank.DetectorArray
    warning_length: Ints  # scalar: the examples since the current warning began


class _DynseAdaptive(SelectionLearner[IncaDesState]):
    def __init__(self, setup: Setup, config: DynseAdaptiveConfig) -> None:
        super().__init__(config, setup, _run)
        self.detector = detectors.CATALOG.parse(config.detector)

    def _allocate(self) -> IncaDesState:
        detector = self.detector.bank(1, self.setup.seed)
        return IncaDesState(*self._create_forest_and_pool(), detector, np.zeros(1, np.int64))


@kernel
def _run(
    state: IncaDesState, X: Floats, y: Ints, actions: Flags, out: Floats, work: SelectionWorkspace, chunk: int
) -> int:
    forest, pool, detector, warning_length = state
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        selection.predict_pool(forest, pool.member_count[0], work.predictions)
        is_candidate_empty = pool.candidate_size[0] == 0 and pool.member_count[0] > 0
        selection.select_and_vote(forest, pool, work, X[row], int(is_candidate_empty), out[row])
        if actions[row] & LEARN:
            error = 0.0 if find_top_class(out[row], forest.class_count) == y[row] else 1.0
            status = bank.step(detector, 0, error) if pool.member_count[0] else STABLE
            warning_length[0] = 0 if status == STABLE else warning_length[0] + 1
            load_event(forest, X, row)
            train_members(forest, CANDIDATE, CANDIDATE, y[row])
            selection.add_example(pool, work, X[row], y[row])
            if status == DRIFT:
                pool.window.size[0] = min(pool.window.size[0], max(warning_length[0], _MIN_WINDOW_SIZE))
                warning_length[0] = 0
            if status == DRIFT or pool.candidate_size[0] == chunk:
                selection.freeze_candidate(forest, pool, work)
        if not actions[row] & SCORE:
            clear_scores(out[row])
    return len(X)
