"""The variance of an AUC from its placement values (DeLong et al., 1988), and intervals based on it.

Weights are sampling weights: an event's term is scaled by its squared weight (the linearization, or sandwich,
estimator), and a class's size is its effective sample size. Scaling all weights changes nothing.
"""

import math

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import inline, kernel, routine
from streamgauge.metrics.confusion_counts import ACTUAL
from streamgauge.metrics.event_sums import compute_effective_size, get_weight
from streamgauge.metrics.score_order import Indexes

_Z = 1.959963984540054  # the 97.5% normal quantile
_PRIOR_EVENT_COUNT = 2.0
_UNOBSERVED_FRACTION = 0.125


@routine
def compute_variance(
    labels: Ints, placements: Floats, weights: Floats, rows: Indexes, class_sums: Floats, workspace: Floats
) -> float:
    """Return the variance of the weighted sum of `placements`.

    A class with one event contributes 0. `workspace` has two rows, and a column for each class.
    """
    means, corrections = workspace[0], workspace[1]
    for code in range(len(means)):
        means[code] = 0.0
    for row in rows:
        means[np.uint64(labels[row])] += get_weight(weights, row) * placements[row]
    for code in range(len(means)):
        means[code] /= class_sums[ACTUAL, code] if class_sums[ACTUAL, code] else 1.0
        corrections[code] = compute_bessel_correction(compute_effective_size(class_sums, code))
    variance = 0.0
    for row in rows:
        label = np.uint64(labels[row])
        variance += (get_weight(weights, row) * (placements[row] - means[label])) ** 2 * corrections[label]
    return variance


@kernel
def compute_bessel_correction(class_size: float) -> float:
    return class_size / max(class_size - 1, 1.0)


@inline
def _compute_null_statistics(class_sums: Floats) -> tuple[float, float]:
    """Return the variance of the AUC of random scores, and Welch's effective sample size."""
    class_count = 0
    event_count = total = cubes = 0.0
    for code in range(class_sums.shape[1]):
        class_size = compute_effective_size(class_sums, code)
        if class_size:
            event_count += class_size
            class_count += 1
            total += 1 / class_size
            cubes += 1 / class_size**3
    variance = total / 12 if class_count == 2 else (total + class_count / event_count) / (12 * class_count**2)
    return variance, total**2 / cubes


@kernel
def compute_auc_interval(auc: float, variance: float, class_sums: Floats) -> tuple[float, float]:
    """Return Wilson's 95% interval, at the sample size for which a proportion would have this variance.

    With few misranked events the variance is underestimated, and with none it is 0. It is therefore shrunk
    towards the variance for random scores.
    """
    null_variance, sample_size = _compute_null_statistics(class_sums)
    bernoulli_variance = auc * (1 - auc)
    pooled_variance = (sample_size - 1) * variance + _PRIOR_EVENT_COUNT * null_variance
    inverse_size = pooled_variance / ((sample_size - 1) * bernoulli_variance + _PRIOR_EVENT_COUNT / 4)
    shrinkage = _Z * _Z * inverse_size
    centre = auc + shrinkage / 2
    margin = math.sqrt(shrinkage * bernoulli_variance + shrinkage * shrinkage / 4)
    low, high = (centre - margin) / (1 + shrinkage), (centre + margin) / (1 + shrinkage)
    return max(0.0, min(auc, low)), min(1.0, max(auc, high))


@kernel
def compute_paired_error(
    labels: Ints, differences: Floats, weights: Floats, rows: Indexes, class_sums: Floats, workspace: Floats
) -> tuple[float, float]:
    """Return the standard error of an AUC difference and its degrees of freedom.

    `differences` are those of the two models' placement values.
    """
    degrees_of_freedom = _compute_null_statistics(class_sums)[1] - 1
    # A few positives may by chance include none on which the models disagree. The variance therefore allows
    # for a fraction of one, scaled by the disagreement on all events; this decays with the squared count.
    disagreement = 0.0
    for row in rows:
        disagreement += get_weight(weights, row) * abs(differences[row])
    allowance = _UNOBSERVED_FRACTION * disagreement / (degrees_of_freedom + 1) ** 2
    variance = compute_variance(labels, differences, weights, rows, class_sums, workspace) + allowance
    return math.sqrt(variance), degrees_of_freedom
