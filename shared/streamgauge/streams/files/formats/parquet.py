"""Apache Parquet. The fields of a struct become separate columns."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from pyarrow import parquet, types

from streamgauge.errors import InputError
from streamgauge.schema.cells import Column, Kind, get_kind
from streamgauge.schema.text import cast_to_text
from streamgauge.streams.files.byte_source import ByteSource
from streamgauge.streams.files.table import (
    AS_LIST,
    CHUNK_CELLS,
    Cells,
    ColumnSelection,
    RowChunk,
    Table,
    deduplicate_names,
)

_MAX_CHUNK_ROWS = 1 << 15


class ParquetTable(Table):
    def __init__(self, source: ByteSource) -> None:
        self.source = source
        with self._open_file() as file:
            fields = _flatten_structs(file.schema_arrow.empty_table()).schema
        if not fields:
            raise InputError("it has no columns")
        columns = []
        for field in fields:
            kind = Kind.NUMBER if types.is_duration(field.type) else get_kind(field.type)
            is_pandas_index = field.name.startswith("__index_level_")  # stored after the last column
            columns.append(Column(field.name, kind, is_pandas_index))
        self.columns = deduplicate_names(columns)

    def iter_chunks(self) -> Iterator[RowChunk]:
        first_row = 1
        with self._open_file() as file:
            for batch in file.iter_batches(
                min(_MAX_CHUNK_ROWS, CHUNK_CELLS // len(self.columns)), use_threads=False
            ):
                batch.validate(full=True)
                yield _ParquetChunk(_flatten_structs(pa.table(batch)), first_row)
                first_row += batch.num_rows

    @contextmanager
    def _open_file(self) -> Iterator[parquet.ParquetFile]:
        try:
            # These settings avoid loading an entire row group into memory.
            with (
                self.source.open_seekable() as raw,
                parquet.ParquetFile(raw, buffer_size=1 << 16, pre_buffer=False) as file,
            ):
                yield file
        except (OSError, UnicodeDecodeError, pa.ArrowException) as error:
            raise InputError(f"it cannot be read as Parquet: {error}") from None


class _ParquetChunk(RowChunk):
    def __init__(self, rows: pa.Table, first_row: int) -> None:
        self._rows, self._first_row = rows, first_row

    def read(self, selection: ColumnSelection) -> Cells:
        return {index: self._read_column(index, selected_type) for index, selected_type in selection.items()}

    def locate_row(self, row: int) -> str:
        return f"row {self._first_row + row}"

    def _read_column(self, index: int, selected_type: str | None) -> pa.Array:
        cells = self._rows[index].chunk(0)
        kind = get_kind(cells.type)
        if kind is Kind.NESTED and selected_type == AS_LIST:
            is_list = isinstance(cells.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
            if not is_list or get_kind(cells.type.value_type) not in (Kind.NUMBER, Kind.UNTYPED):
                raise InputError(f"a score column must hold numbers or lists of numbers, not {cells.type}")
            return cells.cast(pa.list_(cells.type.value_type))
        if kind is Kind.NESTED:
            return pa.nulls(len(cells), pa.string())
        if types.is_timestamp(cells.type):  # without its zone it is in UTC, and needs no zone database
            return cells.cast(pa.timestamp(cells.type.unit))
        if types.is_duration(cells.type):
            return cells.cast(pa.int64())
        if kind is Kind.NUMBER or types.is_date(cells.type):
            return cells
        try:
            return cast_to_text(cells)
        except pa.ArrowInvalid:
            raise InputError(f"from {self.locate_row(0)} on, a binary column is not UTF-8 text") from None


def _flatten_structs(rows: pa.Table) -> pa.Table:
    while any(types.is_struct(field.type) for field in rows.schema):
        rows = rows.flatten()
    return rows
