"""Allocation and release of nodes and leaves. Nodes are allocated in sibling pairs."""

import math

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import inline, kernel, routine
from streamgauge.learners.forest.layout import ALLOCATED, FREE_COUNT, STACK, Forest, Records
from streamgauge.rng import draw_integer
from streamgauge.simd import LANES, load, store


@kernel
def init_trees(forest: Forest) -> None:
    for member in range(len(forest.members)):
        allocate_leaf(forest, member, member)


@routine
def reset(forest: Forest, member: int) -> None:
    """Make `member` an empty tree, with the same parameters.

    Parameters
    ----------
    forest
        The forest, from the learner's state.
    member
        The index of the tree.
    """
    _release_subtree(forest, member, member)
    allocate_leaf(forest, member, member)
    forest.members[member]["leaf_count"] = 1
    reset_cursor(forest, member)


@routine
def replace(forest: Forest, member: int, successor: int) -> None:
    """Move the tree of `successor` to `member`, and leave `successor` empty. Parameters do not move.

    Parameters
    ----------
    forest
        The forest, from the learner's state.
    member
        The index of the tree.
    successor
        The index of the tree to move.
    """
    graft(forest, member, member, successor)


@routine
def graft(forest: Forest, member: int, node: int, donor: int) -> None:
    """Replace the subtree at `node` of `member` with the tree of `donor`, and leave `donor` empty.

    Parameters
    ----------
    forest
        The forest, from the learner's state.
    member
        The index of the tree.
    node
        The index of a node of `member` in `forest.nodes`.
    donor
        The index of the tree to move.
    """
    _release_subtree(forest, member, node)
    _move_node(forest.nodes, donor, node)
    forest.members[member]["leaf_count"] += forest.members[donor]["leaf_count"]
    forest.members[donor]["leaf_count"] = 1
    allocate_leaf(forest, donor, donor)
    reset_cursor(forest, member)
    reset_cursor(forest, donor)


@routine
def promote(forest: Forest, member: int, child: int) -> None:
    """Make `child`, a child of the root of `member`, the new root, and delete its sibling.

    Parameters
    ----------
    forest
        The forest, from the learner's state.
    member
        The index of the tree.
    child
        The index of that node in `forest.nodes`.
    """
    first = np.int64(forest.nodes[member]["child"])
    _release_subtree(forest, member, int(2 * first + 1 - child))
    _move_node(forest.nodes, child, member)
    release_index(forest.free_pairs, int(first))
    reset_cursor(forest, member)


@inline
def reset_cursor(forest: Forest, member: int) -> None:
    forest.cursors[member]["node"] = member
    forest.cursors[member]["bayes_class"] = -1


@inline
def is_leaf(nodes: Records, node: int) -> bool:
    return bool(nodes[node]["child"] == node)


@inline
def get_next_node(forest: Forest, node: int) -> int:
    """Return the child that the current event goes to; for a leaf, `node` itself."""
    return select_child(forest.nodes, forest.event, node)


@inline
def select_child(nodes: Records, event: Floats, node: int) -> int:
    split = nodes[node]
    value = event[split["feature"]]
    is_outside = (value < split["low"]) | (value > split["high"])
    is_right = is_outside | ((value != value) & (split["missing"] != 0))
    return int(np.int64(split["child"]) + np.int64(is_right))


@inline
def allocate_pair(forest: Forest) -> int:
    """Return the index of the first of two new nodes."""
    if forest.free_pairs[FREE_COUNT]:
        return _allocate_index(forest.free_pairs)
    return len(forest.members) + 2 * _allocate_index(forest.free_pairs)


@routine
def allocate_leaf(forest: Forest, member: int, node: int) -> None:
    """Make `node` an empty leaf that uses a random `feature_share` of the features."""
    index = _allocate_index(forest.free_leaves)
    leaf, template = forest.leaves[index], forest.leaves[0]
    for offset in range(0, len(leaf), LANES):
        store(leaf, offset, load(template, offset))
    split = forest.nodes[node]
    split["low"], split["high"], split["feature"] = -math.inf, math.inf, 0
    split["child"], split["missing"], split["leaf"] = node, 0, index
    feature_count = len(forest.columns)
    remaining_count = max(1, int(forest.members[member]["feature_share"] * feature_count + 0.5))
    if remaining_count < feature_count:
        for column in range(feature_count):
            if draw_integer(forest.rng, feature_count - column) < remaining_count:
                remaining_count -= 1
            else:
                leaf[forest.mask_offset + get_event_index(forest, column)] = math.nan


@inline
def get_event_index(forest: Forest, column: int) -> int:
    """Return a column's index in `forest.event`."""
    return column if column < forest.numeric_count else column - forest.numeric_count + forest.numeric_width


@inline
def release_index(free_list: Ints, index: int) -> None:
    free_list[STACK + free_list[FREE_COUNT]] = index
    free_list[FREE_COUNT] += 1


@inline
def _allocate_index(free_list: Ints) -> int:
    if free_list[FREE_COUNT]:
        free_list[FREE_COUNT] -= 1
        return int(free_list[STACK + free_list[FREE_COUNT]])
    free_list[ALLOCATED] += 1
    return int(free_list[ALLOCATED] - 1)


@routine
def _release_subtree(forest: Forest, member: int, root: int) -> None:
    """Release all nodes and leaves below `root`. The released pairs double as the traversal queue."""
    visited = forest.free_pairs[FREE_COUNT]
    _release_node(forest, member, root)
    while visited < forest.free_pairs[FREE_COUNT]:
        first = forest.free_pairs[STACK + visited]
        for node in range(first, first + 2):
            _release_node(forest, member, node)
        visited += 1


@inline
def _release_node(forest: Forest, member: int, node: int) -> None:
    if is_leaf(forest.nodes, node):
        release_index(forest.free_leaves, int(np.int64(forest.nodes[node]["leaf"])))
        forest.members[member]["leaf_count"] -= 1
    else:
        release_index(forest.free_pairs, int(np.int64(forest.nodes[node]["child"])))


@inline
def _move_node(nodes: Records, source: int, target: int) -> None:
    nodes[target] = nodes[source]
    if is_leaf(nodes, source):
        nodes[target]["child"] = target
