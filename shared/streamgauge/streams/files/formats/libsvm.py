"""The libsvm and SVMlight format: a label, then `index:value` for each feature that is not zero."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamgauge.arrays import Ints
from streamgauge.errors import InputError
from streamgauge.limits import MAX_FEATURES
from streamgauge.schema.cells import CellParseError, Column, Kind, format_cell
from streamgauge.schema.numbers import NumberFormat, read_numbers
from streamgauge.streams.files.byte_source import ByteSource, LineBlock, prefix_errors
from streamgauge.streams.files.table import CHUNK_CELLS, Cells, ColumnSelection, RowChunk, Table

_ENTRY = r"^[0-9]{1,18}:[^:]+$"


class LibsvmTable(Table):
    label_index = 0

    def __init__(self, sources: Sequence[ByteSource]) -> None:
        self._index_base, max_index = 1, 0
        for source in sources:
            with prefix_errors(source.part_name):
                for block in source.iter_blocks():
                    indices = _LibsvmChunk(block, 0).parse_entries()[1]
                    self._index_base = int(indices.min(initial=self._index_base))
                    max_index = int(indices.max(initial=max_index))
        features = range(self._index_base, max_index + 1)
        if len(features) > MAX_FEATURES:
            raise InputError(f"it has {len(features):,} features; the limit is {MAX_FEATURES:,}")
        self.columns = [Column("label"), *(Column(f"feature_{index}", Kind.NUMBER) for index in features)]

    def iter_chunks(self) -> Iterator[RowChunk]:
        for block in self.source.iter_blocks(max_lines=CHUNK_CELLS // len(self.columns)):
            yield _LibsvmChunk(block, self._index_base)


class _LibsvmChunk(RowChunk):
    def __init__(self, block: LineBlock, index_base: int) -> None:
        self._index_base = index_base
        text = pa.array(block.split_lines(), pa.string())
        if b"#" in block.data or b"q" in block.data:
            text = pc.replace_substring_regex(text, r"#.*|\sqid:\S*", "")
        text = pc.ascii_trim_whitespace(text)
        has_text = pc.not_equal(text, "")
        self._text = text.filter(has_text)
        self._line_numbers = block.first_line + np.flatnonzero(has_text.to_numpy(False))

    def read(self, selection: ColumnSelection) -> Cells:
        labels = pc.list_element(pc.ascii_split_whitespace(self._text, max_splits=1), 0)
        if (row := pc.index(pc.match_substring(labels, ":"), True).as_py()) >= 0:
            raise InputError(f"{self.locate_row(row)} does not start with a label")
        if not any(selection):
            return {0: labels}
        rows, indices, text = self.parse_entries()
        try:
            values = read_numbers(text, NumberFormat()).to_numpy(False)
        except CellParseError as error:
            location = self.locate_row(rows[error.row])
            raise InputError(f"{location}: {format_cell(text[error.row])} is not a number") from None
        columns = indices - self._index_base + 1
        dense = np.zeros((columns.max(initial=max(selection)) + 1, len(labels)))
        dense[columns, rows] = values
        cells = np.sort(rows * len(dense) + columns, kind="stable")
        if (duplicates := cells[1:][cells[1:] == cells[:-1]]).size:
            raise InputError(f"{self.locate_row(duplicates[0] // len(dense))} has a duplicate index")
        return {index: pa.array(dense[index]) if index else labels for index in selection}

    def locate_row(self, row: int) -> str:
        return f"line {self._line_numbers[row]}"

    def parse_entries(self) -> tuple[Ints, Ints, pa.Array]:
        """The row, the index and the value of each `index:value`."""
        after_label = pc.list_slice(pc.ascii_split_whitespace(self._text), 1)
        rows, entries = after_label.value_parent_indices().to_numpy(), after_label.flatten()
        pairs = pc.split_pattern(entries, ":")
        tokens = pairs.flatten()
        if (pairs.value_lengths().to_numpy() == 2).all():
            indices, values = (tokens.take(np.arange(offset, len(tokens), 2)) for offset in (0, 1))
            is_index = pc.and_(pc.ascii_is_decimal(indices), pc.less_equal(pc.binary_length(indices), 18))
            if not is_index.false_count and pc.index(values, "").as_py() < 0:
                return rows, indices.cast(pa.int64()).to_numpy(), values
        invalid_index = pc.index(pc.match_substring_regex(entries, _ENTRY), False).as_py()
        location = self.locate_row(rows[invalid_index])
        raise InputError(f"{location}: expected index:value, not {format_cell(entries[invalid_index])}")
