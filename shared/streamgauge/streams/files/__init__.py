"""Files as streams: `formats` yields raw columns, `inference` types them, and `source` builds events."""

from streamgauge.streams.files.source import open_file

__all__ = ["open_file"]
