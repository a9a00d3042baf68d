"""Safe, borderline, rare and outlier examples, classified by their five nearest neighbours.

The types are those of Napierala and Stefanowski (2016), as used on streams by Brzezinski and others (2021).
"""

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import kernel
from streamgauge.learners.common.neighbours import (
    ANY_LABEL,
    NeighbourWorkspace,
    compute_distances,
    create_workspace,
    find_nearest,
)
from streamgauge.learners.common.scaling import Scaler, update_scaler
from streamgauge.learners.common.window import Window, read_example

_MAX_EXAMPLES = 40  # per block
_NEIGHBOUR_COUNT = 5
_SAFE, _BORDERLINE, _RARE, _OUTLIER = range(4)
_TYPE_BY_POSITIVE_NEIGHBOURS = (_OUTLIER, _RARE, _BORDERLINE, _BORDERLINE, _SAFE, _SAFE)
_SCALER_STRIDE = 7  # rows


def count_types(columns: Floats, positive: Ints, scaler: Scaler) -> list[int]:
    """Fit `scaler` to the block, and count the types of an evenly spaced sample of its positives."""
    feature_count, row_count = columns.shape
    window = Window(columns[None], positive[None], np.array([row_count]), np.array([row_count - 1]))
    slots, counts = np.flatnonzero(positive), np.zeros(4, np.int64)
    workspace, feature_weights = create_workspace(row_count, _NEIGHBOUR_COUNT), np.ones(feature_count)
    _classify_examples(window, scaler, workspace, feature_weights, np.empty(feature_count), slots, counts)
    return list(counts.tolist())


@kernel
def _classify_examples(
    window: Window,
    scaler: Scaler,
    workspace: NeighbourWorkspace,
    feature_weights: Floats,
    x: Floats,
    slots: Ints,
    counts: Ints,
) -> None:
    for slot in range(0, window.size[0], _SCALER_STRIDE):
        read_example(window, 0, slot, x)
        update_scaler(scaler, x)
    example_count = min(len(slots), _MAX_EXAMPLES)
    for index in range(example_count):
        slot = slots[index * len(slots) // example_count]
        read_example(window, 0, slot, x)
        compute_distances(window, 0, x, scaler, feature_weights, workspace)
        workspace.distances[slot] = np.inf
        positive_count = 0
        for rank in range(find_nearest(window, 0, ANY_LABEL, _NEIGHBOUR_COUNT, workspace)):
            positive_count += window.labels[0, workspace.slots[rank]]
        counts[_TYPE_BY_POSITIVE_NEIGHBOURS[positive_count]] += 1
