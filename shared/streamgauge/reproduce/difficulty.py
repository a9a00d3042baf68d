"""G-mean and recall on the 385 streams of the difficulty-factor study (Brzezinski and others, 2021)."""

from collections.abc import Sequence

from streamgauge.errors import SpecError, suggest_name
from streamgauge.evaluation.settings import Settings
from streamgauge.reproduce.experiment import WINDOW_SIZE, EvaluationJob, Experiment, SummaryJson
from streamgauge.reproduce.published import read_published_rows
from streamgauge.reproduce.tables import (
    Cell,
    PublishedComparison,
    ResultTable,
    compute_gaps,
    compute_mean_gap,
    compute_mean_pair,
)
from streamgauge.streams.synthetic import open_spec
from streamgauge.streams.synthetic.paper import parse_name

LEARNERS = ("vfdt", "ob", "oob", "uob", "esos-elm")
TOLERANCE = 0.005  # the largest shortfall that still counts as matching the published value
_METRIC_TITLES = {"gmean": "G-mean", "recall": "Recall"}


def create_experiment(
    models: Sequence[str] = (), streams: Sequence[str] = (), every: int = 1, label_delay: int = 0
) -> Experiment:
    """A model that the study did not run is compared with the best of its five learners on each stream."""
    specs, rows = tuple(models or LEARNERS), _select_rows(streams)[::every]
    settings = Settings(models=specs, label_delay=label_delay, window=WINDOW_SIZE, detectors=())
    note = "Each figure is the mean over 200 blocks of 1,000 events. "
    if unpublished := ", ".join(spec for spec in specs if spec not in LEARNERS):
        note += f"Beside {unpublished} is the published learner with the best G-mean on each stream. "
    if label_delay:
        note += f"Our labels came {label_delay:,} events late, and theirs at once. "
    note += f"'Level or above' is the share of streams at most {TOLERANCE} below theirs."

    def build_tables(summaries: Sequence[SummaryJson]) -> list[ResultTable]:
        tables, totals = [], []
        for metric, title in _METRIC_TITLES.items():
            grid = [
                [_compare_metric(row, model, metric) for model in summary["models"]]
                for row, summary in zip(rows, summaries, strict=True)
            ]
            cells: list[list[Cell]] = [[row["stream"], *pairs] for row, pairs in zip(rows, grid, strict=True)]
            tables.append(ResultTable(title, ["stream", *specs], cells))
            for spec, pairs in zip(specs, zip(*grid, strict=True), strict=True):
                totals.append([title, spec, *_summarize_pairs(pairs)])
        columns = ["measure", "model", "mean", "mean gap", "largest gap", "level or above"]
        return [*tables, ResultTable(f"Over {len(rows)} streams", columns, totals, note, decimals=4)]

    jobs = [EvaluationJob(open_spec(f"paper:{row['stream']}"), settings) for row in rows]
    return Experiment(jobs, build_tables)


def _select_rows(names: Sequence[str]) -> list[dict[str, str]]:
    rows = read_published_rows("difficulty")
    scenarios, selected_rows = [parse_name(row["stream"]) for row in rows], []
    for name in names:
        if (scenario := parse_name(name.removeprefix("paper:"))) not in scenarios:
            suggestion = suggest_name(name, (row["stream"] for row in rows))
            raise SpecError(f"'{name}' has no published result: {suggestion}")
        selected_rows.append(rows[scenarios.index(scenario)])
    return selected_rows or rows


def _compare_metric(row: dict[str, str], model: SummaryJson, metric: str) -> PublishedComparison:
    best_learner = max(LEARNERS, key=lambda name: int(row[f"{name} gmean"]))
    learner = model["name"] if model["name"] in LEARNERS else best_learner
    return PublishedComparison(model[metric], int(row[f"{learner} {metric}"]) / 1000)


def _summarize_pairs(pairs: Sequence[PublishedComparison]) -> list[Cell]:
    gaps = compute_gaps(pairs)
    pass_rate = sum(gap >= -TOLERANCE for gap in gaps) / len(pairs)
    return [compute_mean_pair(pairs), compute_mean_gap(pairs), max(gaps, key=abs, default=None), pass_rate]
