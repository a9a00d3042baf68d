"""Leaf statistics, and naive Bayes predictions from them."""

import math

from streamgauge import simd
from streamgauge.arrays import Floats
from streamgauge.kernel import inline
from streamgauge.learners.forest import layout
from streamgauge.learners.forest.layout import (
    CLASS_WEIGHTS,
    MAX_FEATURE_COST,
    MAX_PRECISION,
    PRECISION,
    Forest,
)
from streamgauge.simd import LANES, Vector, broadcast, load, log, maximum, minimum, store, where

_LOG_PI = math.log(math.pi)
_FACTORS_PER_LOG = 16  # a product of this many weights cannot overflow
_UNSEEN_DENOMINATOR = 1e15  # for a class that has had no value of a categorical feature
_MAX_EXACT_LOG_ODDS = 16.0


@inline
def get_gaussian_offset(forest: Forest, label: int, feature: int) -> int:
    """Return the offset in a leaf of one class's Gaussians for `LANES` features from `feature`."""
    return forest.gaussian_offset + (label * forest.numeric_width + feature) * layout.GAUSSIAN_FIELDS


@inline
def update_statistics(forest: Forest, leaf: Floats, label: int, weight: float) -> None:
    leaf[layout.TOTAL_WEIGHT] += weight
    leaf[CLASS_WEIGHTS + label] += weight
    top = int(leaf[layout.MAJORITY_CLASS])
    margin = leaf[CLASS_WEIGHTS + label] - leaf[CLASS_WEIGHTS + top]
    leaf[layout.MAJORITY_CLASS] = label if (margin > 0) | ((margin == 0) & (label < top)) else top
    for feature in range(0, forest.numeric_width, LANES):
        values = load(forest.event, feature) + load(leaf, forest.mask_offset + feature)
        _update_gaussians(leaf, get_gaussian_offset(forest, label, feature), values, weight)
    for column in range(forest.numeric_count, len(forest.columns)):
        code = _get_slot(forest, leaf, column)
        table = forest.columns[column]["table"] + label
        slots = float(forest.columns[column]["slots"])
        # Branchless for speed: a missing value adds 0 to the row of zeros.
        present = code < slots
        added, cardinality = weight * present, leaf[table + layout.CARDINALITY * forest.class_count]
        new_cardinality = code + 1.0 if code >= cardinality else cardinality
        leaf[table + (layout.SLOTS + int(code if present else slots)) * forest.class_count] += added
        leaf[table + layout.CARDINALITY * forest.class_count] = new_cardinality
        leaf[table + layout.DENOMINATOR * forest.class_count] += added + (new_cardinality - cardinality)


@inline
def _update_gaussians(leaf: Floats, offset: int, values: Vector, weight: float) -> None:
    """Apply West's weighted form of Welford's update, and recompute the terms used in scoring."""
    present = values == values
    added = where(present, weight, 0.0)
    weights = load(leaf, offset + layout.WEIGHT) + added
    rate = where(present, added / weights, 0.0)
    mean = load(leaf, offset + layout.MEAN)
    deviation = where(present, values - mean, 0.0)
    squares = load(leaf, offset + layout.SQUARES) + deviation * deviation * (added - added * rate)
    has_variance = (squares > 0.0) & (weights > 1.0)
    precision = minimum(where(has_variance, (weights - 1.0) / (squares + squares), math.inf), MAX_PRECISION)
    cost = where(has_variance, 0.5 * (_LOG_PI - log(precision)), where(weights > 0.0, 0.0, MAX_FEATURE_COST))
    store(leaf, offset + layout.MEAN, mean + deviation * rate)
    store(leaf, offset + PRECISION, precision)
    store(leaf, offset + layout.LOG_NORMALISER, cost)
    store(leaf, offset + layout.WEIGHT, weights)
    store(leaf, offset + layout.SQUARES, squares)
    store(leaf, offset + layout.LOW, minimum(values, load(leaf, offset + layout.LOW)))
    store(leaf, offset + layout.HIGH, maximum(values, load(leaf, offset + layout.HIGH)))


@inline
def _get_slot(forest: Forest, leaf: Floats, column: int) -> float:
    """Return the event's category slot, or NaN if the value is missing or masked in this leaf."""
    offset = column - forest.numeric_count + forest.numeric_width
    return float(forest.event[offset] + leaf[forest.mask_offset + offset])


@inline
def compute_log_likelihoods(forest: Forest, leaf: Floats, scores: Floats) -> int:
    """Write each class's joint log-likelihood to `scores`, and return the best class (lowest on a tie)."""
    for first in range(0, forest.class_count, LANES):
        store(scores, first, _compute_categorical_terms(forest, leaf, first))
    best, best_score = 0, -math.inf
    for label in range(forest.class_count):
        score = -math.inf
        if leaf[CLASS_WEIGHTS + label] > 0:
            costs = broadcast(0.0)
            for feature in range(0, forest.numeric_width, LANES):
                offset = get_gaussian_offset(forest, label, feature)
                values = load(forest.event, feature) + load(leaf, forest.mask_offset + feature)
                deviation = values - load(leaf, offset + layout.MEAN)
                cost = minimum(deviation * deviation * load(leaf, offset + PRECISION), MAX_FEATURE_COST)
                costs += where(values == values, cost + load(leaf, offset + layout.LOG_NORMALISER), 0.0)
            score = scores[label] - simd.sum_lanes(costs)
        scores[label] = score
        best = label if score > best_score else best
        best_score = max(score, best_score)
    return best


@inline
def _compute_categorical_terms(forest: Forest, leaf: Floats, first: int) -> Vector:
    """Return log prior plus categorical log-likelihood, for a class per lane; excess lanes are undefined."""
    logs, numerator, denominator = broadcast(0.0), broadcast(1.0), broadcast(1.0)
    # A vector load would stall until the previous event's scalar store to these weights retired.
    for label in range(first, min(first + LANES, forest.class_count)):
        numerator = simd.replace_lane(numerator, label - first, leaf[CLASS_WEIGHTS + label])
    if forest.numeric_count == len(forest.columns):
        return log(numerator)
    for column in range(forest.numeric_count, len(forest.columns)):
        code = _get_slot(forest, leaf, column)
        table = forest.columns[column]["table"] + first
        slots = float(forest.columns[column]["slots"])
        class_total = load(leaf, table + layout.DENOMINATOR * forest.class_count)
        row = layout.SLOTS + int(code if code < slots else slots)
        numerator *= load(leaf, table + row * forest.class_count) + 1.0
        class_total = where(class_total > 0.0, class_total, _UNSEEN_DENOMINATOR)
        denominator *= where(broadcast(code) >= 0.0, class_total, 1.0)
        if (column - forest.numeric_count) % _FACTORS_PER_LOG == _FACTORS_PER_LOG - 1:
            logs, numerator, denominator = logs + log(numerator / denominator), broadcast(1.0), broadcast(1.0)
    return logs + log(numerator / denominator)


@inline
def normalise_likelihoods(votes: Floats, class_count: int, best: int) -> None:
    """Convert log-likelihoods to probabilities in place."""
    if class_count == 2:
        votes[0], votes[1] = invert_log_odds(votes[1] - votes[0])
        return
    top, total = votes[best], 0.0
    for label in range(class_count):
        votes[label] = _compute_odds(top - votes[label])
    for label in range(class_count):
        total += votes[label]
    scale = 1.0 / total
    for label in range(class_count):
        votes[label] *= scale


@inline
def invert_log_odds(log_odds: float) -> tuple[float, float]:
    """Return the probabilities of two classes, given the log-odds of the second."""
    odds = _compute_odds(abs(log_odds))
    best = 1.0 / (1.0 + odds)
    return odds * best if log_odds > 0 else best, best if log_odds > 0 else odds * best


@inline
def _compute_odds(deficit: float) -> float:
    """Return exp(-deficit), except that below 1e-7 the result falls only as 1 / deficit.

    Wide data gives log-odds in the hundreds. Exact probabilities would round to 0 or 1, and tie in a ranking.
    """
    exact = min(deficit, _MAX_EXACT_LOG_ODDS)
    x = exact * (1 / 128)
    xx = x * x
    growth = 1.0 + x + xx * (1 / 2 + x * (1 / 6)) + xx * xx * (1 / 24 + x * (1 / 120))
    for _ in range(7):
        growth *= growth
    return 1.0 / (growth * (1.0 + (deficit - exact)))
