"""Several files as one table. Columns are matched by name, and `key=value` directories become columns."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from urllib.parse import unquote

import pyarrow as pa

from streamgauge.errors import InputError
from streamgauge.schema.cells import Column, Kind
from streamgauge.streams.files.byte_source import prefix_errors
from streamgauge.streams.files.table import (
    LABEL_NAMES,
    Cells,
    ColumnSelection,
    RowChunk,
    Table,
    deduplicate_names,
)

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

# Where a part has each column: an index of its own table, or a partition value.
type _ColumnMapping = Sequence[int | str | None]


class MultipartTable(Table):
    def __init__(self, parts: Sequence[Table]) -> None:
        first = parts[0]
        partitions = [_parse_partitions(part.source.part_name) for part in parts]
        stored_names = {column.name.casefold() for column in first.columns}
        keys = list(
            {key: None for values in partitions for key in values if key.casefold() not in stored_names}
        )
        columns = list(first.columns)
        self._parts: list[tuple[Table, _ColumnMapping]] = []
        for part, values in zip(parts, partitions, strict=True):
            with prefix_errors(part.source.part_name):
                indices = _match_columns(part, first)
                columns = [_merge_kinds(a, part.columns[i]) for a, i in zip(columns, indices, strict=True)]
            self._parts.append((part, [*indices, *map(values.get, keys)]))
        self.columns = deduplicate_names([*columns, *map(Column, keys)])
        self.partition_count = len(keys)
        self.has_comma_grouping = first.has_comma_grouping
        self.id_index, self.time_index = first.id_index, first.time_index
        self.label_index, self.label_only_index = first.label_index, first.label_only_index
        if stored_names.isdisjoint(LABEL_NAMES):
            label_keys = (
                index for index, key in enumerate(keys, len(columns)) if key.casefold() in LABEL_NAMES
            )
            self.label_index = next(label_keys, self.label_index)

    def iter_chunks(self) -> Iterator[RowChunk]:
        for part, mapping in self._parts:
            with prefix_errors(part.source.part_name):
                for chunk in part.iter_chunks():
                    yield _PartChunk(chunk, part.source.part_name, mapping)


class _PartChunk(RowChunk):
    def __init__(self, chunk: RowChunk, part_name: str, mapping: _ColumnMapping) -> None:
        self._chunk, self._part_name, self._mapping = chunk, part_name, mapping

    def read(self, selection: ColumnSelection) -> Cells:
        origins = {index: self._mapping[index] for index in selection}
        stored = {origin: selection[index] for index, origin in origins.items() if isinstance(origin, int)}
        with prefix_errors(self._part_name):
            cells = self._chunk.read(stored or {0: None})
        row_count = len(next(iter(cells.values())))
        return {
            index: cells[origin]
            if isinstance(origin, int)
            else pa.repeat(pa.scalar(origin, "string"), row_count)
            for index, origin in origins.items()
        }

    def locate_row(self, row: int) -> str:
        return f"{self._part_name}: {self._chunk.locate_row(row)}"


def _parse_partitions(part_name: str) -> Mapping[str, str | None]:
    pairs = (name.split("=", 1) for name in PurePath(part_name).parent.parts if "=" in name)
    return {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, value in pairs}


def _match_columns(part: Table, first: Table) -> list[int]:
    """The index in `part` of each column of `first`."""
    names, expected = ([column.name for column in table.columns] for table in (part, first))
    if names == expected or (not part.has_header and len(names) == len(expected)):
        return list(range(len(names)))
    if len(set(map(str.casefold, expected))) == len(expected) == len(set(map(str.casefold, names))):
        spellings = {name.casefold(): name for name in expected}
        names = [spellings.get(name.casefold(), name) for name in names]
    indices = {name: index for index, name in enumerate(names)}
    if indices.keys() != set(expected):
        missing, extra = sorted({*expected} - {*names})[:5], sorted({*names} - {*expected})[:5]
        raise InputError(
            f"its columns differ from those of {first.source.part_name} (missing: {missing}; extra: {extra})"
        )
    return [indices[name] for name in expected]


def _merge_kinds(column: Column, other: Column) -> Column:
    kinds = {column.kind, other.kind} - {Kind.UNTYPED}
    if kinds == {Kind.CATEGORY, Kind.STRING}:
        return column._replace(kind=Kind.CATEGORY)
    if len(kinds) > 1:
        raise InputError(
            f"column '{column.name}' has the type {other.kind.name.lower()}, "
            f"but {column.kind.name.lower()} in earlier parts"
        )
    return column._replace(kind=kinds.pop()) if kinds else column
