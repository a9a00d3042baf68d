"""Helpers for the tests of files."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from streamgauge import streams


def open_path(path, **options):
    return streams.open(str(path), streams.SourceOptions(**options))


def read_events(source):
    return [event for block in source for event in block.to_pylist()]


def read_rows(source):
    """Each event as its feature values followed by its label."""
    return [(*event["features"].values(), event["label"]) for event in read_events(source)]


def write_input(directory, content, name="data.csv"):
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@contextmanager
def create_temporary_directory():
    """A directory for one example of a property test."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def write_columns(tmp_path, **columns):
    """A file of these columns. Unless `y` is given, it ends with a label."""
    length = len(next(iter(columns.values())))
    columns.setdefault("y", [row % 2 for row in range(length)])
    lines = [columns, *zip(*columns.values(), strict=True)]
    return write_input(tmp_path, "".join(",".join(f'"{cell}"' for cell in line) + "\n" for line in lines))
