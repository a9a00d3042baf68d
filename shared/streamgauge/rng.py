"""Random numbers for kernels: SplitMix64 (Steele, Lea and Flood, 2014), with its state in a uint64 array."""

import math

import numpy as np
from numpy.typing import NDArray

from streamgauge.kernel import inline

Rng = NDArray[np.uint64]


def create_rng(seed: int, domain: int = 0) -> Rng:
    """Create a generator. Generators with the same `seed` and different `domain` values are independent."""
    return np.random.SeedSequence([seed % 2**64, domain]).generate_state(1, np.uint64).astype(np.uint64)


@inline
def draw_bits(rng: Rng) -> np.uint64:
    rng[0] += np.uint64(0x9E3779B97F4A7C15)
    z = rng[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.uint64(z ^ (z >> np.uint64(31)))


@inline
def draw_uniform(rng: Rng) -> float:
    """Draw from [0, 1)."""
    return float(np.int64(draw_bits(rng) >> np.uint64(11))) * 2.0**-53


@inline
def draw_integer(rng: Rng, bound: int) -> int:
    return int(draw_uniform(rng) * bound)


@inline
def draw_normal(rng: Rng) -> float:
    return math.sqrt(-2.0 * math.log(1.0 - draw_uniform(rng))) * math.cos(2.0 * math.pi * draw_uniform(rng))
