"""JSON Lines: flat objects, or events in the format of the events topic."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from streamgauge.errors import InputError
from streamgauge.schema.cells import Column, Kind, format_cell
from streamgauge.schema.text import cast_to_text
from streamgauge.streams.files.byte_source import ByteSource, LineBlock, prefix_errors
from streamgauge.streams.files.formats.json_columns import JsonSchema, KeyPath, parse_rows
from streamgauge.streams.files.table import (
    AS_LIST,
    CHUNK_CELLS,
    Cells,
    ColumnSelection,
    RowChunk,
    Table,
    deduplicate_names,
)

_FEATURES, _COLUMNS, _STREAM = ("features",), ("columns",), ("stream",)
_ID, _TIME, _LABEL = ("id",), ("time",), ("label",)


class JsonlTable(Table):
    def __init__(self, sources: Sequence[ByteSource]) -> None:
        self.schema = schema = JsonSchema()
        self._stream_names: set[str] = set()
        self._has_late_labels = False
        last_keys: Counter[KeyPath] = Counter()
        line_count = 0
        for source in sources:
            with prefix_errors(source.part_name):
                for block in source.iter_blocks(block_bytes=1 << 17):
                    if not last_keys:
                        last_keys.update([*row][-1] for _, row in islice(parse_rows(block), 100) if row)
                    self._scan_block(block)
                    line_count += block.line_count
        self.paths = [path for path, types in schema.types.items() if types != {dict}]
        if not self.paths:
            raise InputError("it has no rows of data")
        if dict in schema.types.get(_FEATURES, ()):
            self._set_event_columns(sources)
            return
        if line_count == 1 and any(types & {list, dict} for types in schema.types.values()):
            raise InputError("it holds a single JSON object: expected an array of objects, or one per line")
        self.columns = deduplicate_names(
            [Column(".".join(path), schema.get_kind(path)) for path in self.paths]
        )
        # Keys are unordered, so the name takes precedence over the position.
        labels = [path for path in self.paths if ".".join(path).strip().casefold() == "label"]
        labels += [path for path, _ in last_keys.most_common() if path in self.paths]
        self.label_index = self.paths.index(labels[0]) if labels else -1

    def iter_chunks(self) -> Iterator[RowChunk]:
        for block in self.source.iter_blocks(max_lines=CHUNK_CELLS // len(self.schema.types)):
            yield _JsonlChunk(block, self)

    def _scan_block(self, block: LineBlock) -> None:
        rows, types = self.schema.parse_with_arrow(block), self.schema.types
        if rows is None:
            for _, row in parse_rows(block):
                self.schema.add_row(row)
                self._has_late_labels |= row.get(_FEATURES) is None
                if len(self._stream_names) < 2 and row.get(_STREAM) is not None:
                    self._stream_names.add(str(row[_STREAM]))
            return
        self._has_late_labels |= _FEATURES not in types or rows.field("features").null_count > 0
        if len(self._stream_names) < 2 and _STREAM in types and rows.field("stream").type == pa.string():
            self._stream_names.update(pc.unique(rows.field("stream")).drop_null().to_pylist())

    def _set_event_columns(self, sources: Sequence[ByteSource]) -> None:
        types, get_kind = self.schema.types, self.schema.get_kind
        if len(self._stream_names) > 1:
            names = " and ".join(map(format_cell, sorted(self._stream_names)[:2]))
            raise InputError(f"it holds events of several streams, such as {names}: use one file per stream")
        if _LABEL not in types:
            raise InputError("none of its events has a label")
        if types[_FEATURES] != {dict}:
            for source in sources:
                _reject_non_object_features(source)
        inner = [path for key in (_FEATURES, _COLUMNS) for path in self.paths if path[:1] == key and path[1:]]
        outer = [path for path in self.paths if path[:1] not in (_FEATURES, _COLUMNS, _STREAM, _LABEL)]
        self.paths = paths = [*inner, *outer, _LABEL]
        columns = [Column(".".join(path[1:]), get_kind(path), path[:1] != _FEATURES) for path in inner]
        columns += [Column(".".join(path), get_kind(path), True) for path in (*outer, _LABEL)]
        self.label_index = len(paths) - 1
        self.id_index, self.time_index = (
            paths.index(path) if path in paths and types[path] else None for path in (_ID, _TIME)
        )
        if self._has_late_labels:
            self.label_only_index = len(paths)
            paths.append(_FEATURES)
            columns.append(Column("features", Kind.NESTED, True))
        self.columns = deduplicate_names(columns)


def _reject_non_object_features(source: ByteSource) -> None:
    with prefix_errors(source.part_name):
        for block in source.iter_blocks():
            for number, row in parse_rows(block):
                if not isinstance(row.get(_FEATURES), dict | None):
                    raise InputError(f"{block.unit} {number}: 'features' must be an object")


class _JsonlChunk(RowChunk):
    def __init__(self, block: LineBlock, table: JsonlTable) -> None:
        self._block, self._schema, self._paths = block, table.schema, table.paths
        self._label_only_index = table.label_only_index

    def read(self, selection: ColumnSelection) -> Cells:
        paths = [self._paths[index] for index in selection]
        list_paths = {self._paths[index] for index in selection if selection[index] == AS_LIST}
        if self._label_only_index is None or self._label_only_index not in selection:
            return dict(
                zip(selection, self._schema.read_columns(self._block, paths, list_paths), strict=True)
            )
        paths += [_LABEL, _ID if _ID in self._paths else _FEATURES]
        *columns, labels, ids = self._schema.read_columns(self._block, paths, list_paths)
        cells = dict(zip(selection, columns, strict=True))
        cells[self._label_only_index] = is_label_only = cells[self._label_only_index].is_null()
        is_incomplete = pc.and_(is_label_only, pc.or_(cast_to_text(labels).is_null(), ids.is_null()))
        if (row := pc.index(is_incomplete, True).as_py()) >= 0:
            raise InputError(f"{self.locate_row(row)} needs 'features', or a late label's 'id' and 'label'")
        return cells

    def locate_row(self, row: int) -> str:
        return f"{self._block.unit} {next(islice(self._block.enumerate_lines(), row, None))[0]}"
