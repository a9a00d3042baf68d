"""Conversion of votes and margins to class probabilities."""

import math

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import inline


@inline
def normalise_votes(votes: Floats) -> None:
    """Scale `votes` to sum to 1; if all are zero, make them uniform."""
    total = 0.0
    for label in range(len(votes)):
        total += votes[label]
    for label in range(len(votes)):
        votes[label] = votes[label] / total if total > 0.0 else 1.0 / len(votes)


@inline
def find_top_class(votes: Floats, class_count: int) -> int:
    """Return the class with the most votes; ties go to the lowest code."""
    top = 0
    for label in range(1, class_count):
        top = label if votes[label] > votes[top] else top
    return top


@inline
def find_top_two(values: Floats | Ints, floor: float) -> tuple[float, float]:
    """Return the two highest values, each at least `floor`."""
    first = second = floor
    for index in range(len(values)):
        first, second = max(first, values[index]), max(second, min(first, values[index]))
    return first, second


@inline
def apply_softmax(margins: Floats) -> None:
    top = margins[find_top_class(margins, len(margins))]
    for label in range(len(margins)):
        margins[label] = math.exp(max(margins[label] - top, -200.0))
    normalise_votes(margins)


@inline
def clear_scores(scores: Floats) -> None:
    """Zero `scores`, such as the output row of an event whose action lacks SCORE."""
    for label in range(len(scores)):
        scores[label] = 0.0
