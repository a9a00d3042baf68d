"""`retrain=DETECTOR`: replaces any learner's model when a detector finds that its error rate has risen."""

from dataclasses import replace

import numpy as np

from streamgauge import detectors
from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.detectors.status import DRIFT, STABLE, WARNING
from streamgauge.learners.base import LEARN, SCORE, Learner, LearnerRecipe, Setup
from streamgauge.learners.plugins.errors import PluginError
from streamgauge.serialization import State

_MIN_BLOCK_SIZE, _MAX_BLOCK_SIZE = 512, 1 << 15


class RetrainingLearner(Learner):
    """The successor model learns every event since the warning began, or else only the drift event.

    The model processes a block before the detector sees its errors. A drift inside the block needs no
    rollback, because the model that ran past it is discarded.
    """

    def __init__(self, recipe: LearnerRecipe, detector: str, setup: Setup) -> None:
        self._recipe, self._setup = recipe, setup
        self._detector_config = replace(detectors.CATALOG.parse(detector), direction="rise")
        self._block_size = _MIN_BLOCK_SIZE
        self.classes = setup.classes
        self.replacement_count = 0
        self._model = self._create_model(0)
        self._successor: Learner | None = None
        self._detector = self._detector_config.build(setup.seed)

    def check(self, X: Floats, y: Ints, actions: Flags) -> int:
        return self._model.check(X, y, actions)

    def process(self, X: Floats, y: Ints, actions: Flags) -> Floats:
        out, offset = np.zeros((len(X), self.check(X, y, actions))), 0
        try:
            while offset < len(X):
                block = slice(offset, offset + self._block_size)
                offset += self._process_until_drift(X[block], y[block], actions[block], out[block])
        except PluginError as failure:
            failure.probabilities_before_failure = out[: offset + len(failure.probabilities_before_failure)]
            raise
        finally:
            out[actions & SCORE == 0] = 0.0
        return out

    def _process_until_drift(self, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
        """Process rows up to and including the first drift, and return their number."""
        # A late label is compared with the current prediction: the earlier one may be a replaced model's.
        scoring_actions = np.where(actions & LEARN, actions | SCORE, actions)
        try:
            scores = self._model.process(X, y, scoring_actions)
        except PluginError as failure:
            failed_model = self._model
            row_count = self._update_detector(X, y, actions, failure.probabilities_before_failure, out)
            if self._model is failed_model:
                raise
            return row_count  # the model was replaced before the row on which it failed
        return self._update_detector(X, y, actions, scores, out)

    def _update_detector(self, X: Floats, y: Ints, actions: Flags, scores: Floats, out: Floats) -> int:
        """Pass the errors in `scores` to the detector, then train or promote the successor."""
        learned_rows = (actions[: len(scores)] & LEARN).nonzero()[0]
        out[: len(scores), : scores.shape[1]] = scores
        statuses = self._detector.update(scores.argmax(axis=1)[learned_rows] != y[learned_rows])
        drifts = (statuses == DRIFT).nonzero()[0]
        if len(drifts):
            statuses = statuses[: drifts[0] + 1]
        row_count = int(learned_rows[drifts[0]]) + 1 if len(drifts) else len(scores)

        stable = (statuses == STABLE).nonzero()[0]
        if len(stable):
            self._successor = None
        if len(statuses) and statuses[-1] in (WARNING, DRIFT):
            first = stable[-1] + 1 if len(stable) else 0
            self.classes = max(self.classes, int(y[learned_rows[:first]].max(initial=0)) + 1)
            self._successor = self._successor or self._create_model(self.replacement_count + 1)
            rows = slice(learned_rows[first], row_count)
            try:
                self._successor.process(X[rows], y[rows], actions[rows] & ~np.uint8(SCORE))
            except PluginError as failure:
                failed_row = rows.start + len(failure.probabilities_before_failure)
                failure.probabilities_before_failure = scores[:failed_row]
                raise

        self._block_size = min(self._block_size + row_count // 4, _MAX_BLOCK_SIZE)
        if len(drifts):
            assert self._successor is not None
            self._model, self._successor = self._successor, None
            self.replacement_count += 1
            self._detector = self._detector_config.build(self._setup.seed + self.replacement_count)
            out[row_count:] = 0.0
            self._block_size = _MIN_BLOCK_SIZE
        self.classes = self._model.classes
        return row_count

    def _create_model(self, generation: int) -> Learner:
        return self._recipe.build(Setup(self._setup.seed + generation, self.classes, self._setup.categorical))

    def snapshot(self) -> State:
        return {
            "classes": self.classes,
            "replacements": self.replacement_count,
            "model": self._model.snapshot(),
            "successor": self._successor and self._successor.snapshot(),
            "detector": self._detector.snapshot(),
        }

    def restore(self, state: State) -> None:
        self.classes, self.replacement_count = state["classes"], state["replacements"]
        self._model, self._successor = self._create_model(self.replacement_count), None
        self._model.restore(state["model"])
        if state["successor"] is not None:
            self._successor = self._create_model(self.replacement_count + 1)
            self._successor.restore(state["successor"])
        self._detector.restore(state["detector"])
