"""A single Hoeffding tree."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, Setup
from streamgauge.learners.forest.layout import Forest
from streamgauge.learners.forest.learner import ForestLoopLearner, TreeConfig
from streamgauge.learners.forest.pool import is_leaf, reset_cursor, select_child
from streamgauge.learners.forest.tree import check_capacity, encode_event, find_leaf, learn, uses_naive_bayes
from streamgauge.learners.online.leaf_prediction import finalise_scores, predict_bayes, predict_majority
from streamgauge.serialization import stored_as
from streamgauge.simd import LANES, load, store

_BATCH_SIZE = 16  # rows that descend the tree together


@dataclass(frozen=True, kw_only=True)
class VfdtConfig(TreeConfig):
    """One Hoeffding tree.

    Domingos and Hulten, Mining high-speed data streams, 2000.
    """

    def build(self, setup: Setup) -> Learner:
        return _Vfdt(self, setup, _run)


@stored_as("forest", "events", "reached")
class VfdtState(NamedTuple):
    forest: Forest
    events: Floats  # the encoded rows of the current batch
    nodes_reached: Ints  # [row of the batch]


class _Vfdt(ForestLoopLearner[VfdtConfig, VfdtState]):
    def _allocate(self) -> VfdtState:
        return _create_state(self._create_forest([self.config.tree]))

    def _compact_state(self, state: VfdtState) -> VfdtState:
        return _create_state(super()._compact_state(state).forest)


def _create_state(forest: Forest) -> VfdtState:
    events = np.full((_BATCH_SIZE, len(forest.event)), np.nan)
    return VfdtState(forest, events, np.zeros(_BATCH_SIZE, np.int64))


@kernel
def _run(state: VfdtState, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    forest, member = state.forest, len(state.forest.members) - 1  # a literal 0 would recompile the callees
    row_count = len(X)
    for row in range(len(X)):
        index = row & (_BATCH_SIZE - 1)
        if index == 0:
            _descend_batch(state, X, row, min(_BATCH_SIZE, len(X) - row))
        for offset in range(0, len(forest.event), LANES):
            store(forest.event, offset, load(state.events[index], offset))
        reset_cursor(forest, member)
        forest.cursors[member]["node"] = state.nodes_reached[index]
        if actions[row] & LEARN and not check_capacity(forest):
            row_count = row
            break
        if actions[row] & SCORE:
            leaf = forest.leaves[forest.nodes[find_leaf(forest, member)]["leaf"]]
            if uses_naive_bayes(forest, member, leaf):
                forest.cursors[member]["bayes_class"] = predict_bayes(forest, leaf, out, row)
            else:
                predict_majority(forest, leaf, out, row)
        if actions[row] & LEARN:
            learn(forest, member, y[row], 1.0)
    finalise_scores(forest, out, row_count)
    return row_count


@inline
def _descend_batch(state: VfdtState, X: Floats, first: int, row_count: int) -> None:
    """Descend with several rows at once, so that their dependent memory loads overlap.

    The tree only grows, so a row whose leaf is split in the meantime continues from that node.
    """
    nodes = state.forest.nodes
    for index in range(row_count):
        encode_event(state.forest, X, first + index, state.events[index])
        state.nodes_reached[index] = 0
    is_moving = True
    while is_moving:
        is_moving = False
        for index in range(row_count):
            event = state.events[index]
            node = select_child(nodes, event, select_child(nodes, event, state.nodes_reached[index]))
            state.nodes_reached[index] = node
            is_moving |= not is_leaf(nodes, node)
