"""Any record of any topic as plain objects, for a person to read."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from streamgauge.errors import InputError
from streamgauge.schema import ipc
from streamgauge_services.messages.headers import ARRAYS, ARROW
from streamgauge_services.runtime.processor import Topic
from streamgauge_services.runtime.records import ConsumerRecord

MAX_SHOWN_BYTES = 1_000


def decode_for_display(topic: Topic, record: ConsumerRecord) -> Iterator[dict[str, Any]]:
    key, value = (record.key or b"").decode(errors="replace"), record.value or b""
    content_type, metadata = record.headers.get("content-type"), {"stream": key}
    if kind := record.headers.get("streamgauge-kind"):
        metadata["kind"] = kind.decode(errors="replace")
    if topic in ("state", "blobs"):
        yield {"offset": record.offset, "key": key, "bytes": len(value)}
    elif content_type == ARRAYS:
        yield metadata | {"bytes": len(value)}
    else:
        try:
            rows = ipc.from_bytes(value).to_pylist() if content_type == ARROW else [json.loads(value)]
            yield from [metadata | row for row in rows]
        except InputError, ValueError, TypeError, RecursionError, OverflowError, pa.ArrowException:
            yield metadata | {
                "offset": record.offset,
                "unreadable": value[:MAX_SHOWN_BYTES].decode(errors="replace"),
            }
