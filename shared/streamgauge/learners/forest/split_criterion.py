"""Split criterion: the information gain in nats, summed over the events in which the feature is present.

As in C4.5, missing values thus contribute no gain. Otherwise a rarely present feature would be overrated.
"""

import math

from streamgauge import simd
from streamgauge.arrays import Floats
from streamgauge.kernel import inline, routine
from streamgauge.learners.forest import layout
from streamgauge.learners.forest.layout import CARDINALITY, CLASS_WEIGHTS, HIGH, LOW, SLOTS, Forest
from streamgauge.learners.forest.leaf import get_gaussian_offset
from streamgauge.simd import LANES, Vector, broadcast, get_lane, load, log, maximum, minimum, where

THRESHOLD_COUNT = 10
MIN_BRANCH_FRACTION = 0.01


@inline
def find_best_thresholds(forest: Forest, leaf: Floats, feature: int) -> tuple[Vector, Vector, Vector]:
    """For `LANES` features from `feature`, return the best gain, its threshold and the non-missing weight."""
    low, high, total, total_terms = broadcast(math.inf), broadcast(-math.inf), broadcast(0.0), broadcast(0.0)
    for label in range(forest.class_count):
        offset = get_gaussian_offset(forest, label, feature)
        low, high = minimum(load(leaf, offset + LOW), low), maximum(load(leaf, offset + HIGH), high)
        weights = load(leaf, offset + layout.WEIGHT)
        total, total_terms = total + weights, total_terms + weights * log(weights)
    best, best_threshold = broadcast(math.inf), broadcast(0.0)
    for step in range(1, THRESHOLD_COUNT + 1):
        threshold = low + (high - low) * (step / (THRESHOLD_COUNT + 1))
        left_total, right_total, terms = broadcast(0.0), broadcast(0.0), broadcast(0.0)
        for label in range(forest.class_count):
            if leaf[CLASS_WEIGHTS + label] > 0:
                offset = get_gaussian_offset(forest, label, feature)
                left, right = estimate_split_weights(leaf, offset, threshold)
                left_total, right_total = left_total + left, right_total + right
                terms += left * log(left) + right * log(right)
        entropy = _compute_entropy(left_total, right_total, terms)
        best, best_threshold = minimum(entropy, best), where(entropy < best, threshold, best_threshold)
    return total * log(total) - total_terms - best, best_threshold, total


@inline
def estimate_split_weights(leaf: Floats, offset: int, threshold: Vector) -> tuple[Vector, Vector]:
    """Estimate one class's weight at or below `threshold`, and above it."""
    mean, precision = load(leaf, offset + layout.MEAN), load(leaf, offset + layout.PRECISION)
    fraction = _compute_normal_cdf((threshold - mean) * simd.sqrt(2.0 * precision))
    fraction = where(threshold >= load(leaf, offset + HIGH), 1.0, fraction)
    fraction = where(threshold < load(leaf, offset + LOW), 0.0, fraction)
    weights = load(leaf, offset + layout.WEIGHT)
    return weights * fraction, weights * (1.0 - fraction)


@inline
def _compute_normal_cdf(z: Vector) -> Vector:
    """Within 1.5e-7: Abramowitz and Stegun, formula 26.2.19."""
    x = minimum(maximum(z, 0.0 - z), 40.0)
    high_terms = 0.0000380036 + x * (0.0000488906 + x * 0.0000053830)
    power = 1.0 + x * (0.0498673470 + x * (0.0211410061 + x * (0.0032776263 + x * high_terms)))
    for _ in range(4):
        power *= power
    tail = 0.5 / power
    return where(z < 0.0, tail, 1.0 - tail)


@inline
def _compute_entropy(left_total: Vector, right_total: Vector, terms: Vector) -> Vector:
    """Return the split's entropy, summed over events. `terms` is the sum of w log w by side and class."""
    total = left_total + right_total
    entropy = left_total * log(left_total) + right_total * log(right_total) - terms
    return where(minimum(left_total, right_total) > MIN_BRANCH_FRACTION * total, entropy, math.inf)


@routine
def find_best_category_split(
    leaf: Floats, table: int, class_count: int, max_branches: int
) -> tuple[float, int, int, float]:
    """Return the best gain, branch count, one-vs-rest slot (-1: multiway) and non-missing weight."""
    cardinality, present_count, total, total_terms = 0, 0, 0.0, broadcast(0.0)
    for label in range(class_count):
        cardinality = max(cardinality, int(leaf[table + CARDINALITY * class_count + label]))
        weight = _get_class_weight(leaf, table, class_count, label)
        if weight > 0:
            present_count, total = present_count + 1, total + weight
            total_terms += weight * log(broadcast(weight))
    entropy_before = get_lane(total * log(broadcast(total)) - total_terms, 0)
    best, best_slot = math.inf, 0
    multiway_entropy, branches, large_branches = 0.0, 0, 0
    for first in range(0, cardinality, LANES):
        left_total = right_total = left_terms = right_terms = broadcast(0.0)
        for label in range(class_count):
            if leaf[table + CARDINALITY * class_count + label] > 0:
                left = broadcast(0.0)
                for slot in range(first, min(first + LANES, cardinality)):
                    weight = leaf[table + (SLOTS + slot) * class_count + label]
                    left = simd.replace_lane(left, slot - first, weight)
                right = maximum(_get_class_weight(leaf, table, class_count, label) - left, 0.0)
                left_total, right_total = left_total + left, right_total + right
                left_terms, right_terms = left_terms + left * log(left), right_terms + right * log(right)
        entropy = _compute_entropy(left_total, right_total, left_terms + right_terms)
        for slot in range(first, min(first + LANES, cardinality)):
            if get_lane(entropy, slot - first) < best:
                best, best_slot = get_lane(entropy, slot - first), slot
        multiway_entropy += simd.sum_lanes(left_total * log(left_total) - left_terms)
        branches += simd.count_true(left_total > 0.0)
        large_branches += simd.count_true(left_total > MIN_BRANCH_FRACTION * total)
    # Miller's (1955) correction: each extra branch lowers the measured entropy by chance alone.
    corrected = multiway_entropy + (branches - 2) * (present_count - 1) / 2
    if 2 < branches <= max_branches and large_branches >= 2 and corrected < best:
        return entropy_before - corrected, branches, -1, total
    return entropy_before - best, 2, best_slot, total


@inline
def _get_class_weight(leaf: Floats, table: int, class_count: int, label: int) -> float:
    offset = table + label
    return float(leaf[offset + layout.DENOMINATOR * class_count] - leaf[offset + CARDINALITY * class_count])
