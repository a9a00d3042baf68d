"""The drift, class ratio and noise parameters that generators share, and their validation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np

from streamgauge.errors import SpecError
from streamgauge.spec import Probability, Range
from streamgauge.streams.synthetic.generator import SeedDomain, Seeds, SyntheticConfig
from streamgauge.streams.synthetic.labels import NATURAL_PRIOR, LabelModel
from streamgauge.streams.synthetic.schedule import DRIFT_KINDS, INCREMENTAL, Schedule, get_transition

Minority = tuple[Probability, ...]
Noise = tuple[Annotated[float, Range(0, 0.5)], ...]

DEFAULT_WIDTH = 1000
CYCLE_CONCEPT_COUNT = 10  # the number of random concepts that a stream with every=N cycles through
MAX_STAGES = 20_000


@dataclass(frozen=True, kw_only=True)
class StagedConfig(SyntheticConfig):
    """A stream in stages. A list parameter has one value per stage, and repeats cyclically."""

    drifts: tuple[Annotated[int, Range(0)], ...] = ()
    every: Annotated[int | None, Range(1)] = None
    drift: Literal["sudden", "gradual", "incremental", "periodic", "recurring", "blip"] | None = None
    width: Annotated[int | None, Range(1)] = None

    @property
    def default_concept_count(self) -> int:
        """The number of concepts when each drift introduces a new one."""
        if self.drift == "recurring":
            return 2
        return CYCLE_CONCEPT_COUNT if self.every else len(self.drifts) + 1

    def create_schedule(self, seeds: Seeds, parameters: Mapping[str, Sequence[object]]) -> Schedule:
        """`parameters` holds every parameter that can change between stages."""
        drift = self.drift or ("gradual" if self.width else "sudden")
        width = 0 if drift in ("sudden", "recurring") else self.width or DEFAULT_WIDTH
        starts = (self.every,) if self.every else self.drifts
        self._check_timing(starts, drift, width)
        stage_count = math.lcm(*(len(values) for values in parameters.values() if values))
        if drift == "recurring" or not self.every:
            stage_count = min(stage_count, 2 if drift == "recurring" else len(starts) + 1)
        if stage_count > MAX_STAGES:
            raise SpecError(f"a stream may have {MAX_STAGES:,} different stages at most")
        for name, values in parameters.items():
            if len(values) > stage_count:
                limit = "alternates between 2" if drift == "recurring" else f"has {len(starts)} drifts"
                raise SpecError(
                    f"{name} has {len(values)} values, one per stage, but the stream {limit}; "
                    "drifts=[...] or every=N sets when the stage changes"
                )
        schedule = Schedule(
            kind=DRIFT_KINDS.get(drift, INCREMENTAL),
            starts=np.array(starts, np.int64),
            widths=np.full(len(starts), width),
            period=self.every or 0,
            stage_count=stage_count,
            key=seeds.create_rng(SeedDomain.SCHEDULE),
        )
        _check_changes(schedule, [schedule.expand_values(values) for values in parameters.values() if values])
        return schedule

    def _check_timing(self, starts: tuple[int, ...], drift: str, width: int) -> None:
        if self.every and self.drifts:
            raise SpecError("give either drifts=[...] or every=N, not both")
        if not starts and (self.drift or self.width):
            raise SpecError("drift and width require drifts=[...] or every=N")
        if self.width and not width:
            raise SpecError(f"a {drift} drift has no width")
        for first, second in pairwise((self.every, 2 * self.every) if self.every else starts):
            if second <= first:
                raise SpecError(f"drifts must be in increasing order, but {second} follows {first}")
            if second < first + width:
                raise SpecError(f"the drifts at {first} and {second} overlap, as their width is {width}")


@dataclass(frozen=True, kw_only=True)
class LabelledConfig(StagedConfig):
    """A stream in stages, with a class ratio and label noise for each."""

    minority: Minority = ()
    noise: Noise = (0.0,)
    noise_kind: Literal["swap", "flip"] = "swap"

    @property
    def label_parameters(self) -> dict[str, Sequence[object]]:
        return {"minority": self.minority, "noise": self.noise}

    def create_label_model(self, seeds: Seeds, schedule: Schedule) -> LabelModel:
        minority = np.array(schedule.expand_values(self.minority or (NATURAL_PRIOR,)), float)
        noise = np.array(schedule.expand_values(self.noise or (0.0,)), float)
        is_flip = self.noise_kind == "flip"
        for prior, rate in zip(minority, noise, strict=True):
            if is_flip and self.minority and not rate < prior < 1 - rate:
                raise SpecError(
                    f"flipping {rate:g} of all labels gives class 1 a fraction between {rate:g} and "
                    f"{1 - rate:g}, so minority cannot be {prior:g}; use noise_kind=swap or less noise"
                )
        return LabelModel(minority, noise, is_flip, seeds.create_rng(SeedDomain.NOISE))


def has_multiple_values(parameters: Mapping[str, Sequence[object]]) -> bool:
    return any(len(values) > 1 for values in parameters.values())


def _check_changes(schedule: Schedule, columns: list[list[object]]) -> None:
    """Reject a drift that changes no parameter, because every detector would be scored as missing it."""
    stage_count = schedule.stage_count
    for number in range(1, 1 + (stage_count if schedule.period else len(schedule.starts))):
        before, after = get_transition(schedule.kind, stage_count, number) if stage_count > 1 else (0, 0)
        if all(column[before] == column[after] for column in columns):
            position = number * schedule.period or schedule.starts[number - 1]
            raise SpecError(f"nothing changes in the drift at {position}: its two stages have equal values")
