"""Streams of events: generated from a spec, or read from a file."""

import re
from pathlib import Path

from streamgauge.streams.source import Source, SourceOptions, StreamInfo
lazy from streamgauge.streams.files import open_file
lazy from streamgauge.streams.synthetic import CATALOG, open_spec

__all__ = ["Source", "SourceOptions", "StreamInfo", "open"]


def open(source: str, options: SourceOptions | None = None) -> Source:
    """Open a stream of events.

    Parameters
    ----------
    source
        A spec such as `sea:minority=0.05`, a file, a directory of parts, a glob pattern, or `-` for
        standard input.
    options
        The label and time columns, the encoding, the row order and the seed.

    Returns
    -------
    Source
        Iterating over it yields Arrow record batches; its `info` has the features and classes.

    Raises
    ------
    InputError
        If a file cannot be read, or its rows are in a misleading order.
    SpecError
        If a spec is invalid.

    Examples
    --------
    >>> from streamgauge import streams
    >>> sum(len(block) for block in streams.open("sea:events=500"))
    500
    """
    options = options or SourceOptions()
    return open_file(source, options) if _is_path(source) else open_spec(source, options)


def _is_path(source: str) -> bool:
    name = source.partition(":")[0]
    if source == "-" or re.search(r"[./\\*?]", name) or Path(source).is_file():
        return True
    return Path(source).is_dir() and name.strip().lower() not in CATALOG.entries and bool(source)
