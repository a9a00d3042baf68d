"""The stacking model: a softmax over the three base models, with an extended Kalman filter update.

Each class has its own weights, and a row of inputs that compare it with the best other class. The covariance
decays towards its prior, so that the weights keep adapting.
"""

import math
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Floats
from streamgauge.kernel import inline
from streamgauge.learners.auto.neighbour_features import DISTANCE_COUNT, LATEST, MEAN, NEAREST, RECENT
from streamgauge.learners.common.probabilities import find_top_two
from streamgauge.serialization import stored_as
from streamgauge.simd import LANES, broadcast, load, store, sum_lanes

# Indices in a class's input vector. `OWN` and `_OTHER` each start a run of `DISTANCE_COUNT` log-distances: to
# the class's own examples, and to those of the nearest other class.
_INTERCEPT, TREES, ADDITIVE, OWN = range(4)
_OTHER = OWN + DISTANCE_COUNT
_DISTANCE_HINGES = _OTHER + DISTANCE_COUNT
_TREES_HINGE = _DISTANCE_HINGES + 4
INPUT_COUNT = 2 * LANES  # all are in use

_PRIOR = {TREES: 0.5, ADDITIVE: 0.5, OWN + NEAREST: -0.1, OWN + MEAN: -0.3}
_PRIOR_VARIANCE = 0.2
_RELAXATION = 3e-4
_MIN_CURVATURE = 0.01
_MAX_MARGIN = 10.0


@stored_as("weights", "covariance")
class Stacker(NamedTuple):
    weights: Floats  # [class, input]
    covariance: Floats  # [class, input, input]


def create_stacker(class_count: int) -> Stacker:
    prior = [_PRIOR.get(index, 0.0) for index in range(INPUT_COUNT)]
    covariance = _PRIOR_VARIANCE * np.eye(INPUT_COUNT)
    return Stacker(np.tile(prior, (class_count, 1)), np.tile(covariance, (class_count, 1, 1)))


@inline
def set_margin_inputs(inputs: Floats, column: int, margins: Floats) -> None:
    """Set `inputs[:, column]` to each class's margin minus the highest margin of the other classes."""
    first, second = find_top_two(margins, -math.inf)
    for label in range(len(margins)):
        difference = margins[label] - (second if margins[label] == first else first)
        inputs[label, column] = 0.5 * max(-_MAX_MARGIN, min(difference, _MAX_MARGIN))


@inline
def set_distance_inputs(inputs: Floats) -> None:
    """Derive the other-class distances and the hinge features from each class's own distances."""
    for index in range(DISTANCE_COUNT):
        first = second = 2.0  # greater than any log-distance
        for label in range(len(inputs)):
            own = inputs[label, OWN + index]
            first, second = min(first, own), min(second, max(first, own))
        for label in range(len(inputs)):
            inputs[label, _OTHER + index] = second if inputs[label, OWN + index] == first else first
    # Hinge features: a very close example is strong evidence but its absence is weak, which is nonlinear.
    for label in range(len(inputs)):
        row = inputs[label]
        row[_DISTANCE_HINGES] = max(0.0, row[_OTHER + NEAREST] - row[OWN + LATEST] + 0.3)
        row[_DISTANCE_HINGES + 1] = max(0.0, row[_OTHER + NEAREST] - row[OWN + RECENT] + 0.3)
        row[_DISTANCE_HINGES + 2] = max(0.0, row[_OTHER + MEAN] - row[OWN + NEAREST] - 0.5)
        row[_DISTANCE_HINGES + 3] = max(0.0, row[OWN + MEAN] - row[OWN + NEAREST] - 0.5)


@inline
def predict(stacker: Stacker, inputs: Floats, margins: Floats) -> None:
    for label in range(len(margins)):
        row, weights = inputs[label], stacker.weights[label]
        row[_INTERCEPT], row[_TREES_HINGE] = 1.0, max(0.0, row[TREES])
        margins[label] = sum_lanes(load(row, 0) * load(weights, 0) + load(row, LANES) * load(weights, LANES))


@inline
def learn(
    stacker: Stacker, inputs: Floats, scores: Floats, true_label: int, weight: float, gain: Floats
) -> None:
    """`scores` is the softmax of the predicted margins; `gain` is scratch space."""
    relaxation = _RELAXATION * weight
    for label in range(len(scores)):
        row, weights, covariance = inputs[label], stacker.weights[label], stacker.covariance[label]
        low = high = broadcast(0.0)
        for index in range(INPUT_COUNT):
            low += load(covariance[index], 0) * row[index]
            high += load(covariance[index], LANES) * row[index]
        store(gain, 0, low)
        store(gain, LANES, high)
        # Doubled, because the other class's weights take the opposite step.
        curvature = 2.0 * weight * max(scores[label] * (1.0 - scores[label]), _MIN_CURVATURE)
        damping = 1.0 / (1.0 + curvature * sum_lanes(low * load(row, 0) + high * load(row, LANES)))
        step, shrinkage = damping * weight * ((label == true_label) - scores[label]), damping * curvature
        for index in range(INPUT_COUNT):
            weights[index] += step * gain[index]
            cells = covariance[index]
            store(cells, 0, (load(cells, 0) - low * gain[index] * shrinkage) * (1.0 - relaxation))
            store(cells, LANES, (load(cells, LANES) - high * gain[index] * shrinkage) * (1.0 - relaxation))
        for index in range(INPUT_COUNT):
            covariance[index, index] += relaxation * _PRIOR_VARIANCE
