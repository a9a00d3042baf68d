"""Which settings apply to which stream."""

from dataclasses import dataclass, field

from streamgauge.evaluation.scoring import models
from streamgauge.evaluation.settings import Settings
from streamgauge.serialization import State


@dataclass(frozen=True)
class StreamRules:
    default: Settings
    by_name: dict[str, Settings] = field(default_factory=dict)
    max_streams: int = 10_000

    def get_settings(self, stream: str) -> Settings:
        return self.by_name.get(stream, self.default)

    def check_storable(self) -> None:
        """Refuse now a plug-in that could not be snapshotted, rather than after it has run."""
        for settings in (self.default, *self.by_name.values()):
            for spec in settings.models:
                models.create(spec).snapshot()

    def snapshot(self) -> State:
        by_name = [[name, settings.to_state()] for name, settings in self.by_name.items()]
        return {"default": self.default.to_state(), "by_name": by_name, "max_streams": self.max_streams}

    @classmethod
    def from_state(cls, state: State) -> StreamRules:
        by_name = {name: Settings.from_state(settings_state) for name, settings_state in state["by_name"]}
        return cls(Settings.from_state(state["default"]), by_name, state["max_streams"])
