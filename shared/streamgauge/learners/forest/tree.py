"""Per-event operations: `admit` the event, then `predict`, `vote` and `learn` for each member.

A member's leaf and its naive Bayes prediction are computed once per event, by the first call that needs them.
The rules are those of MOA's Hoeffding tree (Domingos and Hulten, 2000).
"""

import math

import numpy as np

from streamgauge.arrays import Floats
from streamgauge.kernel import inline
from streamgauge.learners.base import LEARN
from streamgauge.learners.common.probabilities import normalise_votes
from streamgauge.learners.forest import layout
from streamgauge.learners.forest.layout import BAYES_ADVANTAGE, MAJORITY_CLASS, TOTAL_WEIGHT, Forest
from streamgauge.learners.forest.leaf import compute_log_likelihoods, normalise_likelihoods, update_statistics
from streamgauge.learners.forest.pool import get_event_index, get_next_node, is_leaf, reset_cursor
from streamgauge.learners.forest.split import attempt_split, count_free_leaves


@inline
def admit(forest: Forest, X: Floats, row: int, action: int) -> bool:
    """Make `X[row]` the current event. If this returns False, return `row` so that the forest can grow.

    Parameters
    ----------
    forest
        The forest, from the learner's state.
    X
        The features of the current call.
    row
        The index of the event in `X`.
    action
        The event's action. Capacity is checked only with LEARN.
    """
    load_event(forest, X, row)
    return not action & LEARN or check_capacity(forest)


@inline
def check_capacity(forest: Forest) -> bool:
    """Return whether the current event can be learned, and record any additional slots that it requires."""
    has_capacity = count_free_leaves(forest) >= forest.leaf_reserve
    for column in range(forest.numeric_count, len(forest.columns)):
        slot = forest.event[get_event_index(forest, column)]
        if slot >= forest.columns[column]["slots"]:
            forest.columns[column]["required_slots"] = int(slot) + 1
            has_capacity = False
    return has_capacity


@inline
def load_event(forest: Forest, X: Floats, row: int) -> None:
    """Make `X[row]` the current event. It may be learned only if `admit` once accepted it with LEARN."""
    encode_event(forest, X, row, forest.event)
    for member in range(len(forest.members)):
        reset_cursor(forest, member)


@inline
def encode_event(forest: Forest, X: Floats, row: int, event: Floats) -> None:
    for column in range(forest.numeric_count):
        value = X[row, forest.columns[column]["source"]]
        event[column] = value if abs(value) <= layout.MAX_MAGNITUDE else math.nan
    for column in range(forest.numeric_count, len(forest.columns)):
        code = X[row, forest.columns[column]["source"]]
        slot = float(int(code) & (layout.MAX_SLOTS - 1)) if 0 <= code < 2.0**53 else math.nan
        event[get_event_index(forest, column)] = slot


@inline
def descend_trees(forest: Forest, member_count: int) -> None:
    """Find the leaves of the first `member_count` members level by level, so that memory loads overlap."""
    is_moving = True
    while is_moving:
        is_moving = False
        for member in range(member_count):
            node = int(np.int64(forest.cursors[member]["node"]))
            child = get_next_node(forest, get_next_node(forest, node))
            forest.cursors[member]["node"] = child
            is_moving |= not is_leaf(forest.nodes, child)


@inline
def find_leaf(forest: Forest, member: int) -> int:
    node = int(np.int64(forest.cursors[member]["node"]))
    while not is_leaf(forest.nodes, node):
        node = get_next_node(forest, node)
    forest.cursors[member]["node"] = node
    return node


@inline
def classify(forest: Forest, member: int) -> int:
    """Return a member's most probable class. Ties go to the lowest code, so an empty tree returns 0.

    Parameters
    ----------
    forest
        The forest, from the learner's state.
    member
        The index of the tree.
    """
    leaf = forest.leaves[forest.nodes[find_leaf(forest, member)]["leaf"]]
    if uses_naive_bayes(forest, member, leaf):
        return _get_bayes_class(forest, member, leaf)
    return int(leaf[MAJORITY_CLASS])


@inline
def predict(forest: Forest, member: int) -> int:
    """As `classify`, and write the probabilities to `forest.votes[member]` (zeros for an empty tree).

    Parameters
    ----------
    forest
        The forest, from the learner's state.
    member
        The index of the tree.
    """
    leaf, votes = forest.leaves[forest.nodes[find_leaf(forest, member)]["leaf"]], forest.votes[member]
    if uses_naive_bayes(forest, member, leaf):
        best = compute_log_likelihoods(forest, leaf, votes)
        forest.cursors[member]["bayes_class"] = best
        normalise_likelihoods(votes, forest.class_count, best)
        return best
    scale = 1.0 / leaf[TOTAL_WEIGHT] if leaf[TOTAL_WEIGHT] > 0 else 0.0
    for label in range(forest.class_count):
        votes[label] = leaf[layout.CLASS_WEIGHTS + label] * scale
    return int(leaf[MAJORITY_CLASS])


@inline
def vote(forest: Forest, member: int, weight: float, totals: Floats) -> None:
    """Add the probabilities from the member's last `predict`, multiplied by `weight`, to `totals`.

    Parameters
    ----------
    forest
        The forest, from the learner's state.
    member
        The index of the tree.
    weight
        The weight of the member's vote.
    totals
        One sum per class, updated in place.
    """
    for label in range(forest.class_count):
        totals[label] += weight * forest.votes[member, label]


@inline
def predict_all(forest: Forest, member_count: int) -> None:
    """Call `predict` for the first `member_count` members."""
    descend_trees(forest, member_count)
    for member in range(member_count):
        predict(forest, member)


@inline
def average_votes(forest: Forest, first: int, end: int, totals: Floats) -> None:
    """Set `totals` to the mean of the last predictions of the members in `range(first, end)`."""
    for label in range(forest.class_count):
        votes = 0.0
        for member in range(first, end):
            votes += forest.votes[member, label]
        totals[label] = votes
    normalise_votes(totals)


@inline
def learn(forest: Forest, member: int, label: int, weight: float) -> None:
    """Train a member on the current event. `weight` must be positive.

    Parameters
    ----------
    forest
        The forest, from the learner's state.
    member
        The index of the tree.
    label
        The event's class code.
    weight
        The number of times that the event counts.
    """
    node = find_leaf(forest, member)
    leaf, tree = forest.leaves[forest.nodes[node]["leaf"]], forest.members[member]
    if tree["rule"] == layout.ADAPTIVE:
        bayes_correct = np.int64(_get_bayes_class(forest, member, leaf) == label)
        leaf[BAYES_ADVANTAGE] += weight * (bayes_correct - np.int64(leaf[MAJORITY_CLASS] == label))
    update_statistics(forest, leaf, label, weight)
    forest.cursors[member]["bayes_class"] = -1
    if leaf[TOTAL_WEIGHT] - leaf[layout.LAST_ATTEMPT_WEIGHT] >= tree["grace"]:
        leaf[layout.LAST_ATTEMPT_WEIGHT] = leaf[TOTAL_WEIGHT]
        attempt_split(forest, member, node)


@inline
def uses_naive_bayes(forest: Forest, member: int, leaf: Floats) -> bool:
    is_allowed = forest.members[member]["rule"] != layout.MAJORITY
    return bool(is_allowed & (leaf[BAYES_ADVANTAGE] >= 0) & (leaf[TOTAL_WEIGHT] > 0))


@inline
def _get_bayes_class(forest: Forest, member: int, leaf: Floats) -> int:
    cursor = forest.cursors[member]
    if cursor["bayes_class"] < 0:
        cursor["bayes_class"] = compute_log_likelihoods(forest, leaf, forest.votes[len(forest.members)])
    return int(np.int64(cursor["bayes_class"]))
