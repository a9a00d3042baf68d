"""The generator interface, and the parameters that all generators share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, NamedTuple

from numpy.random import RandomState

from streamgauge.arrays import Floats, Ints
from streamgauge.errors import SpecError
from streamgauge.rng import Rng, create_rng
from streamgauge.serialization import State
from streamgauge.spec import Range
from streamgauge.streams.source import Drift

MAX_CONCEPT_VALUES = 5_000_000


class SeedDomain(IntEnum):
    """Makes a stream's random sequences independent of each other, and of a learner's with the same seed."""

    EVENTS = 0x5EED0000
    SCHEDULE = 0x5EED0001
    NOISE = 0x5EED0002
    CONCEPTS = 0x5EED0003
    CHOICE = 0x5EED0004
    PARTS = 0x5EED1000


class Seeds(NamedTuple):
    """Streams with the same `concepts` seed and different `events` seeds sample the same distribution."""

    concepts: int
    events: int

    def create_rng(self, domain: SeedDomain) -> Rng:
        return create_rng(self.events, domain)

    def create_concept_rng(self, concept: int) -> RandomState:
        """RandomState's output is stable across NumPy versions, so snapshots need not store concepts."""
        return RandomState([*divmod(self.concepts % 2**64, 2**32), SeedDomain.CONCEPTS, concept])


class GeneratedColumn(NamedTuple):
    """A feature. If it has categories, its values are codes into them."""

    name: str
    categories: tuple[str, ...] = ()


class EventGenerator(ABC):
    """Generates events at given positions, so that parts of a composite stream share its positions."""

    columns: tuple[GeneratedColumn, ...]
    classes: int = 2
    length: int | None = None
    drifts: tuple[Drift, ...] = ()
    drift_period: int | None = None

    @abstractmethod
    def generate_events(self, positions: Ints, X: Floats, y: Ints) -> None:
        """Write one event per position into `X` and `y`. Positions increase across calls."""

    @abstractmethod
    def snapshot(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None: ...


@dataclass(frozen=True, kw_only=True)
class SyntheticConfig(ABC):
    """A stream's parameters, as read from its spec."""

    seed: int | None = None
    events: Annotated[int | None, Range(1)] = None

    @abstractmethod
    def build(self, seeds: Seeds) -> EventGenerator: ...


def create_numeric_columns(count: int) -> tuple[GeneratedColumn, ...]:
    return tuple(GeneratedColumn(f"x{number}") for number in range(1, count + 1))


def check_concept_size(value_count: int) -> None:
    if value_count > MAX_CONCEPT_VALUES:
        raise SpecError(
            f"the concepts need {value_count:,} values, above the limit of {MAX_CONCEPT_VALUES:,}"
        )
