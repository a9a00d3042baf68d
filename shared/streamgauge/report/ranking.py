"""Ranks models across sources, with the Friedman and Nemenyi tests (Demšar, 2006)."""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy import stats

from streamgauge.arrays import Floats

SIGNIFICANCE_LEVEL = 0.05


class FriedmanResult(NamedTuple):
    mean_ranks: Floats  # 1 is best
    statistic: float
    p_value: float
    critical_difference: float  # of two mean ranks, at SIGNIFICANCE_LEVEL


def run_friedman_test(values: Floats) -> FriedmanResult:
    """`values` has a row for each source and a column for each model; higher is better.

    SciPy's own test refuses two models, and gives NaN if all are tied.
    """
    source_count, model_count = values.shape
    ranks = stats.rankdata(-values, axis=1)
    deviations = ranks - (model_count + 1) / 2
    # Dividing by the observed sum of squares corrects for ties.
    squares = float((deviations**2).sum())
    statistic = (model_count - 1) * float((deviations.sum(axis=0) ** 2).sum()) / squares if squares else 0.0
    quantile = stats.studentized_range.ppf(1 - SIGNIFICANCE_LEVEL, model_count, np.inf)
    return FriedmanResult(
        ranks.mean(axis=0),
        statistic,
        float(stats.chi2.sf(statistic, model_count - 1)),
        float(quantile) * math.sqrt(model_count * (model_count + 1) / (12 * source_count)),
    )
