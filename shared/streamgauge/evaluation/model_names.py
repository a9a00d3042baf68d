"""A model's name, which is its identity in results, series and state: the `name` key, or else its spec."""

import re
from collections.abc import Collection, Iterable, Sequence

from streamgauge.errors import InputError, SpecError
from streamgauge.spec import format_spec, split_spec

MAX_NAME_LENGTH = 64
MAX_SUMMARY_MODELS = 2_500
VERSION_SEPARATOR = "@"
PLUGIN_NAME_KEY = "name_"  # sets a plug-in's own parameter `name`
_NAME_PATTERN = re.compile(rf"\w[\w.-]{{0,{MAX_NAME_LENGTH - 1}}}")


def get_model_name(spec: str) -> str:
    name = split_spec(spec)[1].get("name")
    if name is not None and not _NAME_PATTERN.fullmatch(name):
        raise SpecError(
            f"name must be 1 to {MAX_NAME_LENGTH} letters, digits, '_', '.' or '-', and not start with "
            f"'.' or '-', but is '{name}' in '{spec}'"
        )
    return name or spec


def remove_model_name(spec: str) -> str:
    """Return the spec that the model is created from."""
    kind, arguments = split_spec(spec)
    if arguments.keys().isdisjoint(("name", PLUGIN_NAME_KEY)):
        return spec
    arguments.pop("name", None)
    if PLUGIN_NAME_KEY in arguments:
        arguments["name"] = arguments.pop(PLUGIN_NAME_KEY)
    return format_spec(kind, arguments)


def find_parent(name: str, configured_names: Collection[str]) -> str:
    """Return the configured model of which `name` is a version, or `name` if there is none."""
    if name in configured_names:
        return name
    return next((parent for parent in configured_names if name.startswith(parent + VERSION_SEPARATOR)), name)


def order_model_names(
    names: Iterable[str], configured_names: Sequence[str], retained: Collection[str]
) -> list[str]:
    """Put versions in the position of their configured model, which is omitted unless it is in `retained`."""
    groups: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        groups.setdefault(find_parent(name, configured_names), []).append(name)
    return [
        name
        for parent, group in groups.items()
        for name in group
        if name != parent or len(group) == 1 or name in retained
    ]


def check_model_count(model_count: int) -> None:
    if model_count > MAX_SUMMARY_MODELS:
        raise InputError(
            f"a summary has at most {MAX_SUMMARY_MODELS:,} models, but version_column gives more: "
            "check that it names the column of model versions"
        )
