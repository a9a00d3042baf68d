"""Composite streams. Positions and drifts in each part count from the start of the composite."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.errors import SpecError
from streamgauge.rng import create_rng
from streamgauge.serialization import State
from streamgauge.spec import Range
from streamgauge.streams.source import Drift
from streamgauge.streams.synthetic import CATALOG
from streamgauge.streams.synthetic.drift_config import StagedConfig
from streamgauge.streams.synthetic.generator import EventGenerator, SeedDomain, Seeds, SyntheticConfig
from streamgauge.streams.synthetic.schedule import GRADUAL, INCREMENTAL, Schedule, draw_uniforms

MAX_PARTS = 100

type _PartSelector = Callable[[Ints], Ints]  # maps positions to part indices


@dataclass(frozen=True, kw_only=True)
class SequenceConfig(StagedConfig):
    """Streams in sequence; each drift switches to the next one.

    For example sequence:streams=[(sea),(sea:noise=0.3)],drifts=[5000]. An incremental or periodic drift
    takes a changing fraction of the events from each of the two.
    """

    streams: tuple[str, ...]

    def build(self, seeds: Seeds) -> EventGenerator:
        parts = _build_parts(self.streams, seeds)
        schedule = self.create_schedule(seeds, {"streams": range(len(parts))})
        key = seeds.create_rng(SeedDomain.CHOICE)

        def select_parts(positions: Ints) -> Ints:
            before, after, progress = schedule.locate_stages(positions)
            return np.where(draw_uniforms(key, positions) < progress, after, before)

        drifts, period = schedule.get_true_drifts()
        if any(part.drift_period or (self.every and part.drifts) for part in parts):
            raise SpecError("sequence: a stream with every=N cannot contain or be part of a drifting stream")
        return _CompositeGenerator(parts, select_parts, [*drifts, *_clip_drifts(schedule, parts)], period)


@dataclass(frozen=True, kw_only=True)
class MixConfig(SyntheticConfig):
    """Each event comes from one of several streams, so a drift in one of them is local.

    For example mix:streams=[(rbf),(rbf:drifts=[5000])],weights=[3,1].
    """

    streams: tuple[str, ...]
    weights: tuple[Annotated[float, Range(0, 1e9, open=True)], ...] = ()

    def build(self, seeds: Seeds) -> EventGenerator:
        parts = _build_parts(self.streams, seeds)
        weights = np.array(self.weights or [1.0] * len(parts))
        if len(weights) != len(parts):
            raise SpecError(f"mix: there are {len(parts)} streams, but {len(weights)} weights")
        periods = {part.drift_period for part in parts if part.drifts} or {None}
        if len(periods) > 1:
            raise SpecError("mix: all drifting streams must have the same value of every=N, or none")
        key, thresholds = seeds.create_rng(SeedDomain.CHOICE), np.cumsum(weights[:-1]) / weights.sum()

        def select_parts(positions: Ints) -> Ints:
            return np.searchsorted(thresholds, draw_uniforms(key, positions), side="right")

        drifts = [drift for part in parts for drift in part.drifts]
        return _CompositeGenerator(parts, select_parts, drifts, periods.pop())


class _CompositeGenerator(EventGenerator):
    def __init__(
        self, parts: list[EventGenerator], select: _PartSelector, drifts: list[Drift], period: int | None
    ) -> None:
        self.parts, self.select_parts = parts, select
        self.columns, self.classes = parts[0].columns, max(part.classes for part in parts)
        self.drifts, self.drift_period = tuple(sorted(set(drifts))), period

    def generate_events(self, positions: Ints, X: Floats, y: Ints) -> None:
        part_indices = self.select_parts(positions)
        for index, part in enumerate(self.parts):
            if len(rows := np.flatnonzero(part_indices == index)):
                features, labels = np.empty((len(rows), X.shape[1])), np.empty(len(rows), np.int64)
                part.generate_events(positions[rows], features, labels)
                X[rows], y[rows] = features, labels

    def snapshot(self) -> State:
        return {"parts": [part.snapshot() for part in self.parts]}

    def restore(self, state: State) -> None:
        for part, part_state in zip(self.parts, state["parts"], strict=True):
            part.restore(part_state)


def _build_parts(specs: tuple[str, ...], seeds: Seeds) -> list[EventGenerator]:
    """Parts share the concept seed unless they set one, so they differ only in their parameters."""
    if not 2 <= len(specs) <= MAX_PARTS:
        raise SpecError(f"streams takes 2 to {MAX_PARTS} specs, each in brackets: [(sea),(sea:noise=0.3)]")
    parts = []
    for index, spec in enumerate(specs):
        config = CATALOG.parse(spec)
        if config.events:
            raise SpecError(f"'{spec}' is part of another stream, so events= belongs on the outer one")
        events = int(create_rng(seeds.events, SeedDomain.PARTS + index)[0])
        parts.append(config.build(Seeds(seeds.concepts if config.seed is None else config.seed, events)))
        if parts[-1].columns != parts[0].columns:
            raise SpecError(f"'{specs[0]}' and '{spec}' cannot be combined, because their features differ")
    return parts


def _clip_drifts(schedule: Schedule, parts: list[EventGenerator]) -> list[Drift]:
    """Return the parts' drifts, clipped to the ranges in which each part is active."""
    edges = sorted({0, *schedule.starts.tolist(), *(schedule.starts + schedule.widths).tolist(), 2**61})
    if schedule.kind == GRADUAL:  # an incremental drift reports both stages, not a random one
        schedule = schedule._replace(kind=INCREMENTAL)
    first_stages = schedule.locate_stages(np.array(edges[:-1])).before
    last_stages = schedule.locate_stages(np.array(edges[1:]) - 1).after
    spans: dict[Drift, list[int]] = {}
    for index, (first, stop) in enumerate(pairwise(edges)):
        for stage in {first_stages[index], last_stages[index]}:
            for drift in parts[stage].drifts:
                if drift.start < stop and drift.end >= first:
                    spans.setdefault(drift, []).extend([max(drift.start, first), min(drift.end, stop)])
    return [Drift(min(span), max(span)) for span in spans.values()]
