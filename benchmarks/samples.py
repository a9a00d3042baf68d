"""Streams as arrays in memory, for learners and their peers."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.harness import measure_cpu_time
from streamgauge import learners, streams
from streamgauge.arrays import Floats, Ints


class Sample(NamedTuple):
    X: Floats
    y: Ints
    categorical: tuple[int, ...] = ()

    @property
    def classes(self) -> int:
        return max(2, int(self.y.max()) + 1)

    def head(self, events: int) -> Sample:
        return Sample(self.X[:events], self.y[:events], self.categorical)

    def learner(self, spec: str, seed: int = 1) -> learners.Learner:
        return learners.create(spec, seed, self.classes, self.categorical)


class Timing(NamedTuple):
    """The event count and duration of a run. A peer stops at a time limit, so its count varies."""

    events: int
    seconds: float

    @property
    def rate(self) -> float:
        return self.events / self.seconds


def time_learner(spec: str, sample: Sample) -> Timing:
    """Time one `test_then_train` call of an untrained learner."""
    return Timing(
        len(sample.y), measure_cpu_time(lambda: sample.learner(spec).test_then_train(sample.X, sample.y))
    )


def load_sample(
    source: str, events: int | None = None, options: streams.SourceOptions | None = None
) -> Sample:
    """Load a file or a stream spec. Category codes are in order of first appearance."""
    stream = streams.open(source, options)
    blocks, rows = [], 0
    for block in stream:
        blocks.append(block)
        rows += len(block)
        if events and rows >= events:
            break
    table = pa.Table.from_batches(blocks).slice(0, events).flatten()
    columns = []
    for feature in stream.info.features:
        values = table[f"features.{feature.name}"]
        if feature.categorical:
            values = values.cast(pa.string()).combine_chunks().dictionary_encode().indices
        columns.append(values.cast(pa.float64()).to_numpy(zero_copy_only=False))
    y = (
        pc.index_in(table["label"].cast(pa.string()), pa.array(stream.info.classes))
        .to_numpy()
        .astype(np.int64)
    )
    categorical = tuple(index for index, feature in enumerate(stream.info.features) if feature.categorical)
    return Sample(np.column_stack(columns), y, categorical)


def mixed(features: int, classes: int, events: int, plain: bool = False, seed: int = 1) -> Sample:
    """Three overlapping Gaussian clusters per class, with class priors proportional to 1 / rank squared.

    Unless `plain`, every fifth feature is binned into six categories, and 2% of all values are missing.
    """
    rng = np.random.default_rng(seed)
    priors = 1 / np.arange(1, classes + 1) ** 2
    y = rng.choice(classes, events, p=priors / priors.sum())
    centres = rng.normal(size=(classes, 3, features)) * 2.5 / np.sqrt(features)
    X = centres[y, rng.integers(3, size=events)] + rng.normal(size=(events, features))
    if plain:
        return Sample(X, y)
    X[:, ::5] = np.digitize(X[:, ::5], [-1.5, -0.7, 0, 0.7, 1.5])
    X[rng.random(X.shape) < 0.02] = np.nan
    return Sample(X, y, tuple(range(0, features, 5)))
