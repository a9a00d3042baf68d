"""In format 1 the spec key `name` was a plug-in's parameter. Since format 2 that parameter is `name_`."""

from streamgauge.serialization import State
from streamgauge.spec import format_spec, split_spec


def migrate_spec(spec: str) -> str:
    kind, arguments = split_spec(spec)
    if "name" not in arguments:
        return spec
    return format_spec(kind, {"name_" if key == "name" else key: text for key, text in arguments.items()})


def migrate_settings(state: State) -> State:
    champion = state["champion"] and migrate_spec(state["champion"])
    return state | {"models": list(map(migrate_spec, state["models"])), "champion": champion}


def migrate_shared_part(state: State) -> State:
    """Migrate the settings in the part of a service's snapshot that belongs to no stream."""
    rules = state["rules"]
    by_name = [[name, migrate_settings(settings)] for name, settings in rules["by_name"]]
    return state | {"rules": rules | {"default": migrate_settings(rules["default"]), "by_name": by_name}}
