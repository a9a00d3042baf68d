"""The Hoeffding adaptive tree. Member 0 is the main tree; the others are alternate subtrees of nodes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.detectors import adwin
from streamgauge.kernel import inline, kernel, routine
from streamgauge.learners.base import LEARN, SCORE, Learner, Setup
from streamgauge.learners.common.probabilities import normalise_votes
from streamgauge.learners.forest.layout import FREE_COUNT, STACK, Forest
from streamgauge.learners.forest.learner import ForestLoopLearner, TreeConfig
from streamgauge.learners.forest.pool import get_next_node, graft, is_leaf, reset
from streamgauge.learners.forest.storage import resize_rows
from streamgauge.learners.forest.tree import admit, learn, predict, vote
from streamgauge.serialization import stored_as
from streamgauge.spec import Probability

_MAX_ALTERNATES = 31  # when all are in use, a new one replaces the least recently updated
_MIN_WIDTH = 300  # of both error windows, before a subtree and its alternate are compared
_SWAP_CONFIDENCE = 2 * math.log(2 / 0.05)
_PRIOR_COUNT = 10  # an alternate's error estimate starts with this many events at its host's error rate
_MIN_ERROR = 0.01
_FREE = -1
_NO_CHANGE, _START, _SWAP, _DROP = range(4)


@dataclass(frozen=True, kw_only=True)
class HatConfig(TreeConfig):
    """Hoeffding adaptive tree: grows an alternate subtree where error rises, and swaps it in if better.

    Bifet and Gavalda, Adaptive learning from evolving data streams, 2009. The alternates on an event's path
    vote too, and one that is still a single leaf never replaces a subtree.
    """

    drift_delta: Probability = 0.002

    def build(self, setup: Setup) -> Learner:
        return _Hat(self, setup, _run)


@stored_as("forest", "errors", "alternates", "hosts", "last_learnt", "queue", "says", "drift_delta")
class HatState(NamedTuple):
    forest: Forest
    detectors: Floats  # an ADWIN per node
    alternates: Ints  # per node, the member that is its alternate, or 0
    hosts: Ints  # per member, the node whose alternate it is
    last_update: Ints  # per member, the event count at its last update; member 0 learns every event
    queue: Ints  # the members that the current event reaches
    vote_weights: Floats  # of `queue`, fixed before any detector has seen the event's label
    drift_delta: float


class _Hat(ForestLoopLearner[HatConfig, HatState]):
    def _allocate(self) -> HatState:
        member_count = 1 + _MAX_ALTERNATES
        state = HatState(
            forest=self._create_forest([self.config.tree] * member_count),
            detectors=np.zeros((0, adwin.SIZE)),
            alternates=np.zeros(0, np.int64),
            hosts=np.full(member_count, _FREE),
            last_update=np.zeros(member_count, np.int64),
            queue=np.zeros(member_count, np.int64),
            vote_weights=np.ones(member_count),
            drift_delta=self.config.drift_delta,
        )
        return _resize_node_arrays(state)

    def _grow_state(self, state: HatState) -> HatState:
        return _resize_node_arrays(super()._grow_state(state))

    def _compact_state(self, state: HatState) -> HatState:
        state = state._replace(queue=np.zeros_like(state.queue), vote_weights=np.ones(len(state.queue)))
        return _resize_node_arrays(super()._compact_state(state))


def _resize_node_arrays(state: HatState) -> HatState:
    """Resize the per-node arrays to the size of the node pool."""
    node_count = len(state.forest.nodes)
    detectors, alternates = (
        resize_rows(state.detectors, node_count),
        resize_rows(state.alternates, node_count),
    )
    return state._replace(detectors=detectors, alternates=alternates)


@kernel
def _run(state: HatState, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    forest, queue = state.forest, state.queue
    for row in range(len(X)):
        if not admit(forest, X, row, actions[row]):
            return row
        is_learning = actions[row] & LEARN != 0
        state.last_update[0] += is_learning
        # At most one structural change per event: the first one proposed.
        change, changed_member, changed_node, changed_depth = _NO_CHANGE, 0, 0, 0
        head, tail = 0, 1
        while head < tail:
            member, vote_weight, head = queue[head], state.vote_weights[head], head + 1
            error = 1.0 * (predict(forest, member) != y[row])
            if actions[row] & SCORE:
                vote(forest, member, vote_weight, out[row])
            parent, node, depth = -1, member, 0
            while node != parent:
                alternate = state.alternates[node]
                if alternate:
                    queue[tail], state.vote_weights[tail] = alternate, _compute_vote_weight(state, alternate)
                    tail += 1
                if is_learning:
                    proposal = _update_detector(state, node, error)
                    if proposal != _NO_CHANGE and change == _NO_CHANGE:
                        change, changed_member, changed_node, changed_depth = proposal, member, node, depth
                parent, node, depth = node, get_next_node(forest, node), depth + 1
            if is_learning:
                state.last_update[member] = state.last_update[0]
                learn(forest, member, y[row], 1.0)
        if actions[row] & SCORE:
            normalise_votes(out[row])
        if change != _NO_CHANGE:
            _apply_change(state, change, changed_member, changed_node, changed_depth)
    return len(X)


@inline
def _compute_vote_weight(state: HatState, member: int) -> float:
    """Return an alternate's weight: initially 1, then the fourth power of host error over its own error."""
    host_error, detector = adwin.estimate(state.detectors[state.hosts[member]]), state.detectors[member]
    width = adwin.width(detector)
    error = (adwin.estimate(detector) * width + host_error * _PRIOR_COUNT) / (width + _PRIOR_COUNT)
    return ((host_error + _MIN_ERROR) / (error + _MIN_ERROR)) ** 4


@inline
def _update_detector(state: HatState, node: int, error: float) -> int:
    detector = state.detectors[node]
    if adwin.step(detector, error, state.drift_delta) == adwin.ROSE:
        return _START
    if not state.alternates[node]:
        return _NO_CHANGE
    alternate_detector = state.detectors[state.alternates[node]]
    width, alternate_width = adwin.width(detector), adwin.width(alternate_detector)
    if min(width, alternate_width) <= _MIN_WIDTH:
        return _NO_CHANGE
    rate = adwin.estimate(detector)
    gain = rate - adwin.estimate(alternate_detector)
    if gain * gain <= _SWAP_CONFIDENCE * rate * (1 - rate) * (1 / width + 1 / alternate_width):
        return _NO_CHANGE
    if gain < 0:
        return _DROP
    # A single leaf soon outperforms a stale subtree, but is slow to regrow the splits that are still valid.
    nodes = state.forest.nodes
    return _NO_CHANGE if is_leaf(nodes, state.alternates[node]) and not is_leaf(nodes, node) else _SWAP


@routine
def _apply_change(state: HatState, change: int, member: int, node: int, depth: int) -> None:
    forest, alternate = state.forest, state.alternates[node]
    trees, cleared = forest.members, forest.free_pairs[FREE_COUNT]
    # The leaf limit is checked here too, or repeated grafts could grow a tree without bound.
    if change == _SWAP and (node == member or trees[member]["leaf_count"] <= trees[member]["max_leaves"]):
        graft(forest, member, node, alternate)
        for index in range(adwin.SIZE):
            state.detectors[node, index] = state.detectors[alternate, index]
            state.detectors[alternate, index] = 0.0
        state.alternates[node], state.alternates[alternate] = state.alternates[alternate], 0
        state.hosts[alternate] = _FREE
        if state.alternates[node]:
            state.hosts[state.alternates[node]] = node
    else:
        _drop_alternate(state, node)
    new_member = _find_reusable_member(state) if change == _START else 0
    if new_member and state.hosts[new_member] != _FREE:
        _drop_alternate(state, state.hosts[new_member])
    # Reset the detectors and alternates of the nodes just released, which may release more nodes.
    while cleared < forest.free_pairs[FREE_COUNT]:
        first = forest.free_pairs[STACK + cleared]
        for freed in range(first, first + 2):
            adwin.reset(state.detectors[freed])
            _drop_alternate(state, freed)
        cleared += 1
    if new_member:
        state.alternates[node], state.hosts[new_member] = new_member, node
        state.last_update[new_member] = state.last_update[0]
        trees[new_member]["max_depth"] = trees[member]["max_depth"] - depth


@routine
def _drop_alternate(state: HatState, node: int) -> None:
    """Drop the alternate of `node`, and in turn the alternate of that alternate's root."""
    while state.alternates[node]:
        member, state.alternates[node] = state.alternates[node], 0
        reset(state.forest, member)
        adwin.reset(state.detectors[member])
        state.hosts[member], node = _FREE, member


@inline
def _find_reusable_member(state: HatState) -> int:
    """Return a free member, or else the least recently updated; 0 if the current event reached them all."""
    oldest = 0
    for member in range(1, len(state.hosts)):
        if state.hosts[member] == _FREE:
            return member
        oldest = member if state.last_update[member] < state.last_update[oldest] else oldest
    return oldest
