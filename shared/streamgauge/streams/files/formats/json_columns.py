"""JSON objects, one per line, as columns. A column is the path of keys to a value."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from streamgauge.errors import InputError
from streamgauge.schema.cells import Kind
from streamgauge.streams.files.byte_source import LineBlock
from streamgauge.streams.files.table import CHUNK_CELLS, check_column_count

MAX_DEPTH = 8

type KeyPath = tuple[str, ...]
type FlatRow = dict[KeyPath, Any]

# In order of precedence, for a path with values of several types.
_ARROW_TYPES = {
    str: pa.string(),
    float: pa.float64(),
    int: pa.int64(),
    bool: pa.bool_(),
    list: pa.list_(pa.float64()),
}


class JsonSchema:
    """The key paths in order of first appearance, and the Python types of their values."""

    def __init__(self) -> None:
        self.types: dict[KeyPath, set[type]] = {}

    def add_row(self, row: FlatRow) -> None:
        for path, value in row.items():
            types = self.types.setdefault(path, set())
            if value is not None:
                types.add(float if type(value) is int and abs(value) >> 63 else type(value))
        check_column_count(len(self.types))

    def get_kind(self, path: KeyPath) -> Kind:
        types = self.types[path]
        if types & {list, dict}:
            return Kind.NESTED
        if types and types <= {int, float}:
            return Kind.NUMBER
        return Kind.CATEGORY if types == {bool} else Kind.STRING if types == {str} else Kind.UNTYPED

    def parse_with_arrow(self, block: LineBlock) -> pa.StructArray | None:
        """The rows, if all match this schema. Every type is explicit, so Arrow infers none."""
        if not self.types or block.line_count * len(self.types) > 2 * CHUNK_CELLS:
            return None
        data = block.data
        # Arrow also accepts several objects on a line, and `null`.
        if not data.startswith(b"{") or data.count(b"\n{") != block.line_count - 1:
            return None
        fields: dict[KeyPath, list[pa.Field]] = {}
        for path, types in reversed(self.types.items()):
            data_type = next((_ARROW_TYPES[key] for key in _ARROW_TYPES if key in types), pa.null())
            data_type = pa.struct(fields.get(path, [])) if dict in types else data_type
            fields.setdefault(path[:-1], []).append(pa.field(path[-1], data_type))
        try:
            rows = arrow_json.read_json(
                pa.BufferReader(data),
                arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                arrow_json.ParseOptions(pa.schema(fields[()]), unexpected_field_behavior="error"),
            )
            rows.validate(full=True)
        except pa.ArrowException:
            return None
        return rows.to_struct_array().combine_chunks() if rows.num_rows == block.line_count else None

    def read_columns(
        self, block: LineBlock, paths: Sequence[KeyPath], list_paths: set[KeyPath]
    ) -> list[pa.Array]:
        """An object or a list is represented by `true`, except in `list_paths`."""
        if (rows := self.parse_with_arrow(block)) is None:
            flat_rows = [row for _, row in parse_rows(block)]
            return [
                pa.array([_to_text(row.get(path), path in list_paths) for row in flat_rows], pa.string())
                for path in paths
            ]
        columns = [pc.struct_field(rows, [*path]) for path in paths]
        return [
            pc.if_else(cells.is_valid(), True, None)
            if pa.types.is_nested(cells.type) and path not in list_paths
            else cells
            for path, cells in zip(paths, columns, strict=True)
        ]


def parse_rows(block: LineBlock) -> Iterator[tuple[int, FlatRow]]:
    for number, line in block.enumerate_lines():
        row: FlatRow = {}
        try:
            value = json.loads(line, object_pairs_hook=_create_object)
            if not isinstance(value, dict):
                raise ValueError("it is not an object")
            _flatten_object(value, (), row)
        except (ValueError, RecursionError) as error:
            is_too_deep = isinstance(error, RecursionError)
            cause = "it is nested too deeply" if is_too_deep else getattr(error, "msg", error)
            raise InputError(f"{block.unit} {number} must hold one complete JSON object: {cause}") from None
        yield number, row


def _create_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError("a key appears twice")
    return result


def _flatten_object(value: dict[str, Any], parent: KeyPath, row: FlatRow) -> None:
    if len(parent) >= MAX_DEPTH:
        raise ValueError(f"it is nested deeper than the limit of {MAX_DEPTH}")
    for key, item in value.items():
        if not key.isascii() or (isinstance(item, str) and not item.isascii()):
            f"{key}{item}".encode()  # raises on an unpaired surrogate
        row[(*parent, key)] = item
        if isinstance(item, dict):
            _flatten_object(item, (*parent, key), row)


def _to_text(value: Any, as_list: bool) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if as_list:
        return json.dumps(value)
    if isinstance(value, bool | list | dict):
        return "false" if value is False else "true"
    return None if value != value else repr(value)
