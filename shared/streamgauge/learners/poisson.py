"""Poisson draws, which replace bootstrap resampling in online ensembles (Oza and Russell, 2001)."""

import math

import numpy as np

from streamgauge.arrays import Floats
from streamgauge.kernel import inline, routine
from streamgauge.rng import Rng, draw_normal, draw_uniform
from streamgauge.simd import LANES, count_true, load

_TERM_COUNT = _RATE_INDEX = 4 * LANES
_MAX_TABLE_RATE = 10.0  # at this rate, 2 draws in 100 million exceed the table
_MAX_EXACT_RATE = 100.0
_RECIPROCALS = 1 / np.arange(1, _TERM_COUNT + 1)


def create_poisson_table() -> Floats:
    """Allocate a cumulative distribution and, at `_RATE_INDEX`, its rate. Call `set_rate` before drawing."""
    return np.full(_TERM_COUNT + 1, -1.0)


@inline
def set_rate(table: Floats, rate: float) -> None:
    if rate != table[_RATE_INDEX]:
        table[_RATE_INDEX] = rate
        term, cumulative = math.exp(-rate), 0.0
        for k in range(_TERM_COUNT):
            cumulative += term
            table[k] = cumulative
            term = term * (rate * _RECIPROCALS[k]) if term > 1e-30 else 0.0


@inline
def draw_from_table(rng: Rng, table: Floats) -> float:
    """Draw at the table's rate, without data-dependent branches."""
    if table[_RATE_INDEX] > _MAX_TABLE_RATE:
        return draw_poisson(rng, table[_RATE_INDEX])
    u, k = draw_uniform(rng), 0
    for offset in range(0, _TERM_COUNT, LANES):
        k += count_true(u >= load(table, offset))
    return float(k)


@routine
def draw_poisson(rng: Rng, rate: float) -> float:
    """Draw at any rate; above `_MAX_EXACT_RATE`, from the normal approximation."""
    if rate > _MAX_EXACT_RATE:
        return max(0.0, float(np.rint(rate + math.sqrt(rate) * draw_normal(rng))))
    u, k = draw_uniform(rng), 0.0
    if u < 1.0 - rate:  # a lower bound of exp(-rate)
        return k
    term = math.exp(-rate)
    while u >= term > 0:
        u -= term
        k += 1.0
        term *= rate / k
    return k
