"""One processor on one input partition: its recovery, position and snapshot schedule."""

import logging
import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator

import numpy as np

from streamgauge.serialization import State
from streamgauge_services.observability.samples import MetricSample
from streamgauge_services.observability.worker_metrics import WorkerMetrics
from streamgauge_services.runtime.blobs import INDEX_PART, BlobStore
from streamgauge_services.runtime.log import (
    RECORD_OVERHEAD_BYTES,
    GroupConsumer,
    Log,
    OffsetRange,
    PartitionBatch,
    PartitionOffsets,
    ProducerRecord,
)
from streamgauge_services.runtime.processor import LargeStateProcessor, Processor, Topic
from streamgauge_services.runtime.records import Records
from streamgauge_services.runtime.snapshots import RecoveryError, Snapshot, SnapshotStore

REPLAY_SECONDS = 5.0  # a snapshot is due after this much processing time,
REPLAY_BYTES = 64 << 20  # or this much input,
SNAPSHOT_COST_RATIO = 20  # or this multiple of its own time or size, if that is more;
MAX_SNAPSHOT_AGE_SECONDS = 300.0  # and always at this age, so that retention cannot overtake it
BLOB_TRANSACTION_BYTES = 16 << 20
BLOB_LOAD_SECONDS = 0.25  # of loading blobs, before the worker serves its other partitions

_logger = logging.getLogger(__name__)


class Partition:
    """Loads the last snapshot, replays to the committed offset with no output, and then goes live."""

    def __init__(
        self,
        log: Log,
        consumer: GroupConsumer,
        topic: Topic,
        index: int,
        processor: Processor,
        metrics: WorkerMetrics,
    ) -> None:
        self.processor = processor
        self.is_live = False
        self.uncommitted = Records()
        self._log, self._consumer, self._index, self._metrics = log, consumer, index, metrics
        self._large_processor = processor if isinstance(processor, LargeStateProcessor) else None
        self._snapshots = SnapshotStore(log, metrics.service, index)
        self._snapshot_time = self._start_time = self.fetch_time = self.progress_time = time.monotonic()
        self._has_snapshot = False
        self._snapshot_seconds = self._replay_seconds = 0.0
        self._replay_bytes = self._log_start = self.processed_bytes = 0

        # Order matters: once the offset is stable, no transaction of the previous owner can commit.
        committed = consumer.get_committed_offset(index)
        snapshot = self._snapshots.load()
        self.position, self._replay_end = self._get_replay_range(
            committed, snapshot, log.get_offset_ranges(topic)[index]
        )
        self._snapshot_offset = self._observed_position = self.position
        self._backlog = PartitionBatch(Records(), self.position, 0)
        self._is_restored = snapshot is not None
        self._has_committed = snapshot is not None
        parts = dict(snapshot.parts) if snapshot else {}
        self._blobs = BlobStore(log, metrics.service, index, parts.pop(INDEX_PART, None))
        self._unloaded_blobs: Iterator[tuple[str, State] | None] | None = None
        if snapshot:
            processor.restore(parts)
            metrics.counters["restores_total"] += 1
            if self._large_processor:
                self._unloaded_blobs = self._blobs.load()
                self._load_blobs()
        consumer.seek(index, self.position)

    @property
    def offsets(self) -> PartitionOffsets:
        return PartitionOffsets(self.position, self._snapshot_offset)

    @property
    def has_backlog(self) -> bool:
        """Whether blobs, deferred work or fetched records must be processed before any new record."""
        return bool(self._backlog.records or self._unloaded_blobs or self._has_deferred_work)

    @property
    def _has_deferred_work(self) -> bool:
        return self._large_processor is not None and self._large_processor.has_deferred_work

    def process(self, batch: PartitionBatch | None) -> list[ProducerRecord]:
        """Process a prefix of `batch`, or else of the backlog, and return the records to commit."""
        if batch:
            assert not self.has_backlog, "a partition with a backlog must be paused"
            self._backlog, self.fetch_time = batch, time.monotonic()
        self.processed_bytes = 0
        if self._unloaded_blobs:
            self._load_blobs()
            return []
        committed = max(self.position, self._replay_end)
        if self._large_processor and self._has_deferred_work:
            return self._process_deferred(self._large_processor)
        outputs: list[ProducerRecord] = []
        if not self.is_live:
            if replayed := self._take_records(bisect_left(self._backlog.records.offsets, self._replay_end)):
                self.processor.process(replayed)
                self._metrics.counters["replayed_records_total"] += len(replayed)
                # Deferred work is committed with a snapshot, so the output of this work is in the log.
                while self._large_processor and self._has_deferred_work:
                    self._large_processor.process_deferred()
            if self.position < self._replay_end:
                return []
            outputs += self._finish_recovery()
        if (
            records := Records()
            if self._has_deferred_work
            else self._take_records(len(self._backlog.records))
        ):
            start_time = time.monotonic()
            origin_time = int(np.min(records.timestamps))
            outputs += [self._log.route_record(out, origin_time) for out in self.processor.process(records)]
            self._replay_seconds += time.monotonic() - start_time
        self.uncommitted = records
        return outputs + self.snapshot(committed) if self._is_snapshot_due() else outputs

    def snapshot(self, committed: int, is_final: bool = False) -> list[ProducerRecord]:
        """Return the snapshot's records. Blobs may be committed first, with the input offset `committed`."""
        start_time = time.monotonic()
        parts = self.processor.snapshot()
        changes = self._snapshots.encode_changes(parts)
        self._snapshot_seconds = time.monotonic() - start_time  # a blob's cost is independent of the schedule
        changes += self._write_blobs(parts, committed)
        changes += self._snapshots.encode_changes(self._blobs.snapshot()) + self._blobs.encode_tombstones()
        self._snapshot_time = time.monotonic()
        self._snapshot_offset, self._has_snapshot, self._has_committed = self.position, self.is_live, True
        self._replay_seconds, self._replay_bytes = 0.0, 0
        self._metrics.observe_seconds("snapshot_seconds", self._snapshot_time - start_time)
        return [*changes, self._snapshots.encode_manifest(self.position, is_final)]

    def measure_lag(self, retained: OffsetRange) -> list[MetricSample]:
        """Update `progress_time`, when the position last changed or was at the end, and return the gauges."""
        self._log_start = retained.start
        if self.position != self._observed_position or self.position >= retained.end or self.has_backlog:
            self._observed_position, self.progress_time = self.position, time.monotonic()
        labels = {"service": self._metrics.service, "partition": str(self._index)}
        return [
            MetricSample("lag_records", labels, max(0, retained.end - self.position)),
            MetricSample("replay_margin_records", labels, self._snapshot_offset - retained.start),
            MetricSample("snapshot_age_seconds", labels, self._snapshot_time),
            MetricSample("snapshot_bytes", labels, self._snapshots.size + self._blobs.size),
        ]

    def _load_blobs(self) -> None:
        assert self._large_processor is not None
        deadline = time.monotonic() + BLOB_LOAD_SECONDS
        for blob in self._unloaded_blobs or ():
            if blob:
                self._large_processor.restore_blob(*blob)
            if time.monotonic() > deadline:
                return
        self._unloaded_blobs = None

    def _write_blobs(self, parts: Iterable[str], committed: int) -> list[ProducerRecord]:
        """Commit new blobs in bounded transactions, and return the remainder."""
        if self._large_processor is None:
            return []
        records: list[ProducerRecord] = []
        for chunks in self._blobs.encode_new_blobs({p: self._large_processor.list_blobs(p) for p in parts}):
            records += chunks
            # An offset that is committed before the first snapshot would make recovery impossible.
            if self._has_committed and sum(len(r.value or b"") for r in records) >= BLOB_TRANSACTION_BYTES:
                offsets = PartitionOffsets(committed, self._snapshot_offset)
                self._consumer.commit(records, {self._index: offsets})
                self._metrics.output_counts["blobs"] += len(records)
                records = []
        return records

    def _process_deferred(self, processor: LargeStateProcessor) -> list[ProducerRecord]:
        outputs = [self._log.route_record(record) for record in processor.process_deferred()]
        return outputs + self.snapshot(self.position)

    def _take_records(self, count: int) -> Records:
        """Remove up to `count` records from the backlog, as `limit_batch` allows, and advance past them."""
        records, end, value_bytes = self._backlog
        if count:
            count = max(1, min(count, getattr(self.processor, "limit_batch", len)(records[:count])))
        prefix, rest = records[:count], records[count:]
        prefix_bytes = sum(map(len, filter(None, prefix.values))) if rest else value_bytes
        self._backlog = PartitionBatch(rest, end, value_bytes - prefix_bytes)
        self.position = rest.offsets[0] if rest else end
        self._replay_bytes += prefix_bytes
        self.processed_bytes += prefix_bytes + RECORD_OVERHEAD_BYTES * count
        return prefix

    def _finish_recovery(self) -> list[ProducerRecord]:
        self.is_live = True
        seconds = time.monotonic() - self._start_time
        if self._is_restored:
            self._metrics.observe_seconds("restore_seconds", seconds)
        fields = {"partition": self._index, "offset": self._replay_end, "seconds": round(seconds, 3)}
        _logger.info("recovered" if self._is_restored else "started", extra=fields)
        return [self._log.route_record(record) for record in self.processor.finish_recovery()]

    def _is_snapshot_due(self) -> bool:
        return (
            not self._has_snapshot  # the settings may have changed, and a replay must use the new ones
            or getattr(self.processor, "needs_snapshot", False)
            or self._has_deferred_work
            or time.monotonic() - self._snapshot_time >= MAX_SNAPSHOT_AGE_SECONDS
            or self._snapshot_offset < self._log_start <= self.position  # retention has overtaken it
            or self._replay_seconds >= max(REPLAY_SECONDS, SNAPSHOT_COST_RATIO * self._snapshot_seconds)
            or (
                self._replay_bytes >= REPLAY_BYTES
                and self._replay_bytes >= SNAPSHOT_COST_RATIO * self._snapshots.size
            )
        )

    def _get_replay_range(
        self, committed: int | None, snapshot: Snapshot | None, retained: OffsetRange
    ) -> tuple[int, int]:
        if snapshot is None and committed is None:
            return retained.start, retained.start
        if snapshot and snapshot.is_final and committed is None:  # the offsets expired after a clean stop
            committed = snapshot.offset
        if snapshot is None:
            cause = f"it has committed offset {committed}, but the state topic holds no snapshot"
        elif committed is None:
            cause = "it has a snapshot, but its committed offset has expired or was deleted"
        elif committed < snapshot.offset:
            cause = f"its committed offset was moved back to {committed}, before snapshot {snapshot.offset}"
        elif snapshot.offset < retained.start:
            cause = (
                f"its snapshot needs the input from offset {snapshot.offset}, "
                f"but retention has deleted everything below {retained.start}"
            )
        elif committed > retained.end:
            cause = f"it has committed offset {committed}, but its input now ends at {retained.end}"
        else:
            return snapshot.offset, committed
        raise RecoveryError(self._metrics.service, self._index, cause)
