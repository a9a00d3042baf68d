"""The interface of alert rules."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, NamedTuple

from streamgauge.arrays import Floats, Ints
from streamgauge.serialization import State


class PredictionBatch(NamedTuple):
    """Consecutive evaluated rows of one model. Rows where `predicted` is -1 must be skipped."""

    first_row: int  # the number of evaluated rows before this batch
    seq: Ints
    labels: Ints
    scores: Floats
    predicted: Ints
    classes: tuple[str, ...]


class RuleEvent(NamedTuple):
    row: int
    kind: Literal["drift", "recovered"]
    message: str
    details: dict[str, Any]
    first_changed_row: int | None = None


class AlertRule(ABC):
    """A rule's results must not depend on how its input is batched."""

    @property
    @abstractmethod
    def open(self) -> bool:
        """Whether an incident is open."""

    @abstractmethod
    def update(self, batch: PredictionBatch) -> list[RuleEvent]: ...

    @abstractmethod
    def snapshot(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None: ...


class AlertRuleConfig(ABC):
    windowed: ClassVar[bool] = False  # whether the rule's state depends on the window

    @property
    def uses_ranking(self) -> bool:
        """Whether the rule reads scores rather than predicted classes."""
        return True

    @abstractmethod
    def build(self, window: int) -> AlertRule: ...
