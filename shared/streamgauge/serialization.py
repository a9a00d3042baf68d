"""Snapshots: nested dicts and lists of JSON values and NumPy arrays. Loading one never runs code."""

import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np

State = dict[str, Any]
# The large, immutable pieces of a snapshot, by name. A function is called only for a name that the previous
# snapshot did not have, and before the state changes again.
Blobs = dict[str, Callable[[], State]]

_ARRAY = "\0array"


def stored_as[T](*keys: str) -> Callable[[T], T]:
    """Declare the snapshot key of each field of a NamedTuple, in order, so that fields can be renamed.

    Without it, as in a plug-in's state, the keys are the field names.
    """

    def set_keys(state_type: Any) -> Any:
        if len(keys) != len(state_type._fields):
            raise TypeError(
                f"{state_type.__name__} has {len(state_type._fields)} fields, but {len(keys)} keys"
            )
        state_type.stored_keys = keys
        return state_type

    return set_keys


def to_state(value: Any) -> Any:
    """Copy a kernel's state, a possibly nested NamedTuple of arrays and numbers, into snapshot form."""
    if hasattr(value, "_fields"):
        return dict(zip(_get_keys(value), map(to_state, value), strict=True))
    return value.copy() if isinstance(value, np.ndarray) else value


def from_state(template: Any, state: Any) -> Any:
    """Undo `to_state`. The template gives the types; shapes and values are the snapshot's."""
    if hasattr(template, "_fields"):
        return template._make(
            map(from_state, template, (state[key] for key in _get_keys(template)), strict=True)
        )
    if not isinstance(state, np.ndarray):
        return state
    # NumPy casts structured arrays by position, so their stored field names do not matter.
    return state.astype(template.dtype) if state.dtype.names else state.copy()


def _get_keys(value: Any) -> tuple[str, ...]:
    return tuple(getattr(value, "stored_keys", value._fields))


def to_bytes(state: State) -> bytes:
    """One line of JSON, then each array that it refers to in NumPy's own format."""
    arrays: list[np.ndarray] = []

    def encode_value(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"a snapshot cannot hold a {type(value).__name__}")
        arrays.append(value)
        return {_ARRAY: True}

    buffer = io.BytesIO()
    buffer.write(json.dumps(state, default=encode_value).encode() + b"\n")
    for array in arrays:
        np.lib.format.write_array(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def from_bytes(data: bytes) -> State:
    buffer = io.BytesIO(data)

    def read_array(value: State) -> Any:
        return np.lib.format.read_array(buffer, allow_pickle=False) if value.get(_ARRAY) is True else value

    state: State = json.loads(buffer.readline(), object_hook=read_array)
    return state
