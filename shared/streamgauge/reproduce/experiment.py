"""An experiment: the evaluations to run, and the tables to build from their summaries."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import product
from statistics import fmean
from typing import Any, NamedTuple

from streamgauge.evaluation.api import Observer, evaluate
from streamgauge.evaluation.settings import Settings
from streamgauge.reproduce.tables import ResultTable
from streamgauge.streams.source import Source

WINDOW_SIZE = 1_000  # the papers' evaluation window, whatever the class ratio
_METRICS = ("accuracy", "auc", "gmean", "recall")

type SummaryJson = dict[str, Any]  # as `evaluate` returns it


class EvaluationJob(NamedTuple):
    source: Source
    settings: Settings
    observers: Sequence[Observer] = ()

    def run(self, *extra_observers: Observer) -> SummaryJson:
        """Evaluate, but average over full windows only, as the papers do."""
        values: dict[tuple[str, str], list[float]] = defaultdict(list)

        def record_full_window(item: Any) -> None:
            if isinstance(item, dict) and "auc" in item and item["evaluated"] % self.settings.window == 0:
                for metric in _METRICS:
                    if item[metric] is not None:
                        values[item["model"], metric].append(item[metric])

        summary = evaluate(
            self.source, self.settings, [record_full_window, *self.observers, *extra_observers]
        )
        for model, metric in product(summary["models"], _METRICS):
            series = () if model["failed"] else values[model["name"], metric]
            model[metric] = fmean(series) if series else None
        return summary


class Experiment(NamedTuple):
    """Jobs may run concurrently; `build_tables` takes their summaries in the order of `jobs`."""

    jobs: Sequence[EvaluationJob]
    build_tables: Callable[[Sequence[SummaryJson]], list[ResultTable]]
