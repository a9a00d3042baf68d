"""A fixed number of boosted trees over codes, and their summed margins for every buffered example."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import inline, routine
from streamgauge.learners.auto.example_buffer import ExampleBuffer, get_used_slots
from streamgauge.serialization import stored_as

TREE_COUNT = 48
DEPTH = 6
LEAF_COUNT = 1 << DEPTH
_ROUTE_ALIGNMENT = 128  # bytes; a partial vector would be routed one example at a time

# Trees are complete, with node 1 as the root. From node n an event goes to 2n + 1 if (code - low) mod 256 is
# at most `width`, and otherwise to 2n. The wrap-around lets the missing code join either side.
SPLIT = np.dtype([("feature", "u2"), ("low", "u1"), ("width", "u1")])


@stored_as("tests", "values", "margins", "gains")
class BoostedTrees(NamedTuple):
    splits: NDArray[Any]  # [tree, node]
    values: Floats  # [tree, class, leaf]
    margins: Floats  # [example's class, class, slot]
    gains: Floats  # [feature]: the decayed sum of its split gains


def create_trees(buffer: ExampleBuffer) -> BoostedTrees:
    class_count, feature_count, capacity = buffer.window.columns.shape
    values = np.zeros((TREE_COUNT, class_count, LEAF_COUNT))
    margins = np.zeros((class_count, class_count, capacity))
    return BoostedTrees(np.zeros((TREE_COUNT, LEAF_COUNT), SPLIT), values, margins, np.zeros(feature_count))


@inline
def goes_right(split: Any, code: int) -> bool:
    return bool(np.uint8(code - split["low"]) <= split["width"])


@inline
def predict(trees: BoostedTrees, codes: Flags, nodes: Ints, margins: Floats) -> None:
    """Descend all trees level by level, so that loads overlap. Unsigned indices skip wrap-around checks."""
    for tree in range(TREE_COUNT):
        nodes[tree] = 1
    for _ in range(DEPTH):
        for tree in range(TREE_COUNT):
            split = trees.splits[tree, np.uint64(nodes[tree])]
            nodes[tree] = 2 * nodes[tree] + goes_right(split, codes[split["feature"]])
    for label in range(len(margins)):
        margin = 0.0
        for tree in range(TREE_COUNT):
            margin += trees.values[tree, label, np.uint64(nodes[tree] - LEAF_COUNT)]
        margins[label] = margin


@routine
def add_to_margins(trees: BoostedTrees, tree: int, sign: float, buffer: ExampleBuffer, routes: Flags) -> None:
    """Evaluate every node on every example: on bytes, this is much faster than following paths."""
    for label in range(len(buffer.codes)):
        slot_count = get_used_slots(buffer, label)
        nodes = routes[: -(-slot_count // _ROUTE_ALIGNMENT) * _ROUTE_ALIGNMENT]
        for slot in range(len(nodes)):
            nodes[slot] = 1
        for node in range(1, LEAF_COUNT):
            split = trees.splits[tree, node]
            column, low, width = buffer.codes[label, split["feature"]], split["low"], split["width"]
            parent, left = np.uint8(node), np.uint8(2 * node)
            for slot in range(len(nodes)):
                child = np.uint8(left + (np.uint8(column[slot] - low) <= width))
                nodes[slot] = child if nodes[slot] == parent else nodes[slot]
        for output in range(len(buffer.codes)):
            margins, values = trees.margins[label, output], trees.values[tree, output]
            for slot in range(slot_count):
                margins[slot] += sign * values[nodes[slot] & (LEAF_COUNT - 1)]
