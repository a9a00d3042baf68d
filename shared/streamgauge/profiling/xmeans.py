"""Estimates the number of spherical clusters in a set of points.

Centres are added to k-means one at a time, and k is selected by the Bayesian information criterion of a
spherical Gaussian mixture, as in X-means (Pelleg and Moore, 2000). Points are columns, so loops vectorise.
All distances are squared; `clusters` holds each point's nearest centre, and `nearest` the distance to it.
"""

import math

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import kernel, routine

_MAX_CLUSTERS = 12
_MIN_CLUSTER_SIZE = 6  # smaller clusters are not counted
_CANDIDATE_COUNT = 8
_ITERATIONS = 3
_MAX_FAILED_STEPS = 4  # centres added without a better score, after which the search stops
_PENALTY_FACTOR = 1.25  # the plain criterion tends to split clusters that are not Gaussian
_MIN_VARIANCE = 1e-4


def count_clusters(points: Floats) -> int:
    """Return the number of clusters. `points` has one row per standardised feature."""
    varying = np.ascontiguousarray(points[points.min(axis=1) < points.max(axis=1)])
    feature_count, count = varying.shape
    if count < _MIN_CLUSTER_SIZE or not feature_count:
        return int(count >= _MIN_CLUSTER_SIZE)
    centres, distances = np.zeros((_MAX_CLUSTERS, feature_count)), np.empty((_MAX_CLUSTERS, count))
    clusters, sizes = np.zeros(count, np.int64), np.zeros(_MAX_CLUSTERS, np.int64)
    return _select_cluster_count(varying, centres, distances, np.empty(count), clusters, sizes)


@kernel
def _select_cluster_count(
    points: Floats, centres: Floats, distances: Floats, nearest: Floats, clusters: Ints, sizes: Ints
) -> int:
    feature_count, count = points.shape
    best_score, best_k, cluster_count = -math.inf, 0, 1
    for k in range(1, min(_MAX_CLUSTERS, count // _MIN_CLUSTER_SIZE) + 1):
        if k > 1:
            _add_centre(points, centres[k - 1], distances[k - 1], nearest, k)
        for iteration in range(_ITERATIONS if k > 1 else 2):
            if iteration:
                _update_centres(points, centres[:k], clusters, sizes)
            _assign_points(points, centres[:k], distances, nearest, clusters, sizes)
        penalty = _PENALTY_FACTOR * k * (feature_count + 1) * math.log(count) / 2
        score = _compute_log_likelihood(distances[:k], nearest, sizes, feature_count) - penalty
        if score > best_score:
            best_score, best_k, cluster_count = score, k, 0
            for centre in range(k):
                cluster_count += sizes[centre] >= _MIN_CLUSTER_SIZE
        elif k - best_k >= _MAX_FAILED_STEPS:
            break
    return cluster_count


@routine
def _compute_distances(points: Floats, centre: Floats, out: Floats) -> None:
    for point in range(len(out)):
        out[point] = 0.0
    for feature in range(len(points)):
        row, value = points[feature], centre[feature]
        for point in range(len(out)):
            out[point] += (row[point] - value) * (row[point] - value)


@routine
def _add_centre(points: Floats, centre: Floats, distances: Floats, nearest: Floats, offset: int) -> None:
    """Set `centre` to the candidate point that most reduces the sum of `nearest`."""
    best_score, best_point = -1.0, 0
    for candidate in range(_CANDIDATE_COUNT + 1):
        point = (candidate * len(nearest) // _CANDIDATE_COUNT + offset) % len(nearest)
        if candidate == _CANDIDATE_COUNT:  # the last iteration copies the best candidate
            point = best_point
        for feature in range(len(points)):
            centre[feature] = points[feature, point]
        _compute_distances(points, centre, distances)
        gain = 0.0
        for other in range(len(nearest)):
            gain += max(nearest[other] - distances[other], 0.0)
        if gain > best_score:
            best_score, best_point = gain, point


@routine
def _assign_points(
    points: Floats, centres: Floats, distances: Floats, nearest: Floats, clusters: Ints, sizes: Ints
) -> None:
    for centre in range(len(centres)):
        sizes[centre], row = 0, distances[centre]
        _compute_distances(points, centres[centre], row)
        for point in range(len(nearest)):
            closer = (centre == 0) | (row[point] < nearest[point])
            nearest[point] = row[point] if closer else nearest[point]
            clusters[point] = centre if closer else clusters[point]
    for cluster in clusters:
        sizes[cluster] += 1


@routine
def _update_centres(points: Floats, centres: Floats, clusters: Ints, sizes: Ints) -> None:
    for centre in range(len(centres)):
        for feature in range(len(points)):
            centres[centre, feature] = 0.0
    for point in range(len(clusters)):
        weight = 1.0 / sizes[clusters[point]]
        for feature in range(len(points)):
            centres[clusters[point], feature] += weight * points[feature, point]


@routine
def _compute_log_likelihood(distances: Floats, nearest: Floats, sizes: Ints, feature_count: int) -> float:
    """Return the mixture's log-likelihood, up to a constant."""
    squares, count = 0.0, len(nearest)
    for distance in nearest:
        squares += distance
    variance = max(squares / (count * feature_count), _MIN_VARIANCE)
    total = -squares / (2 * variance) - count * feature_count * math.log(variance) / 2
    for point in range(count):
        density = 0.0
        for centre in range(len(distances)):
            excess = (distances[centre, point] - nearest[point]) / (2 * variance)
            density += sizes[centre] * math.exp(-excess) if excess < 8 else 0.0
        total += math.log(density)
    return total
