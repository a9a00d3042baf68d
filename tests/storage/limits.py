"""Lowers the storage thresholds, so that a few hundred events need files, blobs and deferred releases."""

from contextlib import contextmanager

import pytest

from streamgauge.evaluation.scoring.label_join import joiner
from streamgauge.storage import allocation, ring_buffer, ring_snapshot


@contextmanager
def lower_storage_limits(segment_bytes=1_000, release_rows=7, delta_rows=5):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(allocation, "MAX_HEAP_BYTES", 1_000)
        patch.setattr(ring_buffer, "_MIN_SHRINK_CAPACITY", 64)
        patch.setattr(ring_snapshot, "SEGMENT_BYTES", segment_bytes)
        patch.setattr(ring_snapshot, "DELTA_ROWS", delta_rows)
        patch.setattr(joiner, "MAX_RELEASE_ROWS", release_rows)
        yield patch
