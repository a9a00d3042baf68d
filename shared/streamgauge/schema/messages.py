"""A validated block of events and late labels, and what the stages that read it can report."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamgauge.arrays import Bools, Ints
from streamgauge.errors import InputError
from streamgauge.limits import MAX_ID, MAX_TEXT
from streamgauge.schema import ipc
from streamgauge.schema.blocks import NO_TIME, TIME
from streamgauge.schema.cells import Kind, get_kind
from streamgauge.schema.classes import format_class_name
from streamgauge.schema.text import encode_dictionary
from streamgauge.serialization import State

MAX_HELD_MESSAGES = 100_000


class MessageBlock:
    """The constructor raises InputError for all that is wrong whatever the stream's state."""

    def __init__(self, block: pa.RecordBatch, offsets: Ints | None = None, clock: Ints | None = None) -> None:
        self.block = block
        self.offsets = offsets  # of each row's record in the log
        self.clock = clock  # the watermark at each row
        columns = dict(zip(block.schema.names, block.columns, strict=True))
        if "features" not in columns:
            raise InputError("a block needs a 'features' column")
        self.features, self.columns = _get_fields(columns, "features"), _get_fields(columns, "columns")
        self.is_event = get_validity(columns["features"])

        labels = _check_scalars("label", columns["label"]) if "label" in columns else pa.nulls(len(block))
        encoded = encode_dictionary(labels, Kind.STRING)
        self.label_indices: Ints = encoded.codes.to_numpy()
        texts = encoded.values.to_pylist()
        if any(text and len(text) > MAX_TEXT for text in texts):
            raise InputError(f"a label may have {MAX_TEXT:,} characters at most")
        self.label_names = [format_class_name(text or "") for text in texts]

        self.ids = None
        if "id" in columns:
            self.ids, is_invalid = read_short_texts(_check_scalars("id", columns["id"]))
            if is_invalid is not None:
                raise InputError(f"'id' may be {MAX_ID} bytes long at most, with no NUL character")
        if not self.is_event.all() and (
            self.ids is None or not (self.is_event | (get_validity(self.ids) & get_validity(labels))).all()
        ):
            raise InputError("a message needs 'features', or else both 'id' and 'label'")

        times = columns.get("time")
        if times is not None and not (pa.types.is_timestamp(times.type) or pa.types.is_null(times.type)):
            raise InputError(f"'time' must be a timestamp, not {times.type}")
        self.times = None if times is None else times.cast(TIME, safe=False)

    def __len__(self) -> int:
        return len(self.is_event)

    def __getitem__(self, rows: slice | Bools) -> MessageBlock:
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        if isinstance(rows, slice):
            block = self.block[rows]
        else:  # slices work on every Arrow type, and `filter` does not
            edges = np.flatnonzero(np.diff(rows, prepend=False, append=False)).reshape(-1, 2).tolist()
            block = pa.concat_batches([self.block[start:end] for start, end in edges or [[0, 0]]])
        offsets, clock = (None if column is None else column[rows] for column in (self.offsets, self.clock))
        return MessageBlock(block, offsets, clock)

    def snapshot(self) -> State:
        data = np.frombuffer(ipc.to_bytes(self.block), np.uint8)
        return {"block": data, "offsets": self.offsets, "clock": self.clock}

    @classmethod
    def from_state(cls, state: State) -> MessageBlock:
        block = pa.ipc.open_stream(state["block"].tobytes()).read_next_batch()
        return cls(block, state["offsets"], state["clock"])


class Notice(NamedTuple):
    """Becomes a data alert, at the position where it stands among the rows."""

    detector: str
    message: str
    details: dict[str, Any]
    kind: Literal["data", "recovered"] = "data"


class Rejection(NamedTuple):
    """Rows that go to the dead-letters topic. `cause` is a key of `SKIP_REASONS`."""

    messages: MessageBlock
    cause: str
    reason: str


type StageOutput = Iterator[MessageBlock | Notice | Rejection]


def get_validity(column: pa.Array) -> Bools:
    return column.is_valid().to_numpy(False) if column.null_count else np.ones(len(column), np.bool_)


def to_microseconds(times: pa.Array | None, row_count: int) -> Ints:
    if times is None:
        return np.full(row_count, NO_TIME)
    return np.array(times.view(pa.int64()).fill_null(NO_TIME), np.int64)


def read_short_texts(column: pa.Array) -> tuple[pa.Array, Bools | None]:
    """Return ids or segments as strings, null where empty, and a mask of the invalid ones (None if none)."""
    if column.type != pa.string():
        # Checked before the copy: every row of a dictionary could point to one long text.
        encoded = encode_dictionary(column, Kind.STRING)
        texts, is_invalid = read_short_texts(encoded.values)
        return encoded.expand_rows(texts), None if is_invalid is None else is_invalid[
            encoded.codes.to_numpy()
        ]
    lengths, has_nul = pc.binary_length(column), pc.match_substring(column, "\0")
    extremes = pc.min_max(lengths).as_py()
    if (extremes["max"] or 0) > MAX_ID or has_nul.true_count:
        invalid = pc.or_(pc.greater(lengths, MAX_ID), has_nul).fill_null(False)
        return pc.if_else(invalid, None, column), invalid.to_numpy(False)
    return column if extremes["min"] != 0 else pc.if_else(pc.equal(lengths, 0), None, column), None


def is_scalar(column: pa.Array) -> bool:
    """Whether the column holds numbers, booleans or text."""
    value_type = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return get_kind(value_type) not in (Kind.TIME, Kind.NESTED) and not pa.types.is_dictionary(value_type)


def _check_scalars(name: str, column: pa.Array) -> pa.Array:
    if not is_scalar(column):
        raise InputError(f"'{name}' must hold numbers or text, not {column.type}")
    return _check_views(name, column)


def _check_views(name: str, column: pa.Array) -> pa.Array:
    """String views may overlap, so a small block could expand without bound."""
    values = column.dictionary if pa.types.is_dictionary(column.type) else column
    if values.type == pa.string_view() and len(values):
        lengths = np.frombuffer(values.buffers()[1], np.uint32, 4 * len(values), 16 * values.offset)[::4]
        if lengths[get_validity(values)].sum() > ipc.MAX_BYTES:
            raise InputError(f"'{name}' may hold {ipc.MAX_BYTES >> 20} MiB of text at most")
    return column


def _get_fields(columns: dict[str, pa.Array], name: str) -> dict[str, pa.Array]:
    if (struct := columns.get(name)) is None or pa.types.is_null(struct.type):
        return {}
    if not pa.types.is_struct(struct.type):
        raise InputError(f"'{name}' must be a struct, not {struct.type}")
    fields = dict(zip(struct.type.names, struct.flatten(), strict=True))
    if "string_view" in str(struct.type):
        return {key: _check_views(key, column) for key, column in fields.items()}
    return fields
