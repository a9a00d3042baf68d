"""Allocation and resizing of a forest, between kernel calls."""

from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Floats
from streamgauge.learners.base import Setup
from streamgauge.learners.forest import layout
from streamgauge.learners.forest.layout import ALLOCATED, FREE_COUNT, STACK, Forest, Records
from streamgauge.learners.forest.pool import init_trees
from streamgauge.rng import create_rng
from streamgauge.simd import LANES, create_aligned_zeros, round_up_to_vector

_MIN_SLOTS = 4
_SEED_DOMAIN = 101  # of the forest's own generator, which draws feature masks


class TreeParameters(NamedTuple):
    """One member's parameters. The defaults are MOA's, where it has them."""

    grace: float = 200
    delta: float = 1e-7
    tie: float = 0.05
    feature_share: float = 1.0
    rule: int = layout.ADAPTIVE
    max_depth: int = 64
    max_leaves: int = 2048


NAIVE_BAYES = TreeParameters(rule=layout.BAYES, max_leaves=1)


def create_forest(setup: Setup, feature_count: int, class_count: int, trees: list[TreeParameters]) -> Forest:
    """Create empty trees, with capacity for one split of each between two calls of `admit`."""
    categorical = sorted(set(setup.categorical))
    numeric = sorted(set(range(feature_count)) - set(categorical))
    columns = np.zeros(feature_count, layout.COLUMN)
    columns["source"] = numeric + categorical
    numeric_width = round_up_to_vector(len(numeric))
    empty = Forest(
        nodes=np.zeros(len(trees), layout.NODE),
        leaves=np.zeros((1, 0)),
        members=np.array([(*tree, 1) for tree in trees], layout.MEMBER),
        columns=columns,
        free_pairs=np.array([0, 0]),
        free_leaves=np.array([1, 0]),
        rng=create_rng(setup.seed, _SEED_DOMAIN),
        event=np.full(numeric_width + round_up_to_vector(len(categorical)), np.nan),
        cursors=np.zeros(len(trees), layout.CURSOR),
        votes=np.zeros((0, 0)),
        class_count=class_count,
        numeric_count=len(numeric),
        numeric_width=numeric_width,
        mask_offset=0,
        gaussian_offset=0,
        leaf_reserve=0,
    )
    forest = _resize_forest(empty, class_count, len(trees) + 1)
    init_trees(forest)
    return forest


def grow_forest(forest: Forest, class_count: int) -> Forest:
    """Return the same trees with capacity for `class_count` classes and for the row that `admit` rejected."""
    used_count = int(forest.free_leaves[ALLOCATED])
    grown = _resize_forest(forest, class_count, used_count + used_count // 2)
    old, new = forest.leaves[:used_count], grown.leaves[:used_count]
    if class_count == forest.class_count and np.array_equal(grown.columns, forest.columns):
        new[:] = old
        return grown
    header_size = layout.CLASS_WEIGHTS + forest.class_count
    body_size = len(forest.event) + _get_gaussians_size(forest.numeric_width, forest.class_count)
    new[:, :header_size] = old[:, :header_size]
    new[:, grown.mask_offset :][:, :body_size] = old[:, forest.mask_offset :][:, :body_size]
    for column in range(forest.numeric_count, len(forest.columns)):
        table = _get_table(forest, old, column)
        _get_table(grown, new, column)[:, : table.shape[1], : forest.class_count] = table
    return grown


def compact_forest(forest: Forest) -> Forest:
    """Drop unused capacity and per-event data for a snapshot. Call `grow_forest` before using the result."""
    return forest._replace(
        nodes=forest.nodes[: len(forest.members) + 2 * forest.free_pairs[ALLOCATED]],
        leaves=forest.leaves[: forest.free_leaves[ALLOCATED]],
        free_pairs=forest.free_pairs[: STACK + forest.free_pairs[FREE_COUNT]],
        free_leaves=forest.free_leaves[: STACK + forest.free_leaves[FREE_COUNT]],
        event=np.full_like(forest.event, np.nan),
        cursors=np.zeros_like(forest.cursors),
        votes=np.zeros_like(forest.votes),
    )


def _resize_forest(forest: Forest, class_count: int, leaf_count: int) -> Forest:
    """Lay out empty leaves for `class_count` classes and each column's `required_slots`."""
    mask_offset = round_up_to_vector(layout.CLASS_WEIGHTS + class_count)
    gaussian_offset = mask_offset + len(forest.event)
    end = gaussians_end = gaussian_offset + _get_gaussians_size(forest.numeric_width, class_count)
    columns, max_branches = forest.columns.copy(), 2
    for column in columns[forest.numeric_count :]:
        slots = 1 << (max(int(column["required_slots"]), _MIN_SLOTS) - 1).bit_length()
        column["table"], column["slots"] = end, slots
        end += (layout.SLOTS + slots + 1) * class_count
        max_branches = max(max_branches, min(slots, layout.MAX_BRANCHES))
    leaf_reserve = len(forest.members) * (max_branches + 1)
    capacity = leaf_count + leaf_reserve
    # A vector load from the last table row may extend past it, hence the extra `LANES`.
    rows = create_aligned_zeros(capacity, round_up_to_vector(end) + LANES)
    gaussians = np.tile(_create_empty_gaussians(), class_count * forest.numeric_width // LANES)
    rows[: forest.free_leaves[ALLOCATED], gaussian_offset:gaussians_end] = gaussians
    return forest._replace(
        nodes=resize_rows(forest.nodes, len(forest.members) + 2 * capacity),
        leaves=rows,
        columns=columns,
        free_pairs=resize_rows(forest.free_pairs, STACK + capacity),
        free_leaves=resize_rows(forest.free_leaves, STACK + capacity),
        votes=np.zeros((len(forest.members) + 1, round_up_to_vector(class_count))),
        class_count=class_count,
        mask_offset=mask_offset,
        gaussian_offset=gaussian_offset,
        leaf_reserve=leaf_reserve,
    )


def _get_gaussians_size(numeric_width: int, class_count: int) -> int:
    return class_count * numeric_width * layout.GAUSSIAN_FIELDS


def _create_empty_gaussians() -> Floats:
    gaussians = np.zeros(layout.GAUSSIAN_FIELDS * LANES)
    defaults = {layout.PRECISION: layout.MAX_PRECISION, layout.LOG_NORMALISER: layout.MAX_FEATURE_COST}
    for field, value in (defaults | {layout.LOW: np.inf, layout.HIGH: -np.inf}).items():
        gaussians[field : field + LANES] = value
    return gaussians


def _get_table(forest: Forest, leaves: Floats, column: int) -> Floats:
    """Return a view of a column's tables, indexed by leaf, row and class."""
    start, rows = int(forest.columns[column]["table"]), layout.SLOTS + int(forest.columns[column]["slots"])
    return leaves[:, start : start + rows * forest.class_count].reshape(len(leaves), rows, forest.class_count)


def resize_rows(array: Records, length: int) -> Records:
    """Return a copy that is truncated, or padded with zeros, to `length` rows."""
    resized = np.zeros((length, *array.shape[1:]), array.dtype)
    resized[: len(array)] = array[:length]
    return resized
