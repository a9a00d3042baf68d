"""The adapter for scikit-learn estimators that have `partial_fit`."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.errors import Refusal
from streamgauge.kernel import kernel
from streamgauge.learners.base import Learner, Setup
from streamgauge.learners.common.one_hot import compute_input_offsets, get_category_input
from streamgauge.learners.common.scaling import (
    Scaler,
    create_scaler,
    is_valid_value,
    standardise_value,
    update_scaler,
)
from streamgauge.learners.plugins.adapter import Adapter
from streamgauge.learners.plugins.config import PluginConfig
from streamgauge.serialization import stored_as
from streamgauge.spec import Range

_INPUTS_PER_CATEGORICAL = 32
_SCALING_HORIZON = 100_000


@dataclass(frozen=True, kw_only=True)
class SklearnConfig(PluginConfig):
    """A scikit-learn classifier with `partial_fit`: sklearn:class=sklearn.linear_model.SGDClassifier

    It is fitted on every `batch` examples. A missing value is imputed with the running mean,
    categories are one-hot, and `scale` standardises the rest. Its classes are fixed at the start.
    """

    batch: Annotated[int, Range(1, 100_000)] = 32
    scale: bool = False

    def build(self, setup: Setup) -> Learner:
        return _SklearnAdapter(setup, self)


@stored_as("scaler", "starts", "rows", "labels", "learnt")
class SklearnState(NamedTuple):
    scaler: Scaler
    starts: Ints
    rows: Floats
    labels: Ints
    example_count: Ints  # shape (1,)


class _SklearnAdapter(Adapter):
    state: SklearnState

    def __init__(self, setup: Setup, config: SklearnConfig) -> None:
        model = config.create_model(["partial_fit"], random_state=setup.seed % 2**32)
        super().__init__(setup, config.path, model)
        self.config = config

    def _allocate(self) -> SklearnState:
        scaler = create_scaler(self.features, self.setup.categorical, _SCALING_HORIZON)
        starts = compute_input_offsets(scaler.categorical, _INPUTS_PER_CATEGORICAL)
        rows, labels = np.zeros((self.config.batch, starts[-1])), np.zeros(self.config.batch, np.int64)
        return SklearnState(scaler, starts, rows, labels, np.zeros(1, np.int64))

    def _check_classes(self, classes: int) -> None:
        if classes > self.setup.classes:
            raise Refusal(f"{self.path} was created for {self.setup.classes} classes, but got {classes}")
        super()._check_classes(classes)

    def _predict_one(self, x: Floats) -> Any:
        if self.state.example_count[0] < self.config.batch:
            return ()
        # One row per call: a matrix product rounds differently as the number of rows changes.
        row = np.zeros((1, self.state.rows.shape[1]))
        _encode_row(self.state.scaler, self.state.starts, self.config.scale, False, x, row[0])
        if hasattr(self.model, "predict_proba"):
            # An undertrained model, such as naive Bayes with zero variance, divides by zero.
            with np.errstate(all="ignore"):
                probabilities = self.model.predict_proba(row)[0]
            return probabilities if np.isfinite(probabilities).all() else ()
        margins = self.model.decision_function(row).ravel()
        margins = np.concatenate([-margins, margins]) if len(margins) == 1 else margins
        return 1.0 + margins / (1.0 + np.abs(margins))

    def _learn_one(self, x: Floats, label: int) -> None:
        state = self.state
        index = state.example_count[0] % self.config.batch
        state.rows[index], state.labels[index] = 0.0, label
        _encode_row(state.scaler, state.starts, self.config.scale, True, x, state.rows[index])
        if index == self.config.batch - 1:
            self.model.partial_fit(state.rows.copy(), state.labels.copy(), classes=np.arange(self.classes))
        state.example_count[0] += 1  # last, so that a retry overwrites the same row


@kernel
def _encode_row(scaler: Scaler, starts: Ints, scale: bool, is_learning: bool, x: Floats, row: Floats) -> None:
    if is_learning:
        update_scaler(scaler, x)
    for feature in range(len(x)):
        if scaler.categorical[feature]:
            if is_valid_value(x[feature]):
                row[get_category_input(starts, feature, x[feature])] = 1.0
        elif scale:
            row[starts[feature]] = standardise_value(scaler, feature, x[feature])
        else:
            row[starts[feature]] = x[feature] if is_valid_value(x[feature]) else scaler.mean[feature]
