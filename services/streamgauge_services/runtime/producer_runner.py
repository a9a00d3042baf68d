"""Runs a `Producer`. It has no input to replay, so its snapshot is committed with every batch."""

import logging
import time
from collections.abc import Callable
from threading import Event

from streamgauge_services.observability.prometheus import MetricsCollector
from streamgauge_services.runtime.log import Log, ProducerRecord, Writer
from streamgauge_services.runtime.processor import Producer
from streamgauge_services.runtime.runner import MAX_BATCH_BYTES, Runner
from streamgauge_services.runtime.snapshots import SnapshotStore

_STATE_PARTITION = 0
_IDLE_SECONDS = 0.01
_CONGESTION_WARNING_SECONDS = 120
_IDLE_SNAPSHOT_SECONDS = 1.0  # a producer's state can change while it writes nothing

_logger = logging.getLogger(__name__)


class ProducerRunner(Runner[Writer]):
    def __init__(
        self, log: Log, service: str, create_producer: Callable[[], Producer], collector: MetricsCollector
    ) -> None:
        super().__init__(log, service, collector)
        self._create_producer = create_producer
        self._recovered: tuple[Producer, SnapshotStore] | None = None
        self._snapshot_time = 0.0
        self._warning_deadline = time.monotonic() + _CONGESTION_WARNING_SECONDS

    def _create_writer(self) -> Writer:
        return self._log.create_writer(self.service)

    def _run_batch(self, writer: Writer, stop: Event, upstream_done: bool) -> bool:
        producer, snapshots = self._recovered = self._recovered or self._recover_producer()
        self.unready_reason = None
        records, has_ended = ([], False) if self._check_congestion() else self._collect_batch(producer)
        if records or has_ended or time.monotonic() - self._snapshot_time > _IDLE_SNAPSHOT_SECONDS:
            self._snapshot_time = time.monotonic()
            changes = snapshots.encode_changes(producer.snapshot())
            if records or changes:
                self._metrics.observe_seconds("snapshot_seconds", time.monotonic() - self._snapshot_time)
                self._commit(writer, [*records, *changes, snapshots.encode_manifest(0)], {})
            self._collector.publish_samples((self.service, _STATE_PARTITION), producer.collect_samples())
        else:
            stop.wait(_IDLE_SECONDS)
        return not has_ended

    def _check_congestion(self) -> bool:
        is_congested, now = self._log.is_congested(), time.monotonic()
        if is_congested and now > self._warning_deadline:
            _logger.warning("waiting for the classifier and metrics services to catch up; are they running?")
        if not is_congested or now > self._warning_deadline:
            self._warning_deadline = now + _CONGESTION_WARNING_SECONDS
        return is_congested

    def _collect_batch(self, producer: Producer) -> tuple[list[ProducerRecord], bool]:
        """Return one batch of records, and whether the producer has ended."""
        records: list[ProducerRecord] = []
        size, deadline = 0, time.monotonic() + self._batch_seconds
        while size < MAX_BATCH_BYTES // 2 and time.monotonic() < deadline:
            if not (produced := producer.produce_records()):
                return records, produced is None
            origin_time = time.time_ns() // 1_000_000
            records += [self._log.route_record(record, origin_time) for record in produced]
            size += sum(len(record.value) for record in produced)
        return records, False

    def _recover_producer(self) -> tuple[Producer, SnapshotStore]:
        start_time = time.monotonic()
        snapshots = SnapshotStore(self._log, self.service, _STATE_PARTITION)
        snapshot = snapshots.load()
        producer = self._create_producer()
        if snapshot:
            producer.restore(snapshot.parts)
            self._metrics.counters["restores_total"] += 1
            self._metrics.observe_seconds("restore_seconds", seconds := time.monotonic() - start_time)
            _logger.info("recovered", extra={"seconds": round(seconds, 3)})
        return producer, snapshots

    def _discard_state(self) -> None:
        self._recovered = None
        self._collector.remove_samples((self.service, _STATE_PARTITION))

    def _commit_final_snapshot(self, writer: Writer) -> None:
        """Every batch was committed with its snapshot."""
