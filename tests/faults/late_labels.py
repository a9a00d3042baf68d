"""Streams whose labels are records of their own, as a live producer writes them."""

import itertools
from contextlib import suppress

import numpy as np
import pyarrow as pa

from streamgauge.schema.blocks import TIME, create_event_block
from streamgauge_services.messages.events import encode_blocks
from streamgauge_services.runtime.log import LogError

LATE_LABEL_STREAMS = {
    "late-labels": {"wait": "5s"},
    "assumed-labels": {"wait": "5s", "assume_negative": "0"},
}


def write_late_labels(log, stop):
    """Write about 500 events a second to each of `LATE_LABEL_STREAMS`, until `stop` is set."""
    for block_index in itertools.count():
        if stop.wait(0.5):
            return
        with suppress(LogError):  # a broker is down; the reference run reads whatever was stored
            log.write(
                record
                for stream in LATE_LABEL_STREAMS
                for record in create_late_label_records(stream, block_index, 250, 25, 40)
            )


def create_late_label_records(stream, block_index, row_count, max_delay_blocks, gap_blocks):
    """Return a block of events 1 ms apart, then labels for a sample of older events and a few future ones.

    Event time jumps by a week after every `gap_blocks` blocks.
    """
    rng, start = np.random.default_rng(block_index), block_index * row_count
    seq = np.arange(start, start + row_count)
    times = 1_800_000_000_000_000 + 1_000 * seq + block_index // gap_blocks * 7 * 86_400_000_000
    events = create_event_block(
        {"x": pa.array(rng.normal(seq % 5 == 0)), "noise": pa.array(rng.random(row_count))},
        pa.nulls(row_count, pa.string()),
        ids=pa.array(seq).cast(pa.string()),
        times=pa.array(times, TIME),
    )
    labelled = rng.integers(max(0, start - max_delay_blocks * row_count), seq[-1] + 10, row_count // 2)
    labels = create_event_block(
        {},
        pa.array((labelled % 5 == 0).astype(int)).cast(pa.string()),
        ids=pa.array(labelled).cast(pa.string()),
        label_only=pa.repeat(True, len(labelled)),
    )
    return [*encode_blocks(stream, events), *encode_blocks(stream, labels)]
