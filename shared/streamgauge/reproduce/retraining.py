"""A Hoeffding tree retrained by each of eight detectors, against one that never is (Lunardi, 2024)."""

from collections.abc import Sequence
from pathlib import Path

from streamgauge.errors import InputError
from streamgauge.evaluation.settings import Settings
from streamgauge.reproduce.experiment import EvaluationJob, Experiment, SummaryJson
from streamgauge.reproduce.published import read_published_rows
from streamgauge.reproduce.sources import list_data_files, match_published_name, open_data_file
from streamgauge.reproduce.tables import Cell, PublishedComparison, ResultTable, compute_mean_pair

DETECTORS = ("adwin", "kswin", "page-hinkley", "ddm", "eddm", "fhddm", "hddm-a", "hddm-w")
_WINDOW_SIZE = 100  # small, so that the full windows cover nearly all of a short stream


def create_experiment(directory: Path) -> Experiment:
    """A file that cannot be read as a labelled stream is skipped, and listed with the reason."""
    specs = ("vfdt", *(f"vfdt:retrain={detector}" for detector in DETECTORS))
    settings = Settings(models=specs, window=_WINDOW_SIZE, detectors=())
    rows = {row["data set"]: row for row in read_published_rows("detectors")}
    jobs, errors = {}, {}
    for path in list_data_files(directory):
        try:
            source = open_data_file(path, is_published=bool(match_published_name(path, rows)))
            jobs[path] = EvaluationJob(source, settings)
        except InputError as error:
            errors[path.name] = str(error)
    if not jobs:
        raise InputError("\n".join([f"'{directory}' contains no labelled data set", *errors.values()]))

    def build_tables(summaries: Sequence[SummaryJson]) -> list[ResultTable]:
        columns, grid = ("none", *DETECTORS), []
        for path, summary in zip(jobs, summaries, strict=True):
            row = rows.get(match_published_name(path, rows) or "")
            measured = (model["accuracy"] and 100 * model["accuracy"] for model in summary["models"])
            published = (float(row[key]) if row else None for key in columns)
            grid.append(list(map(PublishedComparison, measured, published, strict=True)))
        cells: list[list[Cell]] = [[s["stream"], *pairs] for s, pairs in zip(summaries, grid, strict=True)]
        cells.append(["mean of those published", *map(compute_mean_pair, zip(*grid, strict=True))])
        note = "A file is set beside the published data set whose name begins its own."
        table = ResultTable("Accuracy in per cent, by detector", ["data set", *columns], cells, note, 1)
        return [table, ResultTable("Left out", ["file", "reason"], [*errors.items()])] if errors else [table]

    return Experiment(list(jobs.values()), build_tables)
