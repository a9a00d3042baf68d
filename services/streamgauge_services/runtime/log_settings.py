"""The location and client settings of a pipeline's log."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from streamgauge_services.runtime.log import TOPICS
from streamgauge_services.runtime.processor import Topic

_Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=200)]


class LogSettings(BaseModel):
    """Selects the embedded log if `folder` is set, and Kafka otherwise."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    kafka: str | None = None  # HOST:PORT,...; default: the client property `bootstrap.servers`
    folder: Path | None = None
    prefix: _Name = "streamgauge"  # of topics, consumer groups and transactional ids
    topics: dict[Topic, _Name] = {}
    partitions: int | None = Field(default=None, ge=1, le=10_000)  # default: that of the existing topics
    replication: int | None = Field(default=None, ge=1)  # default: the broker's
    topic_config: dict[Topic, dict[str, str]] = {}  # Kafka topic properties, for topics that are created
    client_file: Path | None = None
    client: dict[str, SecretStr] = {}

    @field_validator("client", mode="before")
    @classmethod
    def _convert_numbers(cls, properties: object) -> object:
        """YAML reads `linger.ms: 5` as a number."""
        if not isinstance(properties, dict):
            return properties
        return {
            key: str(value) if isinstance(value, int | float) else value for key, value in properties.items()
        }

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.kafka and self.folder:
            raise ValueError("set either kafka or folder, not both")
        if len({self.get_topic_name(topic) for topic in TOPICS}) < len(TOPICS):
            raise ValueError("the names under 'topics' must be distinct")
        return self

    def get_topic_name(self, topic: Topic) -> str:
        return self.topics.get(topic, f"{self.prefix}.{topic}")

    def get_group_name(self, service: str) -> str:
        return f"{self.prefix}.{service}"
