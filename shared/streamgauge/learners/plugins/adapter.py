"""The per-event loop that adapts a third-party model to the `Learner` interface."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.learners.base import LEARN, SCORE, KernelLearner, Setup
from streamgauge.learners.plugins.errors import PluginError
from streamgauge.learners.plugins.signing import dump_signed, load_signed
from streamgauge.learners.plugins.watchdog import TRANSIENT_ERRORS, Watchdog
from streamgauge.serialization import State


class Adapter(KernelLearner[Any]):
    """Passes the model one row per call, and never calls predict before the first learn.

    A call may be retried with the same `x`, so subclasses must not let the model modify it.
    """

    def __init__(self, setup: Setup, path: str, model: Any) -> None:
        super().__init__(setup)
        self.path = path
        self.model = model
        self.is_trained = False
        self.watchdog = Watchdog(path)
        self._failure: tuple[int, PluginError] | None = None

    @abstractmethod
    def _predict_one(self, x: Floats) -> Any:
        """Return class scores as a sequence or as a mapping by class code. Omitted classes score 0."""

    @abstractmethod
    def _learn_one(self, x: Floats, label: int) -> None: ...

    def _allocate(self) -> Any:
        return ()

    def _widen(self, state: Any) -> Any:
        self.watchdog.row_index -= 1  # a row with a new class is passed twice: to score, then to learn
        return state

    def process(self, X: Floats, y: Ints, actions: Flags) -> Floats:
        self.watchdog.row_index, self._failure = 0, None
        out = super().process(X, y, actions)
        if self._failure is None:
            return out
        row_index, error = self._failure
        error.probabilities_before_failure = out[:row_index]
        raise error

    def _run(self, state: Any, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
        try:
            self.watchdog.run(self._process_rows, np.where(np.isinf(X), np.nan, X), y, actions, out)
        except PluginError as error:
            self._failure = self.watchdog.row_index, error
        out[(actions & SCORE > 0) & ~out.any(axis=1)] = 1.0
        np.divide(out, out.sum(axis=1, keepdims=True), out=out, where=out > 0)
        return len(X)

    def _process_rows(self, X: Floats, y: Ints, actions: Flags, out: Floats) -> None:
        watchdog = self.watchdog
        for x, label, action, row in zip(X, y.tolist(), actions.tolist(), out, strict=True):
            if self._failure:
                break
            # The first attempts are inline, because a helper call per attempt is measurable.
            if action & SCORE and self.is_trained:
                try:
                    scores = self._predict_one(x)
                except TRANSIENT_ERRORS:
                    scores = watchdog.retry_call(self._predict_one, x)
                _write_scores(row, scores)
            if action & LEARN:
                try:
                    self._learn_one(x, label)
                except TRANSIENT_ERRORS:
                    watchdog.retry_call(self._learn_one, x, label)
                self.is_trained = True
            watchdog.row_index += 1

    def snapshot(self) -> State:
        return super().snapshot() | {"trained": self.is_trained, "model": dump_signed(self.model, self.path)}

    def restore(self, state: State) -> None:
        self.model, self.is_trained = load_signed(state["model"], self.path), state["trained"]
        super().restore(state)


def _write_scores(row: Floats, scores: Any) -> None:
    if scores is None or isinstance(scores, float | int | np.generic):
        raise TypeError(f"predict returned {scores!r:.40}, not a score for each class, such as [1 - p, p]")
    for label, score in scores.items() if isinstance(scores, Mapping) else enumerate(scores):
        if not 0 <= score < math.inf:
            hint = ". Missing features are NaN: check that none enters a sum" if math.isnan(score) else ""
            raise ValueError(f"the score for class {label} is {score}, expected a finite value >= 0{hint}")
        if 0 <= label < len(row):
            row[int(label)] = score
