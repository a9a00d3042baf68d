"""Test harnesses: each creates the learner or detector under test, and generates its input."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from streamgauge import detectors, learners
from streamgauge.arrays import Floats, Ints
from streamgauge.conformance.subprocess_runner import SubprocessRunner

type EventArrays = tuple[np.ndarray, ...]

EVENT_COUNT = 3_200  # enough for every ensemble to train, replace members and reach the drift
DRIFT_POSITION = 1_900
CATEGORICAL_COLUMN = 3
SEED = 7


class CheckFailure(Exception):
    """A conformance check failed."""


def require(condition: Any, message: str) -> None:
    if not condition:
        raise CheckFailure(message)


def require_equal(actual: np.ndarray, expected: np.ndarray, context: str) -> None:
    require(actual.shape == expected.shape, f"{context}, the shape is {actual.shape}, not {expected.shape}")
    for row in np.argwhere(actual != expected)[:1, 0]:
        message = f"event {row:,} gives {actual[row].tolist()}, not {expected[row].tolist()}"
        raise CheckFailure(f"{context}, {message}")


def slice_sample(sample: EventArrays, start: int, stop: int | None = None) -> EventArrays:
    """Return a copy of the events from `start` to `stop`."""
    return tuple(array[start:stop].copy() for array in sample)


class Harness(ABC):
    def __init__(self, spec: str, runner: SubprocessRunner) -> None:
        self.spec = spec
        self.runner = runner

    @abstractmethod
    def create(self) -> Any: ...

    @abstractmethod
    def process(self, model: Any, sample: EventArrays) -> np.ndarray:
        """Return the model's output for each event."""

    @abstractmethod
    def create_sample(self) -> EventArrays:
        """Return `EVENT_COUNT` noisy events with a drift, identical on every call."""

    @abstractmethod
    def train_on_stationary_stream(self, model: Any, start: int, stop: int) -> None:
        """Train `model` on events `start` to `stop` of an unbounded stationary stream."""

    @cached_property
    def expected(self) -> np.ndarray:
        """The output of a new model for the whole sample, in one call."""
        return self.process(self.create(), self.create_sample()).copy()


class LearnerHarness(Harness):
    def create(self, classes: int = 2) -> learners.Learner:
        return learners.create(self.spec, SEED, classes, categorical=[CATEGORICAL_COLUMN])

    def process(self, model: learners.Learner, sample: EventArrays) -> Floats:
        return model.test_then_train(*sample)

    def create_sample(self) -> tuple[Floats, Ints]:
        """Imbalanced; three numeric features and a categorical one, with 2% of values missing."""
        rng = np.random.default_rng(0)
        X = np.column_stack([rng.normal(size=(EVENT_COUNT, 3)), rng.integers(4, size=EVENT_COUNT)])
        sign = np.where(np.arange(EVENT_COUNT) < DRIFT_POSITION, 1, -1)
        margin = sign * X[:, 0] + 0.5 * X[:, 1] + (X[:, CATEGORICAL_COLUMN] == 2)
        y = margin + rng.normal(0, 0.3, EVENT_COUNT) > 1
        X[rng.random(X.shape) < 0.02] = np.nan
        return X, y.astype(np.int64)

    def train_on_stationary_stream(self, model: learners.Learner, start: int, stop: int) -> None:
        """The classes are separable, so a tree stops growing early; every category is new."""
        rng = np.random.default_rng(start)
        y = (rng.random(stop - start) < 0.3).astype(np.int64)
        X = np.column_stack([rng.random((len(y), 3)) + 4.0 * y[:, None], np.arange(start, stop)])
        model.learn(X, y)


class DetectorHarness(Harness):
    def create(self) -> Any:
        return detectors.create(self.spec, SEED)

    def process(self, model: Any, sample: EventArrays) -> np.ndarray:
        statuses: np.ndarray = model.update(*sample)
        return statuses

    def create_sample(self) -> tuple[Floats]:
        """An error rate that jumps between 10% and 70%."""
        rates = np.where(np.arange(EVENT_COUNT) // 450 % 2, 0.7, 0.1)
        return ((np.random.default_rng(0).random(EVENT_COUNT) < rates).astype(np.float64),)

    def train_on_stationary_stream(self, model: Any, start: int, stop: int) -> None:
        model.update((np.random.default_rng(start).random(stop - start) < 0.2).astype(np.float64))
