"""Weka's ARFF, with dense and sparse rows."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from streamgauge.errors import InputError
from streamgauge.schema.cells import Column, Kind, format_cell
from streamgauge.streams.files.byte_source import ByteSource, LineBlock
from streamgauge.streams.files.formats.csv_parser import CsvChunk, Row, get_block_bytes
from streamgauge.streams.files.table import (
    CHUNK_CELLS,
    Cells,
    ColumnSelection,
    RowChunk,
    Table,
    check_column_count,
    deduplicate_names,
)

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_VALUE = re.compile(rf"""\s*+({_QUOTED}|(?!['"])[^,\t]*+) *+(,|\t\s*+,?|\Z)""")
_SPARSE_ENTRY = re.compile(rf"""\s*+([0-9]{{1,9}})\s++({_QUOTED}|(?!['"])[^,]++)\s*+(?:,|\Z)""")
_UNTIL_COMMENT = re.compile(rf"""(?:(?<![^\s,{{])(?:{_QUOTED}|['"].*)|[^%]|(?<=[^\s,}}])%)*+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = {
    **dict.fromkeys(("numeric", "real", "integer"), Kind.NUMBER),
    "string": Kind.STRING,
    "date": Kind.TIME,
}


class _Attribute(NamedTuple):
    column: Column
    values: frozenset[str] | None  # of a nominal attribute
    sparse_default: str | None  # the value that a sparse row omits


class ArffTable(Table):
    def __init__(self, source: ByteSource) -> None:
        self.source = source
        self._attributes: list[_Attribute] = []
        self._header_line_count = self._read_header()
        if not self._attributes:
            raise InputError("it declares no @attribute")
        self.columns = deduplicate_names([attribute.column for attribute in self._attributes])

    def iter_chunks(self) -> Iterator[RowChunk]:
        width = len(self.columns)
        for block in self.source.iter_blocks(
            skip_lines=self._header_line_count,
            block_bytes=get_block_bytes(width),
            max_lines=CHUNK_CELLS // width,
        ):
            yield _ArffChunk(block, self._attributes)

    def _read_header(self) -> int:
        declaration = ""
        for block in self.source.iter_blocks(max_lines=1000):
            for number, line in block.enumerate_lines():
                declaration = f"{declaration} {_strip_comment(line)}".strip()
                keyword = declaration[:10].lower()
                if keyword.startswith("@data"):
                    return number
                if keyword == "@attribute":
                    if "{" in declaration and "}" not in declaration and len(declaration) < 1 << 20:
                        continue  # the list of values continues on the next line
                    self._attributes.append(_parse_attribute(declaration, number))
                    check_column_count(len(self._attributes))
                elif declaration and not keyword.startswith(("@relation", "@inputs", "@output")):
                    raise InputError(f"line {number}: expected @attribute or @data, not {format_cell(line)}")
                declaration = ""
        raise InputError("it has no @data line")


class _ArffChunk(CsvChunk):
    def __init__(self, block: LineBlock, attributes: Sequence[_Attribute]) -> None:
        super().__init__(block, len(attributes))
        self._attributes = attributes

    def read(self, selection: ColumnSelection) -> Cells:
        cells = super().read(selection)
        for index, column in cells.items():
            declared = self._attributes[index].values
            if declared is None or pa.types.is_floating(column.type):
                continue
            for value in pc.unique(column).to_pylist():
                if value is not None and value.strip().casefold() not in declared:
                    row = pc.index(column.cast(pa.string()), value).as_py()
                    name = self._attributes[index].column.name
                    raise InputError(
                        f"{self.locate_row(row)}: {format_cell(value)} is not a declared value of '{name}'"
                    )
        return cells

    def _iter_rows(self) -> Iterator[tuple[int, Row]]:
        defaults = [attribute.sparse_default for attribute in self._attributes]
        for number, line in self._block.enumerate_lines():
            line = _strip_comment(line)
            if line.endswith("}") and re.search(r",\s*\{[^{},]*\}$", line):
                raise InputError(f"line {number} gives its row a weight, which is not supported: remove it")
            if line.startswith("{"):
                yield number, _parse_sparse_row(line, defaults.copy(), number)
            elif line:
                row = _parse_values(line, number)
                if len(row) == 1 < self._column_count and " " in line:
                    row = [_parse_value(cell) for cell in re.findall(rf"{_QUOTED}|\S+", line)]
                yield number, row

    def _read_fast(self, selection: ColumnSelection) -> Cells | None:
        data = self._block.data
        if any(byte in data for byte in b'{%"\\\t') or (b" " in data and (b" '" in data or b"?" in data)):
            return None
        syntax = csv.ParseOptions(quote_char="'", double_quote=False)
        return self._parse_with_arrow(selection, syntax, ["?", ""], null_text=True)


def _parse_attribute(declaration: str, number: int) -> _Attribute:
    match = _ATTRIBUTE.fullmatch(declaration)
    name, type_name = (_parse_value(match[1]) or "", match[2]) if match else ("", "")
    if type_name.startswith("{") and type_name.endswith("}"):
        values = _parse_values(type_name[1:-1], number)
        if len(values) == 1 and values[0] == type_name[1:-1].strip():
            values = [*map(_parse_value, type_name[1:-1].split()), *values]
        declared = frozenset((value or "").strip().casefold() for value in values)
        return _Attribute(Column(name, Kind.CATEGORY), declared, values[0])
    column_kind = _KINDS.get(re.split(r"[\s\[]", type_name.lower())[0])
    if column_kind is None:
        raise InputError(
            f"line {number}: the type of an attribute must be numeric, string, date or {{a,list}}, "
            f"not {format_cell(type_name)}"
        )
    return _Attribute(Column(name, column_kind), None, "0" if column_kind is Kind.NUMBER else None)


def _strip_comment(line: str) -> str:
    match = _UNTIL_COMMENT.match(line) if "%" in line else None
    return match[0].rstrip() if match else line


def _parse_value(cell: str) -> str | None:
    cell = cell.strip()
    if cell.startswith(("'", '"')):
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), cell[1:-1])
    return None if cell in ("?", "") else cell


def _parse_values(text: str, number: int) -> list[str | None]:
    values, offset = [], 0
    while cell := _VALUE.match(text, offset):
        values.append(_parse_value(cell[1]))
        if not cell[2]:
            return values
        offset = cell.end()
    raise InputError(f"line {number} has a quote that is not closed, or text after a closing quote")


def _parse_sparse_row(line: str, row: list[str | None], number: int) -> Row:
    text, offset = line[1:-1].strip(), 0
    while (entry := _SPARSE_ENTRY.match(text, offset)) and int(entry[1]) < len(row):
        row[int(entry[1])] = _parse_value(entry[2])
        offset = entry.end()
    if offset < len(text) or not line.endswith("}"):
        raise InputError(
            f"line {number}: a sparse row is {{index value, ...}} with indices from 0 to {len(row) - 1}, "
            f"not {format_cell(line[offset:])}"
        )
    return row
