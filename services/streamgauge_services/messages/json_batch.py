"""Many JSON events in one call to Arrow's parser, where that is sure to mean what `events.decode` means.

Arrow is given every field's type, so it guesses nothing. On anything unusual the answer is None, and the
records are read one by one; that also names the bad ones. A property test holds the two ways equal.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from pydantic import TypeAdapter
from pydantic_core import from_json

from streamgauge.arrays import Ints
from streamgauge.limits import MAX_TEXT
from streamgauge.schema.blocks import TIME
from streamgauge_services.messages.events import MAX_INPUT_BYTES

MIN_RECORDS = 64  # below this, one by one is faster
_SAMPLE_SIZE = 32
_CACHED_BYTES = 1 << 18  # parsed at a time
_MAX_VALUES = 1 << 23
_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64(), type(None): pa.null()}
_ALLOWED = {"stream": (str,), "id": (str, int), "label": (str, int, bool), "time": (str, int, float)}
_STRUCTS = ("features", "columns")
_TIMES = TypeAdapter(list[datetime | None])


def parse(values: Sequence[Any]) -> dict[str, tuple[Ints, pa.RecordBatch]] | None:
    """For each stream, in order of first appearance: which of the values are its events, and their block."""
    try:
        return _split_by_stream(_parse_table(values)) if len(values) >= MIN_RECORDS else None
    except KeyError, OverflowError, TypeError, ValueError, pa.ArrowException:
        return None


def _parse_table(values: Sequence[Any]) -> pa.RecordBatch:
    data = b"\n".join(values)
    max_length = _get_max_line_length(data, len(values))
    _require_regular(max_length <= MAX_INPUT_BYTES)
    schema = _infer_schema([from_json(value) for value in values[:: max(1, len(values) // _SAMPLE_SIZE)]])
    _require_regular(len(values) * sum(1 + field.type.num_fields for field in schema) <= _MAX_VALUES)
    table = pyarrow.json.read_json(
        pa.py_buffer(data),
        pyarrow.json.ReadOptions(use_threads=False, block_size=max(_CACHED_BYTES, max_length + 1)),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
    )
    table.validate(full=True)  # Arrow's parser lets bad UTF-8 through
    _require_regular(len(table) == len(values))
    for column in table.flatten().columns:
        _require_regular(column.type != pa.float64() or pc.all(pc.is_finite(column)).as_py() is not False)
    return table.combine_chunks().to_batches()[0]


def _get_max_line_length(data: bytes, count: int) -> int:
    """No object can span `}`, newline, `{`. So if the rows are as many as the lines, each has exactly one."""
    _require_regular(data[:1] + data[-1:] == b"{}")
    text = np.frombuffer(data, np.uint8)
    breaks = np.flatnonzero(text == ord("\n"))
    _require_regular(len(breaks) == count - 1)
    _require_regular(bool((text[breaks - 1] == ord("}")).all() and (text[breaks + 1] == ord("{")).all()))
    return int(np.diff(breaks, prepend=-1, append=len(data)).max()) - 1


def _infer_schema(sample: list[Any]) -> pa.Schema:
    fields: dict[str, pa.DataType] = {}
    for key, value in ({"features": None} | _merge_objects(sample)).items():
        if key in _STRUCTS:
            members = _merge_objects([event[key] for event in sample if event.get(key) is not None])
            kinds = {name: float if type(member) is int else type(member) for name, member in members.items()}
            fields[key] = pa.struct({name: _TYPES[kind] for name, kind in kinds.items()})
        else:
            _require_regular(value is None or type(value) in _ALLOWED.get(key, _TYPES))
            fields[key] = _TYPES[type(value)]
    return pa.schema(fields)


def _merge_objects(objects: list[Any]) -> dict[str, Any]:
    """Every key, with a value that is not null if there is one."""
    _require_regular(all(isinstance(item, dict) for item in objects))
    keys = {key: None for item in objects for key in item}
    return keys | {key: value for item in objects for key, value in item.items() if value is not None}


def _split_by_stream(table: pa.RecordBatch) -> dict[str, tuple[Ints, pa.RecordBatch]]:
    parts = {key: table[key] for key in ("label", "id") if key in table.schema.names}
    parts |= {key: _cast_booleans(table[key]) for key in _STRUCTS if key in table.schema.names}
    if "id" in parts:
        parts["id"] = parts["id"].cast(pa.string())
    if "time" in table.schema.names:
        parts["time"] = pa.array(_TIMES.validate_python(table["time"].to_pylist()), TIME)
    block, streams = pa.record_batch(parts), table["stream"].dictionary_encode()
    names = streams.dictionary.to_pylist()
    _require_regular(not streams.null_count and all(0 < len(name) <= MAX_TEXT for name in names))
    if len(names) == 1:
        return {names[0]: (np.arange(len(block)), block)}
    codes = streams.indices.to_numpy()
    groups = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
    return {name: (rows, block.take(rows)) for name, rows in zip(names, groups, strict=True)}


def _cast_booleans(struct: pa.Array) -> pa.Array:
    """As `events.Values` reads them."""
    if pa.bool_() not in (field.type for field in struct.type):
        return struct
    return struct.cast(
        pa.struct({f.name: pa.string() if f.type == pa.bool_() else f.type for f in struct.type})
    )


def _require_regular(is_regular: bool) -> None:
    if not is_regular:
        raise ValueError("these records must be read one by one")
