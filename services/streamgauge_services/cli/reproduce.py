"""`streamgauge reproduce`."""

from pathlib import Path
from typing import Annotated
lazy from concurrent.futures import ThreadPoolExecutor

import typer
from typer import Argument, Option

lazy from streamgauge.evaluation.api import check_settings
lazy from streamgauge.parallel import get_cpu_count
lazy from streamgauge.reproduce import consistency, difficulty, drift, models, retraining
lazy from streamgauge.reproduce.experiment import Experiment
lazy from streamgauge_services.cli.view.comparison import print_tables
lazy from streamgauge_services.cli.view.progress import Progress

app = typer.Typer(
    help="Rerun a paper's experiment, and print measured and published results.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Models = Annotated[
    list[str] | None,
    Option("--model", "-m", metavar="SPEC", help="A model; may be repeated. Default: the published ones."),
]
Streams = Annotated[
    list[str] | None, Option(metavar="NAME", help="A stream of the table; may be repeated. Default: all.")
]
Events = Annotated[int | None, Option(min=1000, metavar="N", help="Fit each synthetic stream into N events.")]
Json = Annotated[bool, Option("--json", help="Print one line of JSON for each table, and nothing else.")]


@app.command("difficulty")
def reproduce_difficulty(
    model: Models = None,
    stream: Streams = None,
    every: Annotated[int, Option(min=1, metavar="N", help="Run only every Nth stream.")] = 1,
    label_delay: Annotated[int, Option(min=0, metavar="N", help="Withhold each label for N events.")] = 0,
    json: Json = False,
) -> None:
    """G-mean and recall on the 385 difficulty-factor streams.

    A model other than the study's five is compared with the best of them on each stream.
    """
    _run_experiment(difficulty.create_experiment(model or (), stream or (), every, label_delay), json)


@app.command("consistency")
def reproduce_consistency(
    examples: Annotated[int, Option(min=4, max=8, metavar="N", help="The longest ranking.")] = 8,
    json: Json = False,
) -> None:
    """Consistency and discriminancy of prequential AUC against batch AUC."""
    _run_experiment(consistency.create_experiment(examples), json)


@app.command("drift")
def reproduce_drift(
    stream: Streams = None,
    events: Events = None,
    detector: Annotated[
        str | None, Option(metavar="SPEC", help="Default: two-sided Page-Hinkley, delta 0.1, threshold 100.")
    ] = None,
    json: Json = False,
) -> None:
    """Drift detection by AUC against detection by accuracy."""
    _run_experiment(drift.create_experiment(stream or (), events, detector or drift.DETECTOR), json)


@app.command("models")
def reproduce_models(
    model: Models = None,
    stream: Streams = None,
    events: Events = None,
    data: Annotated[
        Path | None, Option(metavar="FOLDER", help="The directory of real streams: pakdd* and air*.")
    ] = None,
    json: Json = False,
) -> None:
    """Seven learners compared by accuracy and by prequential AUC."""
    _run_experiment(models.create_experiment(model or (), stream or (), events, data), json)


@app.command("detectors")
def reproduce_detectors(
    directory: Annotated[Path, Argument(metavar="FOLDER", help="Data sets whose last column is the label.")],
    json: Json = False,
) -> None:
    """A tree retrained by each of eight detectors, against no detector."""
    _run_experiment(retraining.create_experiment(directory), json)


def _run_experiment(experiment: Experiment, json: bool) -> None:
    jobs = experiment.jobs
    for job in jobs[:1]:
        check_settings(job.settings)
    with ThreadPoolExecutor(get_cpu_count()) as pool, Progress([job.source.info for job in jobs]) as progress:
        summaries = progress.collect_results([pool.submit(job.run, progress.observe) for job in jobs])
    print_tables(experiment.build_tables(summaries), json)
