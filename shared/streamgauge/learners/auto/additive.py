"""An additive softmax model: a slope and a step function per numeric feature, and a weight per category.

It has no window, so it keeps improving on weak signals. It is trained by AdaGrad with forgetting.
"""

import math
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Bools, Flags, Floats, Ints
from streamgauge.kernel import inline
from streamgauge.learners.auto.binning import BIN_COUNT, BIN_WIDTH, MISSING, FeatureBins, compute_z_score
from streamgauge.learners.common.one_hot import get_category_input
from streamgauge.serialization import stored_as

_RATE = 0.12
_FORGETTING = 1e-3
_STEP_VALUE = 0.45  # slows the step functions, which have many more weights than the slopes
_MAX_CATEGORIES = 512


@stored_as("starts", "weights", "squares")
class AdditiveModel(NamedTuple):
    offsets: Ints  # each feature's first input; a numeric feature's slope is last; the intercept follows all
    weights: Floats  # [input, class]
    squared_gradients: Floats  # [input, class]: a decayed sum


class ActiveInputs(NamedTuple):
    """Scratch space: the indices and values of one event's non-zero inputs."""

    inputs: Ints
    values: Floats


def create_model(categorical: Bools, class_count: int) -> AdditiveModel:
    offsets = np.concatenate([[0], np.cumsum(np.where(categorical, _MAX_CATEGORIES, BIN_COUNT + 1))])
    return AdditiveModel(offsets, *np.zeros((2, offsets[-1] + 1, class_count)))


def create_active_inputs(feature_count: int) -> ActiveInputs:
    return ActiveInputs(np.zeros(2 * feature_count + 1, np.int64), np.zeros(2 * feature_count + 1))


@inline
def predict(
    model: AdditiveModel, bins: FeatureBins, x: Floats, codes: Flags, active: ActiveInputs, margins: Floats
) -> int:
    """Write `margins`, and return the number of active inputs."""
    inputs, values = active
    inputs[0], values[0], count = model.offsets[len(x)], 1.0, 1
    for feature in range(len(x)):
        is_present = codes[feature] != MISSING
        if bins.categorical[feature]:
            inputs[count] = get_category_input(
                model.offsets, feature, x[feature] + 1.0 if is_present else 0.0
            )
            values[count] = 1.0
        else:
            inputs[count] = model.offsets[feature] + codes[feature] // BIN_WIDTH
            values[count] = _STEP_VALUE if is_present else 1.0
            if is_present:
                count += 1
                inputs[count] = model.offsets[feature] + BIN_COUNT
                values[count] = compute_z_score(bins, feature, x[feature])
        count += 1
    for label in range(len(margins)):
        margins[label] = 0.0
    for index in range(count):
        for label in range(len(margins)):
            margins[label] += values[index] * model.weights[inputs[index], label]
    return count


@inline
def learn(
    model: AdditiveModel, active: ActiveInputs, count: int, scores: Floats, true_label: int, weight: float
) -> None:
    """`scores` is the softmax of the predicted margins."""
    rate, decay = _RATE / math.sqrt(1.0 + (len(model.offsets) - 1) / 10), 1.0 - _FORGETTING * weight
    for index in range(count):
        weights, squares = model.weights[active.inputs[index]], model.squared_gradients[active.inputs[index]]
        for label in range(len(scores)):
            gradient = weight * active.values[index] * ((label == true_label) - scores[label])
            squares[label] = decay * squares[label] + gradient * gradient + 1e-30  # avoids slow subnormals
            weights[label] += rate * gradient / math.sqrt(squares[label] + 1.0)
