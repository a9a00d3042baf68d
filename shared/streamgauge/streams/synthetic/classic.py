"""The classic generators: their parameters, their features, and each concept's parameter vector."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike

from streamgauge.arrays import Floats, Ints
from streamgauge.errors import SpecError
from streamgauge.limits import MAX_CLASSES, MAX_FEATURES
from streamgauge.serialization import State
from streamgauge.spec import Range
from streamgauge.streams.synthetic import concepts as rules
from streamgauge.streams.synthetic.drift_config import LabelledConfig, Noise, has_multiple_values
from streamgauge.streams.synthetic.generator import (
    EventGenerator,
    GeneratedColumn,
    SeedDomain,
    Seeds,
    check_concept_size,
    create_numeric_columns,
)

FeatureCount = Annotated[int, Range(1, MAX_FEATURES)]
ClassCount = Annotated[int, Range(2, MAX_CLASSES)]

_MAX_NODES = 200_000


@dataclass(frozen=True, kw_only=True)
class ClassicGeneratorConfig(LabelledConfig):
    """Drifts change the parameters that are given as lists. With no list, they cycle through the concepts."""

    rule: ClassVar[int]
    concept_count: ClassVar[int | None] = None  # None if concepts are random, and any number is valid

    features = 3  # this and `classes` are spec keys in the subclasses that annotate them
    classes = 2

    concepts: tuple[Annotated[int, Range(1, 2**31)], ...] = ()

    def create_columns(self) -> tuple[GeneratedColumn, ...]:
        return create_numeric_columns(self.features)

    def create_concept(self, number: int, rng: RandomState) -> ArrayLike:
        return [number]

    def get_concept_order(self) -> tuple[int, ...]:
        count = self.concept_count
        if count and max(self.concepts, default=1) > count:
            raise SpecError(f"this stream has concepts 1 to {count}, but got concept {max(self.concepts)}")
        if self.concepts or has_multiple_values(self.label_parameters):
            return self.concepts or (1,)
        return tuple(range(1, 1 + min(self.default_concept_count, count or self.default_concept_count)))

    def build(self, seeds: Seeds) -> EventGenerator:
        return _ClassicGenerator(self, seeds)


class _ClassicGenerator(EventGenerator):
    def __init__(self, config: ClassicGeneratorConfig, seeds: Seeds) -> None:
        order = config.get_concept_order()
        self.schedule = config.create_schedule(seeds, {"concepts": order, **config.label_parameters})
        self.label_model = config.create_label_model(seeds, self.schedule)
        self.drifts, self.drift_period = self.schedule.get_true_drifts()
        self.columns, self.classes, self.rule = config.create_columns(), config.classes, config.rule
        self.categories = np.array([len(column.categories) for column in self.columns], float)
        numbers, self.rows = np.unique(self.schedule.expand_values(order), return_inverse=True)
        rows = []
        for number in numbers.tolist():
            rows.append(np.ravel(config.create_concept(number, seeds.create_concept_rng(number))))
            check_concept_size(len(numbers) * len(rows[-1]))
        width = max(map(len, rows))
        self.table = np.array([np.pad(row, (0, width - len(row))) for row in rows], float)
        self.rng = seeds.create_rng(SeedDomain.EVENTS)

    def generate_events(self, positions: Ints, X: Floats, y: Ints) -> None:
        stages = self.schedule.locate_stages(positions)
        priors = self.label_model.compute_clean_priors(stages)
        concepts = self.rule, self.table, self.rows, self.categories, self.classes
        count = rules.draw_events(*concepts, self.rng, *stages, priors, X, y)
        if count < len(y):
            raise SpecError(
                f"minority cannot be met at event {positions[count]:,}: the concept gave one class "
                f"{rules.MAX_ATTEMPTS:,} times in a row; try another concept or seed"
            )
        self.label_model.add_noise(positions, stages, self.classes, y)

    def snapshot(self) -> State:
        return {"rng": int(self.rng[0])}

    def restore(self, state: State) -> None:
        self.rng[0] = state["rng"]


@dataclass(frozen=True, kw_only=True)
class SeaConfig(ClassicGeneratorConfig):
    """Three numeric features from 0 to 10; class 1 if the first two sum to more than 8, 9, 7 or 9.5.

    Street and Kim, 2001. Their class labels are the reverse of these.
    """

    rule = rules.SEA
    concept_count = 4

    noise: Noise = (0.1,)

    def create_concept(self, number: int, rng: RandomState) -> ArrayLike:
        return [(8.0, 9.0, 7.0, 9.5)[number - 1]]


@dataclass(frozen=True, kw_only=True)
class StaggerConfig(ClassicGeneratorConfig):
    """Three categorical features; class 1 if small and red, if green or a circle, or if not small.

    Schlimmer and Granger, 1986.
    """

    rule = rules.STAGGER
    concept_count = 3

    def create_columns(self) -> tuple[GeneratedColumn, ...]:
        return (
            GeneratedColumn("size", ("small", "medium", "large")),
            GeneratedColumn("color", ("red", "green", "blue")),
            GeneratedColumn("shape", ("circle", "square", "triangle")),
        )


@dataclass(frozen=True, kw_only=True)
class SineConfig(ClassicGeneratorConfig):
    """Two numeric features; class 1 under a sine curve (concepts 1 and 3) or over it (2 and 4).

    Gama, Medas, Castillo and Rodrigues, 2004. The curves are sin x and 0.5 + 0.3 sin 3 pi x.
    """

    rule = rules.SINE
    concept_count = 4
    features = 2


@dataclass(frozen=True, kw_only=True)
class AgrawalConfig(ClassicGeneratorConfig):
    """Loan applicants with numeric and categorical features; one of ten functions defines class 1.

    Agrawal, Imielinski and Swami, 1993; class 1 is their group A. After labelling, numeric values move by
    up to `perturbation` of their range.
    """

    rule = rules.AGRAWAL
    concept_count = 10

    perturbation: Annotated[float, Range(0, 1)] = 0.05

    def create_columns(self) -> tuple[GeneratedColumn, ...]:
        return (
            *map(GeneratedColumn, ("salary", "commission", "age")),
            GeneratedColumn("elevel", _create_numbered_names("level", 5)),
            GeneratedColumn("car", _create_numbered_names("car", 20)),
            GeneratedColumn("zipcode", _create_numbered_names("zip", 9)),
            *map(GeneratedColumn, ("hvalue", "hyears", "loan")),
        )

    def create_concept(self, number: int, rng: RandomState) -> ArrayLike:
        return [number, self.perturbation]


@dataclass(frozen=True, kw_only=True)
class HyperplaneConfig(ClassicGeneratorConfig):
    """A random plane through the centre of the unit cube; an incremental drift rotates it.

    Hulten, Spencer and Domingos, 2001.
    """

    rule = rules.HYPERPLANE

    noise: Noise = (0.05,)
    features: Annotated[int, Range(2, MAX_FEATURES)] = 10

    def create_concept(self, number: int, rng: RandomState) -> ArrayLike:
        return rng.rand(self.features)


@dataclass(frozen=True, kw_only=True)
class RbfConfig(ClassicGeneratorConfig):
    """Random Gaussian clusters, assigned to classes round-robin; an incremental drift moves them.

    Bifet, Holmes, Pfahringer, Kirkby and Gavalda, 2009.
    """

    rule = rules.RBF

    features: FeatureCount = 10
    classes: ClassCount = 2
    centres: Annotated[int, Range(2)] = 50

    def create_concept(self, number: int, rng: RandomState) -> ArrayLike:
        if self.centres < self.classes:
            raise SpecError(f"rbf: {self.classes} classes need as many centres, not {self.centres}")
        check_concept_size(self.centres * (rules.SLOTS_PER_CENTRE + 1 + self.features))
        weights = rng.rand(self.centres)
        extra_count = (rules.SLOTS_PER_CENTRE - 1) * self.centres
        slots = np.arange(self.centres), rng.choice(self.centres, extra_count, p=weights / weights.sum())
        return np.concatenate([*slots, rng.rand(self.centres * (1 + self.features))])


@dataclass(frozen=True, kw_only=True)
class RandomTreeConfig(ClassicGeneratorConfig):
    """A random decision tree labels uniform numeric and categorical features.

    Domingos and Hulten, 2000. From depth 3 on, a node is a leaf with probability 0.15. Classes are spread
    evenly over the leaves, so that each one occurs.
    """

    rule = rules.TREE

    numeric: Annotated[int, Range(0, MAX_FEATURES)] = 5
    categorical: Annotated[int, Range(0, MAX_FEATURES)] = 5
    categories: Annotated[int, Range(2, 1000)] = 5
    classes: ClassCount = 2
    depth: Annotated[int, Range(1, 16)] = 5

    def create_columns(self) -> tuple[GeneratedColumn, ...]:
        if not 1 <= self.numeric + self.categorical <= MAX_FEATURES:
            raise SpecError(f"random-tree: numeric + categorical must be between 1 and {MAX_FEATURES:,}")
        values = _create_numbered_names("v", self.categories)
        names = _create_numbered_names("c", self.categorical)
        return (*create_numeric_columns(self.numeric), *(GeneratedColumn(name, values) for name in names))

    def create_concept(self, number: int, rng: RandomState) -> ArrayLike:
        nodes: list[list[float]] = []
        # Breadth first, so that siblings are adjacent. Each entry has its depth and its feature ranges.
        queue: list[tuple[int, dict[int, tuple[float, float]]]] = [(0, {})]
        for depth, ranges in queue:
            used_categorical = sorted(feature for feature in ranges if feature >= self.numeric)
            choice_count = self.numeric + self.categorical - len(used_categorical)
            if depth == self.depth or not choice_count or (depth >= 3 and rng.rand() < 0.15):
                nodes.append([rules.LEAF, 0])
                continue
            feature = int(rng.rand() * choice_count)
            for used in used_categorical:
                feature += feature >= used
            low, high = ranges.get(feature, (0.0, 1.0))
            threshold = rng.uniform(low, high)
            is_numeric = feature < self.numeric
            nodes.append([feature, len(queue) + (1 - threshold if is_numeric else 0)])
            bounds = [(low, threshold), (threshold, high)] if is_numeric else [(low, high)] * self.categories
            queue += [(depth + 1, ranges | {feature: child_bounds}) for child_bounds in bounds]
            if len(queue) > _MAX_NODES:
                raise SpecError(f"random-tree: more than {_MAX_NODES:,} nodes; lower depth or categories")
        table = np.array(nodes, float)
        (leaves,) = np.nonzero(table[:, 0] == rules.LEAF)
        if len(leaves) < self.classes:
            raise SpecError(f"{len(leaves)} leaves cannot hold {self.classes} classes; increase depth")
        table[leaves, 1] = rng.permutation(len(leaves)) % self.classes
        return table


def _create_numbered_names(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(1, count + 1))
