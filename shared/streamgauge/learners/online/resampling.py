"""Poisson resampling, at rates derived from time-decayed class sizes (Wang, Minku and Yao, 2015)."""

from typing import Annotated

import numpy as np

from streamgauge.arrays import Floats
from streamgauge.kernel import inline
from streamgauge.learners.forest.layout import Forest
from streamgauge.learners.forest.tree import learn
from streamgauge.learners.poisson import draw_from_table
from streamgauge.rng import Rng
from streamgauge.spec import Range

Rate = Annotated[float, Range(0, 1000, open=True)]

UNIFORM, OVERSAMPLE, UNDERSAMPLE = range(3)

_ABSENT_SIZE = 1e-4  # with more than two classes, a smaller class does not set the undersampling rate
_MIN_SIZE = 1e-30  # arithmetic on denormal numbers is slow


@inline
def learn_resampled(
    forest: Forest, first: int, end: int, label: int, rng: Rng, poisson_table: Floats
) -> None:
    """Train each member in `range(first, end)` on the current event, with its own Poisson weight."""
    for member in range(first, end):
        weight = draw_from_table(rng, poisson_table)
        if weight > 0:
            learn(forest, member, label, weight)


def create_class_sizes(class_count: int) -> Floats:
    return np.full(class_count, 1 / class_count)


@inline
def update_class_sizes(sizes: Floats, label: int, decay: float) -> None:
    """The horizon grows with the class count; otherwise the sizes of many classes would be too noisy."""
    rate = (1.0 - decay) * min(1.0, 2 / len(sizes))
    for other in range(len(sizes)):
        sizes[other] = max(sizes[other] * (1.0 - rate), _MIN_SIZE) + rate * (other == label)


@inline
def compute_rate(sizes: Floats, label: int, sampling: int) -> float:
    """Return the rate that oversamples `label` to the largest class, or undersamples it to the smallest."""
    largest = smallest = sizes[label]
    for other in range(len(sizes)):
        largest = max(largest, sizes[other])
        if len(sizes) == 2 or sizes[other] > _ABSENT_SIZE:
            smallest = min(smallest, sizes[other])
    return float((largest if sampling == OVERSAMPLE else smallest) / sizes[label])
