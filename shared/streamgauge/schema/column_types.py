"""Infers the type of a column from its name, its declared kind and its first values."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamgauge.arrays import Floats
from streamgauge.limits import MAX_TEXT
from streamgauge.schema import numbers
from streamgauge.schema.blocks import BLOCK_VALUES
from streamgauge.schema.cells import Column, Kind
from streamgauge.schema.numbers import NumberFormat
from streamgauge.schema.text import DictionaryColumn, encode_dictionary, read_text, unquote_cell
from streamgauge.schema.timestamps import is_numeric_date, looks_like_time

DATE, ID, FREE_TEXT, NESTED = "dates or times", "an id", "ids or free text", "lists or binary data"

_ALWAYS_ID = re.compile(r"(?i)_?(id|uuid|guid)|unnamed: 0|__index_level_\d+__")
_MAYBE_ID = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|key)|id[\W_].*|index|idx|seq|#|no\.?|row[\W_]?(id|no|num|number)?)|.*[a-z]I[dD]"
)
_MAYBE_COUNTER = re.compile(r"(?i).*(no|nr|num|number|nummer|#)\.?")  # `Invoice No`, but also `Mach number`

SAMPLE_ROWS = 10_000

_ParsedCells = dict[str, tuple[float, str]]  # text to value and unit


class ColumnType(NamedTuple):
    number_format: NumberFormat | None  # None for text
    exclusion: str | None = None  # why it is not a feature; this text is part of a replay's stored identity

    def read(self, cells: pa.Array, kind: Kind) -> pa.Array:
        return (
            numbers.read_numbers(cells, self.number_format) if self.number_format else read_text(cells, kind)
        )


class LocaleHints(NamedTuple):
    """Evidence from the whole table, for a column that could be read in two ways."""

    mark: str | None = None  # the decimal mark
    comma_groups: bool = False
    numbers_are_strings: bool = False


class ColumnSample:
    """A column's first values, of which at least one is present unless the whole column is empty."""

    def __init__(self, column: Column, cells: pa.Array) -> None:
        self._column = column
        self._cells = cells
        self._dictionary: DictionaryColumn | None = None  # None if Arrow casts every cell to a number
        self._counts: dict[str, int] = {}
        self._numbers: dict[str, _ParsedCells] = {".": {}, ",": {}}  # by decimal mark
        self.mark: str | None = None  # the decimal mark, if this column shows it
        if column.kind is Kind.NUMBER:
            return
        if column.kind is Kind.UNTYPED:
            for mark in ".,":
                if numbers.cast_numbers(cells, mark) is not None:
                    self.mark = (
                        mark
                        if _has_decimal_mark(cells[:20], mark) or _has_decimal_mark(cells, mark)
                        else None
                    )
                    if self.mark or mark == ".":
                        return
        self._dictionary = encode_dictionary(cells, column.kind)
        self._counts = self._dictionary.count_values()
        if column.kind in (Kind.UNTYPED, Kind.STRING):
            for mark, parsed in self._numbers.items():
                parsed.update(
                    (text, number) for text in self._counts if (number := numbers.parse_number(text, mark))
                )
            point_count, comma_count = map(len, self._numbers.values())
            self.mark = None if point_count == comma_count else "." if point_count > comma_count else ","

    def infer_type(self, hints: LocaleHints, is_first: bool, strict: bool = True) -> ColumnType:
        """With `strict`, a cell that is not a number in a numeric column raises CellParseError."""
        kind = self._column.kind
        number_format = self._infer_format(hints)
        if kind is Kind.CATEGORY:
            return ColumnType(None)
        if reason := {Kind.TIME: DATE, Kind.ID: ID, Kind.NESTED: NESTED}.get(kind):
            return ColumnType(None, reason)
        if _ALWAYS_ID.fullmatch(self._column.name):
            return ColumnType(number_format, ID)
        if number_format is None:
            return ColumnType(None, self._find_text_exclusion())
        cells = (
            numbers.read_numbers(self._cells, number_format)
            if strict
            else numbers.parse_numbers(self._cells, number_format)[0]
        )
        values = cells.to_numpy(False)
        return ColumnType(number_format, self._find_number_exclusion(values[np.isfinite(values)], is_first))

    def _infer_format(self, hints: LocaleHints) -> NumberFormat | None:
        if self._column.kind is Kind.NUMBER:
            return NumberFormat()
        mark = self.mark or hints.mark
        if self._dictionary is None:
            return NumberFormat(mark or ".")
        parsed = self._numbers[mark or "."]
        # A unit counts if most cells have it: a lone `5 k` or `50%` is on another scale than the rest.
        units = Counter(unit for _, unit in parsed.values() if unit)
        unit = next(
            (
                unit
                for unit, count in units.most_common(1)
                if count > len(parsed) / 2 or unit in numbers.CURRENCIES
            ),
            "",
        )
        parsed = {text: number for text, number in parsed.items() if number[1] in ("", unit)}
        if not self._is_mostly_numeric(parsed, hints):
            return None
        if (
            not mark
            and not hints.comma_groups
            and (ambiguous := next((text for text in parsed if "," in text), None))
        ):
            raise self._dictionary.create_error(
                ambiguous,
                "could have a decimal comma or a thousands comma, and no other number tells which: "
                "save the numbers without thousands separators, with a decimal point",
            )
        return NumberFormat(mark or ".", unit)

    def _is_mostly_numeric(self, parsed: _ParsedCells, hints: LocaleHints) -> bool:
        """Whether any words are errors among numbers, rather than categories such as 1, 2 and `3+`."""
        word_counts = [
            count
            for text, count in self._counts.items()
            if text not in parsed and not numbers.is_missing(text)
        ]
        count = sum(self._counts[text] for text in parsed)
        # Beside numeric columns, integers that are stored as strings are codes.
        if self._column.kind is Kind.STRING and not hints.numbers_are_strings:
            return len(word_counts) <= min(1, count / 10) and any(value % 1 for value, _ in parsed.values())
        if not count:
            return not self._counts
        is_rare = sum(word_counts) <= max(2, count / 100)
        return count >= sum(word_counts) and (
            (is_rare or len(word_counts) <= 3)
            if _is_continuous(parsed)
            else (is_rare and max(word_counts, default=0) <= 2)
        )

    def _find_text_exclusion(self) -> str | None:
        row_count = sum(self._counts.values())
        texts = [unquote_cell(text, self._column.kind) for text in list(self._counts)[:200]]
        if sum(map(looks_like_time, texts)) > len(texts) / 2:
            return DATE
        if len(self._counts) >= 0.95 * row_count > 1 and _MAYBE_ID.fullmatch(self._column.name):
            return ID
        if (
            len(self._counts) >= 0.95 * row_count > 50
            or sum(len(text) > MAX_TEXT for text in self._counts) > 1
        ):
            return FREE_TEXT
        return None

    def _find_number_exclusion(self, values: Floats, is_first: bool) -> str | None:
        if len(values) < 2:
            return None
        if is_numeric_date(self._column.name, values.min(), values.max()):
            return DATE
        if (values % 1).any():
            return None
        if _MAYBE_ID.fullmatch(self._column.name) and len(np.unique(values)) >= 0.95 * len(values):
            return ID
        if len(values) < 20:
            return None
        steps = np.diff(values)
        if is_first and values[0] in (0, 1) and (steps == 1).all():
            return "row numbers"
        is_monotonic = (steps > 0).all() or (steps < 0).all()
        if is_monotonic and _MAYBE_COUNTER.fullmatch(self._column.name):
            return ID
        return "row numbers" if is_first and (steps == -1).all() else None


def _has_decimal_mark(cells: pa.Array, mark: str) -> bool:
    """Whether the mark is used where it cannot be grouping thousands."""
    pattern = rf"[{mark}](\d{{0,2}}|\d{{4,}})(\D|$)|(^|\D)0?[{mark}]|\d{{4}}[{mark}]"
    return bool(pc.match_substring_regex(cells, pattern).true_count)


def _is_continuous(parsed: _ParsedCells) -> bool:
    return len(parsed) > 20 or any(value % 1 for value, _ in parsed.values())


def get_sample_size(column_count: int) -> int:
    """The number of rows from which types are inferred."""
    return max(100, min(SAMPLE_ROWS, BLOCK_VALUES // max(1, column_count)))


def infer_hints(samples: Iterable[ColumnSample], kinds: Collection[Kind], hints: LocaleHints) -> LocaleHints:
    """Add the decimal mark, if the columns that show one agree. `kinds` are those of all the columns."""
    marks = {sample.mark for sample in samples} - {None}
    if len(marks) != 1:
        return hints
    return hints._replace(mark=marks.pop(), numbers_are_strings=Kind.NUMBER not in kinds)
