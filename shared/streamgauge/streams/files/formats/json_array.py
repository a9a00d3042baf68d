"""Converts a JSON array of records, or indented objects, to JSON Lines in bounded memory."""

from collections.abc import Iterator

import numpy as np

from streamgauge.errors import InputError
from streamgauge.streams.files.byte_source import ByteSource

_LINE_BREAKS_TO_SPACES = bytes.maketrans(b"\r\n", b"  ")


def convert_to_lines(source: ByteSource) -> Iterator[bytes]:
    """Only the braces are matched here. The JSON Lines reader validates each record."""
    depth = record_count = open_array_count = 0
    in_string = is_escaped = False
    for data in source.iter_bytes():
        masked = (b"\\" * is_escaped + data).replace(b"\\\\", b"__").replace(b'\\"', b"__")[is_escaped:]
        characters = np.frombuffer(masked, np.uint8)
        is_quoted = np.logical_xor.accumulate(characters == ord('"')) ^ in_string
        is_opening, is_closing = ((characters == brace) & ~is_quoted for brace in b"{}")
        depths = depth + np.cumsum(is_opening.view(np.int8) - is_closing.view(np.int8), dtype=np.int32)
        is_record_end = is_closing & (depths == 0)
        in_record = (depths > 0) | is_record_end
        between_records = characters[~in_record].tobytes()
        if invalid := between_records.translate(None, b"[], \t\r\n"):
            offset = np.argmax(~in_record & (characters == invalid[0]))
            raise InputError(f"record {record_count + is_record_end[:offset].sum() + 1} is not a JSON object")
        lines = np.frombuffer(data.translate(_LINE_BREAKS_TO_SPACES), np.uint8)[in_record]
        yield np.insert(lines, np.flatnonzero(is_record_end[in_record]) + 1, ord("\n")).tobytes()
        depth, in_string, is_escaped = int(depths[-1]), bool(is_quoted[-1]), masked.endswith(b"\\")
        record_count += int(is_record_end.sum())
        open_array_count += between_records.count(b"[") - between_records.count(b"]")
    if depth or open_array_count:
        raise InputError(f"its JSON is truncated, or has an unmatched bracket, after record {record_count}")
