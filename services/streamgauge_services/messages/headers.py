"""The headers that say what one of our own records holds."""

from collections.abc import Mapping

from streamgauge.errors import InputError

ARROW = b"application/vnd.apache.arrow.stream"
JSON = b"application/json"
ARRAYS = b"application/vnd.streamgauge.arrays"
VERSION = b"1"


def create_headers(kind: str, content_type: bytes) -> dict[str, bytes]:
    return {"content-type": content_type, "streamgauge-kind": kind.encode(), "streamgauge-version": VERSION}


def get_kind(record_headers: Mapping[str, bytes]) -> str | None:
    """None if the record does not say, as a plain event need not."""
    version = record_headers.get("streamgauge-version", VERSION)
    if version != VERSION:
        raise InputError(f"the record has format version {version!r:.20}, and this release reads {VERSION!r}")
    kind = record_headers.get("streamgauge-kind")
    return None if kind is None else kind.decode(errors="replace")
