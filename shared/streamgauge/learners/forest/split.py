"""Split decisions by the Hoeffding bound, and leaf splitting."""

import math

import numpy as np

from streamgauge.arrays import Floats
from streamgauge.kernel import inline, routine
from streamgauge.learners.forest import layout, pool, split_criterion
from streamgauge.learners.forest.layout import (
    ALLOCATED,
    CLASS_WEIGHTS,
    FREE_COUNT,
    SLOTS,
    TOTAL_WEIGHT,
    Forest,
)
from streamgauge.learners.forest.leaf import get_gaussian_offset
from streamgauge.simd import LANES, broadcast, get_lane


@inline
def count_free_leaves(forest: Forest) -> int:
    return int(len(forest.leaves) - forest.free_leaves[ALLOCATED] + forest.free_leaves[FREE_COUNT])


@routine
def attempt_split(forest: Forest, member: int, node: int) -> None:
    """Split `node`, the leaf that the current event has reached, if the Hoeffding bound allows."""
    tree, leaf = forest.members[member], forest.leaves[forest.nodes[node]["leaf"]]
    present_count, max_label = 0, 0
    for label in range(forest.class_count):
        if leaf[CLASS_WEIGHTS + label] > 0:
            present_count, max_label = present_count + 1, label
    max_branches = _get_max_branches(forest, member)
    if present_count < 2 or max_branches < 2:
        return

    best, second, best_column, best_value, best_branches = -math.inf, 0.0, 0, 0.0, 2
    gains, thresholds, weights, max_weight = broadcast(0.0), broadcast(0.0), broadcast(0.0), 0.0
    for column in range(len(forest.columns)):
        if column < forest.numeric_count:
            offset = column % LANES
            if offset == 0:
                gains, thresholds, weights = split_criterion.find_best_thresholds(forest, leaf, column)
            gain, branches = get_lane(gains, offset), 2
            value, weight = get_lane(thresholds, offset), get_lane(weights, offset)
        else:
            table = int(np.int64(forest.columns[column]["table"]))
            gain, branches, slot, weight = split_criterion.find_best_category_split(
                leaf, table, forest.class_count, max_branches
            )
            value = float(slot)
        max_weight, second = max(max_weight, weight), max(second, min(best, gain))
        if gain > best:
            best, best_column, best_value, best_branches = gain, column, value, branches

    bound = math.log2(max_label + 1) * math.sqrt(-math.log(tree["delta"]) / (2 * leaf[TOTAL_WEIGHT]))
    gain_difference = (best - second) / (max_weight * math.log(2))
    if best > -math.inf and (gain_difference > bound or bound < tree["tie"]):
        if count_free_leaves(forest) <= best_branches:
            raise RuntimeError("the learner made more splits for one row than its forest has members")
        _split_leaf(forest, member, node, best_column, best_value, best_branches)


@inline
def _get_max_branches(forest: Forest, member: int) -> int:
    """Return the most branches that the depth, leaf and memory limits allow at the current event's leaf."""
    tree, node, depth = forest.members[member], member, 0
    while not pool.is_leaf(forest.nodes, node):
        node, depth = pool.get_next_node(forest, node), depth + 1
    max_leaves = min(tree["max_leaves"], layout.MAX_TREE_BYTES // (8 * forest.leaves.shape[1]))
    return int(min(layout.MAX_BRANCHES, max_leaves - tree["leaf_count"] + 1, tree["max_depth"] - depth + 1))


@routine
def _split_leaf(forest: Forest, member: int, node: int, column: int, value: float, branches: int) -> None:
    """A multiway split is a chain of binary splits, each of which separates the heaviest remaining slot."""
    parent_index = np.int64(forest.nodes[node]["leaf"])
    parent, class_count = forest.leaves[parent_index], forest.class_count
    table = int(np.int64(forest.columns[column]["table"]))
    for link in range(branches - 1):
        if link:
            pool.release_index(forest.free_leaves, int(np.int64(forest.nodes[node]["leaf"])))
        first = pool.allocate_pair(forest)
        for child in range(first, first + 2):
            pool.allocate_leaf(forest, member, child)
        left = forest.leaves[forest.nodes[first]["leaf"]]
        right = forest.leaves[forest.nodes[first + 1]["leaf"]]
        split = forest.nodes[node]
        if column < forest.numeric_count:
            split["low"], split["high"] = -math.inf, value
            for label in range(class_count):
                offset = get_gaussian_offset(forest, label, column - column % LANES)
                below, above = split_criterion.estimate_split_weights(parent, offset, broadcast(value))
                left[CLASS_WEIGHTS + label] = get_lane(below, column % LANES)
                right[CLASS_WEIGHTS + label] = get_lane(above, column % LANES)
        else:
            slot = int(value) if value >= 0 else _find_heaviest_slot(forest, parent, column)
            split["low"], split["high"] = slot, slot
            for label in range(class_count):
                offset = table + (SLOTS + slot) * class_count + label
                left[CLASS_WEIGHTS + label], parent[offset] = parent[offset], 0.0
                for other in range(forest.columns[column]["slots"]):
                    other_offset = table + (SLOTS + np.int64(other)) * class_count + label
                    right[CLASS_WEIGHTS + label] += parent[other_offset]
        _init_header(left, class_count)
        _init_header(right, class_count)
        split["feature"], split["child"] = pool.get_event_index(forest, column), first
        split["missing"] = right[TOTAL_WEIGHT] > left[TOTAL_WEIGHT]
        node = first + 1
    pool.release_index(forest.free_leaves, int(parent_index))
    forest.members[member]["leaf_count"] += branches - 1


@inline
def _find_heaviest_slot(forest: Forest, leaf: Floats, column: int) -> int:
    heaviest, max_weight = 0, 0.0
    for slot in range(np.int64(forest.columns[column]["slots"])):
        weight = 0.0
        for label in range(forest.class_count):
            weight += leaf[forest.columns[column]["table"] + (SLOTS + slot) * forest.class_count + label]
        if weight > max_weight:
            heaviest, max_weight = slot, weight
    return heaviest


@inline
def _init_header(leaf: Floats, class_count: int) -> None:
    """Complete the header of a new leaf from its class weights."""
    for label in range(class_count):
        leaf[TOTAL_WEIGHT] += leaf[CLASS_WEIGHTS + label]
        if leaf[CLASS_WEIGHTS + label] > leaf[CLASS_WEIGHTS + int(leaf[layout.MAJORITY_CLASS])]:
            leaf[layout.MAJORITY_CLASS] = label
    leaf[layout.LAST_ATTEMPT_WEIGHT] = leaf[TOTAL_WEIGHT]
