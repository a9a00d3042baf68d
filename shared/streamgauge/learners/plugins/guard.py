"""A wrapper that turns any failure or hang of a plug-in into a `PluginError` from `process`."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints, pad_columns
from streamgauge.errors import Refusal, SpecError
from streamgauge.learners.base import Learner, LearnerRecipe, Setup
from streamgauge.learners.plugins.adapter import Adapter
from streamgauge.learners.plugins.errors import PluginError
from streamgauge.learners.plugins.signing import SnapshotError
from streamgauge.learners.plugins.watchdog import Watchdog
from streamgauge.serialization import State, to_bytes
from streamgauge.spec import Range

_FAILURE_KEY = "plugin_failure"
_MAX_CHUNK_SIZE = 8192  # bounds the time of one call if a fast learner suddenly becomes slow


@dataclass(frozen=True, kw_only=True)
class GuardOptions:
    """The spec keys that every plug-in accepts."""

    plugin_timeout: Annotated[float, Range(0, 1e6, open=True)]


@dataclass(frozen=True, kw_only=True)
class GuardedConfig(LearnerRecipe):
    config: LearnerRecipe
    path: str
    spec: str
    timeout: float

    def build(self, setup: Setup) -> Learner:
        return _GuardedLearner(self.config, setup, Watchdog(self.path, self.spec, self.timeout))


class _GuardedLearner(Learner):
    """Defers a failure of construction, `snapshot` or `restore` to the next `process` call.

    Only `process` has a position in the stream at which the model can be disabled.
    """

    def __init__(self, config: LearnerRecipe, setup: Setup, watchdog: Watchdog) -> None:
        self.classes, self._watchdog = setup.classes, watchdog
        self._failure: str | None = None
        self._unrestored_state: State | None = None
        self._chunk_size, self._is_new = 1, True
        try:
            self._learner = self._watchdog.run_with_retries(config.build, setup)
        except PluginError as error:
            self._defer_failure(error, SpecError, Refusal)
        else:
            if isinstance(self._learner, Adapter):
                self._learner.watchdog = watchdog

    def check(self, X: Floats, y: Ints, actions: Flags) -> int:
        return super().check(X, y, actions) if self._failure else self._learner.check(X, y, actions)

    def process(self, X: Floats, y: Ints, actions: Flags) -> Floats:
        if self._failure:
            raise PluginError(self._failure)
        self._is_new = False
        process = self._learner.process if isinstance(self._learner, Adapter) else self._process_in_chunks
        probabilities = process(X, y, actions)
        self.classes = probabilities.shape[1]
        return probabilities

    def _process_in_chunks(self, X: Floats, y: Ints, actions: Flags) -> Floats:
        """A block learner reports no progress, so its chunks grow only while they take a short time.

        A chunk is not retried: it may have been partly learnt, which would leak labels into its scores.
        """
        chunks, start = [np.zeros((0, self.classes))], 0
        while start < len(X):
            rows = slice(start, start + self._chunk_size)
            try:
                chunks.append(self._watchdog.run(self._process_chunk, X[rows], y[rows], actions[rows]))
            except PluginError as error:
                error.probabilities_before_failure = _concatenate_chunks(chunks)
                raise
            start += len(chunks[-1])
            if self._watchdog.was_slow:
                self._chunk_size = max(1, len(chunks[-1]) // 2)
            else:
                self._chunk_size = min(max(self._chunk_size, 2 * len(chunks[-1])), _MAX_CHUNK_SIZE)
        return _concatenate_chunks(chunks)

    def _process_chunk(self, X: Floats, y: Ints, actions: Flags) -> Floats:
        probabilities = np.array(self._learner.process(X, y, actions), np.float64)
        if probabilities.ndim != 2 or len(probabilities) != len(X):
            raise ValueError(f"process returned shape {probabilities.shape} for {len(X)} rows")
        return probabilities

    def snapshot(self) -> State:
        if not self._failure:
            try:
                return self._watchdog.run_with_retries(self._take_snapshot)
            except PluginError as error:
                # Services snapshot a new model at start-up, to refuse a configuration that cannot be stored.
                self._defer_failure(error, *([SnapshotError] if self._is_new else []))
        # Until an event disables the model, a restart can still recover a state that failed to load.
        return self._unrestored_state or {_FAILURE_KEY: self._failure}

    def _take_snapshot(self) -> State:
        state = self._learner.snapshot()
        if not isinstance(self._learner, Adapter):
            to_bytes(state)  # raises for a value that cannot be stored
        return state

    def restore(self, state: State) -> None:
        self._failure, self._is_new = state.get(_FAILURE_KEY, self._failure), False
        if not self._failure:
            try:
                self._watchdog.run_with_retries(self._learner.restore, state)
                self.classes = self._learner.classes
            except PluginError as error:
                self._defer_failure(error, SnapshotError)
        self._unrestored_state = state if self._failure else None

    def _defer_failure(self, error: PluginError, *reraised_types: type[Exception]) -> None:
        """Record `error`, unless its cause is one of `reraised_types`, which the caller handles."""
        if isinstance(error.__cause__, reraised_types):
            raise error.__cause__ from None
        self._failure = str(error)


def _concatenate_chunks(chunks: list[Floats]) -> Floats:
    class_count = max(chunk.shape[1] for chunk in chunks)
    return np.concatenate([pad_columns(chunk, class_count) for chunk in chunks])
