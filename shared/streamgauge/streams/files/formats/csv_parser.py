"""The parser that CSV and ARFF share: Arrow for regular chunks, and a row-by-row fallback."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice

import pyarrow as pa
from pyarrow import csv

from streamgauge.errors import InputError
from streamgauge.streams.files.byte_source import BLOCK_BYTES, LineBlock
from streamgauge.streams.files.table import Cells, ColumnSelection, RowChunk

Row = Sequence[str | None]

_DICTIONARY = pa.dictionary(pa.int32(), pa.string())


def get_block_bytes(column_count: int) -> int:
    """A chunk has a fixed cost per column, so a wide file needs larger chunks."""
    return min(max(BLOCK_BYTES, column_count << 14), 16 * BLOCK_BYTES)


class CsvChunk(RowChunk):
    def __init__(self, block: LineBlock, column_count: int) -> None:
        self._block, self._column_count = block, column_count

    @abstractmethod
    def _iter_rows(self) -> Iterator[tuple[int, Row]]:
        """The line number and cells of each row that is not blank. This is the reference parser."""

    @abstractmethod
    def _read_fast(self, selection: ColumnSelection) -> Cells | None:
        """The same cells through `_parse_with_arrow`, or None if Arrow might parse them differently."""

    def read(self, selection: ColumnSelection) -> Cells:
        if (cells := self._read_fast(selection)) is not None:
            return cells
        rows, width = [], self._column_count
        for line, row in self._iter_rows():
            if len(row) != width and (len(row) < width or any(cell and cell.strip() for cell in row[width:])):
                raise InputError(f"line {line} has {len(row)} values, but there are {width} columns")
            rows.append(row)
        return {index: pa.array([row[index] for row in rows], pa.string()) for index in selection}

    def locate_row(self, row: int) -> str:
        return f"line {next(islice(self._iter_rows(), row, None))[0]}"

    def _parse_with_arrow(
        self, selection: ColumnSelection, syntax: csv.ParseOptions, nulls: Sequence[str], *, null_text: bool
    ) -> Cells | None:
        data, delimiter = self._block.data, syntax.delimiter.encode()
        first_line = data[: data.find(b"\n")].rstrip(b"\r")
        field_count = self._column_count
        if first_line.endswith(delimiter):  # every row may have trailing delimiters
            field_count = max(field_count, min(first_line.count(delimiter) + 1, field_count + 100))
        mark = "," if "," in selection.values() else "."
        as_text = {str(index): _DICTIONARY for index in (*selection, *range(self._column_count, field_count))}
        as_numbers = as_text | {str(index): pa.float64() for index in selection if selection[index] == mark}
        read_options = csv.ReadOptions(
            column_names=[*map(str, range(field_count))], use_threads=False, block_size=len(data) + 1
        )
        for types in (as_numbers, as_text) if as_numbers != as_text else (as_text,):
            convert_options = csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=nulls,
                strings_can_be_null=null_text,
                quoted_strings_can_be_null=not null_text,
                decimal_point=mark,
            )
            try:
                table = csv.read_csv(pa.BufferReader(data), read_options, syntax, convert_options)
            except pa.ArrowInvalid:
                continue
            if self._has_unclosed_quote(syntax, table.num_rows):
                return None
            arrays = [cells.chunk(0) for cells in table.combine_chunks().columns]
            if any(trailing.dictionary.to_pylist() != [""] for trailing in arrays[len(selection) :]):
                return None
            return dict(zip(selection, arrays, strict=False))
        return None

    def _has_unclosed_quote(self, syntax: csv.ParseOptions, row_count: int) -> bool:
        """Arrow continues a quoted cell past the end of its line, even if the quote is never closed."""
        data, quote, delimiter = self._block.data, syntax.quote_char.encode(), syntax.delimiter.encode()
        if quote not in data:
            return False
        last_line = delimiter + data[data.rfind(b"\n", 0, -1) + 1 :].replace(2 * quote, b"")
        return row_count != self._block.line_count or last_line.rpartition(quote)[0].endswith(delimiter)
