"""The learner that `create` returns: any model, with its spec and input columns recorded and checked."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.errors import InputError
from streamgauge.feature_matrix import FeatureMatrix
from streamgauge.learners.base import Learner, LearnerRecipe, Setup
from streamgauge.learners.plugins.guard import GuardedConfig, GuardOptions
from streamgauge.learners.validation import get_column_names, reorder_columns
from streamgauge.serialization import State
from streamgauge.spec import Registry, get_defaults, split_spec
lazy from streamgauge.learners.retraining import RetrainingLearner

_METADATA_KEY = "learner_metadata"
_UNNAMED_TYPES = (np.ndarray, FeatureMatrix, list)

type Columns = tuple[int, ...] | None  # None: to be read from the first input


class ManagedLearner(Learner):
    """Wraps the learner that a spec names. Other attributes are read from that learner."""

    def __init__(self, catalog: Registry[LearnerRecipe], spec: str, setup: Setup, infer_types: bool) -> None:
        self._catalog, self._spec, self._setup = catalog, spec, setup
        self._identity = _normalise_spec(spec, catalog.parse(spec))
        self._learner = self._build_learner(setup.categorical)
        self._categorical = self._initial_categorical = None if infer_types else setup.categorical
        self._feature_names: list[str] | None = None

    def __getattr__(self, name: str) -> Any:
        # Not `self._learner`, which would recurse while an instance is being copied or unpickled.
        return getattr(object.__getattribute__(self, "_learner"), name)

    def check(self, X: Floats, y: Ints, actions: Flags) -> int:
        return self._get_learner(self._get_categorical(X)).check(np.asarray(X), y, actions)

    def process(self, X: Floats, y: Ints, actions: Flags) -> Floats:
        if type(X) is np.ndarray and self._categorical is not None:
            return self._learner.process(X, y, actions)
        return self._run_on_learner(
            self._get_categorical(X), lambda model: model.process(np.asarray(X), y, actions)
        )

    def _process_all(self, X: ArrayLike, y: ArrayLike | None, action: int) -> Floats:
        if type(X) in _UNNAMED_TYPES and self._categorical is not None:
            return self._learner._process_all(X, y, action)
        names, expected = get_column_names(X), self._feature_names
        rows = reorder_columns(X, names, expected) if names and expected and names != expected else X
        scores = self._run_on_learner(
            self._get_categorical(X), lambda model: model._process_all(rows, y, action)
        )
        self._feature_names = expected or names
        return scores

    def snapshot(self) -> State:
        metadata = {
            "spec": self._identity,
            "categorical": None if self._categorical is None else list(self._categorical),
            "feature_names": self._feature_names and list(self._feature_names),
        }
        return {**self._learner.snapshot(), _METADATA_KEY: metadata}

    def restore(self, state: State) -> None:
        state = dict(state)
        # A format 1 snapshot has no metadata.
        default = {"spec": self._identity, "categorical": self._setup.categorical, "feature_names": None}
        metadata = state.pop(_METADATA_KEY, default)
        if (spec := metadata["spec"]) != self._identity:
            raise InputError(f"the snapshot is of learner {spec!r}, but this learner is {self._identity!r}")
        stored = metadata["categorical"]
        categorical = self._initial_categorical if stored is None else tuple(stored)
        self._run_on_learner(categorical, lambda model: model.restore(state))
        self._feature_names = metadata["feature_names"]

    def _get_categorical(self, X: ArrayLike) -> tuple[int, ...]:
        if self._categorical is not None:
            return self._categorical
        return X.categorical if isinstance(X, FeatureMatrix) else ()

    def _run_on_learner[T](self, categorical: Columns, operation: Callable[[Learner], T]) -> T:
        """Run `operation` on a learner with these categorical columns, and adopt both if it succeeds."""
        learner = self._get_learner(categorical)
        result = operation(learner)
        self._learner, self._categorical = learner, categorical
        return result

    def _get_learner(self, categorical: Columns) -> Learner:
        if (categorical or ()) == (self._categorical or ()):
            return self._learner
        return self._build_learner(categorical or ())

    def _build_learner(self, categorical: tuple[int, ...]) -> Learner:
        recipe, setup = self._catalog.parse(self._spec), replace(self._setup, categorical=categorical)
        if recipe.retrain is None:
            return recipe.build(setup)
        return RetrainingLearner(recipe, recipe.retrain, setup)


def _normalise_spec(spec: str, recipe: LearnerRecipe) -> str:
    """Return the name and the sorted parameters that determine a model and differ from their defaults."""
    config = recipe.config if isinstance(recipe, GuardedConfig) else recipe
    (name, texts), defaults = split_spec(spec), get_defaults(config)
    parameters = []
    for key in sorted(texts.keys() - get_defaults(GuardOptions).keys()):
        if key not in defaults:  # a plug-in's class or keyword
            parameters.append(f"{key}={texts[key]}")
        elif (value := getattr(config, key)) != defaults[key]:
            parameters.append(f"{key}={value}")
    return f"{name}:{','.join(parameters)}" if parameters else name
