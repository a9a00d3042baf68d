"""The main loop of workers and producers, which recovers from the log after each retriable failure."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from threading import Event

from streamgauge_services.observability.prometheus import MetricsCollector
from streamgauge_services.observability.worker_metrics import WorkerMetrics
from streamgauge_services.runtime.log import (
    STALL_SECONDS,
    TOPICS,
    Log,
    PartitionOffsets,
    ProducerRecord,
    RetriableLogError,
    Writer,
)

MAX_BATCH_BYTES = 16 << 20
_MIN_BATCH_SECONDS, _MAX_BATCH_SECONDS = 0.25, 2.0  # processing time between commits, under load
_RETRY_SECONDS = 0.5
_PUBLISH_INTERVAL_SECONDS = 0.5

_logger = logging.getLogger(__name__)


class Runner[W: Writer](ABC):
    def __init__(self, log: Log, service: str, collector: MetricsCollector) -> None:
        self.service = service
        self.unready_reason: str | None = "starting"
        self._log = log
        self._collector = collector
        self._metrics = WorkerMetrics(service, TOPICS)
        self._heartbeat_time = time.monotonic()
        self._publish_time = self._commit_seconds = 0.0

    @property
    def is_alive(self) -> bool:
        return time.monotonic() - self._heartbeat_time < STALL_SECONDS

    @property
    def _batch_seconds(self) -> float:
        """Grows with the commit time, so that commits never dominate."""
        return min(max(_MIN_BATCH_SECONDS, 4 * self._commit_seconds), _MAX_BATCH_SECONDS)

    def run(self, stop: Event, upstream_done: Event | None = None) -> None:
        """Run until `stop` is set, or until `upstream_done` is set and the input is exhausted."""
        writer: W | None = None
        try:
            while not stop.is_set():
                self._heartbeat_time = time.monotonic()
                try:
                    if writer is None:
                        self._log.prepare()
                        writer = self._create_writer()
                    writer.init_transactions()
                    if not self._run_batch(writer, stop, bool(upstream_done and upstream_done.is_set())):
                        break
                except RetriableLogError as error:
                    _logger.warning("recovering from the last commit", extra={"cause": str(error)})
                    self.unready_reason = "recovering from a failure of the log"
                    self._metrics.counters["aborts_total"] += 1
                    self._discard_state()
                    stop.wait(_RETRY_SECONDS)
                if self._heartbeat_time - self._publish_time > _PUBLISH_INTERVAL_SECONDS:
                    self._publish_metrics()
            if writer is not None:
                self._commit_final_snapshot(writer)
        finally:
            self.unready_reason = "stopped"
            self._publish_metrics()
            if writer is not None:
                writer.close()

    @abstractmethod
    def _create_writer(self) -> W: ...

    @abstractmethod
    def _run_batch(self, writer: W, stop: Event, upstream_done: bool) -> bool:
        """Process and commit one batch, and return whether more may follow."""

    @abstractmethod
    def _discard_state(self) -> None:
        """Drop all in-memory state, which may reflect uncommitted work."""

    @abstractmethod
    def _commit_final_snapshot(self, writer: W) -> None: ...

    def _commit(
        self, writer: W, records: Sequence[ProducerRecord], offsets: Mapping[int, PartitionOffsets]
    ) -> None:
        start_time = time.monotonic()
        writer.commit(records, offsets)
        self._commit_seconds = time.monotonic() - start_time
        self._metrics.observe_seconds("commit_seconds", self._commit_seconds)
        self._metrics.output_counts.update(record.topic for record in records)

    def _publish_metrics(self) -> None:
        self._publish_time = time.monotonic()
        self._collector.publish_samples((self.service, None), {"worker": list(self._metrics.iter_samples())})
