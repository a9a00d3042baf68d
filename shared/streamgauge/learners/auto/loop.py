"""The event loop of `auto`: each row is scored, and if it is labelled, every component then learns it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.detectors import adwin
from streamgauge.kernel import inline, kernel, routine
from streamgauge.learners.auto import additive, binning, class_weights, example_buffer, stacking, trees
from streamgauge.learners.auto.neighbour_features import Float32s, compute_features, update_feature_weights
from streamgauge.learners.auto.tree_builder import TreeWorkspace, rebuild_tree
from streamgauge.learners.base import LEARN, SCORE, lateness
from streamgauge.learners.common.probabilities import apply_softmax, find_top_class
from streamgauge.rng import Rng, draw_uniform
from streamgauge.serialization import stored_as

# `time` is the number of examples learned, and the unit of `next_tree_time` and `next_refit_time`.
COUNTERS = np.dtype([(name, "i8") for name in ("time", "tree_count", "next_tree_time", "next_refit_time")])

_TREE_INTERVAL = 128  # examples
_FULL_INTERVAL_SIZE = 2048  # with fewer buffered examples, the interval shrinks in proportion
_DRIFT_DELTA = 1e-4
_MIN_SIZE_AFTER_DRIFT = 16  # examples per class
_UNSEEN_MARGIN = -1e9  # the margin of a class that has no example yet


class EnabledComponents(NamedTuple):
    neighbours: bool
    trees: bool
    additive: bool
    forgetting: bool
    threshold: bool


@stored_as("ranks", "memory", "trees", "additive", "blend", "balance", "emphasis", "losses", "clock", "rng")
class AutoState(NamedTuple):
    bins: binning.FeatureBins
    buffer: example_buffer.ExampleBuffer
    trees: trees.BoostedTrees
    additive: additive.AdditiveModel
    stacker: stacking.Stacker
    class_weights: class_weights.ClassWeights
    feature_weights: Floats  # [feature]: for distances
    loss_detector: Floats  # an ADWIN
    counters: NDArray[Any]  # one record of `COUNTERS`
    rng: Rng


class AutoWorkspace(NamedTuple):
    """The enabled components, and scratch arrays for one row; not part of a snapshot."""

    enabled: EnabledComponents
    builder: TreeWorkspace
    active: additive.ActiveInputs
    codes: Flags  # [feature]
    nodes: Ints  # [tree]
    distances: Float32s  # [searched example]
    inputs: Floats  # [class, stacker input]
    gain: Floats  # [stacker input]
    tree_margins: Floats  # [class], as are the rest
    additive_margins: Floats
    stacked: Floats
    output: Floats  # `stacked`, divided by recall


@kernel
def run(state: AutoState, work: AutoWorkspace, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
    """Return the number of rows processed, stopping after a row at which the bins are due to be refitted."""
    counters = state.counters[0]
    for row in range(len(X)):
        active_count = _score_row(state, work, X[row], counters["time"] - lateness(actions[row]))
        if actions[row] & SCORE:
            for label in range(len(work.output)):
                out[row, label] = work.output[label]
        if actions[row] & LEARN:
            _learn_row(state, work, X[row], y[row], active_count)
            if counters["time"] >= counters["next_refit_time"]:
                return row + 1
    return len(X)


@kernel
def recompute_codes(state: AutoState, routes: Flags) -> None:
    """Recompute the buffer's codes, and from them the trees' margins, which must be zero on entry."""
    example_buffer.update_codes(state.buffer, state.bins)
    for tree in range(trees.TREE_COUNT):
        trees.add_to_margins(state.trees, tree, 1.0, state.buffer, routes)


@inline
def _score_row(state: AutoState, work: AutoWorkspace, x: Floats, scored_at: int) -> int:
    """Fill `work`, and return the number of active inputs of the additive model.

    A row with a late label is compared only with the examples that were known when it was first scored.
    Otherwise the stacker and the threshold would learn to rely on neighbours that are unavailable in time.
    """
    active_count = 0
    for feature in range(len(x)):
        work.codes[feature] = binning.encode_value(state.bins, feature, x[feature])
    if work.enabled.trees:
        trees.predict(state.trees, work.codes, work.nodes, work.tree_margins)
        stacking.set_margin_inputs(work.inputs, stacking.TREES, work.tree_margins)
    if work.enabled.additive:
        margins = work.additive_margins
        active_count = additive.predict(state.additive, state.bins, x, work.codes, work.active, margins)
        stacking.set_margin_inputs(work.inputs, stacking.ADDITIVE, margins)
    if work.enabled.neighbours:
        codes, categorical, weights = work.codes, state.bins.categorical, state.feature_weights
        for label in range(len(work.output)):
            out = work.inputs[label, stacking.OWN :]
            compute_features(state.buffer, label, scored_at, codes, categorical, weights, work.distances, out)
        stacking.set_distance_inputs(work.inputs)
    stacking.predict(state.stacker, work.inputs, work.stacked)
    for label in range(len(work.output)):
        if state.buffer.window.size[label] == 0:
            work.stacked[label] = _UNSEEN_MARGIN
    apply_softmax(work.stacked)
    for label in range(len(work.output)):
        work.output[label] = work.stacked[label]
    if work.enabled.threshold:
        class_weights.divide_by_recall(state.class_weights, work.output)
    return active_count


@inline
def _learn_row(state: AutoState, work: AutoWorkspace, x: Floats, true_label: int, active_count: int) -> None:
    counters, sizes = state.counters[0], state.buffer.window.size
    is_correct = find_top_class(work.output, len(sizes)) == true_label
    target_count = class_weights.update_counts(state.class_weights, true_label, is_correct)
    weight = class_weights.get_weight(state.class_weights, true_label, target_count)
    # Losses are subsampled to balance the classes, so that a change in class ratio is not detected as drift.
    is_sampled = work.enabled.forgetting and draw_uniform(state.rng) < weight
    loss = 1.0 - work.stacked[true_label]
    if is_sampled and adwin.step(state.loss_detector, loss, _DRIFT_DELTA) == adwin.ROSE:
        mean_weight = class_weights.compute_mean_weight(state.class_weights, target_count)
        since_drift = adwin.width(state.loss_detector) / mean_weight
        _drop_old_examples(state.buffer, counters["time"] - int(since_drift))
    if sizes[true_label]:
        class_weights.apply_priors(state.class_weights, target_count, work.stacked)
        stacking.learn(state.stacker, work.inputs, work.stacked, true_label, weight, work.gain)
    if work.enabled.additive:
        apply_softmax(work.additive_margins)
        class_weights.apply_priors(state.class_weights, target_count, work.additive_margins)
        additive.learn(state.additive, work.active, active_count, work.additive_margins, true_label, weight)

    slot = example_buffer.add_example(state.buffer, x, work.codes, true_label, counters["time"])
    buffered_count = 0
    for label in range(len(sizes)):
        state.trees.margins[true_label, label, slot] = work.tree_margins[label]
        buffered_count += sizes[label]
    counters["time"] += 1
    if work.enabled.trees and counters["time"] >= counters["next_tree_time"]:
        # A small buffer, at the start or after a drift, makes trees cheap when they are most useful.
        interval = int(_TREE_INTERVAL * min(1.0, 0.05 + buffered_count / _FULL_INTERVAL_SIZE))
        counters["next_tree_time"] = counters["time"] + interval
        oldest = counters["tree_count"] % trees.TREE_COUNT
        rebuild_tree(state.trees, oldest, state.buffer, state.bins.categorical, work.builder, state.rng)
        update_feature_weights(state.trees.gains, state.feature_weights)
        counters["tree_count"] += 1


@routine
def _drop_old_examples(buffer: example_buffer.ExampleBuffer, before: int) -> None:
    """Drop examples older than `before`, except in a class with no newer example as evidence of drift."""
    sizes = buffer.window.size
    for label in range(len(sizes)):
        recent_count = example_buffer.count_since(buffer, label, before)
        if recent_count:
            sizes[label] = min(sizes[label], max(recent_count, _MIN_SIZE_AFTER_DRIFT))
