"""Whole commands: start-up, the cost of each interface, and memory on a long stream."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet

from benchmarks.harness import Table, Target, create_ratio, main
from benchmarks.samples import Sample, mixed, time_learner
from tests.cli.commands import COMMAND
from tests.servers.kafka import any_broker

RIVER_SCRIPT = """
import sys
from river import metrics, stream, tree
model, scores = tree.HoeffdingTreeClassifier(), (metrics.ROCAUC(), metrics.GeometricMean())
types = {"x1": float, "x2": float, "x3": float, "label": int}
for x, y in stream.iter_csv(sys.argv[1], target="label", converters=types):
    score = model.predict_proba_one(x).get(1, 0.0)
    model.learn_one(x, y)
    scores[0].update(y, score)
    scores[1].update(y, int(score > 0.5))
print(*scores)
"""
# A child's ru_maxrss starts at its parent's size, so a small intermediate process runs the command.
PEAK_RSS_SCRIPT = (
    "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
    + ("print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)")
)


class Case(NamedTuple):
    features: int
    classes: int
    events: int


def run_benchmarks(quick: bool) -> list[Table]:
    with tempfile.TemporaryDirectory() as name:
        return [
            measure_startup(Path(name), quick),
            measure_interfaces(Path(name), quick),
            measure_memory(quick),
        ]


def time_command(*command: object, **variables: object) -> float:
    environment = os.environ | {key: str(value) for key, value in variables.items()}
    start_time = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True, env=environment)
    return time.perf_counter() - start_time


def measure_startup(directory: Path, quick: bool) -> Table:
    table = Table(
        "Start-up",
        "Wall seconds of the whole process on a CSV file of 1,000 rows. The first run has an empty kernel "
        "cache; the warm figure is the best of seven. The River script reads the file, runs a Hoeffding "
        "tree, and prints AUC and G-mean.",
        ["Command", "First run", "Warm", "River script", "Against River"],
    )
    path = directory / "small.csv"
    time_command(*COMMAND, "generate", "sea", "--events", 1_000, "--output", path)
    river = min(time_command(sys.executable, "-c", RIVER_SCRIPT, path) for _ in range(7))
    for model in ("vfdt",) if quick else ("vfdt", "oob", "auto"):
        command, cache = [*COMMAND, "evaluate", path, "-m", model], directory / f"cache-{model}"
        cold_time, *warm_times = (time_command(*command, STREAMGAUGE_CACHE=cache) for _ in range(8))
        peer_cells = (
            (river, create_ratio(river / min(warm_times), at_least=1)) if model == "vfdt" else (None, None)
        )
        table.add(f"`evaluate -m {model}`", cold_time, min(warm_times), *peer_cells)
    return table


def measure_interfaces(directory: Path, quick: bool) -> Table:
    table = Table(
        "Each interface",
        "Thousands of events a second. Python is `test_then_train` alone, in CPU time. The others are the "
        "wall time of the whole command on a Parquet file: start-up, reading, every metric and the default "
        "alerts. A fifth of the features are categorical, and 2% of the values are missing.",
        ["Model", "Features", "Classes", "Events", "Python", "`evaluate`", "`run`", "`run --kafka`"],
    )
    cases = [Case(5, 2, 10_000), Case(5, 2, 5_000_000), Case(30, 2, 1_000_000), Case(200, 2, 150_000)]
    cases += [Case(5, 20, 1_000_000), Case(200, 20, 50_000)]
    with any_broker() as kafka:
        for case in cases[:2] if quick else cases:
            sample, path = mixed(*case), directory / "events.parquet"
            _write_parquet(sample, path)
            for model, events in (("vfdt", case.events), ("auto", max(10_000, case.events // 5))):
                options = [path, "-m", model, "--events", events, "--json"]
                time_command(*COMMAND, "evaluate", *options, "--events", 1_000)
                commands = (["evaluate"], ["run"], ["run", "--kafka", kafka])
                rates = [events / time_command(*COMMAND, *command, *options) for command in commands]
                python_rate = time_learner(model, sample.head(events)).rate
                table.add(f"`{model}`", *case[:2], events, *(rate / 1_000 for rate in (python_rate, *rates)))
    return table


def _write_parquet(sample: Sample, path: Path) -> None:
    columns = {f"x{index}": pa.array(values, from_pandas=True) for index, values in enumerate(sample.X.T)}
    for index in sample.categorical:
        columns[f"x{index}"] = pa.array(list("abcdef")).take(columns[f"x{index}"].cast(pa.int8()))
    labels = pa.array([f"class-{code}" for code in range(sample.classes)]).take(sample.y)
    pyarrow.parquet.write_table(pa.table(columns | {"label": labels}), path)


def measure_memory(quick: bool) -> Table:
    short, long = (2_000_000, 10_000_000) if quick else (10_000_000, 100_000_000)
    table = Table(
        "Memory on a long stream",
        "Peak resident megabytes of the whole process, with `vfdt` on a noisy `sea` stream that drifts every "
        "5 million events.",
        ["Command", f"{short:,} events", f"{long:,} events", "Ratio"],
    )
    for command in ("evaluate", "run"):
        arguments = [
            sys.executable,
            "-c",
            PEAK_RSS_SCRIPT,
            *COMMAND,
            command,
            "sea:noise=0.1,every=5000000",
            "-m",
            "vfdt",
        ]
        peaks = [
            int(subprocess.run([*arguments, "--events", str(events)], check=True, capture_output=True).stdout)
            // 1024
            for events in (short, long)
        ]
        table.add(f"`{command}`", *peaks, Target(peaks[1] / peaks[0], at_most=1.2, style="{:.2f}"))
    return table


if __name__ == "__main__":
    main(run_benchmarks)
