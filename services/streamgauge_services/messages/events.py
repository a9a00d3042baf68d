"""The events topic: JSON events from anyone; Arrow blocks, `start` and `end` from a generator."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain
from typing import Annotated, Any, NamedTuple, Required, TypedDict

import pyarrow as pa
from pydantic import (
    AfterValidator,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    TypeAdapter,
    ValidationError,
)

from streamgauge.errors import InputError
from streamgauge.limits import MAX_CLASSES, MAX_FEATURES, MAX_TEXT
from streamgauge.schema import ipc
from streamgauge.schema.blocks import TIME
from streamgauge.schema.classes import format_class_name, get_class_key
from streamgauge.streams.source import StreamInfo
from streamgauge_services.messages.headers import ARROW, JSON, VERSION, create_headers, get_kind
from streamgauge_services.runtime.processor import OutputRecord
from streamgauge_services.runtime.records import ConsumerRecord

# What may be read is a little under what may be written, so that any record can be forwarded.
MAX_INPUT_BYTES = 990_000
BLOCK_BYTES = 900_000
MAX_BATCH_VALUES = 1 << 20

# As in a file, true and false are categories, or 1 and 0 in a numeric feature.
_Boolean = Annotated[StrictBool, AfterValidator(format_class_name)]
Values = dict[str, StrictStr | StrictFloat | _Boolean | None]


class Event(TypedDict, total=False):
    """One event, or with no `features` the late label of the event with its id. Other keys are ignored."""

    stream: Required[Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]]
    id: StrictStr | StrictInt | None
    time: datetime | None
    features: Values | None
    columns: Values | None
    label: StrictStr | StrictBool | StrictInt | float | None


class EndOfStream(NamedTuple):
    """The stream is over."""


type Message = Event | pa.RecordBatch | StreamInfo | EndOfStream

_EVENT = TypeAdapter(Event)
_INFO = TypeAdapter(StreamInfo)


def is_json(record_headers: Mapping[str, bytes]) -> bool:
    """Whether a record with these headers is a plain event. Those of the sender's own make no difference."""
    return not record_headers or (
        record_headers.get("content-type") != ARROW
        and "streamgauge-kind" not in record_headers
        and record_headers.get("streamgauge-version", VERSION) == VERSION
    )


def decode(record: ConsumerRecord) -> tuple[str, Message]:
    """The stream that a record belongs to, and what it holds."""
    if not record.value:
        raise InputError("the record is empty")
    if len(record.value) > MAX_INPUT_BYTES:
        raise InputError(f"a record may be {MAX_INPUT_BYTES:,} bytes long at most")
    if is_json(record.headers):
        event = _validate_json(_EVENT, record.value)
        return event["stream"], event
    kind = get_kind(record.headers)
    stream = (record.key or b"").decode(errors="replace")
    if not 0 < len(stream) <= MAX_TEXT:
        raise InputError(f"the record's key must be its stream's name, of 1 to {MAX_TEXT:,} characters")
    if kind in (None, "block"):
        return stream, ipc.from_bytes(record.value)
    if kind == "start":
        return stream, _check_info(_validate_json(_INFO, record.value))
    if kind == "end":
        return stream, EndOfStream()
    raise InputError(f"unknown kind of record {kind!r:.40}")


def create_block(events: Sequence[Event]) -> pa.RecordBatch | None:
    """Consecutive events as one block; None if they are too unlike, which one event alone never is."""
    parts = {}
    for key in ("features", "columns"):
        rows: list[Any] = [event.get(key) for event in events]
        if len(rows) > 1 and len(rows) * len(set(chain.from_iterable(filter(None, rows)))) > MAX_BATCH_VALUES:
            return None
        try:
            parts[key] = pa.array(rows, from_pandas=True)  # NaN is null, so it fixes no type
        except pa.ArrowInvalid, pa.ArrowTypeError:
            return None
    labels = [event.get("label") for event in events]
    parts["label"] = pa.array(
        [None if label is None or label != label else format_class_name(label) for label in labels],
        pa.string(),
    )
    ids = [event.get("id") for event in events]
    if ids.count(None) < len(ids):
        parts["id"] = pa.array([None if id_ is None else str(id_) for id_ in ids], pa.string())
    times = [event.get("time") for event in events]
    if any(times):
        parts["time"] = pa.array(times, TIME)
    return pa.record_batch(parts)


def create_forwarded_record(stream: str, record: ConsumerRecord) -> OutputRecord:
    """The same record, bound for its stream's home partition."""
    own_headers = {key: value for key, value in record.headers.items() if key in create_headers("", JSON)}
    return OutputRecord("events", stream, record.value or b"", {} if is_json(own_headers) else own_headers)


def encode_row(stream: str, block: pa.RecordBatch) -> bytes | None:
    """A block of one row as a JSON event, without its nulls. None if it has no such form."""
    try:
        (row,) = block.to_pylist()
    except ValueError, OverflowError, KeyError, pa.ArrowException:
        return None
    # The same event must give the same bytes, whichever parser read it.
    event = _normalize_value(row) | {"stream": stream}
    if "label" in event:
        event["label"] = format_class_name(event["label"])
    return json.dumps(event, default=str, sort_keys=True).encode()


def _normalize_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _normalize_value(item) for key, item in value.items() if item is not None}
    return value + 0.0 if isinstance(value, float) else value


def encode_start(stream: str, info: StreamInfo) -> OutputRecord:
    return OutputRecord("events", stream, _INFO.dump_json(info), create_headers("start", JSON))


def encode_end(stream: str) -> OutputRecord:
    return OutputRecord("events", stream, b"{}", create_headers("end", JSON))


def encode_blocks(stream: str, block: pa.RecordBatch) -> Iterator[OutputRecord]:
    """As few records as fit."""
    data = ipc.to_bytes(block)
    if len(data) <= BLOCK_BYTES:
        yield OutputRecord("events", stream, data, create_headers("block", ARROW))
    elif len(block) == 1:
        # Arrow spends about 100 bytes on each column, so the widest events fit only as JSON.
        data = encode_row(stream, block) or data
        if len(data) > BLOCK_BYTES:
            raise InputError(
                f"an event of '{stream}' takes {len(data):,} bytes; the limit is {BLOCK_BYTES:,}"
            )
        yield OutputRecord("events", stream, data, {})
    else:
        rows = max(1, len(block) // (len(data) // BLOCK_BYTES + 1))
        for first in range(0, len(block), rows):
            yield from encode_blocks(stream, block.slice(first, rows))


def _validate_json[T](adapter: TypeAdapter[T], data: bytes) -> T:
    try:
        parsed: T = adapter.validator.validate_json(data)  # the adapter's own method takes as long again
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        path = [f"{part:.100}" for part in map(str, first["loc"])]
        if path[:1] in (["features"], ["columns"]) and len(path) > 1:
            raise InputError(f"{path[0]}.{path[1]}: must be a number, text, true, false or null") from None
        raise InputError(f"{path[0]}: {first['msg']}" if path else first["msg"]) from None
    return parsed


def _check_info(info: StreamInfo) -> StreamInfo:
    names, keys = {feature.name for feature in info.features}, set(map(get_class_key, info.classes))
    if not len(names) == len(info.features) <= MAX_FEATURES:
        raise InputError(f"a stream may declare {MAX_FEATURES:,} features at most, each once")
    if not 2 <= len(keys) == len(info.classes) <= MAX_CLASSES or "" in keys:
        raise InputError(f"a stream must declare 2 to {MAX_CLASSES} classes, each once")
    if info.drift_period is not None and info.drift_period < 1:
        raise InputError("drift_period must be at least 1")
    return info
