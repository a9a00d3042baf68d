"""Throughput and peak memory of the file readers."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import Table, Target, main, measure_cpu_time
from streamgauge import streams
from streamgauge.schema.blocks import Feature, create_event_block
from streamgauge.streams.files.writer import write_file
from streamgauge.streams.source import StreamInfo

# The child reports its own peak RSS: ru_maxrss would include that of the process it was forked from.
_PEAK_RSS_SCRIPT = """
import re, sys
from streamgauge import streams
for _ in streams.open(sys.argv[1]): pass
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def write_random_file(path: Path, rows: int, numeric: int, categorical: int = 0, digits: int = 6) -> Path:
    """Write random rows. If there are categorical features, 2% of the cells are missing."""
    rng = np.random.default_rng(1)
    features = [Feature(f"x{index}", index >= numeric) for index in range(numeric + categorical)]
    categories = pa.array([f"kind{index}" for index in range(12)])

    def iter_blocks() -> Iterator[pa.RecordBatch]:
        for start in range(0, rows, 10_000):
            size = min(10_000, rows - start)
            columns = {}
            for feature in features:
                missing = rng.random(size) < 0.02 if categorical else None
                if feature.categorical:
                    columns[feature.name] = categories.take(
                        pa.array(rng.integers(12, size=size), mask=missing)
                    )
                else:
                    columns[feature.name] = pa.array(rng.normal(size=size).round(digits), mask=missing)
            yield create_event_block(
                columns, pa.array(["ok", "fraud"]).take((rng.random(size) < 0.1).astype(int))
            )

    write_file(
        StreamInfo(name="random", features=tuple(features), classes=("ok", "fraud")), iter_blocks(), path
    )
    return path


def convert_to_libsvm(source: Path) -> Path:
    path = source.with_suffix(".libsvm")
    with source.open() as rows, path.open("w") as file:
        next(rows)
        for row in rows:
            *values, label = row.rstrip().split(",")
            print(label, *(f"{index}:{value}" for index, value in enumerate(values, 1)), file=file)
    return path


def count_rows(path: Path) -> int:
    return sum(block.num_rows for block in streams.open(str(path)))


def compare_with_arrow(directory: Path, cells: int) -> Table:
    table = Table(
        "Reading CSV",
        "CPU time to open a file (the first pass included) and read every event, against one pass of "
        "PyArrow's streaming CSV reader on one thread.",
        ["File", "Rows", "MB", "streamgauge, MB/s", "PyArrow, MB/s", "Share of PyArrow's speed"],
    )
    for name, numeric, categorical, digits in (
        ("5 numbers", 5, 0, 6),
        ("5 numbers of 17 digits", 5, 0, 17),
        ("20 numbers, 10 categories, gaps", 20, 10, 3),
        ("200 numbers", 200, 0, 6),
    ):
        rows = cells // (numeric + categorical)
        path = write_random_file(directory / "speed.csv", rows, numeric, categorical, digits)

        def read_with_arrow(path: Path = path) -> int:
            return sum(batch.num_rows for batch in csv.open_csv(path, csv.ReadOptions(use_threads=False)))

        seconds, arrow_seconds = (
            measure_cpu_time(lambda path=path: count_rows(path)),
            measure_cpu_time(read_with_arrow),
        )
        size = path.stat().st_size / 1e6
        table.add(
            name,
            rows,
            size,
            size / seconds,
            size / arrow_seconds,
            Target(arrow_seconds / seconds, 0.5, style="{:.2f}"),
        )
    return table


def measure_formats(directory: Path, rows: int) -> Table:
    table = Table(
        "Reading each format",
        f"The same {rows:,} rows of 10 numbers and a label; CPU time, the first pass included.",
        ["Format", "MB", "Events/s"],
    )
    paths = [
        write_random_file(directory / f"same.{suffix}", rows, 10)
        for suffix in ("csv", "csv.gz", "arff", "parquet", "jsonl")
    ]
    for path in (*paths, convert_to_libsvm(paths[0])):
        seconds = measure_cpu_time(lambda path=path: count_rows(path), repeats=2)
        table.add(path.name.removeprefix("same."), path.stat().st_size / 1e6, rows / seconds)
    return table


def measure_memory(directory: Path, rows: int, suffixes: tuple[str, ...]) -> Table:
    table = Table(
        "Memory while reading a file",
        "Peak resident memory of a process that reads a whole file of 3 numbers, a category and a label.",
        ["Format", f"{rows:,} rows, MB", f"{10 * rows:,} rows, MB", "Ratio"],
    )
    for suffix in suffixes:
        peaks = []
        for length in (rows, 10 * rows):
            path = write_random_file(directory / f"memory.{suffix}", length, 3, 1)
            peaks.append(int(subprocess.check_output([sys.executable, "-c", _PEAK_RSS_SCRIPT, path])) / 1024)
            path.unlink()
        table.add(suffix, *peaks, Target(peaks[1] / peaks[0], at_most=1.2, style="{:.2f}"))
    return table


def run_benchmarks(quick: bool) -> list[Table]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        return [
            compare_with_arrow(directory, 5_000_000 if quick else 10_000_000),
            measure_formats(directory, 100_000 if quick else 500_000),
            measure_memory(directory, 300_000, ("csv",))
            if quick
            else measure_memory(directory, 1_000_000, ("csv", "parquet", "jsonl")),
        ]


if __name__ == "__main__":
    main(run_benchmarks)
