"""The records that pass from scoring to evaluation. The fields of the JSON ones are a public format."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypedDict

import pyarrow as pa

from streamgauge.arrays import Floats, Ints
from streamgauge.evaluation.model_names import find_parent
from streamgauge.profiling.profile import Profile
from streamgauge.schema.attributes import Attributes
from streamgauge.schema.blocks import Feature
from streamgauge.serialization import State
from streamgauge.streams.source import Drift

# The values of `Scores.predicted` that are not class codes.
UNSCORED = -1
OTHER_VERSION = -2  # the event belongs to another version of the model


class ModelDefinition(TypedDict):
    spec: str
    seq: int  # at which it began
    previous_name: str | None  # before its latest rename


@dataclass(frozen=True, kw_only=True)
class Start:
    """Describes the records that follow. It comes first, and again whenever one of its fields changes."""

    stream: str
    features: tuple[Feature, ...]
    classes: tuple[str, ...]  # by code, 1 being positive; two or more, with "" for one not yet seen
    models: dict[str, int]  # each running model, in order, with the `seq` at which it began
    drifts: tuple[Drift, ...] | None = None
    drift_period: int | None = None
    by: str | None = None  # the first segmentation's column
    class_only_models: tuple[str, ...] = ()  # external models whose column holds a class, not a score
    other_by: tuple[str, ...] = ()  # the columns of the other segmentations
    weight: str | None = None  # the column of sample weights
    amount: str | None = None  # the column of amounts
    # The running models as configured, by name. `models` has NAME@VALUE for one with a `version_column`.
    definitions: dict[str, ModelDefinition] = field(default_factory=dict)

    @property
    def segment_columns(self) -> tuple[str, ...]:
        return (self.by, *self.other_by) if self.by else ()

    def get_parent(self, model: str) -> str:
        """Return NAME for the version NAME@VALUE, and `model` itself for any other."""
        return find_parent(model, self.definitions)

    def get_spec(self, model: str) -> str:
        """In format 1, which has no `definitions`, a model's name is its spec."""
        definition = self.definitions.get(self.get_parent(model))
        return definition["spec"] if definition else model

    def get_configured_seqs(self) -> dict[str, int]:
        return {name: definition["seq"] for name, definition in self.definitions.items()} or dict(self.models)

    def to_state(self) -> State:
        return {
            "stream": self.stream,
            "features": self.features,
            "classes": self.classes,
            "models": self.models,
            "drifts": self.drifts,
            "drift_period": self.drift_period,
            "by": self.by,
            "class_only_models": self.class_only_models,
            "other_by": self.other_by,
            "weight": self.weight,
            "amount": self.amount,
            "definitions": self.definitions,
        }

    @classmethod
    def from_state(cls, state: State) -> Start:
        return cls(
            stream=state["stream"],
            features=tuple(map(Feature._make, state["features"])),
            classes=tuple(state["classes"]),
            models=dict(state["models"]),
            drifts=None if state["drifts"] is None else tuple(map(Drift._make, state["drifts"])),
            drift_period=state["drift_period"],
            by=state["by"],
            class_only_models=tuple(state.get("class_only_models", ())),
            other_by=tuple(state.get("other_by", ())),
            weight=state.get("weight"),
            amount=state.get("amount"),
            definitions=dict(state.get("definitions", {})),
        )


class Scores(NamedTuple):
    """One model's predictions. A row whose `predicted` is negative has none, and must not be counted."""

    probabilities: Floats  # a column for each class; an external model's scores may be on any scale
    predicted: Ints


@dataclass(frozen=True, kw_only=True)
class Scored:
    """Predictions that are still waiting for a label."""

    seq: Ints
    models: dict[str, Scores]
    ids: pa.Array | None = None
    times: pa.Array | None = None


@dataclass(frozen=True, kw_only=True)
class Evaluated:
    """Labels with the predictions made before them. Windows count these rows.

    With late labels `seq` has gaps and need not rise. Blocks are cut wherever a batch happened to end.
    """

    seq: Ints
    labels: Ints
    models: dict[str, Scores]
    ids: pa.Array | None = None
    times: pa.Array | None = None
    attributes: Attributes = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ModelDisabled:
    """A model refused the event at `seq`, and takes no further part in this stream."""

    model: str
    seq: int
    reason: str


@dataclass(frozen=True, kw_only=True)
class DataAlert:
    """An alert about the stream's data rather than one model. `seq` is that of the next event."""

    detector: str  # the check that raised it, such as "label-match"
    seq: int
    time: str | None = None  # ISO 8601
    kind: Literal["data", "recovered"] = "data"
    message: str
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class End:
    """The stream is over, after this many accepted events."""

    events: int
    # Input that was not evaluated, by a key of SKIP_REASONS. Zero counts are left out.
    skipped: dict[str, int] = field(default_factory=dict)


SKIP_REASONS = {
    "pending": "events still had no label when the stream ended",
    "expired": "events got no label within the wait",
    "evicted": "events were evicted by max_pending",
    "duplicate": "events were duplicates",
    "misdated": "records were dated far ahead of the others",
    "unknown_label": "records had a label that is not one of the classes",
    "invalid_value": "records had a value that does not fit its column",
    "hold_limit": "records came while the stream was held, past the limit",
    "unmatched_label": "labels matched no event",
    "duplicate_label": "labels were for an event that already had one",
    "missing_label": "label messages said that the label was not known yet",
}


PredictionRecord = Start | Scored | Evaluated | Profile | ModelDisabled | DataAlert | End
