"""Specs, such as `oob:members=15` or `vfdt:retrain=(adwin:delta=0.01)`, and the configs that they name.

A config is a frozen dataclass whose fields are the spec's keys. Field types drive the conversion: `int`,
`float`, `bool`, `str`, `Literal`, `tuple[T, ...]` and `T | None`, optionally `Annotated` with a `Range`.
A nested spec is a `str`.
"""

import dataclasses
import math
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from types import NoneType
from typing import Annotated, Any, Literal, Union, cast, get_args, get_origin, get_type_hints

from streamgauge.errors import SpecError, suggest_name

MAX_LENGTH = 100_000
MAX_NESTING = 16
_CLOSING_BRACKETS = {"(": ")", "[": "]"}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Range:
    """The allowed values of a numeric parameter; `open` excludes both bounds."""

    low: float
    high: float = math.inf
    open: bool = False

    def __contains__(self, value: float) -> bool:
        return self.low < value < self.high if self.open else self.low <= value <= self.high

    def __str__(self) -> str:
        if self.high == math.inf:
            return f"{'above' if self.open else 'at least'} {self.low:,}"
        return f"{'strictly ' if self.open else ''}between {self.low:,} and {self.high:,}"


Probability = Annotated[float, Range(0, 1, open=True)]


class Registry[C]:
    """Config types by name. Each is registered as `module:Class` and imported on first use.

    A config's `positional` class attribute names the key that may be omitted: `paper:StaticIm10`.
    """

    def __init__(self, kind: str, entries: Mapping[str, str]) -> None:
        self.kind = kind
        self.entries = entries

    def get_config_type(self, name: str) -> type[C]:
        if name not in self.entries:
            raise SpecError(f"unknown {self.kind} '{name}': {suggest_name(name, self.entries)}")
        return cast(type[C], pkgutil.resolve_name(self.entries[name]))

    def parse(self, spec: str) -> C:
        name, arguments = split_spec(spec)
        return build_config(name, self.get_config_type(name), arguments)


def split_spec(spec: str) -> tuple[str, dict[str, str]]:
    """Return the name, and each unparsed value by key. A positional value has the key ''."""
    if len(spec) > MAX_LENGTH:
        raise SpecError(f"a spec may be {MAX_LENGTH:,} characters long at most")
    name, _, remainder = spec.partition(":")
    arguments: dict[str, str] = {}
    for item in _split_items(remainder):
        key, equals, text = item.partition("=")
        key, text = (key.strip().lower().replace("-", "_"), text.strip()) if equals else ("", item)
        if key in arguments:
            reason = f"'{key}' is given twice" if key else f"'{item}' is not key=value"
            raise SpecError(f"{reason} in '{spec}'")
        arguments[key] = text
    return name.strip().lower(), arguments


def format_spec(name: str, arguments: Mapping[str, str]) -> str:
    """The inverse of `split_spec`."""
    items = [f"{key}={text}" if key else text for key, text in arguments.items()]
    return f"{name}:{','.join(items)}" if items else name


def build_config[C](name: str, config_type: type[C], arguments: Mapping[str, str]) -> C:
    """Create a config from the `arguments` that `split_spec` returned."""
    types = get_parameter_types(config_type)
    values = {}
    for spec_key, text in arguments.items():
        key = spec_key or getattr(config_type, "positional", "")
        if not key:
            raise SpecError(f"{name}: '{text}' is not key=value; a list goes in [brackets]")
        if key not in types:
            raise SpecError(f"{name} has no parameter '{key}': {suggest_name(key, types)}")
        try:
            values[key] = _convert_value(text, types[key])
        except ValueError as error:
            raise SpecError(f"{name}: {key} must be {error}, not '{text}'") from None
    for key, default in get_defaults(config_type).items():
        if default is dataclasses.MISSING and key not in values:
            raise SpecError(f"{name} needs a value for '{key}', as in {name}:{key}=...")
    return config_type(**values)


def get_defaults(config_type: Any) -> dict[str, Any]:
    return {field.name: field.default for field in dataclasses.fields(config_type) if field.init}


def get_parameter_types(config_type: Any) -> dict[str, Any]:
    hints = get_type_hints(config_type, include_extras=True)
    return {key: hints[key] for key in get_defaults(config_type)}


def _split_items(text: str) -> list[str]:
    """Split at the commas that are outside all brackets."""
    items, closing_brackets, start = [], [], 0
    for index, character in enumerate(text):
        if character in _CLOSING_BRACKETS:
            closing_brackets.append(_CLOSING_BRACKETS[character])
            if len(closing_brackets) > MAX_NESTING:
                raise SpecError(f"a spec may nest {MAX_NESTING} deep at most")
        elif character in ")]" and (not closing_brackets or closing_brackets.pop() != character):
            raise SpecError(f"unexpected '{character}' in '{text}'")
        elif character == "," and not closing_brackets:
            items.append(text[start:index])
            start = index + 1
    if closing_brackets:
        raise SpecError(f"missing '{closing_brackets[-1]}' in '{text}'")
    return [item.strip() for item in [*items, text[start:]] if item.strip()]


def _convert_value(text: str, value_type: Any) -> Any:
    """Convert `text` to `value_type`, or raise a ValueError that describes the expected value."""
    origin, type_args = get_origin(value_type), get_args(value_type)
    if origin is Annotated:
        value = _convert_value(text, type_args[0])
        if value is not None and value not in type_args[1]:
            raise ValueError(type_args[1])
        return value
    if origin is Union:
        (inner_type,) = (argument for argument in type_args if argument is not NoneType)
        return None if text.lower() == "none" else _convert_value(text, inner_type)
    if origin is tuple:
        items = _split_items(text[1:-1]) if text.startswith("[") and text.endswith("]") else [text]
        return tuple(_convert_value(item, type_args[0]) for item in items)
    if origin is Literal:
        if text.lower() not in type_args:
            raise ValueError("one of " + ", ".join(type_args))
        return text.lower()
    if value_type is bool:
        if text.lower() not in _BOOLEANS:
            raise ValueError("true or false")
        return _BOOLEANS[text.lower()]
    if value_type is str:
        return text[1:-1].strip() if text.startswith("(") and text.endswith(")") else text
    return _parse_number(text, is_integer=value_type is int)


def _parse_number(text: str, is_integer: bool) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or (is_integer and not (value.is_integer() and abs(value) < 2**53)):
        raise ValueError("an integer" if is_integer else "a number")
    return int(value) if is_integer else value
