"""Each member's loss over the latest examples, from which chunk ensembles weight their members.

The window slides, so at the end of a chunk of the same length it covers exactly that chunk.
"""

from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import inline
from streamgauge.limits import MAX_CLASSES
from streamgauge.serialization import stored_as

EPSILON = 1e-9  # keeps weights finite; far above the rounding error of the running totals


@stored_as("losses", "totals", "judged", "labels", "class_counts", "position")
class MemberLosses(NamedTuple):
    values: Floats  # [position, member]
    totals: Floats  # [member]
    counts: Floats  # [member]: the number of losses in its total
    labels: Ints  # [position]; -1 before the first
    class_counts: Floats
    position: Ints  # scalar: the position of the current example


def create_member_losses(member_count: int, length: int) -> MemberLosses:
    values, labels = np.zeros((length, member_count)), np.full(length, -1)
    totals, counts = np.zeros((2, member_count))
    return MemberLosses(values, totals, counts, labels, np.zeros(MAX_CLASSES), np.zeros(1, np.int64))


@inline
def record_loss(losses: MemberLosses, member: int, loss: float) -> None:
    losses.totals[member] += loss - losses.values[losses.position[0], member]
    losses.values[losses.position[0], member] = loss
    losses.counts[member] = min(losses.counts[member] + 1.0, len(losses.labels))


@inline
def advance_window(losses: MemberLosses, label: int) -> bool:
    """Advance past the current example, and return whether it completed a chunk."""
    position: int = losses.position[0]
    if losses.labels[position] >= 0:
        losses.class_counts[losses.labels[position]] -= 1.0
    losses.class_counts[label] += 1.0
    losses.labels[position] = label
    ended = position + 1 == len(losses.labels)
    losses.position[0] = 0 if ended else position + 1
    return ended


@inline
def clear_losses(losses: MemberLosses, member: int) -> None:
    losses.totals[member] = losses.counts[member] = 0.0
    for position in range(len(losses.labels)):
        losses.values[position, member] = 0.0


@inline
def get_mean_loss(losses: MemberLosses, member: int) -> float:
    """Return 0 for a member with no recorded loss."""
    return float(max(losses.totals[member], 0.0) / max(losses.counts[member], 1.0))


@inline
def compute_random_mse(losses: MemberLosses, class_count: int) -> float:
    """Return the mean squared error of predicting the class priors of a full window."""
    error = 0.0
    for label in range(class_count):
        prior = losses.class_counts[label] / len(losses.labels)
        error += prior * (1.0 - prior) ** 2
    return error


@inline
def find_worst_member(losses: MemberLosses, member_count: int) -> int:
    worst = 1
    for member in range(2, member_count + 1):
        worst = member if get_mean_loss(losses, member) > get_mean_loss(losses, worst) else worst
    return worst
