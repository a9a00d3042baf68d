"""The dead-letters topic: each refused record, with the reason and the position of the original."""

import base64

import numpy as np

from streamgauge.schema import ipc
from streamgauge.schema.messages import Rejection
from streamgauge_services.messages.events import encode_row
from streamgauge_services.messages.headers import ARROW
from streamgauge_services.messages.results import encode_json
from streamgauge_services.runtime.processor import OutputRecord
from streamgauge_services.runtime.records import ConsumerRecord

# Escaping can make JSON six times longer, and the letter must itself fit in a record.
MAX_COPIED_BYTES = 150_000


def create_dead_letter(
    record: ConsumerRecord, topic: str, partition: int, stream: str | None, reason: str, **extra: object
) -> OutputRecord:
    value = record.value or b""
    copied = value[:MAX_COPIED_BYTES]
    text = copied.decode(errors="replace")
    is_text = record.headers.get("content-type") != ARROW and text.encode() == copied
    letter = {
        "stream": stream,
        "reason": reason[:2_000].encode(errors="replace").decode(),  # it may quote half of a surrogate pair
        "topic": topic,
        "partition": partition,
        "offset": record.offset,
        "value" if is_text else "value_base64": text if is_text else base64.b64encode(copied).decode(),
        "truncated": len(copied) < len(value),
    }
    return encode_json("dead-letters", stream or "", "dead-letter", letter | extra)


def create_row_letters(rejection: Rejection, partition: int, stream: str) -> list[tuple[int, OutputRecord]]:
    """One letter for each input record, with its offset. It holds the rows, as the record is not kept."""
    messages, cause, reason = rejection
    offsets = np.full(len(messages), -1) if messages.offsets is None else messages.offsets
    letters = []
    for offset, start, row_count in zip(
        *np.unique(offsets, return_index=True, return_counts=True), strict=True
    ):
        rows = messages.block.slice(start, row_count)
        value = encode_row(stream, rows) if row_count == 1 else None
        record = ConsumerRecord(
            int(offset), None, value or ipc.to_bytes(rows), {} if value else {"content-type": ARROW}, 0
        )
        letter = create_dead_letter(
            record, "events", partition, stream, reason, cause=cause, rows=int(row_count)
        )
        letters.append((record.offset, letter))
    return letters
