"""Importance sampling of a tree's training set, by the other trees' class-balanced error.

Each example is weighted by its inverse inclusion probability, so sample sums estimate buffer sums.
"""

import math
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import inline, routine
from streamgauge.learners.auto.example_buffer import ExampleBuffer, get_used_slots
from streamgauge.learners.common.probabilities import find_top_two
from streamgauge.rng import Rng, draw_uniform

MAX_ROWS = 2048
_MIN_ERROR = 0.02


class TrainingSample(NamedTuple):
    labels: Ints  # [row]
    slots: Ints
    weights: Floats
    probabilities: Floats  # [class, row]: from the trees' margins
    denominators: Floats  # [row]: of the softmax
    errors: Floats  # [class, slot]: each buffered example's weighted error


def create_sample(buffer: ExampleBuffer) -> TrainingSample:
    labels, slots = np.zeros((2, MAX_ROWS + 1), np.int64)  # `draw_sample` writes one row past the last
    probabilities = np.zeros((len(buffer.times), MAX_ROWS))
    weights, denominators = np.zeros((2, MAX_ROWS))
    return TrainingSample(labels, slots, weights, probabilities, denominators, np.zeros(buffer.times.shape))


@routine
def draw_sample(sample: TrainingSample, buffer: ExampleBuffer, margins: Floats, rng: Rng) -> int:
    """Fill `sample`, and return its row count."""
    sizes = buffer.window.size
    first, second = find_top_two(sizes, 1)
    class_weight, total = math.sqrt(first * second), 0.0
    for label in range(len(sizes)):
        total += _compute_errors(sample.errors[label], buffer, label, margins[label], class_weight)

    # Branchless systematic sampling: each example is written to the next row, which advances if selected.
    step, row_count = total / MAX_ROWS, 0
    remainder = step * draw_uniform(rng)
    for label in range(len(sizes)):
        for slot in range(get_used_slots(buffer, label)):
            remainder -= min(sample.errors[label, slot], step)
            sample.labels[row_count], sample.slots[row_count] = label, slot
            is_selected = (remainder < 0) & (row_count < MAX_ROWS)
            remainder += step if is_selected else 0.0
            row_count += is_selected

    for row in range(row_count):
        label, slot = sample.labels[row], sample.slots[row]
        sample.weights[row] = class_weight / sizes[label] * max(1.0, step / sample.errors[label, slot])
    _set_probabilities(sample, margins, row_count)
    return row_count


@inline
def _set_probabilities(sample: TrainingSample, margins: Floats, row_count: int) -> None:
    """Compute the softmax in separate loops over the rows, so that they vectorise."""
    denominators = sample.denominators[:row_count]
    for row in range(row_count):
        denominators[row] = 0.0
    for other in range(len(margins)):
        probabilities = sample.probabilities[other]
        for row in range(row_count):
            label, slot = np.uint64(sample.labels[row]), np.uint64(sample.slots[row])
            probabilities[row] = margins[label, other, slot] - margins[label, label, slot]
        for row in range(row_count):
            probabilities[row] = _approximate_exp(probabilities[row])
            denominators[row] += probabilities[row]
    for other in range(len(margins)):
        for row in range(row_count):
            sample.probabilities[other, row] /= denominators[row]


@inline
def _compute_errors(
    errors: Floats, buffer: ExampleBuffer, label: int, margins: Floats, class_weight: float
) -> float:
    """Write the weighted error of each example of a class to `errors`, and return their sum."""
    slots = get_used_slots(buffer, label)
    newest, size = buffer.window.newest_slot[label], buffer.window.size[label]
    for slot in range(slots):
        errors[slot] = 0.0
    for other in range(len(margins)):
        for slot in range(slots):
            errors[slot] += _approximate_exp(margins[other, slot] - margins[label, slot])
    weight, total = class_weight / max(size, 1), 0.0
    for slot in range(slots):
        age = newest - slot + (len(errors) if slot > newest else 0)
        errors[slot] = weight * (_MIN_ERROR + 1.0 - 1.0 / errors[slot]) if age < size else 0.0
    for slot in range(slots):
        total += errors[slot]
    return total


@inline
def _approximate_exp(exponent: float) -> float:
    """Less accurate than `math.exp`, but vectorisable."""
    value = 1.0 + max(-20.0, min(exponent, 20.0)) / 64
    for _ in range(6):
        value *= value
    return value
