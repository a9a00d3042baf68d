"""The default learner: real streams, other generators, and an ablation.

Its results on all the published streams come from `streamgauge reproduce difficulty -m auto`.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.harness import Table, Target, get_data_directory, main
from streamgauge.evaluation.api import evaluate
from streamgauge.evaluation.settings import Settings
from streamgauge.evaluation.source_factory import open_source
from streamgauge.reproduce.published import read_published_rows
from streamgauge.streams.wrappers import limit_source

# The best G-mean and the best AUC among VFDT, OOB, UOB, ARF and ROSE, in MOA as shipped in CapyMOA 0.15.1.
BEST_PEER = {
    "electricity.arff.gz": (0.893, 0.955),
    "noaa_weather.csv.gz": (0.749, 0.836),
    "pakdd2009.arff.gz": (0.552, 0.640),
    "gmsc.arff.gz": (0.720, 0.851),
    "ozone_eighthr.csv.gz": (0.722, 0.791),
    "phishing.csv.gz": (0.903, 0.952),
    "shuttle.csv.gz": (0.996, 0.999),
}
DEVELOPMENT_FILES = list(BEST_PEER)[:3]
OTHER_FILES = [
    "occupancy.csv.gz",
    "luxembourg.csv.gz",
    "chess.csv.gz",
    "bananas.libsvm.gz",
    "kddcup99_10pct.csv.gz",
]
GENERATORS = [
    "sea:minority=0.05,every=15000,noise=0.02",
    "sine:minority=0.01,every=20000",
    "agrawal:minority=0.1,every=12000",
    "hyperplane:minority=0.1,every=20000,drift=incremental,width=20000",
    "rbf:classes=5,every=20000,drift=incremental,width=20000",
    "random-tree:minority=0.1,drifts=[30000]",
    "stagger:every=5000",
    "rbf:features=200,minority=0.02",
]
GENERATED_EVENTS = 60_000
BASELINES = ("oob", "uob", "arf")
COMPONENTS = ("neighbours", "trees", "additive", "forgetting", "threshold")
METHOD = "G-mean / AUC as `streamgauge evaluate` reports them: the mean over windows of 1,000 events. "

Metrics = tuple[float, float]


def run_benchmarks(quick: bool) -> list[Table]:
    data = get_data_directory()
    directory = data / "streams" if data else None
    tables = [_compare_with_baselines("other generators", GENERATORS[: 2 if quick else None], True)]
    if directory:
        others = [str(directory / name) for name in OTHER_FILES[: 4 if quick else None]]
        tables += [
            _compare_with_peers(directory),
            _compare_with_baselines("other real streams", others, False),
        ]
    return tables if quick else [*tables, _run_ablation(directory)]


def _evaluate_models(source: str, models: Sequence[str], events: int | None = None) -> list[Metrics]:
    settings = Settings(models=tuple(models), detectors=(), window=1000)
    stream = open_source(source, settings)
    result = evaluate(limit_source(stream, events) if events else stream, settings)
    return [(model["gmean"], model["auc"]) for model in result["models"]]


def _compute_means(metrics: Sequence[Metrics]) -> Metrics:
    return fmean(gmean for gmean, _ in metrics), fmean(auc for _, auc in metrics)


def _format_metrics(metrics: Metrics) -> str:
    return "{:.3f} / {:.3f}".format(*metrics)


def _compare_with_peers(directory: Path) -> Table:
    table = Table(
        "`auto` on seven real streams",
        METHOD + "The best peer is selected for each stream and metric from five learners run in MOA.",
        ["Stream", "G-mean", "AUC", "Best peer"],
    )
    results = [_evaluate_models(str(directory / name), ["auto"])[0] for name in BEST_PEER]
    for (name, best), metrics in zip(BEST_PEER.items(), results, strict=True):
        table.add(name.partition(".")[0], *map(Target, metrics), _format_metrics(best))
    gmean, auc = _compute_means(results)
    table.add(
        "Mean",
        Target(gmean, 0.81),
        Target(auc, 0.86),
        _format_metrics(_compute_means(list(BEST_PEER.values()))),
    )
    return table


def _compare_with_baselines(title: str, sources: Sequence[str], generated: bool) -> Table:
    models = ("auto", *BASELINES)
    table = Table(f"`auto` on {title}", METHOD.strip(), ["Stream", *(f"`{model}`" for model in models)])
    for source in sources:
        name = f"`{source}`" if generated else Path(source).name.partition(".")[0]
        table.add(
            name,
            *map(_format_metrics, _evaluate_models(source, models, GENERATED_EVENTS if generated else None)),
        )
    return table


def _run_ablation(directory: Path | None) -> Table:
    groups: dict[str, tuple[list[str], int | None]] = {
        "Published": ([f"paper:{row['stream']}" for row in read_published_rows("difficulty")[::35]], None),
        "Generators": (GENERATORS[:-1], GENERATED_EVENTS),
    }
    if directory:
        groups["Real"] = [str(directory / name) for name in DEVELOPMENT_FILES], None
    models = ["auto", *(f"auto:{component}=false" for component in COMPONENTS)]
    table = Table(
        "Ablation",
        METHOD
        + "Means over every 35th published stream, the narrow generators, and electricity, NOAA and PAKDD.",
        ["Model", *groups],
    )
    grids = [
        [_evaluate_models(source, models, events) for source in sources]
        for sources, events in groups.values()
    ]
    for index, model in enumerate(models):
        table.add(
            f"`{model}`", *(_format_metrics(_compute_means([row[index] for row in grid])) for grid in grids)
        )
    return table


if __name__ == "__main__":
    main(run_benchmarks)
