"""River's classifiers, with input dicts that are built outside the timed section."""

import math
import time
from collections.abc import Iterator
from typing import Any

from benchmarks.samples import Sample, Timing

_BATCH_SIZE = 50


def time_learner(model: Any, sample: Sample, seconds: float = 0.5) -> Timing:
    """Time `predict_proba_one` and `learn_one` on the prefix of `sample` that takes about `seconds`."""
    events, elapsed = 0, 0.0
    for batch in _iter_batches(sample):
        start = time.process_time()
        for x, y in batch:
            model.predict_proba_one(x)
            model.learn_one(x, y)
        events, elapsed = events + len(batch), elapsed + time.process_time() - start
        if elapsed > seconds:
            break
    return Timing(events, elapsed)


def get_nominal_names(sample: Sample) -> list[str]:
    return [f"x{column}" for column in sample.categorical]


def _iter_batches(sample: Sample) -> Iterator[list[tuple[dict[str, float | str], int]]]:
    """River treats an absent key as a missing value."""
    names = [f"x{column}" for column in range(sample.X.shape[1])]
    kinds = [str if column in sample.categorical else float for column in range(len(names))]
    for start in range(0, len(sample.y), _BATCH_SIZE):
        rows = [
            {name: kind(v) for name, kind, v in zip(names, kinds, row, strict=True) if not math.isnan(v)}
            for row in sample.X[start : start + _BATCH_SIZE].tolist()
        ]
        yield list(zip(rows, sample.y[start : start + _BATCH_SIZE].tolist(), strict=True))
