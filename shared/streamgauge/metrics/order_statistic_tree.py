"""Order statistic trees: counted B-trees that return the number of negatives or positives below a score.

A leaf entry is one distinct score, so ties use no space; an inner entry is the upper bound of its child's
scores. Each entry holds the cumulative counts of negatives and positives. A node starts with an empty entry
and is padded with infinite keys, so every operation is vectorised over the whole node and does not branch
on a score. Nodes never merge: when the pool is exhausted, the caller rebuilds the trees from the window.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgauge.arrays import Floats
from streamgauge.kernel import inline, routine
from streamgauge.simd import LANES, count_true, create_aligned_zeros, load, store, where

_FANOUT = 32
_MAX_HEIGHT = 12
_NEGATIVES, _POSITIVES, _KEYS = range(3)
HEADER = np.dtype([(name, np.int64) for name in ("root", "height", "next_free", "twice_concordant")])

type Headers = NDArray[np.void]
type Children = NDArray[np.int32]


class ScoreTrees(NamedTuple):
    """One tree per ranked class. Each has an equal partition of the node pool."""

    headers: Headers  # one HEADER per tree
    nodes: Floats  # [node, _NEGATIVES | _POSITIVES | _KEYS, entry]
    children: Children  # [node, entry]


def create_trees(tree_count: int, capacity: int) -> ScoreTrees:
    """Allocate about twice the nodes that `capacity` scores can need, so that rebuilds are rare."""
    nodes_per_tree = 5 * capacity // _FANOUT + 3 * _MAX_HEIGHT
    roots = np.arange(tree_count) * nodes_per_tree
    nodes = create_aligned_zeros(
        tree_count * nodes_per_tree, 3, _FANOUT
    )  # a shift reads one value past each end
    nodes[roots, _KEYS] = [np.nan] + [np.inf] * (_FANOUT - 1)
    headers = np.zeros(tree_count, HEADER)
    headers["root"], headers["next_free"] = roots, roots + 1
    return ScoreTrees(headers, nodes, np.zeros((len(nodes), _FANOUT), np.int32))


@inline
def has_capacity(trees: ScoreTrees, tree: int) -> bool:
    headers, nodes, _ = trees
    return bool((headers[tree]["next_free"] + _MAX_HEIGHT) * len(headers) <= (tree + 1) * len(nodes))


@inline
def update_tree(trees: ScoreTrees, tree: int, score: float, side: int, change: int) -> int:
    """Add (`change` = 1) or remove (-1) a score. Return twice its mid-rank among the other side's scores."""
    headers, nodes, children = trees
    node, count_below = headers[tree]["root"], 0.0
    for _ in range(headers[tree]["height"]):
        entry = _find_entry(nodes, node, score)
        count_below += _get_value(nodes, node, 1 - side, entry - 1)
        _add_to_counts(nodes, node, score, side, change)
        node = children[np.uint64(node), np.uint64(entry)]
    entry = _find_entry(nodes, node, score)
    before = _get_value(nodes, node, 1 - side, entry - 1)
    ties = _get_value(nodes, node, 1 - side, entry) - before
    remaining = _get_value(nodes, node, side, entry) - _get_value(nodes, node, side, entry - 1) + change
    is_new = _get_value(nodes, node, _KEYS, entry) != score
    needs_split = is_new and _get_value(nodes, node, _KEYS, _FANOUT - 3) < np.inf
    if is_new:
        ties = 0.0
        _shift_entries(nodes, node, score, -1, side, change)
        nodes[node, _KEYS, entry] = score
    elif remaining + ties == 0 and score < np.inf:
        _shift_entries(nodes, node, score, 1, side, change)
    else:
        _add_to_counts(nodes, node, score, side, change)
    if needs_split:
        _split_full_nodes(headers, nodes, children, tree, score)
    return int(2 * (count_below + before) + ties)


@inline
def _get_offset(node: int, row: int) -> int:
    return (3 * node + row) * _FANOUT


@inline
def _get_value(nodes: Floats, node: int, row: int, entry: int) -> float:
    return float(nodes.flat[_get_offset(node, row) + entry])


@inline
def _find_entry(nodes: Floats, node: int, score: float) -> int:
    """Return the first entry whose key is at least `score`."""
    entry = _FANOUT
    for lane in range(0, _FANOUT, LANES):
        entry -= count_true(load(nodes, _get_offset(node, _KEYS) + lane) >= score)
    return entry


@inline
def _add_to_counts(nodes: Floats, node: int, score: float, side: int, change: int) -> None:
    for lane in range(0, _FANOUT, LANES):
        counts = load(nodes, _get_offset(node, side) + lane)
        is_affected = load(nodes, _get_offset(node, _KEYS) + lane) >= score
        store(nodes, _get_offset(node, side) + lane, where(is_affected, counts + change, counts))


@inline
def _shift_entries(nodes: Floats, node: int, score: float, offset: int, side: int, change: int) -> None:
    """Update the counts, and overwrite each entry from that of `score` on with the one at `offset`."""
    last = nodes[node, 0, _FANOUT - 1], nodes[node, 1, _FANOUT - 1]
    for step in range(0, _FANOUT, LANES):
        lane = step if offset > 0 else _FANOUT - LANES - step
        is_affected = load(nodes, _get_offset(node, _KEYS) + lane) >= score
        for row in range(3):
            index = _get_offset(node, row) + lane
            shifted = load(nodes, index + offset) + change * (row == side)
            store(nodes, index, where(is_affected, shifted, load(nodes, index)))
    if offset > 0:
        for row in range(2):
            nodes[node, row, _FANOUT - 1] = last[row] + change * (row == side)
        nodes[node, _KEYS, _FANOUT - 1] = np.inf


@routine
def _split_full_nodes(headers: Headers, nodes: Floats, children: Children, tree: int, score: float) -> None:
    """Split the full leaf that contains `score`, then each ancestor that becomes full."""
    depth, middle = headers[tree]["height"], _FANOUT // 2 - 1
    while True:
        parent, entry, node = 0, 1, headers[tree]["root"]
        for _ in range(depth):
            parent, entry = node, _find_entry(nodes, node, score)
            node = children[parent, entry]
        if nodes[node, _KEYS, _FANOUT - 2] == np.inf:
            return
        if depth == 0:
            parent = headers[tree]["root"] = _copy_tail(headers, nodes, children, tree, node, 0)
            headers[tree]["height"] += 1
            _pad_entries(nodes, parent, 1, _FANOUT - 1)
            children[parent, 1] = node
        sibling = _copy_tail(headers, nodes, children, tree, node, middle)
        _pad_entries(nodes, node, middle + 1, middle)
        for index in range(_FANOUT - 1, entry, -1):
            children[parent, index] = children[parent, index - 1]
            for row in range(3):
                nodes[parent, row, index] = nodes[parent, row, index - 1]
        children[parent, entry + 1], nodes[parent, _KEYS, entry] = sibling, nodes[node, _KEYS, middle]
        for side in range(2):
            nodes[parent, side, entry] = nodes[parent, side, entry - 1] + nodes[node, side, middle]
        depth = max(depth - 1, 0)


@inline
def _copy_tail(headers: Headers, nodes: Floats, children: Children, tree: int, node: int, after: int) -> int:
    """Allocate a node with the entries of `node` that follow entry `after`."""
    new_node = int(headers[tree]["next_free"])
    headers[tree]["next_free"] += 1
    for entry in range(_FANOUT):
        source = min(after + entry, _FANOUT - 1)
        children[new_node, entry] = children[node, source]
        nodes[new_node, _KEYS, entry] = nodes[node, _KEYS, source] if entry else np.nan
        for side in range(2):
            nodes[new_node, side, entry] = nodes[node, side, source] - nodes[node, side, after]
    return new_node


@inline
def _pad_entries(nodes: Floats, node: int, first: int, total: int) -> None:
    """Turn the entries from `first` on into padding, with the counts of entry `total`."""
    for entry in range(first, _FANOUT):
        nodes[node, _KEYS, entry] = np.inf
        for side in range(2):
            nodes[node, side, entry] = nodes[node, side, total]
