"""Repeatable access to the decompressed bytes of a file or pipe."""

import codecs
import copy
import io
import lzma
import os
import re
import sys
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from streamgauge.errors import InputError

BLOCK_BYTES = 1 << 20
MAX_ROW_BYTES = 16 << 20
ENCODING_ADVICE = "name its encoding with --encoding, such as utf-16 or cp1252"

_COMPRESSED_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd", ".lz4", ".zip")
_MAGIC_NUMBERS = {
    b"\x1f\x8b": "gzip",
    **{b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 10)},
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    b"\xfd7zXZ\0": "xz",
    b"PK\x03\x04": "zip",
}
_DOCUMENT_MEMBERS = ("[Content_Types].xml", "mimetype")  # of Office Open XML and OpenDocument


class LineBlock(NamedTuple):
    """Complete lines of UTF-8, each with its line feed."""

    data: bytes
    first_line: int
    line_count: int
    unit: str = "line"  # what a line is in the original file

    def split_lines(self) -> list[str]:
        try:
            return self.data.decode().split("\n")[:-1]
        except UnicodeDecodeError as error:
            line = self.first_line + self.data.count(b"\n", 0, error.start)
            raise InputError(f"{self.unit} {line} is not UTF-8 text: {ENCODING_ADVICE}") from None

    def enumerate_lines(self) -> Iterator[tuple[int, str]]:
        """The number and the stripped text of each line that is not blank."""
        for number, line in enumerate(self.split_lines(), self.first_line):
            if text := line.strip():
                yield number, text


def find_last_line_end(data: bytes) -> int:
    return data.rfind(b"\n") + 1


def split_file_name(path: str) -> tuple[str, str]:
    """The stem and the lower-case suffix, without a compression suffix."""
    name = Path(os.fsencode(Path(path).name).decode(errors="replace"))
    if name.suffix.lower() in _COMPRESSED_SUFFIXES:
        name = Path(name.stem)
    return name.stem, name.suffix.lower()


@contextmanager
def prefix_errors(name: str) -> Iterator[None]:
    """Start an InputError with `name`, if any, and escape the control characters of the file's own text."""
    try:
        yield
    except InputError as error:
        message = f"{name}: {error}" if name else str(error)
        raise InputError(re.sub(r"[^ -~]", _escape_character, message)) from None


def _escape_character(match: re.Match[str]) -> str:
    return match[0] if match[0].isprintable() else repr(match[0])[1:-1]


class ByteSource:
    """`part_name` is the relative path of a file that is one of a stream's several."""

    def __init__(self, path: str, encoding: str = "utf-8", part_name: str = "") -> None:
        self.path, self.suffix, self.part_name = Path(path), split_file_name(path)[1], part_name
        self._unit = "line"
        try:
            self._encoding = codecs.lookup(io.TextIOWrapper(io.BytesIO(), encoding).encoding).name
        except LookupError, ValueError:
            raise InputError(f"--encoding '{encoding}' is not a text encoding that Python knows") from None
        with _translate_io_errors():
            # A pipe can be read only once, and the classes must be known before the first event.
            if path == "-":
                self._copy_to_temporary_file(_iter_bytes(sys.stdin.buffer))
            elif not self.path.is_file():
                with self.path.open("rb") as pipe:
                    self._copy_to_temporary_file(_iter_bytes(pipe))
            self._compression = _detect_compression(self.path)

    def derive_source(self, content: Iterable[bytes], unit: str) -> ByteSource:
        """A source of this file's content in another format, in which each line is one `unit`."""
        derived = copy.copy(self)
        derived._unit, derived._encoding, derived._compression = unit, "utf-8", None
        with _translate_io_errors():
            derived._copy_to_temporary_file(content)
        return derived

    def compute_fingerprint(self) -> str:
        checksum = 0
        with _translate_io_errors(), self.path.open("rb") as file:
            for data in _iter_bytes(file):
                checksum = zlib.crc32(data, checksum)
            return f"{file.tell()}:{checksum:08x}"

    def read_head(self, *, decode: bool) -> bytes:
        if decode:
            return next(self.iter_bytes(1 << 16), b"")
        with self._open_stream() as stream:
            return stream.read(1 << 16)

    def iter_bytes(self, block_bytes: int = BLOCK_BYTES) -> Iterator[bytes]:
        """The content as UTF-8, without a byte-order mark."""
        with self._open_stream() as stream:
            blocks = _iter_bytes(stream, block_bytes)
            if self._encoding != "utf-8":
                blocks = map(str.encode, codecs.iterdecode(blocks, self._encoding))
            try:
                yield from filter(None, chain([next(blocks, b"").removeprefix(codecs.BOM_UTF8)], blocks))
            except UnicodeError as error:
                cause = getattr(error, "reason", error)
                raise InputError(f"it is not {self._encoding} text ({cause}): correct --encoding") from None

    def open_seekable(self) -> pa.NativeFile:
        if self._compression:
            with self._open_stream() as stream:
                self._copy_to_temporary_file(_iter_bytes(stream))
            self._compression = None
        return pa.OSFile(os.fsencode(self.path))  # PyArrow rejects a str path that is not UTF-8

    def iter_blocks(
        self,
        *,
        skip_lines: int = 0,
        block_bytes: int = BLOCK_BYTES,
        max_lines: int = sys.maxsize,
        find_rows_end: Callable[[bytes], int] = find_last_line_end,
    ) -> Iterator[LineBlock]:
        """`find_rows_end` returns the length of the longest prefix that consists of complete rows."""
        line, remainder = 1, b""
        blocks = self.iter_bytes(block_bytes)
        lookahead = next(blocks, b"")
        while data := remainder + lookahead:
            if b"\n" not in data:
                data = data.replace(b"\r", b"\n")
            lookahead = next(blocks, b"")
            if not lookahead and not data.endswith(b"\n"):
                data += b"\n"
            while line <= skip_lines and (end := data.find(b"\n") + 1):
                line, data = line + 1, data[end:]
            end = find_rows_end(data) if lookahead else len(data)
            data, remainder = data[:end], data[end:]
            if len(remainder) > MAX_ROW_BYTES:
                raise InputError(
                    f"{self._unit} {line} starts a row longer than the limit of {MAX_ROW_BYTES >> 20} MB: "
                    "is a quote not closed?"
                )
            for block in _split_block(data, line, max_lines):
                yield block._replace(unit=self._unit)
                line += block.line_count

    def _copy_to_temporary_file(self, content: Iterable[bytes]) -> None:
        with tempfile.NamedTemporaryFile(prefix="streamgauge-", delete=False) as file:
            self.path = Path(file.name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            file.writelines(content)

    @contextmanager
    def _open_stream(self) -> Iterator[IO[bytes]]:
        with _translate_io_errors(), self.path.open("rb") as file:
            if self._compression == "zip":
                yield _open_single_member(zipfile.ZipFile(file))
            elif self._compression == "xz":
                with lzma.open(file) as stream:
                    yield stream
            else:
                yield pa.input_stream(file, self._compression) if self._compression else file


def _iter_bytes(stream: IO[bytes], block_bytes: int = BLOCK_BYTES) -> Iterator[bytes]:
    return iter(partial(stream.read, block_bytes), b"")


def _detect_compression(path: Path) -> str | None:
    with path.open("rb") as file:
        prefix = file.read(10)
        codec = next((codec for magic, codec in _MAGIC_NUMBERS.items() if prefix.startswith(magic)), None)
        if codec == "zip" and not set(zipfile.ZipFile(file).namelist()).isdisjoint(_DOCUMENT_MEMBERS):
            return None  # a workbook, whose reader opens the archive
        return codec


def _split_block(data: bytes, first_line: int, max_lines: int) -> Iterator[LineBlock]:
    is_line_feed = np.frombuffer(data, np.uint8) == ord("\n")
    line_count = int(np.count_nonzero(is_line_feed))
    if line_count > max_lines:
        offsets = [0, *(np.flatnonzero(is_line_feed) + 1)[max_lines - 1 : -1 : max_lines], len(data)]
        for index, line in enumerate(range(0, line_count, max_lines)):
            lines = data[offsets[index] : offsets[index + 1]]
            yield LineBlock(lines, first_line + line, min(max_lines, line_count - line))
    elif line_count:
        yield LineBlock(data, first_line, line_count)


def _open_single_member(archive: zipfile.ZipFile) -> IO[bytes]:
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
    if len(names) != 1:
        raise InputError(f"the archive holds {len(names)} files: extract the one to read")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # encrypted, or an unsupported compression method
        raise InputError(f"it cannot be extracted: {error}") from None


@contextmanager
def _translate_io_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"it cannot be read: {error}") from None
