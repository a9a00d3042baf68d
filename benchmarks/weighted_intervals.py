"""Coverage of the 95% confidence intervals when events are sampled and weighted."""

import itertools
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from benchmarks.auc import create_binormal_scores
from benchmarks.harness import Table, main
from streamgauge.metrics.batch import BatchMetrics

POPULATION_SIZE, POSITIVE_RATE, AUC_DIFFERENCE = 20_000, 0.005, -0.02

# Each event's probability of being sampled, from its label and the champion's score.
SAMPLING_DESIGNS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "5% of negatives": lambda y, scores: np.where(y, 1, 0.05),
    "50% of high-scoring negatives, 2% of the rest": lambda y, scores: np.where(
        y, 1, np.where(scores > NormalDist().inv_cdf(0.95), 0.5, 0.02)
    ),
    "all high-scoring events, 20% of the rest": lambda y, scores: np.where(
        scores > NormalDist().inv_cdf(0.95), 1, 0.2
    ),
}


def compute_weighted_coverage(design: str, auc: float, window_count: int) -> list[float]:
    """Return the fractions of intervals that contain the population's AUC, and its AUC difference."""
    rng, hits = np.random.default_rng(int(auc * 1000)), []
    for _ in range(window_count):
        y = (rng.random(POPULATION_SIZE) < POSITIVE_RATE).astype(np.int64)
        first, other = rng.normal(size=(2, POPULATION_SIZE))
        scores = create_binormal_scores(auc, y, first)
        challenger_scores = create_binormal_scores(auc + AUC_DIFFERENCE, y, 0.6 * first + 0.8 * other)
        rates = SAMPLING_DESIGNS[design](y, scores)
        mask = rng.random(POPULATION_SIZE) < rates
        labels, weights = y[mask], 1 / rates[mask]
        champion, challenger = (
            BatchMetrics(labels, labels, labels < 0, np.column_stack([-s[mask], s[mask]]), 2, weights)
            for s in (scores, challenger_scores)
        )
        _, low, high, *_ = champion.overall.metric_values[0]
        _, difference_low, difference_high = challenger.compute_auc_difference(champion)
        hits.append([low <= auc <= high, difference_low <= AUC_DIFFERENCE <= difference_high])
    return np.mean(hits, axis=0).tolist()


def run_benchmarks(quick: bool) -> list[Table]:
    window_count = 500 if quick else 2000
    table = Table(
        "Coverage of the weighted 95% intervals",
        f"Of {window_count:,} windows, each sampled from {POPULATION_SIZE:,} events with {POSITIVE_RATE:.1%} "
        "positives and weighted by inverse probability, the fraction whose interval contains the true value.",
        ["Sample", "True AUC", "AUC", "Difference"],
    )
    for design, auc in itertools.product(SAMPLING_DESIGNS, (0.75, 0.9, 0.97)):
        table.add(
            design, auc, *(f"{value:.1%}" for value in compute_weighted_coverage(design, auc, window_count))
        )
    return [table]


if __name__ == "__main__":
    main(run_benchmarks)
