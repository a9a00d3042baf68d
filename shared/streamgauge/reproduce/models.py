"""Seven learners by accuracy and by prequential AUC: the slides' Table 6.12."""

from collections.abc import Sequence
from pathlib import Path

from streamgauge.errors import InputError
from streamgauge.evaluation.settings import Settings
from streamgauge.reproduce.experiment import WINDOW_SIZE, EvaluationJob, Experiment, SummaryJson
from streamgauge.reproduce.published import read_published_rows
from streamgauge.reproduce.sources import (
    list_data_files,
    match_published_name,
    open_data_file,
    open_scenario,
    select_names,
)
from streamgauge.reproduce.tables import Cell, PublishedComparison, ResultTable, compute_mean_gap

LEARNERS = ("nb", "vfdt", "dwm", "ace", "ob:members=10", "leveraging-bagging", "oaue")
_REAL_STREAMS = ("Air", "PAKDD")
_NOTE = (
    "The synthetic streams are look-alikes, so only the pattern can match. The slides seem to have swapped "
    "their rows for Hyp_10 and Hyp_100, which are swapped back here."
)
_SWAPPED_ROWS = {"Hyp_10": "Hyp_100", "Hyp_100": "Hyp_10"}


def create_experiment(
    models: Sequence[str], streams: Sequence[str], event_count: int | None, data_directory: Path | None
) -> Experiment:
    """The two real streams are included if their files are in `data_directory`."""
    settings = Settings(models=tuple(models or LEARNERS), window=WINDOW_SIZE, detectors=())
    rows = {_SWAPPED_ROWS.get(row["stream"], row["stream"]): row for row in read_published_rows("models")}
    files = list_data_files(data_directory) if data_directory else ()
    paths, sources = {match_published_name(path, _REAL_STREAMS): path for path in files}, {}
    for name in select_names(streams, [row["stream"] for row in rows.values()]):
        if name not in _REAL_STREAMS:
            sources[name] = open_scenario(name, event_count)
        elif name in paths:
            sources[name] = open_data_file(paths[name], is_published=True)
        elif streams:
            raise InputError(f"{name} is real data: --data must be a directory with a file named {name}*")

    def compare_metric(stream: str, model: SummaryJson, metric: str) -> PublishedComparison:
        published = rows[stream].get(f"{model['name']} {metric}")
        return PublishedComparison(model[metric], int(published) / 100 if published else None)

    def build_table(summaries: Sequence[SummaryJson], metric: str, title: str, note: str) -> ResultTable:
        grid = {
            name: [compare_metric(name, model, metric) for model in summary["models"]]
            for name, summary in zip(sources, summaries, strict=True)
        }
        cells: list[list[Cell]] = [[name, *pairs] for name, pairs in grid.items()]
        cells.append(["mean gap", *map(compute_mean_gap, zip(*grid.values(), strict=True))])
        return ResultTable(title, ["stream", *settings.models], cells, note, decimals=2)

    def build_tables(summaries: Sequence[SummaryJson]) -> list[ResultTable]:
        return [
            build_table(summaries, "accuracy", "Accuracy", ""),
            build_table(summaries, "auc", "AUC", _NOTE),
        ]

    return Experiment([EvaluationJob(source, settings) for source in sources.values()], build_tables)
