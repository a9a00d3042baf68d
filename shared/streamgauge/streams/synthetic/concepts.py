"""The classic generators' rules, and the one loop that draws from them.

A concept is a parameter vector. During an incremental drift, a rule with continuous parameters interpolates
two vectors. With the other rules, the new concept applies to a growing part of the first feature's range.
Each rule takes `u`, the uniform variate of that feature, writes the features to `x`, and returns the label.
"""

import math

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import inline, kernel, routine
from streamgauge.rng import Rng, draw_integer, draw_normal, draw_uniform
from streamgauge.streams.synthetic.labels import NATURAL_PRIOR
from streamgauge.streams.synthetic.schedule import interpolate

SEA, HYPERPLANE, RBF, STAGGER, SINE, AGRAWAL, TREE = range(7)
MAX_ATTEMPTS = 1_000_000
LEAF = -1
SLOTS_PER_CENTRE = 16  # the mean number of entries per centre in rbf's sampling table


@kernel
def draw_events(
    rule: int,
    table: Floats,
    rows: Ints,
    categories: Floats,
    class_count: int,
    rng: Rng,
    source_stages: Ints,
    target_stages: Ints,
    progresses: Floats,
    priors: Floats,
    X: Floats,
    y: Ints,
) -> int:
    """Return the number of events drawn, fewer if sampling fails. `rows` maps stages to rows of `table`."""
    for event in range(len(y)):
        old, new = table[rows[source_stages[event]]], table[rows[target_stages[event]]]
        progress, is_natural = progresses[event], priors[event] == NATURAL_PRIOR
        needs_positive = not is_natural and draw_uniform(rng) < priors[event]
        x, attempt_count = X[event], 0
        while True:
            u = draw_uniform(rng)
            active = new if u < progress else old
            if rule == SEA:
                label = _draw_sea(interpolate(old[0], new[0], progress), u, rng, x)
            elif rule == HYPERPLANE:
                label = _draw_hyperplane(old, new, progress, u, rng, x)
            elif rule == RBF:
                label = _draw_rbf(old, new, progress, u, rng, x) % class_count
            elif rule == STAGGER:
                label = _draw_stagger(int(active[0]), u, rng, x)
            elif rule == SINE:
                label = _draw_sine(int(active[0]), u, rng, x)
            elif rule == AGRAWAL:
                label = _draw_agrawal(int(active[0]), active[1], u, rng, x)
            else:
                label = _draw_tree(active, categories, u, rng, x)
            if is_natural or (label == 1) == needs_positive:
                break
            attempt_count += 1
            if attempt_count == MAX_ATTEMPTS:
                return event
        y[event] = label
    return len(y)


@inline
def _draw_sea(threshold: float, u: float, rng: Rng, x: Floats) -> int:
    x[0], x[1], x[2] = 10.0 * u, 10.0 * draw_uniform(rng), 10.0 * draw_uniform(rng)
    return int(x[0] + x[1] > threshold)


@inline
def _draw_hyperplane(old: Floats, new: Floats, progress: float, u: float, rng: Rng, x: Floats) -> int:
    margin = 0.0
    for feature in range(len(x)):
        value = draw_uniform(rng) if feature else u
        x[feature] = value
        margin += interpolate(old[feature], new[feature], progress) * (value - 0.5)
    return int(margin >= 0.0)


@inline
def _draw_rbf(old: Floats, new: Floats, progress: float, u: float, rng: Rng, x: Floats) -> int:
    """Return the sampled centre. A concept is a sampling table, then each centre's scale and position."""
    slot_count = len(old) // (SLOTS_PER_CENTRE + 1 + len(x)) * SLOTS_PER_CENTRE
    active = new if draw_uniform(rng) < progress else old
    centre = int(active[int(u * slot_count)])
    offset, squares, length = slot_count + centre * (1 + len(x)), 1e-300, draw_normal(rng)
    for feature in range(len(x)):
        step = 2.0 * draw_uniform(rng) - 1.0
        x[feature] = step
        squares += step * step
    scale = length * interpolate(old[offset], new[offset], progress) / math.sqrt(squares)
    start, end = old[offset + 1 :], new[offset + 1 :]
    for feature in range(len(x)):
        x[feature] = interpolate(start[feature], end[feature], progress) + scale * x[feature]
    return centre


@inline
def _draw_stagger(concept: int, u: float, rng: Rng, x: Floats) -> int:
    size, colour, shape = int(3.0 * u), draw_integer(rng, 3), draw_integer(rng, 3)
    x[0], x[1], x[2] = size, colour, shape
    if concept == 1:
        return int((size == 0) & (colour == 0))
    return int((colour == 1) | (shape == 0) if concept == 2 else size > 0)


@inline
def _draw_sine(concept: int, u: float, rng: Rng, x: Floats) -> int:
    x[0], x[1] = u, draw_uniform(rng)
    curve = math.sin(u) if concept <= 2 else 0.5 + 0.3 * math.sin(3.0 * math.pi * u)
    return int((x[1] < curve) == (concept % 2 == 1))


@routine
def _draw_agrawal(concept: int, perturbation: float, u: float, rng: Rng, x: Floats) -> int:
    x[0] = 20_000.0 + 130_000.0 * u
    x[1] = (10_000.0 + 65_000.0 * draw_uniform(rng)) * (x[0] < 75_000.0)
    x[2], x[3] = 20 + draw_integer(rng, 61), draw_integer(rng, 5)
    x[4], x[5] = draw_integer(rng, 20), draw_integer(rng, 9)
    house = 100_000.0 * (9.0 - x[5])
    x[6], x[7] = house * (0.5 + draw_uniform(rng)), 1 + draw_integer(rng, 30)
    x[8] = 500_000.0 * draw_uniform(rng)
    label = _is_in_group_a(concept, x)
    if perturbation > 0.0:
        x[0] = _perturb_value(x[0], 20_000.0, 150_000.0, perturbation, rng)
        x[1] = _perturb_value(x[1], 10_000.0, 75_000.0, perturbation, rng) * (x[1] > 0.0)
        x[2] = int(_perturb_value(x[2], 20.0, 80.0, perturbation, rng) + 0.5)
        x[6] = _perturb_value(x[6], 0.5 * house, 1.5 * house, perturbation, rng)
        x[7] = int(_perturb_value(x[7], 1.0, 30.0, perturbation, rng) + 0.5)
        x[8] = _perturb_value(x[8], 0.0, 500_000.0, perturbation, rng)
    return int(label)


@inline
def _perturb_value(value: float, low: float, high: float, perturbation: float, rng: Rng) -> float:
    return min(max(value + (2.0 * draw_uniform(rng) - 1.0) * perturbation * (high - low), low), high)


@inline
def _is_in_group_a(concept: int, x: Floats) -> bool:
    """The paper's ten functions. The first six have a band of values for each of three age groups."""
    salary, commission, age, education = float(x[0]), float(x[1]), float(x[2]), float(x[3])
    house, years, loan = float(x[6]), float(x[7]), float(x[8])
    group = int(age >= 40.0) + int(age >= 60.0)
    is_educated = (education >= group) & (education <= (1.0, 3.0, 4.0)[group])
    band_centre = (75_000.0, 100_000.0, 50_000.0)[group]
    if concept == 1:
        return group != 1
    if concept == 2:
        return abs(salary - band_centre) <= 25_000.0
    if concept == 3:
        return is_educated
    if concept == 4:
        middle = (50_000.0, 75_000.0, 75_000.0)[group] if is_educated else band_centre
        return abs(salary - middle) <= 25_000.0
    if concept == 5:
        is_in_band = abs(salary - band_centre) <= 25_000.0
        middle = (2e5, 3e5, 4e5)[group] if is_in_band else (3e5, 4e5, 2e5)[group]
        return abs(loan - middle) <= 100_000.0
    if concept == 6:
        return abs(salary + commission - band_centre) <= 25_000.0
    income = 2.0 * (salary + commission) / 3.0
    if concept == 7:
        return income - loan / 5.0 > 20_000.0
    income -= 5_000.0 * education
    if concept == 8:
        return income > 20_000.0
    if concept == 9:
        return income - loan / 5.0 > 10_000.0
    return income + house * max(years - 20.0, 0.0) / 50.0 > 10_000.0


@inline
def _draw_tree(nodes: Floats, categories: Floats, u: float, rng: Rng, x: Floats) -> int:
    """A node is (LEAF, class) or (feature, offset); the child's index is floor(x[feature] + offset)."""
    for feature in range(len(x)):
        value = draw_uniform(rng) if feature else u
        x[feature] = np.floor(value * categories[feature]) if categories[feature] else value
    offset = np.uint64(0)  # unsigned, which avoids Numba's check for negative indices
    while nodes[offset] != LEAF:
        offset = np.uint64(2 * int(x[np.uint64(int(nodes[offset]))] + nodes[offset + np.uint64(1)]))
    return int(nodes[offset + np.uint64(1)])
