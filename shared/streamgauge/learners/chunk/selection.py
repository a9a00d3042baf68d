"""Dynamic ensemble selection: the trees that are competent in an event's neighbourhood vote on it.

As in the other chunk ensembles, tree 0 is the candidate in training, and the frozen members follow it.
"""

from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.kernel import inline, routine
from streamgauge.learners.chunk.base import CANDIDATE
from streamgauge.learners.common import neighbours
from streamgauge.learners.common.neighbours import ANY_LABEL, NeighbourWorkspace
from streamgauge.learners.common.probabilities import normalise_votes
from streamgauge.learners.common.scaling import Scaler, update_scaler
from streamgauge.learners.common.window import Window, get_slot, push_example, read_example
from streamgauge.learners.forest.layout import Forest
from streamgauge.learners.forest.pool import replace, reset
from streamgauge.learners.forest.tree import classify, descend_trees, load_event
from streamgauge.serialization import stored_as

RULES = ("knora-e", "knora-u", "ola", "lca")
KNORA_E, KNORA_U, OLA, LCA = range(4)

_RING = 0


@stored_as("window", "scaler", "hits", "born", "seated", "learnt", "rule", "slack", "by_accuracy")
class SelectionState(NamedTuple):
    window: Window
    scaler: Scaler
    correct: Flags  # [slot, tree]: whether a frozen member classifies that example correctly
    join_order: Ints  # [tree]
    member_count: Ints  # scalar
    candidate_size: Ints  # scalar: the examples that the candidate has learned
    rule: int
    slack: int
    prunes_by_accuracy: bool  # if False, the oldest tree is pruned


class SelectionWorkspace(NamedTuple):
    """Scratch arrays for one event; not part of a snapshot."""

    search: NeighbourWorkspace
    feature_weights: Floats
    example: Floats  # one row
    predictions: Ints  # [tree]
    competence: Ints  # [tree]


def create_workspace(feature_count: int, tree_count: int, capacity: int, k: int) -> SelectionWorkspace:
    search, example = neighbours.create_workspace(capacity, k), np.zeros((1, feature_count))
    return SelectionWorkspace(search, np.ones(feature_count), example, *np.zeros((2, tree_count), np.int64))


@routine
def predict_pool(forest: Forest, last: int, predictions: Ints) -> None:
    """Classify the current event with trees 0 to `last`."""
    descend_trees(forest, last + 1)
    for tree in range(last + 1):
        predictions[tree] = classify(forest, tree)


@routine
def select_and_vote(
    forest: Forest, pool: SelectionState, work: SelectionWorkspace, x: Floats, first: int, scores: Floats
) -> None:
    """Write the vote fractions of the selected trees, from `first` on, for the last `predict_pool` event.

    If the candidate takes part, it is tested on the neighbours, which changes the forest's current event.
    """
    last, predictions, competence = pool.member_count[0], work.predictions, work.competence
    for tree in range(first, last + 1 if pool.window.size[_RING] else first):
        scores[predictions[tree]] += 1.0
    if 0 < scores[predictions[first]] <= last - first:  # the trees disagree
        neighbours.compute_distances(pool.window, _RING, x, pool.scaler, work.feature_weights, work.search)
        for label in range(len(scores)) if pool.rule == LCA else range(ANY_LABEL, ANY_LABEL + 1):
            if label == ANY_LABEL or scores[label] > 0.0:
                _compute_competence(forest, pool, work, first, label)
        best = 0
        for tree in range(first, last + 1):
            best = max(best, competence[tree])
            scores[predictions[tree]] = 0.0
        min_competence = min(best, len(work.search.slots) - pool.slack) if pool.rule == KNORA_E else best
        for tree in range(first, last + 1):
            is_weighted = pool.rule == KNORA_U and best > 0
            weight = competence[tree] if is_weighted else int(competence[tree] >= min_competence)
            scores[predictions[tree]] += weight
    normalise_votes(scores)


@inline
def _compute_competence(
    forest: Forest, pool: SelectionState, work: SelectionWorkspace, first: int, label: int
) -> None:
    """Count correct predictions on the nearest examples of `label`, for the trees that predict `label`."""
    search = work.search
    slots = search.slots[: neighbours.find_nearest(pool.window, _RING, label, len(search.slots), search)]
    for tree in range(first, pool.member_count[0] + 1):
        if label == ANY_LABEL or label == work.predictions[tree]:
            correct = 0
            if tree == CANDIDATE:
                for slot in slots:
                    correct += _test_candidate(forest, pool, work, slot)
            else:
                for slot in slots:
                    correct += pool.correct[np.uint64(slot), tree]
            work.competence[tree] = correct


@inline
def _test_candidate(forest: Forest, pool: SelectionState, work: SelectionWorkspace, slot: int) -> int:
    label = read_example(pool.window, _RING, slot, work.example[0])
    load_event(forest, work.example, 0)
    return int(classify(forest, CANDIDATE) == label)


@inline
def add_example(pool: SelectionState, work: SelectionWorkspace, x: Floats, label: int) -> None:
    """Add the last `predict_pool` event to the window, after the candidate has learned it."""
    pool.candidate_size[0] += 1
    update_scaler(pool.scaler, x)
    slot = push_example(pool.window, _RING, x, label)
    for member in range(1, pool.member_count[0] + 1):
        pool.correct[slot, member] = work.predictions[member] == label


@routine
def freeze_candidate(forest: Forest, pool: SelectionState, work: SelectionWorkspace) -> None:
    """Move the candidate into the pool, unless it is the tree to prune, and start a new candidate."""
    pool.candidate_size[0] = 0
    pool.join_order[CANDIDATE] += 1
    for age in range(pool.window.size[_RING]):
        slot = get_slot(pool.window, _RING, age)
        pool.correct[slot, CANDIDATE] = _test_candidate(forest, pool, work, slot)
    if pool.member_count[0] + 1 < len(pool.join_order):
        pool.member_count[0] += 1
        index = pool.member_count[0]
    else:
        index = _select_pruned_tree(pool, work.competence)
    if index == CANDIDATE:
        reset(forest, CANDIDATE)
        return
    replace(forest, index, CANDIDATE)
    pool.join_order[index] = pool.join_order[CANDIDATE]
    for age in range(pool.window.size[_RING]):
        slot = get_slot(pool.window, _RING, age)
        pool.correct[slot, index] = pool.correct[slot, CANDIDATE]


@inline
def _select_pruned_tree(pool: SelectionState, correct: Ints) -> int:
    for tree in range(len(correct)):
        correct[tree] = 0
    for age in range(pool.window.size[_RING] if pool.prunes_by_accuracy else 0):
        row = pool.correct[get_slot(pool.window, _RING, age)]
        for tree in range(len(correct)):
            correct[tree] += row[tree]
    pruned = 0
    for tree in range(1, len(correct)):
        if (correct[tree], pool.join_order[tree]) < (correct[pruned], pool.join_order[pruned]):
            pruned = tree
    return pruned
