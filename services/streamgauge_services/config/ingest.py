"""The topics that `streamgauge monitor` reads, and the paths of the fields in their records."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from streamgauge.evaluation.settings import parse_duration
from streamgauge.limits import MAX_TEXT

KEY = "$key"
TIMESTAMP = "$timestamp"


def _wrap_in_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


type _Strings = Annotated[tuple[str, ...], BeforeValidator(_wrap_in_list), Field(min_length=1)]


class _StrictModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class IngestTopic(_StrictModel):
    """Values are paths, such as `payment.id` or `scores.1`, `$key`, `$key.FIELD` or `$timestamp`."""

    topic: str
    format: Literal["json", "avro", "protobuf"] = "json"  # only validated: each record's framing decides
    key_format: Literal["auto", "text", "integer", "registry"] = "auto"
    id: str = "id"
    time: str = TIMESTAMP
    where: dict[str, _Strings] = {}  # by path, the values that select a record
    has: _Strings = ()  # the paths at which a selected record has a value

    @property
    def has_filter(self) -> bool:
        return bool(self.where or self.has)

    @property
    def paths(self) -> list[str]:
        return [self.id, self.time, *self.where, *self.has]


class ScoresTopic(IngestTopic):
    columns: dict[str, str] = {"score": "score"}
    features: str | dict[str, str] = {}  # the path of one object, or of each feature

    @property
    def paths(self) -> list[str]:
        features = [self.features] if isinstance(self.features, str) else self.features.values()
        return [*super().paths, *self.columns.values(), *features]


class LabelsTopic(IngestTopic):
    label: str = "label"
    means: str | None = None  # the label of every record, for a topic such as chargebacks

    @property
    def paths(self) -> list[str]:
        return [*super().paths, self.label]


class IngestConfig(_StrictModel):
    stream: str = Field(min_length=1, max_length=MAX_TEXT)
    scores: ScoresTopic
    labels: LabelsTopic
    kafka: str | None = None
    client_file: Path | None = None
    client: dict[str, SecretStr] = {}
    registry: SecretStr | None = None  # a URL, which may hold a user and password
    lateness: str = "10s"
    start: Literal["earliest", "latest"] = "earliest"
    accept_deleted_labels: bool = False

    @property
    def topics(self) -> list[str]:
        """The scores topic, then the labels topic unless it is the same."""
        return list(dict.fromkeys((self.scores.topic, self.labels.topic)))

    @property
    def lateness_microseconds(self) -> int:
        return parse_duration(self.lateness, "lateness").length

    @field_validator("lateness")
    @classmethod
    def _validate_lateness(cls, text: str) -> str:
        duration = parse_duration(text, "it")
        if duration.length and not duration.is_timed:
            raise ValueError("it needs a unit, as in 30s")
        return text

    @model_validator(mode="after")
    def _validate_topics(self) -> Self:
        if len(self.topics) == 1:
            if not (self.scores.has_filter and self.labels.has_filter):
                raise ValueError(
                    f"{self.scores.topic} holds both scores and labels, so each needs a filter, such as "
                    "'where: {type: scored}' or 'has: outcome'"
                )
            if self.scores.key_format != self.labels.key_format:
                raise ValueError(f"scores and labels must have the same key_format for {self.scores.topic}")
        for topic in (self.scores, self.labels):
            if self.registry is None and (topic.format != "json" or topic.key_format == "registry"):
                raise ValueError(f"{topic.topic} needs the URL of its schema registry under 'registry'")
        return self


def _validate_stream_names(configs: tuple[IngestConfig, ...]) -> tuple[IngestConfig, ...]:
    names = [config.stream for config in configs]
    if repeated_names := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"the stream '{repeated_names[0]}' is given twice")
    return configs


# In the file: one mapping, or a list with one for each stream.
type IngestConfigs = Annotated[
    tuple[IngestConfig, ...], BeforeValidator(_wrap_in_list), AfterValidator(_validate_stream_names)
]
