"""Streams with data difficulty factors: sub-clusters, and borderline, rare and outlier examples."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.random import RandomState

from streamgauge.arrays import Floats, Ints
from streamgauge.errors import SpecError
from streamgauge.limits import MAX_FEATURES
from streamgauge.serialization import State, from_state, to_state
from streamgauge.spec import Range
from streamgauge.streams.synthetic.clusters import ClusterCursor, ClusterModel, create_model, draw_events
from streamgauge.streams.synthetic.drift_config import LabelledConfig, Minority, has_multiple_values
from streamgauge.streams.synthetic.generator import (
    EventGenerator,
    SeedDomain,
    Seeds,
    check_concept_size,
    create_numeric_columns,
)
from streamgauge.streams.synthetic.labels import LabelModel
from streamgauge.streams.synthetic.schedule import Schedule

Fractions = tuple[Annotated[float, Range(0, 1)], ...]

MAX_CLUSTERS = 100
_MERGED = 0  # the layout in which all clusters share one centre
_MAX_RADIUS = 0.6  # with the widest border, a cluster just fits in the cube
_MAX_PLACEMENT_ATTEMPTS = 200


class ClusterGenerator(EventGenerator):
    """`motion` schedules the cluster layouts, and `schedule` the class and type fractions."""

    def __init__(
        self, model: ClusterModel, motion: Schedule, schedule: Schedule, label_model: LabelModel, rng: Ints
    ) -> None:
        self.model, self.motion, self.schedule, self.label_model = model, motion, schedule, label_model
        self.columns = create_numeric_columns(model.centres.shape[1])
        self.cursor = ClusterCursor(rng, np.zeros(1, np.int64), np.zeros(len(self.columns)))
        self.drifts, self.drift_period = schedule.get_true_drifts()

    def generate_events(self, positions: Ints, X: Floats, y: Ints) -> None:
        stages = self.schedule.locate_stages(positions)
        layouts = stages if self.motion is self.schedule else self.motion.locate_stages(positions)
        priors = self.label_model.compute_clean_priors(stages)
        count = draw_events(self.model, self.cursor, layouts[:], stages[:], priors, X, y)
        if count < len(y):
            raise SpecError(f"no space outside the clusters at event {positions[count]:,}; lower radius")
        self.label_model.add_noise(positions, stages, self.classes, y)

    def snapshot(self) -> State:
        return {"cursor": to_state(self.cursor)}

    def restore(self, state: State) -> None:
        self.cursor = from_state(self.cursor, state["cursor"])


@dataclass(frozen=True, kw_only=True)
class DifficultyConfig(LabelledConfig):
    """Class 1 in ellipsoids that move, split or merge, with borderline, rare and outlier examples.

    Brzezinski, Minku, Pewinski, Stefanowski and Szumaczuk, 2021, as their paper describes it. The three
    fractions are of class 1, and the rest of it is safe. Drifts change the list parameters, and apply
    `motion`; with neither, the clusters move. Without `radius`, the clusters are shrunk until they fit.
    """

    minority: Minority = (0.1,)
    features: Annotated[int, Range(1, MAX_FEATURES)] = 5
    clusters: Annotated[int, Range(1, MAX_CLUSTERS)] = 5
    radius: Annotated[float | None, Range(1e-6, _MAX_RADIUS)] = None
    motion: Literal["move", "split", "merge"] | None = None
    borderline: Fractions = (0.0,)
    rare: Fractions = (0.0,)
    outlier: Fractions = (0.0,)

    def build(self, seeds: Seeds) -> EventGenerator:
        if not self.minority:
            raise SpecError("difficulty: minority needs a value")
        type_parameters = {"borderline": self.borderline, "rare": self.rare, "outlier": self.outlier}
        parameters = {**self.label_parameters, **type_parameters}
        order = self._get_layout_order(moves_by_default=not has_multiple_values(parameters))
        schedule = self.create_schedule(seeds, {"motion": order, **parameters})
        check_concept_size(schedule.stage_count * self.clusters * self.features)
        radii, borders, layouts = self._create_geometry(seeds, set(order))
        centres = np.array([layouts[number] for number in schedule.expand_values(order)])
        model = create_model(False, radii, borders, centres, self._compute_type_fractions(schedule))
        rng = (seeds.create_rng(SeedDomain.EVENTS) >> 16).astype(np.int64)
        return ClusterGenerator(model, schedule, schedule, self.create_label_model(seeds, schedule), rng)

    def _get_layout_order(self, moves_by_default: bool) -> tuple[int, ...]:
        if self.motion and not (self.drifts or self.every):
            raise SpecError(f"difficulty: motion={self.motion} requires drifts=[...] or every=N")
        if self.motion in ("split", "merge"):
            if self.clusters == 1:
                raise SpecError(f"difficulty: motion={self.motion} requires 2 or more clusters")
            return (_MERGED, 1) if self.motion == "split" else (1, _MERGED)
        return tuple(range(1, 1 + self.default_concept_count)) if self.motion or moves_by_default else (1,)

    def _compute_type_fractions(self, schedule: Schedule) -> Floats:
        parameters = self.borderline, self.rare, self.outlier
        unsafe = np.array([schedule.expand_values(values or (0.0,)) for values in parameters])
        if (total := unsafe.sum(axis=0)).max() > 1 + 1e-9:
            raise SpecError(f"difficulty: borderline, rare and outlier sum to {total.max():g}, more than 1")
        return np.ascontiguousarray(np.vstack([np.maximum(1 - total, 0), unsafe]).T)

    def _create_geometry(self, seeds: Seeds, numbers: set[int]) -> tuple[Floats, Floats, dict[int, Floats]]:
        """Return the radii, the border widths, and the centres in each of the layouts `numbers`."""
        rng = seeds.create_concept_rng(_MERGED)
        shapes = (1 + rng.rand(self.clusters, self.features)) / 2
        border_widths = (0.3 + 0.3 * rng.rand(self.clusters)) * shapes.mean(axis=1)
        merged_centre = 2 * rng.rand(self.features) - 1
        radius = self.radius or min((0.25 / self.clusters) ** (1 / self.features), _MAX_RADIUS)
        while True:
            outer = radius * (shapes + border_widths[:, None])
            layouts = {_MERGED: np.tile(merged_centre * (1 - outer.max(axis=0)), (self.clusters, 1))}
            for number in sorted(numbers - {_MERGED}):
                if (centres := _draw_centres(outer, seeds.create_concept_rng(number))) is None:
                    break
                layouts[number] = centres
            else:
                return radius * shapes, radius * border_widths, layouts
            if self.radius:
                raise SpecError(
                    f"difficulty: {self.clusters} clusters of radius {self.radius:g} do not fit in "
                    f"{self.features} dimensions; omit or lower radius"
                )
            radius *= 0.9


def _draw_centres(radii: Floats, rng: RandomState) -> Floats | None:
    """Draw centres that keep the ellipsoids inside the cube and linearly separable, or return None."""
    centres, squares = np.empty_like(radii), radii**2
    for cluster, cluster_radii in enumerate(radii):
        for _ in range(_MAX_PLACEMENT_ATTEMPTS):
            centres[cluster] = (2 * rng.rand(len(cluster_radii)) - 1) * (1 - cluster_radii)
            offsets = (centres[:cluster] - centres[cluster]) ** 2
            extents = np.sqrt(offsets @ squares[cluster]) + np.sqrt((offsets * squares[:cluster]).sum(axis=1))
            if (extents < offsets.sum(axis=1)).all():
                break
        else:
            return None
    return centres
