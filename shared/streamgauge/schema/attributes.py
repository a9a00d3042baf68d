"""Per-event values that metrics use besides labels and scores: weight, amount and segments.

The keys are stored, in snapshots and as column names in the predictions topic.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamgauge.arrays import Bools, Floats
from streamgauge.limits import MAX_ID
from streamgauge.schema.messages import get_validity, is_scalar, read_short_texts
from streamgauge.schema.numbers import NumberFormat, parse_numbers

WEIGHT, AMOUNT, SEGMENT = "weight", "amount", "segment"
VERSION_PREFIX = "version:"
# Within these bounds, no sum of squares or products of weights and amounts overflows or underflows.
MIN_WEIGHT, MAX_MAGNITUDE = 1e-30, 1e30

# Numbers are float64 with NaN, and strings are null, where missing. An absent key is missing in every row.
type Attributes = dict[str, pa.Array]


class AttributeColumn(NamedTuple):
    values: pa.Array
    is_invalid: Bools | None
    reason: str


def get_segment_key(index: int) -> str:
    """The attribute key of the `by` column at `index`: `segment`, `segment2`, `segment3` and so on."""
    return f"{SEGMENT}{index + 1}" if index else SEGMENT


def get_version_key(column: str) -> str:
    """The attribute key of a `version_column`. Keys have no spaces, so the name is in hexadecimal."""
    return VERSION_PREFIX + column.casefold().encode(errors="surrogatepass").hex()


def is_attribute_key(name: str) -> bool:
    return name in (WEIGHT, AMOUNT) or name.startswith(VERSION_PREFIX) or name.rstrip("0123456789") == SEGMENT


def map_attribute_columns(weight: str | None, amount: str | None, by: Sequence[str]) -> dict[str, str]:
    """The input column of each configured attribute, by key."""
    columns = {WEIGHT: weight, AMOUNT: amount} | {get_segment_key(i): name for i, name in enumerate(by)}
    return {key: name for key, name in columns.items() if name}


def find_stale_attributes(previous: Mapping[str, str], columns: Mapping[str, str]) -> list[str]:
    """The keys whose stored values no longer apply. Weights stay valid if their column is renamed."""
    return [
        key
        for key, name in previous.items()
        if key not in columns or (columns[key] != name and key != WEIGHT)
    ]


def get_numeric_attributes(attributes: Attributes) -> dict[str, Floats]:
    """The weights and amounts, by key. An event that arrived before `weight` was set has weight 1."""
    numbers = {key: np.array(attributes[key], np.float64) for key in (WEIGHT, AMOUNT) if key in attributes}
    if WEIGHT in numbers:
        numbers[WEIGHT][np.isnan(numbers[WEIGHT])] = 1.0
    return numbers


def is_valid_attribute(key: str, column: pa.Array) -> bool:
    """Whether a column from the predictions topic has the type and range that `read_attribute` gives."""
    if key not in (WEIGHT, AMOUNT):
        return bool(column.type == pa.string())
    if column.type != pa.float64():
        return False
    values = column.to_numpy(False)
    is_valid = _is_valid_weight(values) if key == WEIGHT else np.abs(values) <= MAX_MAGNITUDE
    return bool((is_valid | np.isnan(values)).all())


def _is_valid_weight(values: Floats) -> Bools:
    is_valid: Bools = (values == 0) | ((values >= MIN_WEIGHT) & (values <= MAX_MAGNITUDE))
    return is_valid


def read_attribute(
    key: str, cells: pa.Array, is_event: Bools, number_format: NumberFormat
) -> AttributeColumn:
    if key not in (WEIGHT, AMOUNT):
        texts = read_short_texts(cells) if is_scalar(cells) else (pa.nulls(len(cells)), get_validity(cells))
        reason = f"must be a number, or text of {MAX_ID} bytes at most"
        return AttributeColumn(texts[0].cast(pa.string()), texts[1], reason)
    if is_scalar(cells):
        numbers, is_invalid = parse_numbers(cells, number_format)
        values = numbers.to_numpy(False)
    else:
        values, is_invalid = np.full(len(cells), np.nan), get_validity(cells)
    if key == AMOUNT:
        values = np.where(np.abs(values) <= MAX_MAGNITUDE, values, np.nan)
        return AttributeColumn(pa.array(values), is_invalid, "is the amount, and must be a number")
    is_invalid = is_event & ~_is_valid_weight(values)
    reason = f"is the weight, and must be 0 or a number from {MIN_WEIGHT:g} to {MAX_MAGNITUDE:g}"
    return AttributeColumn(pa.array(values), is_invalid if is_invalid.any() else None, reason)
