"""Cells as text. Each distinct value is parsed once, however many rows hold it."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamgauge.limits import MAX_TEXT
from streamgauge.schema.cells import CellParseError, Kind, format_cell

# Not `None` or `-`: those are common categories, and missing only among numbers.
MISSING = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "#N/A", "<NA>", "NaT", "\\N")
FORMULA_START = r"[=+\-@\t\r]"

# In single quotes, or after the one that keeps a spreadsheet from taking it for a formula.
_QUOTED = re.compile(rf"'(?:(.*)'|(['\s]*?{FORMULA_START}.*))", re.DOTALL)
_MISSING = pa.array(MISSING, pa.string())
_EMPTY = pa.array([""], pa.string())
_BOOLEANS = pa.array(["true", "false"], pa.string())


class DictionaryColumn(NamedTuple):
    """A column as its distinct cells, trimmed, and each row's index among them."""

    values: pa.Array  # null where the cell is missing
    codes: pa.Array

    def expand_rows(self, results: pa.Array) -> pa.Array:
        return results.take(self.codes)

    def count_rows(self) -> list[int]:
        counts: list[int] = np.bincount(self.codes.to_numpy(), minlength=len(self.values)).tolist()
        return counts

    def count_values(self) -> dict[str, int]:
        """The number of rows that hold each value."""
        counts_by_value: dict[str, int] = {}
        for value, count in zip(self.values.to_pylist(), self.count_rows(), strict=True):
            if value is not None and count:
                counts_by_value[value] = counts_by_value.get(value, 0) + count
        return counts_by_value

    def create_error(self, value: str, problem: str) -> CellParseError:
        return CellParseError(
            pc.index(self.expand_rows(self.values), value).as_py(), f"{format_cell(value)} {problem}"
        )


def cast_to_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        cells = mask_where(pc.is_nan(cells), cells)
    return cells.cast(pa.string())


def mask_where(condition: pa.Array, cells: pa.Array) -> pa.Array:
    return pc.if_else(condition, pa.scalar(None, cells.type), cells) if condition.true_count else cells


def mask_missing(text: pa.Array, kind: Kind) -> pa.Array:
    """Trimmed, and null where missing. In a format that has nulls, `NA` is a value."""
    text = pc.utf8_trim_whitespace(text)
    return mask_where(pc.is_in(text, _EMPTY if kind in (Kind.CATEGORY, Kind.STRING) else _MISSING), text)


def encode_dictionary(cells: pa.Array, kind: Kind) -> DictionaryColumn:
    if not pa.types.is_dictionary(cells.type):
        cells = pc.add(cells, 0.0) if cells.type == pa.float64() else cells  # -0.0 is 0.0
        is_hashable = pa.types.is_integer(cells.type) or cells.type == pa.float64()
        cells = pc.dictionary_encode(cells if is_hashable else cast_to_text(cells), null_encoding="encode")
    values, codes = cast_to_text(cells.dictionary), cells.indices
    if codes.null_count or len(values) > len(codes):
        used = pc.dictionary_encode(codes, null_encoding="encode")
        values, codes = values.take(used.dictionary), used.indices
    return DictionaryColumn(mask_missing(values, kind), codes)


def unquote_cell(text: str, kind: Kind) -> str:
    """The text without the quotes of a CSV cell, in Unicode normal form C."""
    if kind is Kind.UNTYPED and (quoted := _QUOTED.fullmatch(text)):
        text = quoted[1] or quoted[2] or ""
    return unicodedata.normalize("NFC", text)


def read_text(cells: pa.Array, kind: Kind) -> pa.Array:
    column = encode_dictionary(cells, kind)
    values = column.values
    if (pc.max(pc.utf8_length(values)).as_py() or 0) > MAX_TEXT:
        longest = max(values.drop_null().to_pylist(), key=len)
        raise column.create_error(longest, f"is longer than the limit of {MAX_TEXT:,} characters")
    if pc.string_is_ascii(values).false_count or pc.starts_with(values, "'").true_count:
        values = pa.array([text and unquote_cell(text, kind) for text in values.to_pylist()], pa.string())
    if kind is Kind.UNTYPED:  # a spreadsheet writes TRUE where a program wrote True
        lower = pc.ascii_lower(values)
        values = pc.if_else(pc.is_in(lower, _BOOLEANS), lower, values)
    return column.expand_rows(values)
