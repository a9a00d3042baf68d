"""The sums behind one class's ranking metrics, from sorted scores that arrive in chunks.

A chunk has a row for each event: its negated score and, if there is a second column, its weight.
"""

from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.metrics.threshold_sweep import (
    SweepState,
    SweepTotals,
    advance_sweep,
    count_losses,
    count_wins,
)


class TiedGroup(NamedTuple):
    """The weights, and squared weights, of the equal scores that are being read."""

    score: float = 0.0
    positives: float = 0.0
    negatives: float = 0.0
    squared_positives: float = 0.0
    squared_negatives: float = 0.0


class Moments(NamedTuple):
    """One class's sums of squared weight times placement value, to the powers 0, 1 and 2."""

    zeroth: float = 0.0
    first: float = 0.0
    second: float = 0.0


class RankingSums(NamedTuple):
    sweep: SweepState
    group: TiedGroup
    wins: Moments  # of the positives
    losses: Moments  # of the negatives
    squared_errors: float


@kernel
def split_scores(labels: Ints, scores: Floats, weights: Floats, code: int, out: Floats) -> int:
    """Fill `out` with the rows of the other classes and then of class `code`; return where those begin."""
    negative_index, positive_index = 0, len(labels) - 1
    for row in range(len(labels)):
        is_positive = labels[row] == code
        index = positive_index if is_positive else negative_index
        out[index, 0] = -scores[row, code]
        if len(weights):
            out[index, 1] = weights[row]
        positive_index -= is_positive
        negative_index += not is_positive
    return negative_index


@kernel
def update_ranking_sums(
    sums: RankingSums, totals: SweepTotals, negatives: Floats, positives: Floats, is_last: bool
) -> RankingSums:
    """Sums run over distinct scores, so chunk boundaries change no bit."""
    sweep, group, wins, losses, squared_errors = sums
    negative_index = positive_index = 0
    while True:
        has_negative, has_positive = negative_index < len(negatives), positive_index < len(positives)
        score, positive, negative = np.nan, 0.0, 0.0
        if has_positive and (not has_negative or positives[positive_index, 0] < negatives[negative_index, 0]):
            score, positive = _read_event(positives, positive_index)
            positive_index += 1
        elif has_negative:
            score, negative = _read_event(negatives, negative_index)
            negative_index += 1
        elif not is_last:
            break
        if score != group.score:
            if group.positives + group.negatives:
                wins = _add_moments(wins, group.squared_positives, count_wins(sweep, totals, group.negatives))
                losses = _add_moments(losses, group.squared_negatives, count_losses(sweep, group.positives))
                squared_errors += _compute_squared_error(group)
                sweep = advance_sweep(sweep, totals, group.score, group.positives, group.negatives)
            group = TiedGroup(score, 0.0, 0.0, 0.0, 0.0)
        if not (has_negative or has_positive):
            break
        group = TiedGroup(
            score,
            group.positives + positive,
            group.negatives + negative,
            group.squared_positives + positive * positive,
            group.squared_negatives + negative * negative,
        )
    return RankingSums(sweep, group, wins, losses, squared_errors)


@inline
def _read_event(chunk: Floats, index: int) -> tuple[float, float]:
    return -chunk[index, 0], chunk[index, 1] if chunk.shape[1] > 1 else 1.0


@inline
def _add_moments(moments: Moments, squared_weight: float, value: float) -> Moments:
    product = squared_weight * value
    return Moments(moments.zeroth + squared_weight, moments.first + product, moments.second + product * value)


@inline
def _compute_squared_error(group: TiedGroup) -> float:
    score = group.score
    return group.positives * (1 - score) ** 2 + group.negatives * score**2 if 0 <= score <= 1 else np.nan
