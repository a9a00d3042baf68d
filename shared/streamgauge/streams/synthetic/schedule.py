"""Maps event positions to a stream's stages. A drift is a transition from one stage to another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.rng import Rng, draw_uniform
from streamgauge.streams.source import Drift

INCREMENTAL, GRADUAL, PERIODIC, BLIP = range(4)
DRIFT_KINDS = {"incremental": INCREMENTAL, "gradual": GRADUAL, "periodic": PERIODIC, "blip": BLIP}
RETURNING_KINDS = (PERIODIC, BLIP)  # these return to the first stage


class StagePositions(NamedTuple):
    """For each event: the source stage, the target stage, and the progress between them, from 0 to 1."""

    before: Ints
    after: Ints
    progress: Floats


class Schedule(NamedTuple):
    """Drifts of one kind. A sudden drift has width 0. The stages repeat cyclically."""

    kind: int
    starts: Ints
    widths: Ints
    period: int  # if positive, the single drift repeats with this period, in events
    stage_count: int
    key: Rng

    def locate_stages(self, positions: Ints) -> StagePositions:
        count = len(positions)
        stages = StagePositions(np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count))
        _locate_stages(*self, self.key.copy(), positions, *stages)
        return stages

    def expand_values[T](self, values: Sequence[T]) -> list[T]:
        """Repeat `values` cyclically, to give one per stage."""
        return [values[stage % len(values)] for stage in range(self.stage_count)]

    def get_true_drifts(self) -> tuple[tuple[Drift, ...], int | None]:
        """Return the drifts and their period. Blips are excluded, so an alert on one is a false alert."""
        if self.kind == BLIP:
            return (), None
        ends = self.starts + self.widths
        return tuple(map(Drift, self.starts.tolist(), ends.tolist(), strict=True)), self.period or None


def draw_uniforms(key: Rng, positions: Ints) -> Floats:
    """Return a uniform variate that depends only on `key` and the position, for each position."""
    out = np.empty(len(positions))
    _draw_uniforms(key, key.copy(), positions, out)
    return out


@inline
def seek_rng(rng: Rng, key: Rng, position: int) -> None:
    """Derive the state of `rng` from `position`, so that snapshots need not store it."""
    rng[0] = key[0] + np.uint64(position) * np.uint64(0xD1342543DE82EF95)


@inline
def interpolate(first: float, second: float, progress: float) -> float:
    return first + progress * (second - first)


@kernel
def get_transition(kind: int, stage_count: int, number: int) -> tuple[int, int]:
    """Return the source and target stage of drift `number`, which counts from 1."""
    if kind in RETURNING_KINDS:
        return 0, 1 + (number - 1) % (stage_count - 1)
    return (number - 1) % stage_count, number % stage_count


@kernel
def _locate_stages(
    kind: int,
    starts: Ints,
    widths: Ints,
    period: int,
    stage_count: int,
    key: Rng,
    rng: Rng,
    positions: Ints,
    source_stages: Ints,
    target_stages: Ints,
    progresses: Floats,
) -> None:
    drift_count = start = width = source = target = 0
    next_start = starts[0] if len(starts) else 2**62
    for row in range(len(positions)):
        position = positions[row]
        if position >= next_start:
            if period:
                drift_count = (position - starts[0]) // period + 1
                start, width = starts[0] + (drift_count - 1) * period, widths[0]
                next_start = start + period
            else:
                while drift_count < len(starts) and starts[drift_count] <= position:
                    drift_count += 1
                start, width = starts[drift_count - 1], widths[drift_count - 1]
                next_start = starts[drift_count] if drift_count < len(starts) else 2**62
            source, target = get_transition(kind, stage_count, drift_count)
        before, after, progress = target, target, 0.0
        if position >= start + width:
            if kind in RETURNING_KINDS:
                before = after = source
        elif kind == GRADUAL:
            seek_rng(rng, key, position)
            if draw_uniform(rng) * width >= position - start:
                before = after = source
        elif kind != BLIP:
            before, progress = source, (position - start) / width
            if kind == PERIODIC:
                progress = 1.0 - abs(2.0 * progress - 1.0)
        source_stages[row], target_stages[row], progresses[row] = before, after, progress


@kernel
def _draw_uniforms(key: Rng, rng: Rng, positions: Ints, out: Floats) -> None:
    for row in range(len(positions)):
        seek_rng(rng, key, positions[row])
        out[row] = draw_uniform(rng)
