"""The difficulty-factor model: class 1 is drawn from clusters, class 0 from the rest of the cube [-1, 1].

Brzezinski, Minku, Pewinski, Stefanowski and Szumaczuk, 2021. A cluster is an ellipsoid, or for the published
streams the five-dimensional rounded box that the authors' program drew. Those streams fix the random
generator, and the order in which its numbers are used.
"""

import math
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import inline, kernel, routine
from streamgauge.serialization import stored_as
from streamgauge.streams.synthetic.schedule import interpolate

SAFE, BORDERLINE, RARE, OUTLIER = range(4)
CORE, BORDER, MARGIN = range(3)  # zones: a cluster's radii plus 0, 1 or 2 border widths
PUBLISHED_FEATURES = 5
MAX_ATTEMPTS = 2_000_000

MULTIPLIER, MASK = 0x5DEECE66D, 2**48 - 1
_MULTIPLIER_SQUARED, _TWO_STEP_INCREMENT = MULTIPLIER**2 & MASK, 11 * MULTIPLIER + 11


class ClusterModel(NamedTuple):
    published: bool
    radii: Floats  # zone, cluster, feature
    inverse_squares: Floats  # of the radii
    bounds: Floats  # zone, cluster: the fifth power of the longest radius
    cluster_weights: Floats  # cumulative
    layouts: Floats  # stage, cluster, feature: the centres
    type_weights: Floats  # stage, type
    centres: Floats  # at the current position
    weights: Floats  # of the example types at the current position; cumulative


@stored_as("rng", "rare_count", "last_rare")
class ClusterCursor(NamedTuple):
    rng: Ints
    rare_count: Ints
    last_rare: Floats


def create_model(
    published: bool, radii: Floats, borders: Floats, layouts: Floats, type_weights: Floats
) -> ClusterModel:
    zones = radii + np.arange(3.0)[:, None, None] * borders[:, None]
    geometry = zones, zones**-2, zones.max(axis=2) ** PUBLISHED_FEATURES, np.cumsum(radii.sum(axis=1))
    return ClusterModel(published, *geometry, layouts, type_weights, np.empty_like(radii), np.empty(4))


@inline
def advance_lcg(state: int) -> tuple[int, float]:
    """The generator that `java.util.Random` specifies. The two steps per value are computed independently."""
    first = (state * MULTIPLIER + 11) & MASK
    second = (state * _MULTIPLIER_SQUARED + _TWO_STEP_INCREMENT) & MASK
    return second, (((first >> 22) << 27) + (second >> 21)) * 2.0**-53


@inline
def _draw_uniform(rng: Ints) -> float:
    rng[0], value = advance_lcg(rng[0])
    return value


@inline
def sum_fifth_powers(x: Floats, centre: Floats) -> float:
    total = 0.0
    for feature in range(PUBLISHED_FEATURES):
        offset = abs(x[feature] - centre[feature])
        total += (offset * offset) * (offset * offset) * offset
    return total


@routine
def compute_inverse_square_extent(x: Floats, centre: Floats, inverse_squares: Floats) -> float:
    """Return a published cluster's extent towards `x`, to the power -2; NaN in the cones that it excludes."""
    first, second = (x[0] - centre[0]) ** 2, (x[1] - centre[1]) ** 2
    result = interpolate(inverse_squares[0], inverse_squares[1], second / (first + second))
    squares = first + 2.0 * second
    for feature in range(2, PUBLISHED_FEATURES):
        square = (x[feature] - centre[feature]) ** 2
        if square > squares:
            return math.nan
        result = interpolate(result, inverse_squares[feature], square / squares)
        squares += square
    return result


@inline
def _is_inside(model: ClusterModel, zone: int, cluster: int, x: Floats) -> bool:
    centre, inverse_squares = model.centres[cluster], model.inverse_squares[zone, cluster]
    if model.published:
        # Both sides of "distance < extent" are raised to the tenth power, which needs no roots.
        powers = sum_fifth_powers(x, centre)
        if powers >= model.bounds[zone, cluster]:
            return False
        inverse = compute_inverse_square_extent(x, centre, inverse_squares)
        return (powers * inverse * inverse) ** 2 * inverse < 1.0
    total = 0.0
    for feature in range(len(x)):
        total += (x[feature] - centre[feature]) ** 2 * inverse_squares[feature]
    return total < 1.0


@routine
def _draw_outside(model: ClusterModel, zone: int, rng: Ints, x: Floats) -> bool:
    state = rng[0]
    for _ in range(MAX_ATTEMPTS):
        for feature in range(len(x)):
            state, value = advance_lcg(state)
            x[feature] = 2.0 * value - 1.0
        for cluster in range(len(model.centres)):
            if _is_inside(model, zone, cluster, x):
                break
        else:
            rng[0] = state
            return True
    return False


@routine
def _draw_inside(model: ClusterModel, zone: int, cluster: int, rng: Ints, x: Floats) -> bool:
    """Draw `x` from the cluster's core, or from the border around it."""
    centre, radii, state = model.centres[cluster], model.radii[zone, cluster], rng[0]
    for _ in range(MAX_ATTEMPTS):
        if model.published:
            for feature in range(PUBLISHED_FEATURES):
                state, value = advance_lcg(state)
                x[feature] = centre[feature] + (radii[feature] if zone == CORE else 1.0) * (2.0 * value - 1.0)
        else:
            state = _draw_in_ellipsoid(centre, radii, state, x)
        if _is_inside(model, zone, cluster, x) and (zone == CORE or not _is_inside(model, CORE, cluster, x)):
            rng[0] = state
            return True
    return False


@routine
def _draw_in_ellipsoid(centre: Floats, radii: Floats, state: int, x: Floats) -> int:
    """Draw `x` directly: in high dimensions, rejection sampling from the bounding box rarely succeeds."""
    squares, feature = 0.0, 0
    while feature < len(x):
        # Marsaglia's polar method.
        state, u = advance_lcg(state)
        state, v = advance_lcg(state)
        u, v = 2.0 * u - 1.0, 2.0 * v - 1.0
        square = u * u + v * v
        if 0.0 < square < 1.0:
            x[feature] = u * math.sqrt(-2.0 * math.log(square) / square)
            squares += x[feature] * x[feature]
            feature += 1
    state, value = advance_lcg(state)
    scale = math.pow(value, 1.0 / len(x)) / math.sqrt(squares)
    for feature in range(len(x)):
        x[feature] = centre[feature] + radii[feature] * scale * x[feature]
    return state


@inline
def _draw_index(cumulative: Floats, rng: Ints) -> int:
    threshold, index = _draw_uniform(rng) * cumulative[-1], 0
    for candidate in range(len(cumulative) - 1):
        index += cumulative[candidate] <= threshold
    return index


@routine
def _draw_rare(model: ClusterModel, zone: int, cursor: ClusterCursor, x: Floats) -> bool:
    """Rare examples form groups of three: an outlier, then two small random steps from it."""
    if cursor.rare_count[0] % 3 == 0:
        if not _draw_outside(model, zone, cursor.rng, x):
            return False
    else:
        for feature in range(len(x)):
            x[feature] = cursor.last_rare[feature] + 0.02 * _draw_uniform(cursor.rng)
    for feature in range(len(x)):
        cursor.last_rare[feature] = x[feature]
    cursor.rare_count[0] += 1
    return True


@kernel
def draw_events(
    model: ClusterModel,
    cursor: ClusterCursor,
    layouts: tuple[Ints, Ints, Floats],
    types: tuple[Ints, Ints, Floats],
    priors: Floats,
    X: Floats,
    y: Ints,
) -> int:
    """Return the count drawn, fewer if sampling fails. `layouts` and `types` are stage positions."""
    last_position = (-1, -1, 0.0)
    for event in range(len(y)):
        position = (layouts[0][event], layouts[1][event], layouts[2][event])
        if position != last_position:
            last_position = position
            old, new = model.layouts[position[0]], model.layouts[position[1]]
            for cluster in range(old.shape[0]):
                for j in range(old.shape[1]):
                    model.centres[cluster, j] = interpolate(old[cluster, j], new[cluster, j], position[2])
        y[event] = _draw_uniform(cursor.rng) < priors[event]
        example_type, cluster = OUTLIER, 0
        if y[event]:
            old, new, total = model.type_weights[types[0][event]], model.type_weights[types[1][event]], 0.0
            for index in range(4):
                total += interpolate(old[index], new[index], types[2][event])
                model.weights[index] = total
            cluster = _draw_index(model.cluster_weights, cursor.rng)
            example_type = _draw_index(model.weights, cursor.rng)
        excluded_zone = MARGIN if y[event] else CORE
        if example_type == OUTLIER:
            is_drawn = _draw_outside(model, excluded_zone, cursor.rng, X[event])
        elif example_type == RARE:
            is_drawn = _draw_rare(model, excluded_zone, cursor, X[event])
        else:
            is_drawn = _draw_inside(
                model, CORE if example_type == SAFE else BORDER, cluster, cursor.rng, X[event]
            )
        if not is_drawn:
            return event
    return len(y)


@kernel
def fill_uniform(rng: Ints, out: Floats) -> None:
    for index in range(len(out)):
        out[index] = _draw_uniform(rng)


@kernel
def draw_centre(
    rng: Ints, extent: Floats, centres: Floats, scales: tuple[Floats, Floats], gaps: Floats, x: Floats
) -> bool:
    """Draw a published centre within `extent` of the origin, clear of each of `centres`.

    Per centre, `scales` holds the two clusters' inverse square radii, and `gaps` their summed border widths.
    """
    for _ in range(MAX_ATTEMPTS):
        for feature in range(PUBLISHED_FEATURES):
            x[feature] = (2.0 * _draw_uniform(rng) - 1.0) * extent[feature]
        for other in range(len(centres)):
            centre, min_distance = centres[other], gaps[other]
            min_distance += 1.0 / math.sqrt(compute_inverse_square_extent(x, centre, scales[0][other]))
            min_distance += 1.0 / math.sqrt(compute_inverse_square_extent(x, centre, scales[1][other]))
            if min_distance**PUBLISHED_FEATURES > sum_fifth_powers(x, centre):
                break
        else:
            return True
    return False
