"""Class imbalance handling: example weights, and the decision rule that maximises G-mean."""

from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Floats
from streamgauge.kernel import inline
from streamgauge.learners.common.probabilities import find_top_two, normalise_votes
from streamgauge.serialization import stored_as

_COUNT_HORIZON = 100.0  # in weighted examples, so counts adapt as fast as the rare class allows
_MAX_COUNT_HORIZON = 5_000.0  # examples
_PRIOR_COUNT = 0.5
_RECALL_HORIZON = 500.0
_RECALL_PRIOR = 10.0


@stored_as("counts", "tries", "hits")
class ClassWeights(NamedTuple):
    counts: Floats  # [class]: decayed with every example
    event_counts: Floats  # [class]: decayed only with the class's own examples
    correct_counts: Floats  # [class]: the correctly classified part of `event_counts`


def create_class_weights(class_count: int) -> ClassWeights:
    return ClassWeights(*np.zeros((3, class_count)))


@inline
def divide_by_recall(weights: ClassWeights, probabilities: Floats) -> None:
    """G-mean is maximised by choosing the class with the highest ratio of likelihood to recall.

    The factors change slowly and apply to all events, so they shift the threshold but not the ranking.
    """
    for label in range(len(probabilities)):
        correct_count = weights.correct_counts[label] + _RECALL_PRIOR
        probabilities[label] *= (weights.event_counts[label] + _RECALL_PRIOR) / correct_count
    normalise_votes(probabilities)


@inline
def update_counts(weights: ClassWeights, label: int, is_correct: bool) -> float:
    """Count an example, and return the target count to which the most frequent class is down-weighted."""
    weights.event_counts[label] += 1.0 - weights.event_counts[label] / _RECALL_HORIZON
    weights.correct_counts[label] += is_correct - weights.correct_counts[label] / _RECALL_HORIZON
    weights.counts[label] += 1.0
    mean_weight = compute_mean_weight(weights, _get_target_count(weights))
    decay = max(mean_weight / _COUNT_HORIZON, 1.0 / _MAX_COUNT_HORIZON)
    for other in range(len(weights.counts)):
        weights.counts[other] = max((1.0 - decay) * weights.counts[other], 1e-9)
    return _get_target_count(weights)


@inline
def _get_target_count(weights: ClassWeights) -> float:
    _, second = find_top_two(weights.counts, 0.0)
    return second + _PRIOR_COUNT


@inline
def get_weight(weights: ClassWeights, label: int, target_count: float) -> float:
    return min(1.0, target_count / _get_smoothed_count(weights, label))


@inline
def _get_smoothed_count(weights: ClassWeights, label: int) -> float:
    return float(weights.counts[label] + _PRIOR_COUNT)


@inline
def compute_mean_weight(weights: ClassWeights, target_count: float) -> float:
    weighted = total = 0.0
    for label in range(len(weights.counts)):
        weighted += weights.counts[label] * get_weight(weights, label, target_count)
        total += weights.counts[label]
    return weighted / total


@inline
def apply_priors(weights: ClassWeights, target_count: float, probabilities: Floats) -> None:
    """Convert probabilities under uniform priors to the priors of the weighted stream, used in training."""
    for label in range(len(probabilities)):
        probabilities[label] *= min(target_count, _get_smoothed_count(weights, label))
    normalise_votes(probabilities)
