"""How much memory an Arrow stream asks for, read from its headers before anything is allocated.

Buffers may be compressed or may overlap, and PyArrow neither bounds nor reports their size.
The layout is that of Message.fbs in Arrow's format, in FlatBuffers' encoding.
"""

from struct import unpack_from

import pyarrow as pa

_HEADER = 2  # of a Message
_DATA = 1  # of a DictionaryBatch
_ROW_COUNT, _BUFFERS, _COMPRESSION = 0, 2, 3  # of a RecordBatch
_LENGTH_BYTES = 8  # a compressed buffer starts with its plain length


def read_decoded_size(data: bytes) -> int:
    """Raises `struct.error` if a header points outside itself."""
    return sum(_read_message_size(m) for m in pa.ipc.MessageReader.open_stream(data) if m.type != "schema")


def read_row_count(data: bytes) -> int:
    row_count = 0
    for message in pa.ipc.MessageReader.open_stream(data):
        if message.type == "record batch":
            header = memoryview(message.metadata)
            position = _find_field(
                header, _find_child(header, _follow_offset(header, 0), _HEADER), _ROW_COUNT
            )
            row_count += unpack_from("<Q", header, position)[0] if position else 0
    return row_count


def _read_message_size(message: pa.ipc.Message) -> int:
    header = memoryview(message.metadata)
    batch = _find_child(header, _follow_offset(header, 0), _HEADER)
    if message.type == "dictionary":
        batch = _find_child(header, batch, _DATA)
    buffers = _find_child(header, batch, _BUFFERS)
    (count,) = unpack_from("<I", header, buffers)
    numbers = unpack_from(f"<{2 * count}Q", header, buffers + 4)
    offsets, lengths = numbers[::2], numbers[1::2]
    if not _find_child(header, batch, _COMPRESSION):
        return sum(lengths)
    body = memoryview(message.body)
    return sum(
        max(length, *unpack_from("<q", body, offset))
        for offset, length in zip(offsets, lengths, strict=True)
        if length >= _LENGTH_BYTES
    )


def _find_child(header: memoryview, table: int, index: int) -> int:
    """Where a table's child table or vector starts; 0 if it has none."""
    position = _find_field(header, table, index)
    return position and _follow_offset(header, position)


def _find_field(header: memoryview, table: int, index: int) -> int:
    slots = table - unpack_from("<i", header, table)[0]
    slot = 4 + 2 * index
    if slot >= unpack_from("<H", header, slots)[0]:
        return 0
    offset: int = unpack_from("<H", header, slots + slot)[0]
    return offset and table + offset


def _follow_offset(header: memoryview, pointer: int) -> int:
    return pointer + int(unpack_from("<I", header, pointer)[0])
