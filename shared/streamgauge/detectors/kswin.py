"""KSWIN: a Kolmogorov-Smirnov test of the latest values against a sample of the older ones.

The window stays sorted, with each value's arrival index, so that one pass both samples and tests.
"""

from itertools import count
from math import comb

from streamgauge.arrays import Floats
from streamgauge.detectors.status import DRIFT, STABLE
from streamgauge.kernel import routine
from streamgauge.rng import Rng, draw_uniform

_COUNT, SIZE = range(2)  # followed by the values, then their arrival indices


def compute_critical_gap(sample_size: int, alpha: float) -> int:
    """Return the smallest significant gap between two samples' cumulative counts above `sample_size` / 10.

    The two-sided p-value is exact, in integer arithmetic (Gnedenko and Korolyuk, 1951).
    """

    def compute_p_value(gap: int) -> float:
        reflections = range(1, sample_size // gap + 1)
        paths: int = sum((-1) ** (j + 1) * comb(2 * sample_size, sample_size - j * gap) for j in reflections)
        return 2 * paths / comb(2 * sample_size, sample_size)

    return next(gap for gap in count(sample_size // 10 + 1) if compute_p_value(gap) <= alpha)


@routine
def update(state: Floats, value: float, sample_size: float, min_gap: float, two_sided: bool, rng: Rng) -> int:
    length, now = (len(state) - SIZE) // 2, state[_COUNT]
    values, arrivals = state[SIZE : SIZE + length], state[SIZE + length :]
    state[_COUNT] += 1
    free = min(int(now), length - 1)
    while now >= length and arrivals[free] != now - length:
        free -= 1
    while free > 0 and values[free - 1] > value:
        values[free], arrivals[free] = values[free - 1], arrivals[free - 1]
        free -= 1
    while free < min(now, length - 1) and values[free + 1] < value:
        values[free], arrivals[free] = values[free + 1], arrivals[free + 1]
        free += 1
    values[free], arrivals[free] = value, now
    if now + 1 < length:
        return STABLE
    remaining_draws, remaining_old, gap, max_gap = sample_size, length - sample_size, 0.0, 0.0
    for index in range(length - 1):
        is_old = arrivals[index] <= now - sample_size
        is_drawn = is_old & (draw_uniform(rng) * remaining_old < remaining_draws)
        remaining_draws -= is_drawn
        remaining_old -= is_old
        gap += is_drawn + is_old - 1
        if values[index] != values[index + 1]:
            max_gap = max(max_gap, abs(gap) if two_sided else gap)
    return DRIFT if max_gap >= min_gap else STABLE
