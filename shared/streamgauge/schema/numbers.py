"""Parses formatted numbers, such as 1234.5, 1.234,5, $1,234.50, (12), 36 months."""

import math
import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamgauge.arrays import Bools
from streamgauge.schema.cells import CellParseError, Kind, format_cell
from streamgauge.schema.text import MISSING, cast_to_text, encode_dictionary, mask_missing, mask_where

_MISSING_NUMBERS = {spelling.casefold() for spelling in MISSING} | {
    *("none", "nil", "missing", "unknown", "n.a.", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}"),
    *("#div/0!", "#value!", "#num!", "#null!", "-nan", "inf", "+inf", "-inf", "infinity", "-infinity"),
}
_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
CURRENCIES = "$€£¥₹"
_SIMPLE = re.compile(r"-?[0-9]+(?:\.[0-9]*)?")
_PARTS = re.compile(
    rf"(?P<sign>[-+]?)(?P<before>[{CURRENCIES}]?) ?(?P<inner>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,']| (?=[0-9]))*+)(?P<exponent>[eE][-+]?[0-9]+)?(?P<minus>-?)"
    rf"(?P<after> ?[%{CURRENCIES}]| ?°[CF]?| [^\W\d_]\S{{0,11}})?"
)
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group} '][0-9]{{2,3}})*[{group} '][0-9]{{3}})(?:[{mark}][0-9]*)?"
    )
    for mark, group in (".,", ",.")
}


class NumberFormat(NamedTuple):
    """The decimal mark and unit of one column."""

    mark: str = "."
    unit: str = ""
    is_score: bool = False  # then infinities are values, 73% is 0.73, and a 32-bit 0.7 is 0.7


def is_missing(text: str) -> bool:
    """Whether a cell in a numeric column is a missing-value marker."""
    return text.casefold() in _MISSING_NUMBERS


def parse_number(text: str, mark: str) -> tuple[float, str] | None:
    """The value and the unit, if the text is a number with that decimal mark."""
    if mark == "." and _SIMPLE.fullmatch(text):
        return float(text), ""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    is_bracketed = text.startswith("(") and text.endswith(")")
    parts = _PARTS.fullmatch(text[1:-1] if is_bracketed else text)
    if not parts or not _DIGITS[mark].fullmatch(parts["digits"]):
        return None
    signs = parts["sign"] + parts["inner"] + parts["minus"] + "-" * is_bracketed
    if len(signs) > 1:
        return None
    digits = re.sub(f"[^0-9{mark}]", "", parts["digits"]).replace(",", ".")
    return float(signs + digits + (parts["exponent"] or "")), parts["before"] + (parts["after"] or "").strip()


def is_number(text: str) -> bool:
    return parse_number(text, ".") is not None or parse_number(text, ",") is not None


def cast_numbers(cells: pa.Array, mark: str) -> pa.Array | None:
    """Cast to float64 if Arrow can read every cell, which is far faster than `parse_number`."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells if cells.type == pa.float64() else cells.cast(pa.float64(), safe=False)
    if pa.types.is_dictionary(cells.type):
        values = cast_numbers(cells.dictionary, mark)
        return None if values is None else values.take(cells.indices)
    text = mask_missing(cast_to_text(cells), Kind.UNTYPED)
    if mark == ",":
        if pc.match_substring(text, ".").true_count:
            return None
        text = pc.replace_substring(text, ",", ".")
    try:
        text[:20].cast(pa.float64())  # a cast that fails is slow
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def parse_numbers(cells: pa.Array, number_format: NumberFormat) -> tuple[pa.Array, Bools | None]:
    """Return float64 values, and a mask of the cells that are not numbers (None if all are)."""
    if number_format.is_score and cells.type == pa.float32():
        cells = cells.cast(pa.string()).cast(pa.float64())  # its shortest decimal
    if (numbers := cast_numbers(cells, number_format.mark)) is not None:
        return numbers, None
    column = encode_dictionary(cells, Kind.UNTYPED)
    values = [_parse_cell(text, number_format) for text in column.values.to_pylist()]
    numbers = column.expand_rows(pa.array(values, pa.float64()))
    return numbers, numbers.is_null().to_numpy(False) if numbers.null_count else None


def read_numbers(cells: pa.Array, number_format: NumberFormat) -> pa.Array:
    """Return float64 values, null where missing. Raises CellParseError for a cell that is not a number."""
    numbers, is_invalid = parse_numbers(cells, number_format)
    if is_invalid is not None:
        row, example = int(is_invalid.argmax()), f"1234{number_format.mark}5 {number_format.unit}".strip()
        raise CellParseError(
            row,
            f"{format_cell(str(cells[row].as_py()).strip())} is not a number like the column's others "
            f"({example}): correct it, leave the cell empty, or leave the column out with --drop",
        )
    # Null slots are read too, which needs no copy; they normally hold zero.
    slots = np.frombuffer(numbers.buffers()[1] or b"", np.float64, len(numbers), numbers.offset * 8)
    if np.isfinite(slots).all():
        return numbers
    is_unusable = pc.is_nan(numbers) if number_format.is_score else pc.invert(pc.is_finite(numbers))
    return mask_where(is_unusable, numbers)


def _parse_cell(text: str | None, number_format: NumberFormat) -> float | None:
    """NaN if the cell is missing, and None if it is not a number."""
    if text is None or text.casefold() in _WORDS or is_missing(text):
        return _WORDS.get((text or "").casefold(), math.nan)
    if (number := parse_number(text, number_format.mark)) is None:
        return None
    value, unit = number
    if unit == "%" and number_format.is_score:
        return float(Decimal(repr(value)) / 100)
    return value if unit in ("", number_format.unit) else None
