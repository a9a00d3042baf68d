"""The part of the report that compares models across sources."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamgauge.report.formatting import format_list
from streamgauge.report.ranking import SIGNIFICANCE_LEVEL, FriedmanResult, run_friedman_test


class ModelComparison(NamedTuple):
    title: str
    source_count: int  # of those on which every model has a value
    ranking: FriedmanResult
    rows: list[tuple[str, float, float, int]]  # model, mean rank, mean value, wins; the best first
    finding: str


def compare_models(summaries: Sequence[Mapping[str, Any]], key: str, title: str) -> ModelComparison | None:
    """None unless two models have values on two sources. A model that failed on any source is not ranked."""
    failed = {model["name"] for summary in summaries for model in summary["models"] if model["failed"]}
    source_values = [
        {m["name"]: m[key] for m in summary["models"] if m[key] is not None and m["name"] not in failed}
        for summary in summaries
    ]
    models = list(dict.fromkeys(name for values in source_values for name in values))
    values = np.array([[row[name] for name in models] for row in source_values if len(row) == len(models)])
    if len(models) < 2 or len(values) < 2:
        return None
    ranking, wins = run_friedman_test(values), (values == values.max(axis=1, keepdims=True)).sum(axis=0)
    columns = ranking.mean_ranks.tolist(), values.mean(axis=0).tolist(), wins.tolist()
    rows = sorted(zip(models, *columns, strict=True), key=lambda row: (row[1], -row[2]))
    best, best_rank = rows[0][:2]
    worse_models = [
        name for name, mean_rank, *_ in rows if mean_rank - best_rank > ranking.critical_difference
    ]
    if ranking.p_value >= SIGNIFICANCE_LEVEL:
        conclusion = "but the differences could be chance"
    elif worse_models:
        conclusion = f"and is significantly ahead of {format_list(worse_models)}"
    else:
        conclusion = "and the models do differ, but no one pair can be told apart"
    finding = f"Over {len(values):,} sources, {best} has the best mean rank by {title}, {conclusion}."
    if failed:
        finding += f" Failed, and not ranked: {format_list(sorted(failed))}."
    return ModelComparison(title, len(values), ranking, rows, finding)
