"""Resolves a path, a directory or a glob pattern to the files of one stream."""

import glob
import os
import re
from pathlib import Path
from typing import NamedTuple

from streamgauge.errors import InputError
from streamgauge.streams.files.byte_source import ByteSource, prefix_errors, split_file_name
from streamgauge.streams.files.formats import SUFFIXES

_WILDCARD = re.compile(r"[*?[]")
_TRANSACTION_LOGS = ("_delta_log", ".hoodie")


class InputFiles(NamedTuple):
    stream_name: str
    sources: list[ByteSource]
    sheet_name: str | None = None


def resolve_path(path: str, encoding: str) -> InputFiles:
    """`path` may also be `-` for standard input, or `WORKBOOK#SHEET`."""
    if Path(path).is_dir():
        return _list_parts(path, Path(path), [Path(path)], Path(path).resolve().name, encoding)
    if path == "-" or Path(path).exists():
        with prefix_errors(path):
            return InputFiles(_get_stream_name(Path(path).name), [ByteSource(path, encoding)])
    workbook, _, sheet_name = path.rpartition("#")
    if Path(workbook).is_file() and SUFFIXES.get(split_file_name(workbook)[1]) == "workbook":
        name = f"{_get_stream_name(Path(workbook).name)}#{sheet_name}"
        return InputFiles(name, [ByteSource(workbook)], sheet_name)
    if not _WILDCARD.search(path):
        raise InputError(f"there is no file '{path}'")
    pattern = os.path.expanduser(path)  # noqa: PTH111  the shell does not expand `~` in quotes
    directory, _, prefix = _WILDCARD.split(pattern, maxsplit=1)[0].rpartition("/")
    root = Path(directory or ("/" if pattern.startswith("/") else "."))
    matches = [Path(match) for match in glob.iglob(pattern, recursive=True)]  # noqa: PTH207  Path.glob is relative
    return _list_parts(path, root, matches, prefix.rstrip("-_.= ") or root.resolve().name, encoding)


def _list_parts(path: str, root: Path, matches: list[Path], name: str, encoding: str) -> InputFiles:
    if any((root / log).is_dir() for log in _TRANSACTION_LOGS):
        raise InputError(
            f"'{root}' is a Delta Lake or Hudi table, whose files include deleted rows: export it"
        )
    files = {file for match in matches for file in (match.rglob("*") if match.is_dir() else [match])}
    part_names = [file.relative_to(root) for file in files if file.is_file() and file.stat().st_size]
    sources = []
    for part_name in sorted(filter(_is_data_file, part_names), key=_get_natural_key):
        with prefix_errors(str(part_name)):
            sources.append(ByteSource(str(root / part_name), encoding, str(part_name)))
    if not sources:
        raise InputError(f"there is no file with data in '{path}'")
    return InputFiles(_get_stream_name(name), sources)


def _is_data_file(path: Path) -> bool:
    is_metadata = any(name.startswith((".", "_", "~$")) and "=" not in name for name in path.parts)
    return not is_metadata and path.suffix != ".crc"


def _get_natural_key(path: Path) -> tuple[list[int | str], Path]:
    """Sorts `part-2` before `part-10`."""
    tokens = re.split(r"([0-9]+)", str(path))
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)], path


def _get_stream_name(file_name: str) -> str:
    stem, suffix = split_file_name("stdin" if file_name == "-" else file_name)
    return stem if suffix in SUFFIXES else stem + suffix
