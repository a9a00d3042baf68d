"""Tests for row orders that distort a prequential evaluation.

Each takes the values of a table, or of a uniform sample of it, in reading order and with none missing.
"""

import numpy as np

from streamgauge.arrays import Floats, Ints

MAX_RUNS_PER_CLASS = 10
_MIN_CLASS_ROWS = 10  # fewer rows can be adjacent by chance
_MIN_PURITY = 0.85  # corrected for chance; a drift from 10% to 90% positives has 0.8
_MIN_SORTED_RUN_ROWS = 250
_SCORE_QUANTILES = 4


def count_runs(values: Ints) -> int:
    return int(np.count_nonzero(values[1:] != values[:-1])) + bool(len(values))


def has_few_runs(run_count: int, class_counts: Ints) -> bool:
    """Whether the classes come in a few runs, where a random order would give at least five times as many."""
    class_count = int(np.count_nonzero(class_counts >= _MIN_CLASS_ROWS))
    if class_count < 2:
        return False
    row_count = class_counts.sum()
    expected_runs = float(1 + row_count - class_counts @ (class_counts / row_count))
    return run_count <= min(MAX_RUNS_PER_CLASS * class_count, expected_runs / 5)


def is_nearly_grouped(codes: Ints) -> bool:
    """Whether every class has a third of its rows in a range that contains little else."""
    counts = np.bincount(codes)
    frequent_codes = np.flatnonzero(counts >= _MIN_CLASS_ROWS)
    for code in frequent_codes:
        length = max(_MIN_CLASS_ROWS, counts[code] // 3)
        totals = np.cumsum(np.append(0, codes == code))
        purity, prior = (totals[length:] - totals[:-length]).max() / length, counts[code] / len(codes)
        if purity < prior + _MIN_PURITY * (1 - prior):
            return False
    return len(frequent_codes) > 1


def is_sorted_by_score(scores: Floats) -> bool:
    """Whether the scores are sorted in either direction: exactly, nearly, or within long runs."""
    ascending, descending = _count_steps(scores)
    reversals, steps = min(ascending, descending), ascending + descending
    if steps >= 50 and reversals <= min(steps / 20, len(scores) / _MIN_SORTED_RUN_ROWS):
        return True
    distinct, ranks = np.unique(scores, return_inverse=True)
    quantiles = ranks * _SCORE_QUANTILES // max(1, len(distinct))
    return has_few_runs(count_runs(quantiles), np.bincount(quantiles)) or is_nearly_grouped(quantiles)


def get_time_direction(times: Floats) -> int:
    """1 if the times ascend, -1 if they descend, else 0. Either may hold overall or within long runs."""
    ascending, descending = _count_steps(times)
    steps = ascending + descending
    if steps >= 4 and max(ascending, descending) >= 0.9 * steps:
        return 1 if ascending > descending else -1
    if not steps or len(times) < 20:
        return 0
    correlation = np.corrcoef(np.arange(len(times)), np.searchsorted(np.sort(times), times))[0, 1]
    return int(np.sign(correlation)) if abs(correlation) >= 0.8 else 0


def _count_steps(values: Floats) -> tuple[int, int]:
    return int(np.count_nonzero(values[1:] > values[:-1])), int(np.count_nonzero(values[1:] < values[:-1]))
