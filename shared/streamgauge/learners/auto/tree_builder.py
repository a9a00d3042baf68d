"""Rebuilds one tree as a Newton step on the residuals of the others, with histogram-based splits.

Splits are chosen for one class, sampled in proportion to its error; leaves get a value for every class.
"""

from typing import Any, NamedTuple

import numpy as np

from streamgauge.arrays import Bools, Flags, Floats, Ints
from streamgauge.kernel import inline, routine
from streamgauge.learners.auto.binning import BIN_COUNT, BIN_WIDTH, MAX_CODE, MISSING
from streamgauge.learners.auto.example_buffer import ExampleBuffer
from streamgauge.learners.auto.sampling import MAX_ROWS, TrainingSample, create_sample, draw_sample
from streamgauge.learners.auto.trees import DEPTH, LEAF_COUNT, BoostedTrees, add_to_margins, goes_right
from streamgauge.rng import Rng, draw_integer, draw_uniform

_RATE = 0.1
_RIDGE = 8.0
_MAX_STEP = 4.0
_MIN_GAIN = 2.0
_MIN_HESSIAN = 0.5
_GAIN_DECAY = 0.99
_MAX_FEATURES = 96
_GRADIENT, _HESSIAN = range(2)
_MISSING_BIN = BIN_COUNT  # shifted codes extend into the bin that `binning` reserves for missing values


class TreeWorkspace(NamedTuple):
    """Scratch arrays for building one tree."""

    sample: TrainingSample
    features: Ints  # those that this tree may use
    bins: Flags  # [row, index in `features`]
    nodes: Ints  # [row]
    derivatives: Floats  # [row, gradient or hessian]
    histograms: Floats  # [node of one level, index in `features`, bin, gradient or hessian]
    totals: Floats  # [leaf, gradient or hessian]
    routes: Flags  # [slot]


def create_tree_workspace(buffer: ExampleBuffer) -> TreeWorkspace:
    _, feature_count, capacity = buffer.window.columns.shape
    column_count = min(feature_count, 6 + feature_count // 3, _MAX_FEATURES)
    return TreeWorkspace(
        create_sample(buffer),
        np.zeros(column_count, np.int64),
        np.zeros((MAX_ROWS, column_count), np.uint8),
        np.zeros(MAX_ROWS, np.int64),
        np.zeros((MAX_ROWS, 2)),
        np.zeros((LEAF_COUNT // 2, column_count, BIN_COUNT + 1, 2)),
        np.zeros((LEAF_COUNT, 2)),
        np.zeros(capacity, np.uint8),
    )


@routine
def rebuild_tree(
    trees: BoostedTrees, tree: int, buffer: ExampleBuffer, categorical: Bools, work: TreeWorkspace, rng: Rng
) -> None:
    add_to_margins(trees, tree, -1.0, buffer, work.routes)
    sample = work.sample
    row_count = draw_sample(sample, buffer, trees.margins, rng)
    target = sample.labels[draw_integer(rng, row_count)]
    _sample_features(work.features, len(categorical), rng)
    for feature in range(len(categorical)):
        trees.gains[feature] *= _GAIN_DECAY
    # Each tree shifts its bin edges, so that the ensemble has the full resolution of the codes.
    shift = draw_integer(rng, BIN_WIDTH)
    for row in range(row_count):
        work.nodes[row] = 1
        gradient, hessian = _get_derivatives(sample, row, target)
        work.derivatives[row, _GRADIENT], work.derivatives[row, _HESSIAN] = gradient, hessian
        for column in range(len(work.features)):
            code = buffer.codes[sample.labels[row], work.features[column], sample.slots[row]]
            shifted = code + (0 if categorical[work.features[column]] else shift)
            work.bins[row, column] = _MISSING_BIN if code == MISSING else shifted // BIN_WIDTH

    for depth in range(DEPTH):
        first = 1 << depth
        _build_histograms(work, row_count, first)
        for node in range(first, 2 * first):
            split = trees.splits[tree, node]
            gain = _find_best_split(split, work.histograms[node - first], work.features, categorical, shift)
            trees.gains[split["feature"]] += gain
        for row in range(row_count):
            split = trees.splits[tree, work.nodes[row]]
            code = buffer.codes[sample.labels[row], split["feature"], sample.slots[row]]
            work.nodes[row] = 2 * work.nodes[row] + goes_right(split, code)
    _fit_leaves(trees.values[tree], work, row_count)
    add_to_margins(trees, tree, 1.0, buffer, work.routes)


@inline
def _sample_features(selected: Ints, feature_count: int, rng: Rng) -> None:
    """Fill `selected` with a sorted random subset of the features."""
    selected_count = 0
    for feature in range(feature_count):
        if draw_uniform(rng) * (feature_count - feature) < len(selected) - selected_count:
            selected[selected_count] = feature
            selected_count += 1


@inline
def _get_derivatives(sample: TrainingSample, row: int, label: int) -> tuple[float, float]:
    weight, score = sample.weights[row], sample.probabilities[label, row]
    return weight * ((sample.labels[row] == label) - score), weight * score * (1.0 - score)


@inline
def _build_histograms(work: TreeWorkspace, row_count: int, first: int) -> None:
    """Build the histograms of the level that starts at node `first`."""
    cells = work.histograms.reshape(-1)
    for index in range(first * work.histograms[0].size):
        cells[index] = 0.0
    for row in range(row_count):
        histograms = work.histograms[work.nodes[row] - first]
        gradient, hessian = work.derivatives[row, _GRADIENT], work.derivatives[row, _HESSIAN]
        for column in range(len(work.features)):
            histograms[column, work.bins[row, column], _GRADIENT] += gradient
            histograms[column, work.bins[row, column], _HESSIAN] += hessian


@inline
def _find_best_split(split: Any, histograms: Floats, features: Ints, categorical: Bools, shift: int) -> float:
    """Set the best split, or one that sends all rows right, and return its gain above `_MIN_GAIN`."""
    gradient = hessian = 0.0
    for index in range(BIN_COUNT + 1):
        gradient += histograms[0, index, _GRADIENT]
        hessian += histograms[0, index, _HESSIAN]
    best = min_score = gradient * gradient / (hessian + _RIDGE) + _MIN_GAIN
    feature, low, high = 0, 0, MISSING
    for column in range(len(features) if hessian > _MIN_HESSIAN else 0):
        cells, is_category = histograms[column], categorical[features[column]]
        missing_gradient, missing_hessian = cells[_MISSING_BIN, _GRADIENT], cells[_MISSING_BIN, _HESSIAN]
        # A split selects one categorical bin, or the numeric bins up to one, with or without missing values.
        for with_missing in range(2 if missing_hessian > 0 and not is_category else 1):
            gradient_in, hessian_in = with_missing * missing_gradient, with_missing * missing_hessian
            for index in range(BIN_COUNT):
                if is_category:
                    gradient_in = hessian_in = 0.0
                gradient_in += cells[index, _GRADIENT]
                hessian_in += cells[index, _HESSIAN]
                weight_in, weight_out = hessian_in + _RIDGE, hessian - hessian_in + _RIDGE
                # Scaled by both denominators, so that only a new best needs a division.
                score = gradient_in * gradient_in * weight_out + (gradient - gradient_in) ** 2 * weight_in
                if score > best * weight_in * weight_out:
                    best, feature = score / (weight_in * weight_out), features[column]
                    last = (index + 1) * BIN_WIDTH - 1
                    low = index * BIN_WIDTH if is_category else with_missing * MISSING
                    high = last if is_category else min(last - shift, MAX_CODE)
    split["feature"], split["low"], split["width"] = feature, low, (high - low) & 255
    return best - min_score


@inline
def _fit_leaves(values: Floats, work: TreeWorkspace, row_count: int) -> None:
    totals = work.totals
    for label in range(len(values)):
        for leaf in range(LEAF_COUNT):
            totals[leaf, _GRADIENT] = totals[leaf, _HESSIAN] = 0.0
        for row in range(row_count):
            gradient, hessian = _get_derivatives(work.sample, row, label)
            totals[work.nodes[row] & (LEAF_COUNT - 1), _GRADIENT] += gradient
            totals[work.nodes[row] & (LEAF_COUNT - 1), _HESSIAN] += hessian
        for leaf in range(LEAF_COUNT):
            step = totals[leaf, _GRADIENT] / (totals[leaf, _HESSIAN] + _RIDGE)
            values[label, leaf] = _RATE * max(-_MAX_STEP, min(step, _MAX_STEP))
