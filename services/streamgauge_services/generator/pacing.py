"""When a replay's events are due. The clock decides only when they are written, never what they are."""

import time
from typing import Protocol

import numpy as np
import pyarrow as pa

from streamgauge_services.config.sources import ReplayConfig

TICK_SECONDS = 0.1


class RateLimiter(Protocol):
    def count_due_rows(self, block: pa.RecordBatch) -> int:
        """How many of these events to write now."""


def create_rate_limiter(config: ReplayConfig) -> RateLimiter:
    if config.rate:
        return _FixedRateLimiter(config.rate)
    return _EventTimeLimiter(config.speed) if config.speed else _NoLimiter()


class _NoLimiter:
    def count_due_rows(self, block: pa.RecordBatch) -> int:
        return len(block)


class _FixedRateLimiter:
    def __init__(self, rate: float) -> None:
        self.rate = rate
        self.sent_until: float | None = None

    def count_due_rows(self, block: pa.RecordBatch) -> int:
        now = time.monotonic()
        if self.sent_until is None:
            self.sent_until = now
        # An outage is not made up for with a burst.
        self.sent_until = max(self.sent_until, now - 1.0 - 1.0 / self.rate)
        unsent_seconds = now - self.sent_until
        due_count = min(len(block), int(unsent_seconds * self.rate))
        if unsent_seconds < TICK_SECONDS and due_count < len(block):
            return 0
        self.sent_until += due_count / self.rate
        return due_count


class _EventTimeLimiter:
    def __init__(self, speed: float) -> None:
        self.speed = speed
        self.origin: tuple[float, int] | None = None

    def count_due_rows(self, block: pa.RecordBatch) -> int:
        """An event with no time, or one out of order, goes with the event before it."""
        earliest = np.iinfo(np.int64).min
        times = np.maximum.accumulate(block["time"].view(pa.int64()).fill_null(earliest).to_numpy())
        if self.origin is None and times[-1] > earliest:
            self.origin = time.monotonic(), int(times[times > earliest][0])
        if self.origin is None:
            return len(block)
        start_seconds, first_time = self.origin
        elapsed = (time.monotonic() - start_seconds) // TICK_SECONDS * TICK_SECONDS
        return int(np.searchsorted(times, first_time + elapsed * self.speed * 1e6, side="right"))
