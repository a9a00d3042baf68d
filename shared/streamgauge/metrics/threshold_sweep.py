"""One class's ranking metrics, from a sweep over its distinct scores in descending order.

Windows and `overall` share it. Counts are sums of weights. They accumulate from the highest score, so the
precision at a high threshold has no cancellation error.
"""

from typing import NamedTuple

import numpy as np

from streamgauge.kernel import inline, kernel

MAX_SCORE_MAGNITUDE = 1e280  # a larger score stands for infinity, and sums of such values would overflow
_TOLERANCE = 1e-10  # for rounding in sums of weights, relative to the weight of the negatives


class SweepTotals(NamedTuple):
    positives: float
    negatives: float
    fpr: float
    top_fraction: float


class SweepState(NamedTuple):
    """Sums over the events with a score of at least `score`."""

    score: float
    true_positives: float
    false_positives: float
    wins: float  # concordant pairs
    lead: float  # the sum of the positives' scores minus `score`
    margins: float
    precisions: float
    best_pairs: float  # the most pairs that a threshold separates correctly
    best_lower: float  # the scores on either side of that threshold
    best_upper: float
    positives_at_fpr: float
    positives_at_top: float


class RankingMetrics(NamedTuple):
    auc: float
    scored_auc: float
    pr_auc: float
    best_threshold: float
    best_gmean: float
    recall_at_fpr: float
    precision_at_top: float


@kernel
def start_sweep() -> SweepState:
    return SweepState(np.nan, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, np.nan, np.nan, 0.0, 0.0)


@inline
def advance_sweep(
    state: SweepState, totals: SweepTotals, score: float, positives: float, negatives: float
) -> SweepState:
    """Add the `positives` and `negatives` that are tied at `score`. Their sum must be above 0."""
    previous, true_positives, false_positives, wins, lead, margins, precisions = state[:7]
    best_pairs, best_lower, best_upper, positives_at_fpr, positives_at_top = state[7:]
    if true_positives:
        lead += true_positives * (previous - score)
        margins += negatives * lead if negatives else 0.0
        true_negatives = totals.negatives - false_positives
        if true_positives * true_negatives >= best_pairs and true_negatives > _TOLERANCE * totals.negatives:
            best_pairs, best_lower, best_upper = true_positives * true_negatives, score, previous
    wins += negatives * (true_positives + positives / 2)
    if positives:
        flagged, tied = true_positives + false_positives, positives + negatives
        true_positives += positives
        precisions += positives * true_positives / (flagged + tied)
        remaining = totals.top_fraction * (totals.positives + totals.negatives) - flagged
        if remaining > 0:
            positives_at_top += positives * min(1.0, remaining / tied)
        if false_positives + negatives <= (totals.fpr + _TOLERANCE) * totals.negatives:
            positives_at_fpr = true_positives
    return SweepState(
        score,
        true_positives,
        false_positives + negatives,
        wins,
        lead,
        margins,
        precisions,
        best_pairs,
        best_lower,
        best_upper,
        positives_at_fpr,
        positives_at_top,
    )


@inline
def count_wins(state: SweepState, totals: SweepTotals, negatives: float) -> float:
    """Return the negatives that a positive of the next tied group outranks; tied `negatives` count half."""
    return totals.negatives - state.false_positives - negatives / 2


@inline
def count_losses(state: SweepState, positives: float) -> float:
    """Return the positives that outrank a negative of the next tied group. Tied `positives` count half."""
    return state.true_positives + positives / 2


@kernel
def finish_sweep(state: SweepState, totals: SweepTotals) -> RankingMetrics:
    """Both classes must have a weight above 0."""
    pair_count, lower, upper = totals.positives * totals.negatives, state.best_lower, state.best_upper
    midpoint = lower / 2 + upper / 2
    if abs(midpoint) > MAX_SCORE_MAGNITUDE:  # one neighbour is infinite, so stay next to the other
        midpoint = np.nextafter(lower, upper) if midpoint > 0 else upper
    return RankingMetrics(
        min(1.0, state.wins / pair_count),
        state.margins / pair_count,
        min(1.0, state.precisions / totals.positives),
        (midpoint if midpoint > lower else upper) + 0.0,  # -0.0 becomes 0.0
        np.sqrt(min(1.0, state.best_pairs / pair_count)),
        state.positives_at_fpr / state.true_positives,
        min(1.0, state.positives_at_top / (totals.top_fraction * (totals.positives + totals.negatives))),
    )
