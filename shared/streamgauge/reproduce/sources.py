"""Selects and opens a table's streams: the slides' scenarios, and data sets in a directory."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from streamgauge import streams
from streamgauge.errors import InputError, SpecError, suggest_name
from streamgauge.streams.source import Source, SourceOptions
from streamgauge.streams.synthetic import open_spec


def select_names(requested: Sequence[str], available: Sequence[str]) -> list[str]:
    """Return the `requested` names, or else all, in the order and spelling of `available`."""
    names = {name.casefold(): name for name in available}
    for name in requested:
        if name.casefold() not in names:
            raise SpecError(f"the table has no stream '{name}': {suggest_name(name, names.values())}")
    return [name for key, name in names.items() if not requested or key in map(str.casefold, requested)]


def open_scenario(name: str, event_count: int | None) -> Source:
    return open_spec(f"slides:{name},events={event_count or 'none'}")


def open_data_file(path: Path, is_published: bool) -> Source:
    """A published data set is read in file order, as in its paper, even if that looks sorted."""
    return streams.open(str(path), SourceOptions(keep_order=is_published))


def list_data_files(directory: Path) -> list[Path]:
    """List the files in `directory`, except hidden and Markdown files."""
    if not directory.is_dir():
        raise InputError(f"'{directory}' is not a directory")
    paths = sorted(path for path in directory.iterdir() if path.is_file() and path.suffix.lower() != ".md")
    return [path for path in paths if not path.name.startswith(".")]


def match_published_name(path: Path, names: Iterable[str]) -> str | None:
    """Return the name that is a prefix of the file name: `noaa_weather.csv` matches NOAA."""
    normalized_name = re.sub(r"[\W_]", "", path.name).casefold()
    return next((name for name in names if normalized_name.startswith(name.casefold())), None)
