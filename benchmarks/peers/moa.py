"""MOA 2024.07.0, run through Driver.java in a new JVM for each measurement. Requires JDK 25 and Maven."""

import subprocess
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.samples import Sample, Timing
from streamgauge.arrays import Floats

_DIRECTORY = Path(__file__).parent
_CACHE = _DIRECTORY.parent.parent / ".cache" / "moa-2024.07.0"


def time_learner(learner: str, sample: Sample, seconds: float = 0.8) -> Timing:
    """Time test-then-train after JIT warm-up, on the prefix of `sample` that takes about `seconds`."""
    events, elapsed = _run_driver(["speed", learner, str(seconds)], sample)
    return Timing(int(events), elapsed)


def predict_probabilities(learner: str, sample: Sample) -> Floats:
    """Return each event's normalised votes before it is learned; uniform where MOA returns none."""
    votes = np.nan_to_num(_run_driver(["votes", learner], sample).reshape(len(sample.y), -1), posinf=1e300)
    votes[votes.sum(axis=1) == 0] = 1.0
    return votes / votes.sum(axis=1, keepdims=True)


def time_generator(stream: str, seconds: float = 1.5) -> Timing:
    """Time the fastest 20,000 events of a generator such as `generators.SEAGenerator -f 2`."""
    events, elapsed = _run_driver(["generate", stream, str(seconds)], None)
    return Timing(int(events), elapsed)


def _run_driver(arguments: list[str], sample: Sample | None) -> Floats:
    command = [
        "java",
        "-XX:+UseSerialGC",
        "-Xms1g",
        "-Xmx4g",
        "-cp",
        _build_class_path(),
        "Driver",
        *arguments,
    ]
    result = subprocess.run(
        command, input=_encode_sample(sample) if sample else b"", capture_output=True, check=False
    )
    if result.returncode:
        raise RuntimeError(f"MOA failed on {arguments}:\n{result.stderr.decode()}")
    return np.frombuffer(result.stdout, ">f8").astype(np.float64)


def _encode_sample(sample: Sample) -> bytes:
    rows = np.column_stack([sample.X, sample.y])
    category_counts = np.zeros(rows.shape[1])
    for column in sample.categorical:
        category_counts[column] = np.nanmax(rows[:, column], initial=0) + 1
    category_counts[-1] = sample.classes
    return np.concatenate([rows.shape, category_counts, rows.ravel()]).astype(">f8").tobytes()


@cache
def _build_class_path() -> str:
    path, source, compiled = f"{_CACHE}:{_CACHE}/*", _DIRECTORY / "Driver.java", _CACHE / "Driver.class"
    if not compiled.exists():
        fetch = ["dependency:copy-dependencies", f"-DoutputDirectory={_CACHE}"]
        subprocess.run(["mvn", "-q", "-B", "-f", _DIRECTORY / "pom.xml", *fetch], check=True, stdout=2)
    if not compiled.exists() or compiled.stat().st_mtime < source.stat().st_mtime:
        subprocess.run(["javac", "--release", "25", "-cp", path, "-d", _CACHE, source], check=True)
    return path
