"""Sorts events by score, about twice as fast as `argsort`.

Each row index replaces the low bits of its score, so a plain SIMD sort of integers orders the rows. An
insertion sort then corrects the scores that differ only in those bits.
"""

import numpy as np
from numpy.typing import NDArray

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import kernel

Indexes = NDArray[np.uint64]  # unsigned, so that a kernel does not check for a negative index

_MAX_MOVES_PER_ROW = 8
_MAGNITUDE_BITS = (1 << 63) - 1


def sort_rows(scores: Floats, first_column: int, column_count: int) -> Indexes:
    """Return the rows in arrival order, and then in stable ascending order of each of these columns."""
    keys, index_mask = (
        np.empty((column_count + 1, len(scores)), np.int64),
        (1 << len(scores).bit_length()) - 1,
    )
    _pack_keys(scores, first_column, index_mask, keys)
    keys[1:].sort()
    orders = keys.view(np.uint64)
    if not _unpack_keys(scores, first_column, index_mask, orders):
        orders[1:] = scores.T[first_column : first_column + column_count].argsort(stable=True)
    return orders


@kernel
def _pack_keys(scores: Floats, first_column: int, index_mask: int, keys: Ints) -> None:
    for row in range(len(scores)):
        keys[0, row] = row
        for index in range(1, len(keys)):
            bits = np.float64(scores[row, first_column + index - 1] + 0.0).view(np.int64)  # -0.0 becomes 0.0
            keys[index, row] = (bits ^ (bits >> 63) & _MAGNITUDE_BITS) & ~index_mask | row


@kernel
def _unpack_keys(scores: Floats, first_column: int, index_mask: int, orders: Indexes) -> bool:
    """Return False if the insertion sort would take more than linear time."""
    remaining_moves = _MAX_MOVES_PER_ROW * len(scores)
    for index in range(1, len(orders)):
        order, column = orders[index], scores[:, first_column + index - 1]
        for end in range(len(order)):
            row, position = order[end] & np.uint64(index_mask), end
            while position and column[order[position - 1]] > column[row]:
                order[position] = order[position - 1]
                position -= 1
            order[position] = row
            remaining_moves -= end - position
            if remaining_moves < 0:
                return False
    return True
