"""Carries per-model state from one `Start` record to the next."""

from collections.abc import Iterable, Mapping

from streamgauge.evaluation.model_names import find_parent
from streamgauge.evaluation.records import Start


class ModelChanges:
    """State follows a renamed model, and is discarded if its name now belongs to a new model."""

    def __init__(self, previous: Start | None, current: Start) -> None:
        self._previous_seqs = previous.get_configured_seqs() if previous else {}
        self._current_seqs = current.get_configured_seqs()
        self._configured_names = self._previous_seqs | self._current_seqs
        self._new_names = {
            previous_name: name
            for name, definition in current.definitions.items()
            if (previous_name := definition["previous_name"])
            and name not in self._previous_seqs
            and self._previous_seqs.get(previous_name) == definition["seq"]
        }

    def map_keys[T](self, values: Mapping[str, T]) -> dict[str, T]:
        return {name: value for key, value in values.items() if (name := self._map_name(key)) is not None}

    def map_names(self, names: Iterable[str]) -> list[str]:
        return list(self.map_keys(dict.fromkeys(names)))

    def _map_name(self, name: str) -> str | None:
        parent = find_parent(name, self._configured_names)
        if parent in self._new_names:
            return self._new_names[parent] + name.removeprefix(parent)
        is_replaced = parent in self._current_seqs and self._current_seqs[parent] != self._previous_seqs.get(
            parent
        )
        return None if is_replaced else name
