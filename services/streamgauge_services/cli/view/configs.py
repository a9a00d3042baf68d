"""The output of `streamgauge list`, generated from config types."""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from streamgauge.spec import get_defaults, get_parameter_types


def print_config_list(title: str, config_types: Mapping[str, Any]) -> None:
    table = Table(Column(style="bold", no_wrap=True), Column(), box=None, show_header=False)
    for name, config_type in config_types.items():
        summary = Text((inspect.getdoc(config_type) or "").partition("\n")[0])
        defaults = get_defaults(config_type).items()
        if parameters := " ".join(f"{key}={_format_value(value)}" for key, value in defaults):
            summary.append(f"\n{parameters}", "dim")
        table.add_row(Text(name), summary)
    console = Console(highlight=False)
    console.print(title.capitalize(), style="bold underline")
    console.print(table, "")


def print_config_details(name: str, config_type: Any) -> None:
    console = Console(markup=False, highlight=False)
    console.print(f"{name}: {inspect.getdoc(config_type)}\n")
    table = Table("Parameter", "Default", "Allowed", box=None)
    for key, value_type in get_parameter_types(config_type).items():
        table.add_row(key, _format_value(get_defaults(config_type)[key]), _describe_type(value_type))
    if table.row_count:
        console.print(table)


def _format_value(value: object) -> str:
    """Format `value` in spec syntax."""
    if value is dataclasses.MISSING:
        return "(required)"
    if isinstance(value, tuple):
        return f"[{','.join(map(_format_value, value))}]"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _describe_type(value_type: Any) -> str:
    origin, type_args = get_origin(value_type), get_args(value_type)
    if origin is Annotated:
        return f"{_describe_type(type_args[0])} {type_args[1]}"
    if origin is Literal:
        return ", ".join(type_args)
    if origin is tuple:
        return f"a list, each {_describe_type(type_args[0])}"
    if type_args:
        return _describe_type(type_args[0])
    return {int: "a whole number", float: "a number", bool: "true, false"}.get(value_type, "text")
