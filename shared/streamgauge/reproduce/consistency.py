"""How often mean prequential AUC orders two rankings as batch AUC does: the slides' Tables 6.3 to 6.8.

The measures are those of Huang and Ling, 2005. Every pair of rankings is tried in every order of arrival.
"""

import math
from collections.abc import Sequence
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Ints
from streamgauge.metrics import batch_auc
from streamgauge.reproduce.experiment import Experiment, SummaryJson
from streamgauge.reproduce.published import read_published_rows
from streamgauge.reproduce.tables import Cell, PublishedComparison, ResultTable

_COUNT_COLUMNS = ("agree", "disagree", "batch only", "prequential only")


class PairCounts(NamedTuple):
    """Counts of ranking pairs that both measures order equally or oppositely, or that only one separates."""

    agree: int
    disagree: int
    batch_only: int
    prequential_only: int

    @property
    def consistency(self) -> float:
        return self.agree / (self.agree + self.disagree)

    @property
    def discriminancy(self) -> float | None:
        return self.batch_only / self.prequential_only if self.prequential_only else None


def count_pairs(example_count: int, positive_count: int, window_size: int) -> tuple[PairCounts, PairCounts]:
    """Return the counts by the slides' method, and the counts over all pairs.

    The slides list the rankings as ascending strings of labels, best score first, and count a pair only if
    the later one is the better.
    """
    ranks = range(example_count)
    positive_ranks = combinations(ranks, positive_count)
    rankings = np.array(sorted([int(rank in subset) for rank in ranks] for subset in positive_ranks))
    batch = _compute_scaled_aucs(rankings, tuple(ranks))
    aucs_by_mask = np.zeros((len(rankings), 2**example_count), np.int32)
    for members in combinations(ranks, window_size):
        aucs_by_mask[:, sum(1 << rank for rank in members)] = _compute_scaled_aucs(rankings, members)
    arrivals = 1 << np.array(list(permutations(ranks)))
    windows = np.lib.stride_tricks.sliding_window_view(arrivals, window_size, axis=1).sum(axis=2)
    prequential = np.zeros((len(rankings), len(arrivals)), np.int32)
    for masks in windows.T:
        prequential += aucs_by_mask[:, masks]

    # counts[b, p]: the later ranking is worse (0), equal (1) or better (2) by batch and prequential AUC.
    counts = np.zeros((3, 3), np.int64)
    for earlier, later in combinations(range(len(rankings)), 2):
        worse = np.count_nonzero(prequential[later] < prequential[earlier])
        better = np.count_nonzero(prequential[later] > prequential[earlier])
        counts[1 + np.sign(batch[later] - batch[earlier])] += worse, len(arrivals) - worse - better, better
    return _to_pair_counts(counts), _to_pair_counts(counts + counts[::-1, ::-1])


def _to_pair_counts(counts: Ints) -> PairCounts:
    return PairCounts(int(counts[2, 2]), int(counts[2, 0]), int(counts[2, 1]), int(counts[1, 2]))


def _compute_scaled_aucs(rankings: Ints, members: tuple[int, ...]) -> Ints:
    """Return AUCs scaled to integers, so that ties are exact. As in the slides, a single class scores 1."""
    size = len(members)
    scale = math.lcm(*(positive_count * (size - positive_count) for positive_count in range(1, size)))
    patterns, inverse = np.unique(rankings[:, members], axis=0, return_inverse=True)
    aucs = np.array([batch_auc(labels, -np.arange(float(size))) for labels in patterns])
    scaled: Ints = np.rint(np.nan_to_num(aucs, nan=1.0) * scale).astype(np.int64)[inverse]
    return scaled


def create_experiment(max_example_count: int = 8) -> Experiment:
    def build_tables(_: Sequence[SummaryJson]) -> list[ResultTable]:
        counts: list[list[Cell]] = []
        degrees: list[list[Cell]] = []
        for row in read_published_rows("consistency"):
            case = [int(row[key]) for key in ("examples", "positives", "window")]
            if case[0] <= max_example_count:
                measured, total = count_pairs(*case)
                published = PairCounts(*(int(row[key]) for key in _COUNT_COLUMNS))
                counts.append([*case, *map(PublishedComparison, measured, published, strict=True)])
                consistency = PublishedComparison(measured.consistency, published.consistency)
                discriminancy = PublishedComparison(measured.discriminancy, published.discriminancy)
                degrees.append([*case, consistency, discriminancy, total.consistency, total.discriminancy])
        note = (
            "Consistency C is agree / (agree + disagree); discriminancy D is batch only / prequential only. "
            "The slides look at each pair in one direction only, which leaves some out."
        )
        columns = ["n", "positives", "window"]
        return [
            ResultTable("Pairs of rankings", [*columns, *_COUNT_COLUMNS], counts),
            ResultTable("Degrees", [*columns, "C", "D", "C, all pairs", "D, all pairs"], degrees, note),
        ]

    return Experiment([], build_tables)
