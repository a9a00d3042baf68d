"""Strings as rows of 64-bit words, padded with zeros, which a ring buffer can hold and a kernel hash."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamgauge.arrays import Flags
from streamgauge.kernel import kernel


def pack_strings(texts: pa.Array | None, row_count: int) -> np.ndarray:
    if texts is None:
        return np.zeros((row_count, 1), np.uint64)
    texts = texts.fill_null("") if texts.null_count else texts
    offsets = np.frombuffer(texts.buffers()[1], np.int32, row_count + 1, 4 * texts.offset)
    lengths = np.diff(offsets)
    padded = np.zeros((row_count, max(8, (int(lengths.max()) + 7) // 8 * 8)), np.uint8)
    _add_padding(
        np.frombuffer(texts.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]].copy(), lengths, padded
    )
    return padded.view(np.uint64)


def unpack_strings(words: np.ndarray) -> pa.Array | None:
    is_valid = words[:, 0] != 0
    if not is_valid.any():
        return None
    offsets, text = np.zeros(len(words) + 1, np.int32), np.empty(words.nbytes, np.uint8)
    _strip_padding(words.view(np.uint8), offsets, text)
    buffers = np.packbits(is_valid, bitorder="little"), offsets, text[: offsets[-1]]
    return pa.Array.from_buffers(pa.string(), len(words), [pa.py_buffer(buffer) for buffer in buffers])


@kernel
def _add_padding(text: Flags, lengths: NDArray[np.int32], padded: Flags) -> None:
    start = 0
    for row in range(len(lengths)):
        source, target = text[start : start + lengths[row]], padded[row]
        for index in range(len(source)):
            target[index] = source[index]
        start += lengths[row]


@kernel
def _strip_padding(padded: Flags, offsets: NDArray[np.int32], text: Flags) -> None:
    """Each row is copied whole, and the next one overwrites its padding."""
    for row in range(len(padded)):
        source, target, length = padded[row], text[offsets[row] :], padded.shape[1]
        for index in range(length):
            target[index] = source[index]
        while length and source[length - 1] == 0:
            length -= 1
        offsets[row + 1] = offsets[row] + length
