"""How one stream is evaluated, offline or live."""

import re
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from streamgauge.errors import SpecError, suggest_name
from streamgauge.evaluation.model_names import find_parent, get_model_name
from streamgauge.limits import MAX_MODELS
lazy from streamgauge.evaluation.scoring.models import get_version_columns
lazy from streamgauge.schema.attributes import get_version_key, map_attribute_columns

_DURATION = re.compile(r"(\d[\d_]*(?:\.\d+)?)\s*(ms|s|m|min|h|d|w)?")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3_600, "d": 86_400, "w": 604_800}
BASE_WINDOW = 1_000  # the smallest adaptive window, and the window of alert rules beside one
MAX_WINDOW = 10_000_000
MAX_SEGMENTATIONS = 10
MAX_SEGMENTS = 400  # over all segmentations, so that a window's result fits in one record


class Duration(NamedTuple):
    """A number of events or, if `is_timed`, of microseconds of event time."""

    length: int
    is_timed: bool


def parse_duration(value: int | str, key: str) -> Duration:
    match = _DURATION.fullmatch(str(value).strip().lower())
    if not match or (not match[2] and "." in match[1]):
        raise SpecError(
            f"{key} must be a number of events or a duration such as 90s, 6h or 2d, not '{value}'"
        )
    length = round(float(match[1].replace("_", "")) * (_SECONDS[match[2]] * 1e6 if match[2] else 1))
    if length >= 2**60:
        raise SpecError(f"{key} is too long: '{value}'")
    return Duration(length, is_timed=bool(match[2]) and length > 0)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Every key is described in docs/configuration.md."""

    models: tuple[str, ...] = ("auto",)
    seed: int = 1

    features: dict[str, Literal["numeric", "categorical"]] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    positive: str | None = None
    negative: str | None = None
    missing_label: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()

    wait: int | str = 1_000_000
    assume_negative: str | None = None
    label_delay: int | str = 0
    max_pending: int | None = None

    window: int | None = None  # None adapts the size to the class ratio
    detectors: tuple[str, ...] = ("auc-drop",)
    champion: str | None = None
    by: tuple[str, ...] = ()  # a string is accepted for one column
    max_segments: int = 20
    weight: str | None = None
    amount: str | None = None
    fpr: float = 0.01
    top_fraction: float = 0.01

    def __post_init__(self) -> None:
        if not isinstance(self.by, tuple):
            object.__setattr__(
                self, "by", (self.by,) if self.by and isinstance(self.by, str) else tuple(self.by or ())
            )
        if not 1 <= len(self.models) <= MAX_MODELS:
            raise SpecError(f"models must list between 1 and {MAX_MODELS} specs")
        for key, specs in (("model", self.models), ("detector", self.detectors), ("`by` column", self.by)):
            if repeated := [spec for spec in specs if specs.count(spec) > 1]:
                raise SpecError(f"the {key} '{repeated[0]}' is given twice")
        names = self.model_names
        if repeated := [name for name in names if names.count(name) > 1]:
            raise SpecError(f"two models have the name '{repeated[0]}': each needs a name of its own")
        if self.window is not None and not 2 <= self.window <= MAX_WINDOW:
            raise SpecError(f"window must be between 2 and {MAX_WINDOW:,}")
        if self.champion is not None and self.champion not in names:
            spec = dict(zip(names, self.models, strict=True)).get(find_parent(self.champion, names))
            if spec is None or not get_version_columns((spec,)):
                advice = suggest_name(self.champion, names)
                raise SpecError(f"the champion '{self.champion}' is not a model: {advice}")
        if self.max_pending is not None and self.max_pending < 1:
            raise SpecError("max_pending must be at least 1")
        if len(self.by) > MAX_SEGMENTATIONS or not all(self.by):
            raise SpecError(f"by must list at most {MAX_SEGMENTATIONS} non-empty column names")
        if not 1 <= self.max_segments <= (limit := MAX_SEGMENTS // max(1, len(self.by))):
            raise SpecError(f"max_segments must be between 1 and {limit}")
        if not 0 <= self.fpr <= 1:
            raise SpecError(f"fpr must be between 0 and 1, not {self.fpr}")
        if not 0 < self.top_fraction <= 1:
            raise SpecError(f"top_fraction must be above 0 and at most 1, not {self.top_fraction}")
        parse_duration(self.wait, "wait")
        parse_duration(self.label_delay, "label_delay")

    @property
    def model_names(self) -> tuple[str, ...]:
        return tuple(map(get_model_name, self.models))

    @property
    def version_columns(self) -> tuple[str, ...]:
        return get_version_columns(self.models)

    @property
    def attribute_columns(self) -> dict[str, str]:
        """The input column of each per-event attribute, by attribute key."""
        version_columns = {get_version_key(name): name for name in self.version_columns}
        return map_attribute_columns(self.weight, self.amount, self.by) | version_columns

    @property
    def excluded_columns(self) -> tuple[str, ...]:
        """The input columns that are not features, apart from external scores."""
        return (*self.drop, *self.version_columns, *([self.weight] if self.weight else []))

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Settings:
        values: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in state.items()}
        return cls(**values)
