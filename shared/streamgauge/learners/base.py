"""The learner interface, and a base class for learners whose event loop is a kernel."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.errors import InputError, Refusal
from streamgauge.kernel import inline, kernel
from streamgauge.learners.validation import (
    convert_features,
    convert_labels,
    describe_invalid_value,
    scan_input,
)
from streamgauge.limits import MAX_CLASSES, MAX_FEATURES
from streamgauge.serialization import State, from_state, to_state

SCORE = 1
LEARN = 2
BOTH = SCORE | LEARN


@kernel
def encode_late_action(delay: int) -> int:
    """Return a LEARN action whose upper bits hold the bit length of `delay`, a label delay in events.

    Scoring changes no state, so a learner cannot infer the delay itself. Most learners ignore it.
    """
    action = LEARN
    while delay > 0:
        action, delay = action + BOTH + 1, delay >> 1
    return action


@inline
def lateness(action: int) -> int:
    """Return the label delay in an action, rounded up to one less than a power of two. For kernels only.

    Parameters
    ----------
    action : int
        An element of the `actions` of `Learner.process`.
    """
    return (1 << min(action // (BOTH + 1), 62)) - 1


@dataclass(frozen=True)
class Setup:
    """The argument of `LearnerRecipe.build`.

    Parameters
    ----------
    seed : int
        The seed of the learner's random numbers.
    classes : int
        The initial class count.
    categorical : tuple of int
        The indices of the columns that hold category codes.
    """

    seed: int = 1
    classes: int = 2
    categorical: tuple[int, ...] = ()


class Learner(ABC):
    """An online classifier. Results do not depend on how the input is split into calls.

    `learners.create` returns one. A subclass implements `process`, `snapshot` and `restore`, and keeps
    `classes` equal to the current class count.
    """

    classes: int

    @abstractmethod
    def process(self, X: Floats, y: Ints, actions: Flags) -> Floats:
        """Process the rows in order. The arrays must be C-contiguous and writable, and are not modified.

        Parameters
        ----------
        X : float64 array of shape (n_events, n_features)
            The features.
        y : int64 array of shape (n_events,)
            Class codes, read only in rows with LEARN.
        actions : uint8 array of shape (n_events,)
            The bits SCORE, LEARN or both for each row.

        Returns
        -------
        Class probabilities of shape (n_events, n_classes), with zeros in rows without SCORE.

        Examples
        --------
        >>> from streamgauge import learners
        >>> actions = np.array([LEARN, SCORE], np.uint8)
        >>> learners.create("no-change").process(np.zeros((2, 1)), np.array([1, 0]), actions).tolist()
        [[0.0, 0.0], [0.0, 1.0]]
        """

    def check(self, X: Floats, y: Ints, actions: Flags) -> int:
        """Validate the input as `process` would, and return the class count after processing it."""
        return max(self.classes, int(y[actions & LEARN > 0].max(initial=0)) + 1)

    @abstractmethod
    def snapshot(self) -> State:
        """Return a copy of the state, as nested dicts of JSON values and arrays."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Load a snapshot.

        Parameters
        ----------
        state : dict
            The result of `snapshot`. A learner from `create` raises InputError if it is of another spec.

        Examples
        --------
        >>> from streamgauge import learners
        >>> model, copy = learners.create("no-change"), learners.create("no-change")
        >>> model.learn([[0.1]], [1])
        >>> copy.restore(model.snapshot())
        >>> copy.predict_proba([[0.2]]).tolist()
        [[0.0, 1.0]]
        """

    def test_then_train(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Predict each row, then learn it.

        Parameters
        ----------
        X : array or table of shape (n_events, n_features)
            Numbers, with categories as codes from 0 and NaN for missing values. The columns of a pandas,
            Polars or Arrow table are matched by name with those of the first table.
        y : array of shape (n_events,)
            Class codes from 0.

        Returns
        -------
        Class probabilities of shape (n_events, n_classes).

        Examples
        --------
        >>> from streamgauge import learners
        >>> learners.create("no-change").test_then_train([[0.1], [0.2]], [1, 0]).tolist()
        [[0.5, 0.5], [0.0, 1.0]]
        """
        return self._process_all(X, y, BOTH)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return class probabilities of shape (n_events, n_classes), without changing the model.

        Parameters
        ----------
        X
            As for `test_then_train`.

        Examples
        --------
        >>> from streamgauge import learners
        >>> learners.create("majority").predict_proba([[0.1]]).tolist()
        [[0.5, 0.5]]
        """
        return self._process_all(X, None, SCORE)

    def learn(self, X: ArrayLike, y: ArrayLike, late: int = 0) -> None:
        """Learn from labelled rows.

        Parameters
        ----------
        X, y
            As for `test_then_train`.
        late : int
            The number of events scored since these rows were. `auto` uses it to correct for label delay.

        Examples
        --------
        >>> from streamgauge import learners
        >>> model = learners.create("majority")
        >>> model.learn([[0.1], [0.2], [0.3], [0.4]], [0, 0, 0, 1])
        >>> model.predict_proba([[0.5]]).tolist()
        [[0.75, 0.25]]
        """
        self._process_all(X, y, encode_late_action(late) if late else LEARN)

    def _process_all(self, X: ArrayLike, y: ArrayLike | None, action: int) -> Floats:
        rows = convert_features(X)
        labels = np.zeros(len(rows), np.int64) if y is None else convert_labels(y, len(rows))
        actions = np.empty(len(rows), np.uint8)
        actions.fill(action)  # np.full adds a microsecond to every one-event call
        return self.process(rows, labels, actions)


class KernelLearner[S](Learner):
    """A learner whose state is one NamedTuple, allocated once the feature count is known.

    The event loop receives only labels below `self.classes` and category codes that are in range. A stream
    without features is passed as one constant feature, from which the class priors can be learned.

    Parameters
    ----------
    setup : Setup
        The argument of `LearnerRecipe.build`.

    Examples
    --------
    A state may also be a single array, and `_run` may be plain Python.

    >>> class FirstClass(KernelLearner):
    ...     def _allocate(self):
    ...         return np.eye(self.classes)[0]
    ...     def _run(self, state, X, y, actions, out):
    ...         out[actions & SCORE > 0] = state
    ...         return len(X)
    >>> FirstClass(Setup()).predict_proba([[0.1]]).tolist()
    [[1.0, 0.0]]
    """

    binary_only: ClassVar[bool] = False

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.classes = setup.classes
        self.column_count = self.features = -1
        self._categorical = np.array(sorted(set(setup.categorical)), np.int64)
        self.state: S | None = None
        self._check_classes(setup.classes)

    @abstractmethod
    def _allocate(self) -> S:
        """Create the initial state for `self.features` features and `self.classes` classes."""

    @abstractmethod
    def _run(self, state: S, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
        """Run the event loop: fill the zeroed `out`, and return the number of rows processed."""

    def _make_room(self, state: S) -> S:
        """Handle an early return from `_run`, for example by growing an array."""
        raise NotImplementedError

    def _widen(self, state: S) -> S:
        """Return the state resized for `self.classes`, which has just increased."""
        raise NotImplementedError

    def check(self, X: Floats, y: Ints, actions: Flags) -> int:
        row_count, column_count = X.shape
        if column_count != self.column_count:
            self._check_column_count(column_count)
        if not row_count == len(y) == len(actions):
            raise InputError(f"X has {row_count} rows, but y has {len(y)} and actions has {len(actions)}")
        max_label, row, column = scan_input(X, y, actions, LEARN, self._categorical)
        if row >= 0:
            raise InputError(describe_invalid_value(X, y, row, column))
        if max_label < self.classes:
            return self.classes
        self._check_classes(max_label + 1)
        return max_label + 1

    def process(self, X: Floats, y: Ints, actions: Flags) -> Floats:
        required_count = self.check(X, y, actions)
        if self.state is None:
            self.column_count, self.features = X.shape[1], max(X.shape[1], 1)
            self.state = self._allocate()
        if not self.column_count:
            X = np.zeros((len(X), 1))
        if required_count == self.classes:
            return self._run_all(X, y, actions)
        learned_labels = np.where(actions & LEARN, y, 0)
        out, actions, start = np.zeros((len(X), required_count)), actions.copy(), 0
        while self.classes < required_count:
            # The first row of a new class is scored before widening, and learned after it.
            row = int(np.argmax(learned_labels >= self.classes))
            segment = slice(start, row + 1)
            actions[row] &= SCORE
            out[segment, : self.classes] += self._run_all(X[segment], y[segment], actions[segment])
            self.classes = int(y[row]) + 1
            self.state = self._widen(self.state)
            actions[row], start = LEARN, row
        out[start:] += self._run_all(X[start:], y[start:], actions[start:])
        return out

    def _run_all(self, X: Floats, y: Ints, actions: Flags) -> Floats:
        assert self.state is not None
        out = np.zeros((len(X), self.classes))
        offset = self._run(self.state, X, y, actions, out)
        while offset < len(X):
            self.state = self._make_room(self.state)
            offset += self._run(self.state, X[offset:], y[offset:], actions[offset:], out[offset:])
        return out

    def _check_column_count(self, column_count: int) -> None:
        if self.state is not None:
            raise InputError(f"X has {column_count} columns, but earlier rows had {self.column_count}")
        if column_count > MAX_FEATURES:
            raise InputError(f"X has {column_count:,} columns, but the limit is {MAX_FEATURES:,} features")
        for column in self.setup.categorical:
            if not 0 <= column < column_count:
                raise InputError(f"categorical lists column {column}, but X has {column_count} columns")

    def _check_classes(self, classes: int) -> None:
        if self.binary_only and classes > 2:
            raise Refusal("this learner supports two classes only, but the stream has more")
        if classes > MAX_CLASSES:
            raise InputError(f"a stream may have {MAX_CLASSES} classes at most, but this one has {classes:,}")
        if classes < 1:
            raise InputError(f"classes must be at least 1, but is {classes}")

    def snapshot(self) -> State:
        return self._create_snapshot(self.state)

    def _create_snapshot(self, state: S | None) -> State:
        return {"classes": self.classes, "columns": self.column_count, "state": to_state(state)}

    def restore(self, state: State) -> None:
        self.classes, self.column_count = state["classes"], state["columns"]
        self.features = max(self.column_count, 1)
        self.state = None if state["state"] is None else _load_state(self._allocate(), state["state"])


def _load_state(template: Any, stored: Any) -> Any:
    for key, field in zip(getattr(template, "stored_keys", ()), template, strict=False):
        if isinstance(field, np.ndarray) and field.dtype.names and not stored[key].dtype.names:
            # Format 1 stored these records as a plain array, with a row per field.
            rows = stored[key].reshape(len(field.dtype.names), -1)
            stored = stored | {key: rows.T.copy().view(field.dtype).ravel()}
    return from_state(template, stored)


@dataclass(frozen=True, kw_only=True)
class LearnerRecipe(ABC):
    """A learner's parameters: the fields of a subclass, a frozen dataclass, are its spec keys.

    Parameters
    ----------
    retrain : str, optional
        A detector spec. `learners.create` then replaces the model whenever its error rate rises.

    Examples
    --------
    >>> from streamgauge import learners
    >>> recipe = learners.CATALOG.parse("oob:members=5")
    >>> recipe.members, recipe.build(Setup(classes=3)).classes
    (5, 3)
    """

    retrain: str | None = None

    @abstractmethod
    def build(self, setup: Setup) -> Learner:
        """Create an untrained learner with these parameters and `setup`."""
