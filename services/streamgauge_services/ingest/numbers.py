"""Conversions of numeric encodings that JSON lacks."""

import base64
from decimal import Decimal
from typing import Any

import numpy as np

CONNECT_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_DECIMAL_TYPES = frozenset((Decimal, dict))


class EpochDays(int):
    """A date: a number as a feature, but days rather than seconds as a time."""


def shorten_float32(value: float) -> float:
    """The shortest decimal that identifies a 32-bit float, so that 0.7f is not below a threshold of 0.7."""
    return float(str(np.float32(value)))


def decode_decimal(value: bytes | str, scale: int) -> Decimal:
    """`value` is the unscaled big-endian integer, in Base64 if it is text."""
    data = base64.b64decode(value, validate=True) if isinstance(value, str) else value
    return Decimal(f"{int.from_bytes(data, signed=True)}E{-scale}")


def decode_connect_decimals(schema: dict[str, Any], payload: Any) -> Any:
    """Decodes the decimals in a record of Kafka Connect's JSON converter, which embeds its schema."""
    if schema.get("name") == CONNECT_DECIMAL and isinstance(payload, str):
        return decode_decimal(payload, int(schema["parameters"]["scale"]))
    if isinstance(payload, dict):
        for field in schema.get("fields", ()):
            payload[field["field"]] = decode_connect_decimals(field, payload.get(field["field"]))
    return payload


def convert_decimals(values: dict[str, Any]) -> dict[str, Any]:
    """Converts decimals to floats, since JSON would hold them as text, which is categorical."""
    if _DECIMAL_TYPES.isdisjoint(map(type, values.values())):
        return values
    return {name: _convert_decimal(value) for name, value in values.items()}


def _convert_decimal(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() == {"scale", "value"}:  # Debezium's VariableScaleDecimal
        value = decode_decimal(**value)
    return float(value) if isinstance(value, Decimal) else value
