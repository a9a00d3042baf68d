"""The base of the services: state in named parts, of which only the changed ones are written."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from streamgauge.errors import StreamgaugeError
from streamgauge.serialization import State
from streamgauge_services.observability.samples import MetricSample

FORMAT = 2
SHARED = ""  # the part that belongs to no stream


class StatefulService(ABC):
    def __init__(self) -> None:
        self.needs_snapshot = False
        self._unsaved = {SHARED}
        self._unsampled = {SHARED}

    @abstractmethod
    def _snapshot_part(self, name: str) -> State: ...

    @abstractmethod
    def _restore_part(self, name: str, state: State) -> None: ...

    @abstractmethod
    def _collect_part_samples(self, name: str) -> Sequence[MetricSample]: ...

    def _migrate_part(self, name: str, state: State) -> State:
        """Convert a part of format 1 to the current format."""
        return state

    def _mark_changed(self, name: str) -> None:
        self._unsaved.add(name)
        self._unsampled.add(name)

    def snapshot(self) -> Mapping[str, State]:
        changed, self._unsaved, self.needs_snapshot = sorted(self._unsaved), set(), False
        return {name: {"format": FORMAT, **self._snapshot_part(name)} for name in changed}

    def restore(self, parts: Mapping[str, State]) -> None:
        for name, state in parts.items():
            if state.get("format") == 1:
                state = self._migrate_part(name, state)
            elif state.get("format") != FORMAT:
                raise StreamgaugeError(
                    f"'{name}' was saved in format {state.get('format')}; this release reads 1 to {FORMAT}"
                )
            self._restore_part(name, state)
        self._unsampled.update(parts)

    def collect_samples(self) -> Mapping[str, Sequence[MetricSample]]:
        changed, self._unsampled = self._unsampled, set()
        return {name: self._collect_part_samples(name) for name in changed}
