"""The streams of the difficulty-factor study, reproduced exactly from their names."""

import re
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from streamgauge.arrays import Floats, Ints
from streamgauge.errors import SpecError, suggest_name
from streamgauge.serialization import State
from streamgauge.streams.synthetic import clusters
from streamgauge.streams.synthetic.difficulty import MAX_CLUSTERS, ClusterGenerator
from streamgauge.streams.synthetic.generator import EventGenerator, SeedDomain, Seeds, SyntheticConfig
from streamgauge.streams.synthetic.labels import LabelModel
from streamgauge.streams.synthetic.schedule import INCREMENTAL, Schedule

LENGTH = 200_000
_FEATURES = clusters.PUBLISHED_FEATURES
_MOTIONS = ("Split", "Move", "Merge")
_FACTORS = ("StaticIm", "Im", "Borderline", "Rare", *_MOTIONS)
_FACTOR_ALIASES = {factor.lower(): factor for factor in _FACTORS} | {"join": "Merge"}
# The authors defined these twice, and the definition with five clusters is the one that ran.
_DEFINED_TWICE = ({"Im": 1}, {"Im": 10}, {"StaticIm": 10}, {"StaticIm": 10, "Im": 1})


class Scenario(NamedTuple):
    """A parsed name: each factor's value, and whether the drift ends within the first events."""

    factors: dict[str, float]
    is_static: bool

    @property
    def motion(self) -> str | None:
        return next((motion for motion in _MOTIONS if motion in self.factors), None)

    @property
    def clusters(self) -> int:
        if self.motion:
            return int(self.factors[self.motion])
        has_types = "Borderline" in self.factors or "Rare" in self.factors
        return 5 if has_types or self.is_static or self.factors in _DEFINED_TWICE else 1


@dataclass(frozen=True, kw_only=True)
class PaperConfig(SyntheticConfig):
    """A published difficulty-factor stream by name, such as paper:StaticIm10+Split5+Rare40.

    Brzezinski, Minku, Pewinski, Stefanowski and Szumaczuk, 2021. Seed 1 gives the published values.
    """

    positional: ClassVar[str] = "name"

    name: str

    def build(self, seeds: Seeds) -> EventGenerator:
        return _PaperGenerator(parse_name(self.name), seeds)


def parse_name(name: str) -> Scenario:
    text, is_static = re.subn(r"\(static\)$|-post-drift$", "", "".join(name.split()).lower())
    factors: dict[str, float] = {}
    for part in re.split(r"[+_]", text):
        match = re.fullmatch(r"([a-z]+)([0-9]{1,9}(?:\.[0-9]+)?)", part)
        if not match:
            raise SpecError(f"paper: '{part}' is not a factor followed by a number, as in StaticIm10+Split5")
        if match[1] not in _FACTOR_ALIASES:
            raise SpecError(f"paper: unknown factor '{match[1]}': {suggest_name(match[1], _FACTORS)}")
        factor, number = _FACTOR_ALIASES[match[1]], float(match[2])
        if factor in factors or (factor in _MOTIONS and factors.keys() & set(_MOTIONS)):
            raise SpecError(f"paper: '{name}' has a repeated or conflicting factor: {factor}")
        if factor in _MOTIONS and not (number.is_integer() and 1 <= number <= MAX_CLUSTERS):
            raise SpecError(f"paper: {factor} takes a number of clusters from 1 to {MAX_CLUSTERS}")
        if factor in ("StaticIm", "Im") and not 0 < number < 100:
            raise SpecError(f"paper: {factor} takes a percentage strictly between 0 and 100")
        factors[factor] = number
    if factors.get("Borderline", 0) + factors.get("Rare", 0) > 100:
        raise SpecError("paper: Borderline and Rare are percentages of class 1, and may sum to 100 at most")
    return Scenario(factors, bool(is_static))


class _Movement(NamedTuple):
    """One linear movement of the clusters."""

    start: int
    width: int
    merges: bool


class _PaperGenerator(ClusterGenerator):
    """A movement's targets come from the events' random sequence, so they are drawn when it starts."""

    length = LENGTH

    def __init__(self, scenario: Scenario, seeds: Seeds) -> None:
        start, width = (2, 2) if scenario.is_static else (70_000, 30_000)
        self.movements = _plan_movements(scenario, start, width)
        self.started_count = 0
        self.radii, self.borders = np.empty((scenario.clusters, _FEATURES)), np.empty(scenario.clusters)
        layouts = np.zeros((len(self.movements) + 1, *self.radii.shape))
        self._create_clusters(_create_java_rng(seeds.concepts), layouts[0])

        key = seeds.create_rng(SeedDomain.SCHEDULE)
        starts = np.array([movement.start for movement in self.movements], np.int64)
        widths = np.array([movement.width for movement in self.movements], np.int64)
        motion = Schedule(INCREMENTAL, starts, widths, 0, len(layouts), key)
        schedule = Schedule(INCREMENTAL, np.array([start]), np.array([width]), 0, 2, key)
        initial = scenario.factors.get("StaticIm", 50)
        minority = np.array([initial, scenario.factors.get("Im", initial)]) / 100
        type_weights = _compute_type_weights(scenario)
        model = clusters.create_model(True, self.radii, self.borders, layouts, type_weights)
        label_model = LabelModel(minority, np.zeros(2), False, key)
        super().__init__(model, motion, schedule, label_model, _create_java_rng(seeds.events))
        has_drift = scenario.motion or minority[0] != minority[1] or type_weights[1, 1:].any()
        if scenario.is_static or not has_drift:
            self.drifts = ()

    def generate_events(self, positions: Ints, X: Floats, y: Ints) -> None:
        offset = 0
        for movement in self.movements[self.started_count :]:
            if (stop := int(np.searchsorted(positions, movement.start))) == len(positions):
                break
            super().generate_events(positions[offset:stop], X[offset:stop], y[offset:stop])
            self._draw_targets(movement, *self.model.layouts[self.started_count : self.started_count + 2])
            offset, self.started_count = stop, self.started_count + 1
        super().generate_events(positions[offset:], X[offset:], y[offset:])

    def _create_clusters(self, rng: Ints, centres: Floats) -> None:
        size, draws = (0.25 / len(centres)) ** (1 / _FEATURES), np.empty(_FEATURES + 1)
        for cluster in range(len(centres)):
            clusters.fill_uniform(rng, draws)
            self.radii[cluster] = size * (1 + draws[:-1]) / 2
            self.borders[cluster] = (0.3 + 0.3 * draws[-1]) * self.radii[cluster].mean()
            moving, fixed = np.full(cluster, cluster), np.arange(cluster)
            centres[cluster] = self._draw_centre(rng, 0.5, moving, fixed, centres[fixed])

    def _draw_targets(self, movement: _Movement, centres: Floats, targets: Floats) -> None:
        rng, indices = self.cursor.rng, np.arange(len(centres))
        if movement.merges:
            targets[:] = self._draw_centre(rng, 0.5, indices, indices, centres)
            return
        for cluster in indices:
            extent = 1 - self.radii[cluster] - self.borders[cluster]
            fixed = np.concatenate([indices, indices[:cluster]])
            occupied = np.concatenate([centres, targets[:cluster]])
            targets[cluster] = self._draw_centre(rng, extent, np.full(len(fixed), cluster), fixed, occupied)

    def _draw_centre(
        self, rng: Ints, extent: Floats | float, moving: Ints, fixed: Ints, occupied: Floats
    ) -> Floats:
        """Draw a centre at which cluster `moving[i]` is clear of cluster `fixed[i]`, at `occupied[i]`."""
        scales = self.radii[moving] ** -2, self.radii[fixed] ** -2
        gaps, point = self.borders[moving] + self.borders[fixed], np.empty(_FEATURES)
        if not clusters.draw_centre(rng, np.full(_FEATURES, extent), occupied, scales, gaps, point):
            raise SpecError(f"paper: no space for {len(self.radii)} clusters; use fewer, or another seed")
        return point

    def snapshot(self) -> State:
        return super().snapshot() | {"legs_begun": self.started_count, "layouts": self.model.layouts.copy()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.started_count = state["legs_begun"]
        self.model.layouts[:] = state["layouts"]


def _plan_movements(scenario: Scenario, start: int, width: int) -> list[_Movement]:
    collapse = [_Movement(1, 0, merges=True)]
    move = [_Movement(start + offset, width // 2, merges=False) for offset in (0, width // 2)]
    if scenario.motion is None:
        return collapse if scenario.clusters > 1 else []
    merge = [_Movement(start, width, merges=True)]
    return {"Split": collapse + move, "Move": move, "Merge": merge}[scenario.motion]


def _compute_type_weights(scenario: Scenario) -> Floats:
    """Safe examples keep weight 1 while the others' weights rise, so fractions do not change linearly."""
    targets = np.array([scenario.factors.get(name, 0) for name in ("Borderline", "Rare")]) / 100
    targets *= 0.999999 if targets.sum() == 1 else 1
    return np.array([[1, *(1e-6 * (targets > 0)), 0], [1, *(targets / (1 - targets.sum())), 0]])


def _create_java_rng(seed: int) -> Ints:
    return np.array([(seed ^ clusters.MULTIPLIER) & clusters.MASK])
