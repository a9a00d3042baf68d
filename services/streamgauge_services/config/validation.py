"""Turns a failed validation into one line that names the key."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from streamgauge.errors import SpecError, suggest_name

_FLATTENED = ("log", "settings")


def validate_model[M: BaseModel](
    model: type[M], values: Mapping[str, Any], keys: Mapping[str, Iterable[str]] | None = None
) -> M:
    """`keys` lists what is valid inside each section. No value is repeated, as it may be a secret."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first_error = error.errors(include_url=False)[0]
    path = [str(part) for part in first_error["loc"]]
    if first_error["loc"][1:2] == (0,) and not isinstance(values.get(path[0]), list):
        del path[1]  # a single value stood for a list
    key = ".".join(path[1:] if path and path[0] in _FLATTENED else path)
    if first_error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        raise SpecError(
            f"unknown key '{key}': {suggest_name(path[-1], (keys or {}).get(path[0], model.model_fields))}"
        )
    message = first_error["msg"].removeprefix("Value error, ")
    raise SpecError(f"{key}: {message}" if key else message)
