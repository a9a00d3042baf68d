"""Delimited text: CSV, TSV and similar formats."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from streamgauge.errors import InputError
from streamgauge.schema.text import MISSING
from streamgauge.streams.files.byte_source import ByteSource, LineBlock, find_last_line_end
from streamgauge.streams.files.formats.csv_parser import CsvChunk, Row, get_block_bytes
from streamgauge.streams.files.formats.dialect import CsvDialect, detect_dialect, normalize_header, split_rows
from streamgauge.streams.files.table import Cells, ColumnSelection, RowChunk, Table, deduplicate_names

_DELIMITERS_ONLY = re.compile(rb"\n(?!\r?\n)[^\w\n]*+\n")
_TOTALS_ROW = re.compile(rb'(?i)"?(?:grand )?(?:totals?|sum):?"?[,;\t|]')


class DelimitedTable(Table):
    def __init__(self, source: ByteSource) -> None:
        self.source, self._dialect = source, detect_dialect(source)
        self.columns = deduplicate_names(self._dialect.columns)
        self.has_comma_grouping = self._dialect.delimiter == ","
        self.has_header = bool(self._dialect.header)

    def iter_chunks(self) -> Iterator[RowChunk]:
        block = None
        for block in self.source.iter_blocks(
            skip_lines=self._dialect.skip_lines,
            block_bytes=get_block_bytes(len(self.columns)),
            find_rows_end=self._find_rows_end,
        ):
            yield _DelimitedChunk(_blank_repeated_headers(block, self._dialect.header), self._dialect)
        if block:
            _reject_totals_row(block)

    def _find_rows_end(self, data: bytes) -> int:
        end = find_last_line_end(data)
        if b'"' not in data:
            return end
        # The parity of the quotes is sufficient, unless one is inside an unquoted cell.
        characters = np.frombuffer(data, np.uint8, end)
        quotes = np.flatnonzero(characters == ord('"'))
        before_opening, delimiter = characters[quotes[::2] - 1].tobytes(), self._dialect.delimiter
        if len(quotes) % 2 == 0 and not before_opening.translate(None, f'\n"{delimiter}'.encode()):
            return end
        delimiter = re.escape(delimiter)
        cell = rf' *+(?:"(?:[^"]++|"")*+"|(?!"))[^{delimiter}\n]*+'
        rows = re.match(rf"(?:{cell}(?:{delimiter}{cell})*+\n)*+".encode(), data)
        return rows.end() if rows else 0


class _DelimitedChunk(CsvChunk):
    def __init__(self, block: LineBlock, dialect: CsvDialect) -> None:
        super().__init__(block, len(dialect.columns))
        self._delimiter = dialect.delimiter

    def _iter_rows(self) -> Iterator[tuple[int, Row]]:
        delimiter = re.escape(self._delimiter)
        cell = rf' *+(?:"(?:[^"]++|"")*+"[ \r]*+|(?!")[^{delimiter}\n]*+)'
        well_formed_row = re.compile(rf"{cell}(?:{delimiter}{cell})*+")
        lines, first_line = self._block.split_lines(), self._block.first_line
        for start, end, row in split_rows(lines, self._delimiter, first_line):
            # An unmatched quote would otherwise merge all rows up to the next quote.
            is_multiline = end > start + 1 or row[-1].endswith("\n")
            if is_multiline and not well_formed_row.fullmatch("\n".join(lines[start:end])):
                raise InputError(f"line {first_line + start} opens a quote that is not closed")
            yield first_line + start, row

    def _read_fast(self, selection: ColumnSelection) -> Cells | None:
        data = self._block.data
        if b"  " in data if self._delimiter == " " else b'"' in data and b' "' in data:
            return None  # Arrow does not skip padding
        syntax = csv.ParseOptions(delimiter=self._delimiter)
        cells = self._parse_with_arrow(selection, syntax, MISSING, null_text=False)
        # Arrow would parse a row of only delimiters as an event.
        if cells and all(map(_has_blank_cell, cells.values())) and _DELIMITERS_ONLY.search(b"\n" + data):
            return None
        return cells


def _blank_repeated_headers(block: LineBlock, header: str) -> LineBlock:
    """Concatenated files repeat the header. Blank lines are skipped, and keep the line numbers."""
    words = re.findall(rb"\w+", header.encode())[:8]
    letters = {*b"".join(words).lower()}
    if not header or not all(byte in block.data or bytes([byte]).upper() in block.data for byte in letters):
        return block  # much faster than the pattern, and true of most numeric data
    prefix = rb"[^\w\n]*+" + rb"[^\w\n]*+".join(words) if words else rb"[^\w\n]++(?=\n)"
    expected = normalize_header(header)

    def blank_if_header(line: re.Match[bytes]) -> bytes:
        return b"\n" if normalize_header(line[0].decode(errors="replace")) == expected else line[0]

    return block._replace(data=re.sub(rb"\n(?i:%b).*" % prefix, blank_if_header, b"\n" + block.data)[1:])


def _has_blank_cell(cells: pa.Array) -> bool:
    if pa.types.is_dictionary(cells.type):
        return bool(pc.min(pc.binary_length(pc.utf8_trim_whitespace(cells.dictionary))).as_py() == 0)
    return bool(cells.null_count)


def _reject_totals_row(block: LineBlock) -> None:
    """The sum of the label column would be read as another class."""
    data = block.data.rstrip(b"\r\n\t ,;|")
    start = data.rfind(b"\n") + 1
    if (match := _TOTALS_ROW.match(data, start)) and match[0] not in data[:start]:
        line = block.first_line + data.count(b"\n")
        raise InputError(f"line {line} looks like a row of totals, not an event: remove it")
