"""Class ratio and label noise, for every generator.

The generator draws class 1 with the clean prior computed here, which noise then changes to `minority`.
"""

from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.rng import Rng, draw_integer, draw_uniform
from streamgauge.streams.synthetic.schedule import StagePositions, interpolate, seek_rng

NATURAL_PRIOR = -1.0  # sentinel: keep the concept's own class distribution


class LabelModel(NamedTuple):
    """`minority` and `noise` have a value for each stage."""

    minority: Floats
    noise: Floats
    is_flip: bool  # True: every label has the same error probability. False: equal error counts per class
    key: Rng

    def compute_clean_priors(self, stages: StagePositions) -> Floats:
        """Return each event's probability of class 1 before noise."""
        out = np.empty(len(stages.progress))
        _compute_clean_priors(self.minority, self.noise, self.is_flip, *stages, out)
        return out

    def add_noise(self, positions: Ints, stages: StagePositions, class_count: int, y: Ints) -> None:
        if self.noise.any():
            _add_noise(*self, self.key.copy(), positions, *stages, class_count, y)


@inline
def _interpolate_stages(values: Floats, before: int, after: int, progress: float) -> float:
    return interpolate(values[before], values[after], progress)


@kernel
def _compute_clean_priors(
    minority: Floats, noise: Floats, is_flip: bool, before: Ints, after: Ints, progress: Floats, out: Floats
) -> None:
    for row in range(len(out)):
        prior = _interpolate_stages(minority, before[row], after[row], progress[row])
        if is_flip and prior != NATURAL_PRIOR:
            rate = _interpolate_stages(noise, before[row], after[row], progress[row])
            prior = (prior - rate) / (1.0 - 2.0 * rate)
        out[row] = prior


@kernel
def _add_noise(
    minority: Floats,
    noise: Floats,
    is_flip: bool,
    key: Rng,
    rng: Rng,
    positions: Ints,
    before: Ints,
    after: Ints,
    progress: Floats,
    class_count: int,
    y: Ints,
) -> None:
    for row in range(len(y)):
        prior = _interpolate_stages(minority, before[row], after[row], progress[row])
        rate = _interpolate_stages(noise, before[row], after[row], progress[row])
        seek_rng(rng, key, positions[row])
        u = draw_uniform(rng)
        if u >= rate:
            continue
        if prior != NATURAL_PRIOR and not is_flip:
            class_prior = prior if y[row] == 1 else 1.0 - prior
            if u * class_prior >= rate * min(prior, 1.0 - prior):
                continue
        if prior != NATURAL_PRIOR and y[row] != 1:
            y[row] = 1
        else:
            y[row] = (y[row] + 1 + draw_integer(rng, class_count - 1)) % class_count
