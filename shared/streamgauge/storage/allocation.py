"""Allocates small arrays on the heap, and large ones in memory-mapped temporary files."""

import math
import mmap
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from streamgauge.errors import StreamgaugeError

MAX_HEAP_BYTES = 16 << 20  # of one array


class StorageError(StreamgaugeError):
    """Disk space cannot be allocated. In-memory state is invalid, and must be recovered from a snapshot."""


def allocate_array(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Return an array of zeros. Its file has no name and no descriptor, and is freed with the array."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    if byte_count <= MAX_HEAP_BYTES:
        return np.zeros(shape, dtype)
    directory = get_storage_directory()
    try:
        with tempfile.TemporaryFile(dir=directory) as file:
            _reserve_blocks(file.fileno(), byte_count)
            mapping = mmap.mmap(file.fileno(), byte_count, trackfd=False)
    except OSError as error:
        raise StorageError(
            f"cannot allocate {byte_count / 1e6:,.0f} MB for pending events in '{directory}': "
            f"{error.strerror}; free disk space there, or set STREAMGAUGE_CACHE to a larger volume"
        ) from error
    return np.frombuffer(mapping, dtype).reshape(shape)


def get_storage_directory() -> Path:
    """Prefer the cache directory, because the temporary directory is often backed by memory."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    directory = Path(os.environ.get("STREAMGAUGE_CACHE") or Path(user_cache, "streamgauge"))
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    return directory if os.access(directory, os.W_OK) else Path(tempfile.gettempdir())


def _reserve_blocks(descriptor: int, byte_count: int) -> None:
    """A write to a mapped sparse file on a full disk would raise SIGBUS instead of OSError."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(descriptor, 0, byte_count)
    else:  # macOS and Windows
        while byte_count > 0:
            byte_count -= os.write(descriptor, bytes(min(byte_count, 1 << 20)))
