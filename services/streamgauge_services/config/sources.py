"""What the generator replays."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from streamgauge.limits import MAX_TEXT
from streamgauge.streams.source import SourceOptions


class ReplayConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    source: str
    name: str | None = Field(default=None, min_length=1, max_length=MAX_TEXT)
    label: str | None = None
    time: str | None = None
    encoding: str = "utf-8"
    shuffle: bool = False
    keep_order: bool = False
    events: int | None = Field(default=None, ge=1)
    rate: float | None = Field(default=None, gt=0)
    speed: float | None = Field(default=None, gt=0)
    loop: bool = False

    @property
    def source_options(self) -> SourceOptions:
        return SourceOptions(
            **self.model_dump(include={"label", "time", "encoding", "shuffle", "keep_order"})
        )

    @model_validator(mode="after")
    def _one_pace(self) -> Self:
        if self.rate and self.speed:
            raise ValueError("give either rate or speed, not both")
        if self.speed and not self.time:
            raise ValueError("speed needs a time column")
        return self
