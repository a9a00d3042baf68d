"""Coverage of the 95% confidence intervals."""

import itertools
from collections.abc import Callable
from functools import partial
from statistics import NormalDist

import numpy as np

from benchmarks.auc import WINDOW, create_binormal_scores, create_records, evaluate_windows
from benchmarks.harness import Table, Target, main


def create_binary_scores(auc: float, y: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return np.where((noise < NormalDist().inv_cdf(auc)) == y, 1.0, 0.0)


SCORE_FAMILIES: dict[str, Callable[..., np.ndarray]] = {
    "normal": create_binormal_scores,
    "positives twice as spread": partial(create_binormal_scores, spread=2.0),
    "0 or 1": create_binary_scores,
}


def compute_coverage(
    family: str, minority: float, auc: float, window_count: int, seed: int = 1
) -> tuple[float, float]:
    """Return the fractions of defined intervals that contain the true AUC, and the true AUC difference."""
    rng = np.random.default_rng([seed, int(auc * 1000), int(minority * 1000)])
    y = (rng.random(window_count * WINDOW) < minority).astype(np.int64)
    first, other = rng.normal(size=(2, len(y)))
    scores = {
        "a": SCORE_FAMILIES[family](auc, y, first),
        "b": SCORE_FAMILIES[family](auc - 0.02, y, 0.6 * first + 0.8 * other),
    }
    results = evaluate_windows(create_records(y, scores, 100_000))

    def compute_fraction(model: int, key: str, true_value: float) -> float:
        intervals = [(result[f"{key}_low"], result[f"{key}_high"]) for result in results[model::2]]
        return float(np.mean([low <= true_value <= high for low, high in intervals if low is not None]))

    return compute_fraction(0, "auc", auc), compute_fraction(1, "auc_difference", -0.02)


def run_benchmarks(quick: bool) -> list[Table]:
    window_count, minorities = 1500 if quick else 4000, (0.5, 0.1, 0.01)
    table = Table(
        "Coverage of the 95% intervals",
        f"Of {window_count:,} simulated windows of 1,000 events, the fraction whose interval contains the "
        "true value. The challenger's AUC is 0.02 lower, and its noise has a correlation of 0.6 with the "
        "champion's.",
        ["Scores", "True AUC", *(f"{kind}, {m:.0%}" for m in minorities for kind in ("AUC", "Difference"))],
    )
    for family, auc in itertools.product(
        SCORE_FAMILIES, (0.6, 0.9, 0.97) if quick else (0.6, 0.75, 0.9, 0.97, 0.99)
    ):
        cells = [
            Target(coverage, *((0.92, 0.98) if minority > 0.01 else ()), style="{:.1%}")
            for minority in minorities
            for coverage in compute_coverage(family, minority, auc, window_count)
        ]
        table.add(family, auc, *cells)
    return [table]


if __name__ == "__main__":
    main(run_benchmarks)
