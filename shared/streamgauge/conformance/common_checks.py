"""Checks that apply to both learners and detectors."""

import os
from itertools import pairwise
from typing import Any

import numpy as np

from streamgauge.conformance.harness import (
    EVENT_COUNT,
    CheckFailure,
    Harness,
    require,
    require_equal,
    slice_sample,
)
from streamgauge.conformance.subprocess_runner import SubprocessRunner
from streamgauge.learners.plugins.signing import KEY_VARIABLE
from streamgauge.serialization import from_bytes, to_bytes

_SNAPSHOT_POSITIONS = (0, 777, 2_111)
_STREAM_LENGTHS = [8_000 * 2**doublings for doublings in range(6)]
_MAX_GROWTH_BYTES_PER_EVENT = 1 / 16


def check_same_seed(harness: Harness) -> None:
    actual = harness.process(harness.create(), harness.create_sample())
    require_equal(actual, harness.expected, "on a second run")


def check_block_size(harness: Harness) -> None:
    model, sample = harness.create(), harness.create_sample()
    sizes = np.random.default_rng(0).choice([0, 1, 1, 1, 2, 7, 64, 250], EVENT_COUNT)
    ends = [end for end in np.cumsum(sizes).tolist() if end < EVENT_COUNT]
    blocks = (slice_sample(sample, *span) for span in pairwise([0, *ends, EVENT_COUNT]))
    actual = [harness.process(model, block).copy() for block in blocks]
    require_equal(np.concatenate(actual), harness.expected, "in small blocks")


def check_no_aliasing(harness: Harness) -> None:
    model, sample, actual = harness.create(), harness.create_sample(), []
    for start in range(0, EVENT_COUNT, 100):
        block = slice_sample(sample, start, start + 100)
        output = harness.process(model, block)
        for array, original in zip(block, slice_sample(sample, start, start + 100), strict=True):
            require(np.array_equal(array, original, equal_nan=True), "an input array was altered")
        actual.append(output.copy())
        for array in (*block, output):
            array.fill(1)
    require_equal(np.concatenate(actual), harness.expected, "when the caller reuses its arrays")


def check_snapshot_restore(harness: Harness) -> None:
    model, sample, snapshots, actual = harness.create(), harness.create_sample(), [], []
    for start, stop in pairwise([*_SNAPSHOT_POSITIONS, EVENT_COUNT]):
        snapshots.append(model.snapshot())
        actual.append(harness.process(model, slice_sample(sample, start, stop)).copy())
    require_equal(np.concatenate(actual), harness.expected, "after taking snapshots")
    # Serialized only now, to detect a snapshot that shares memory with its model.
    for start, snapshot in zip(_SNAPSHOT_POSITIONS, snapshots, strict=True):
        arguments = type(harness), harness.spec, os.environ[KEY_VARIABLE], to_bytes(snapshot), start
        combined = np.concatenate([harness.expected[:start], harness.runner.run(_resume_stream, *arguments)])
        require_equal(combined, harness.expected, f"restored from a snapshot at event {start:,}")


def _resume_stream(harness_type: type[Harness], spec: str, key: str, snapshot: bytes, start: int) -> Any:
    os.environ[KEY_VARIABLE] = key
    harness = harness_type(spec, SubprocessRunner())
    model = harness.create()
    model.restore(from_bytes(snapshot))
    return harness.process(model, slice_sample(harness.create_sample(), start))


def check_bounded_memory(harness: Harness) -> None:
    """Double the stream length until the snapshot stops growing."""
    model, sizes = harness.create(), [0]
    for start, stop in pairwise([0, *_STREAM_LENGTHS]):
        harness.train_on_stationary_stream(model, start, stop)
        sizes.append(len(to_bytes(model.snapshot())))
        if start and sizes[-1] - sizes[-2] <= _MAX_GROWTH_BYTES_PER_EVENT * (stop - start):
            return
    raise CheckFailure(
        f"the snapshot was still growing: {sizes[-2]:,} bytes after {_STREAM_LENGTHS[-2]:,} events, "
        f"{sizes[-1]:,} after {_STREAM_LENGTHS[-1]:,}"
    )


CHECKS = {
    "same seed, same result": check_same_seed,
    "block size changes nothing": check_block_size,
    "inputs are not altered or aliased": check_no_aliasing,
    "a snapshot continues in a new process": check_snapshot_restore,
    "memory levels off": check_bounded_memory,
}
