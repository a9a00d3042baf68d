"""Blocks as bytes, in Arrow's streaming format."""

import struct

import pyarrow as pa

from streamgauge.errors import InputError
from streamgauge.schema.ipc_size import read_decoded_size, read_row_count

MAX_ROWS = 1_000_000
MAX_BYTES = 64 << 20
_READ_ERRORS = pa.ArrowException, OSError, OverflowError, UnicodeError, struct.error


def to_bytes(block: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, block.schema) as writer:
        writer.write_batch(block)
    return bytes(sink.getvalue().to_pybytes())


def count_rows(data: bytes) -> int:
    """From the headers alone; 0 for what `from_bytes` would refuse without reading it."""
    try:
        row_count = read_row_count(data)
    except _READ_ERRORS:
        return 0
    return row_count if row_count <= MAX_ROWS else 0


def from_bytes(data: bytes) -> pa.RecordBatch:
    """Validated in full, since kernels trust offsets and indexes."""
    try:
        if read_decoded_size(data) > MAX_BYTES:
            raise InputError(f"a block may take {MAX_BYTES >> 20} MiB at most once it is decompressed")
        blocks = list(pa.ipc.open_stream(data))
        if not 0 < sum(map(len, blocks)) <= MAX_ROWS:
            raise InputError(f"a block must have 1 to {MAX_ROWS:,} rows")
        for block in blocks:
            block.validate(full=True)
        names = blocks[0].schema.names
        if len(set(names)) < len(names):
            raise InputError("a block has two columns of one name")
        return blocks[0] if len(blocks) == 1 else pa.concat_batches(blocks)
    except _READ_ERRORS as error:
        raise InputError(f"not a valid Arrow stream: {error}") from None
