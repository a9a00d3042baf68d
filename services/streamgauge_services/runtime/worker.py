"""Runs a `Processor` on each assigned partition, and commits outputs and offsets atomically."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from threading import Event

import numpy as np

from streamgauge_services.observability.prometheus import MetricsCollector
from streamgauge_services.observability.samples import MetricSample
from streamgauge_services.runtime.log import (
    GROUP_JOIN_HINT,
    HANGING_TRANSACTION_HINT,
    OPEN_TRANSACTION_SECONDS,
    GroupConsumer,
    Log,
    PartitionBatch,
    ProducerRecord,
    RetriableLogError,
)
from streamgauge_services.runtime.partition import Partition
from streamgauge_services.runtime.processor import Processor, Topic
from streamgauge_services.runtime.records import Records
from streamgauge_services.runtime.runner import MAX_BATCH_BYTES, Runner

_MIN_BATCH_BYTES = 16 << 10
_POLL_SECONDS = 0.05
_PAUSE_DELAY_SECONDS = 1.0  # pausing discards prefetched records, so a short backlog is processed unpolled
_LAG_INTERVAL_SECONDS = 2.0
_JOIN_WARNING_SECONDS = 30.0
_NOT_JOINED = f"has not joined its consumer group; {GROUP_JOIN_HINT}"
_HEALTH_PART = "\0health"  # cannot collide with a stream's name

_logger = logging.getLogger(__name__)


class Worker(Runner[GroupConsumer]):
    def __init__(
        self,
        log: Log,
        service: str,
        topic: Topic,
        create_processor: Callable[[int, int], Processor],
        collector: MetricsCollector,
        name: str | None = None,
        warm_up: Callable[[], None] = lambda: None,
    ) -> None:
        """`name` is unique among the service's workers; with None, this is its only worker.

        A named worker calls `warm_up` before it joins the group.
        """
        super().__init__(log, service, collector)
        self._topic = topic
        self._create_processor = create_processor
        self._name = name
        self._warm_up = warm_up
        self._partitions: dict[int, Partition] = {}
        self._assigned: frozenset[int] = frozenset()
        self._blocked: set[int] = set()
        self._batch_bytes = _MIN_BATCH_BYTES
        self._lag_time = 0.0
        self._is_connected = self._has_joined = False
        self._join_deadline: float | None = None

    @property
    def _is_recovered(self) -> bool:
        return all(partition.is_live for partition in self._partitions.values())

    def _create_writer(self) -> GroupConsumer:
        if self._name is not None:
            self._warm_up()
        return self._log.create_consumer(self.service, self._topic, self._name)

    def _run_batch(self, writer: GroupConsumer, stop: Event, upstream_done: bool) -> bool:
        batches = self._poll(writer, upstream_done)
        self._commit_partitions(writer, self._process(batches))
        for index in sorted(self._assigned - self._partitions.keys()):
            if stop.is_set():
                return False
            self.unready_reason = "recovering partitions"
            processor = self._create_processor(index, self._log.get_partition_count(self._topic))
            self._partitions[index] = Partition(
                self._log, writer, self._topic, index, processor, self._metrics
            )
        if time.monotonic() - self._lag_time > _LAG_INTERVAL_SECONDS:
            self._measure_lag()
        self.unready_reason = self._get_unready_reason()
        return not (upstream_done and self._is_recovered and not batches and self._is_drained())

    def _poll(self, consumer: GroupConsumer, upstream_done: bool) -> Mapping[int, PartitionBatch]:
        backlog_times = {index: p.fetch_time for index, p in self._partitions.items() if p.has_backlog}
        if backlog_times and time.monotonic() - max(backlog_times.values()) < _PAUSE_DELAY_SECONDS:
            return {}
        is_starting = self._name is None and not (self._partitions and self._is_recovered)
        timeout = _POLL_SECONDS / 10 if backlog_times or upstream_done or is_starting else _POLL_SECONDS
        self._assigned, lost, batches, self._has_joined = consumer.poll(
            timeout, self._batch_bytes, backlog_times.keys()
        )
        self._warn_if_not_joined()
        self._release_partitions(lost)
        # After an abort, the consumer is ahead of the committed offsets until recovery seeks back.
        return {index: batch for index, batch in batches.items() if index in self._partitions}

    def _get_unready_reason(self) -> str | None:
        if not self._is_connected:
            return "cannot reach the log"
        if not self._has_joined:
            return _NOT_JOINED
        if self._blocked:
            return f"an open transaction blocks partitions {sorted(self._blocked)}"
        return None if self._is_recovered else "recovering partitions"

    def _warn_if_not_joined(self) -> None:
        now = time.monotonic()
        if self._has_joined or self._join_deadline is None:
            self._join_deadline = now + _JOIN_WARNING_SECONDS
        elif now > self._join_deadline:
            _logger.warning(_NOT_JOINED)
            self._join_deadline = None

    def _process(self, batches: Mapping[int, PartitionBatch]) -> dict[int, list[ProducerRecord]]:
        """Return the output of each partition that has anything to commit."""
        start_time = time.monotonic()
        outputs = {index: self._partitions[index].process(batch) for index, batch in batches.items()}
        # Target a constant time per batch, so that a slow model still commits often.
        if size := sum(self._partitions[index].processed_bytes for index in batches):
            target = int(size * self._batch_seconds / max(time.monotonic() - start_time, 1e-6))
            limit = min(8 * max(size, self._batch_bytes), MAX_BATCH_BYTES)
            self._batch_bytes = max(_MIN_BATCH_BYTES, min(target, limit))
        outputs |= {index: p.process(None) for index, p in self._partitions.items() if index not in batches}
        return {index: out for index, out in outputs.items() if out or self._partitions[index].uncommitted}

    def _commit_partitions(
        self, consumer: GroupConsumer, outputs: Mapping[int, list[ProducerRecord]]
    ) -> None:
        """Every transaction includes offsets, because Kafka fences a previous owner only through them."""
        if not outputs:
            return
        records = [record for output in outputs.values() for record in output]
        self._commit(consumer, records, {index: self._partitions[index].offsets for index in outputs})
        now = time.time()
        for index in outputs:
            partition = self._partitions[index]
            inputs, partition.uncommitted = partition.uncommitted, Records()
            self._metrics.counters["records_in_total"] += len(inputs)
            latencies = now - np.asarray(inputs.timestamps) / 1000
            self._metrics.observe_seconds("latency_seconds", np.maximum(0, latencies))
            self._collector.publish_samples((self.service, index), partition.processor.collect_samples())

    def _measure_lag(self) -> None:
        """Publish the lag. The request also tests the connection to the log."""
        try:
            ranges = self._log.get_offset_ranges(self._topic)
            for index, partition in self._partitions.items():
                gauges = partition.measure_lag(ranges[index])
                self._collector.publish_samples((self.service, index), {_HEALTH_PART: gauges})
            self._find_blocked_partitions()
            self._is_connected = True
        except RetriableLogError as error:
            if self._is_connected:
                _logger.warning("cannot reach the log", extra={"cause": str(error)})
            self._is_connected = False
        gauge = MetricSample("partitions", {"service": self.service}, len(self._partitions))
        self._collector.publish_samples((self.service, None), {_HEALTH_PART: [gauge]})
        self._lag_time = time.monotonic()

    def _find_blocked_partitions(self) -> None:
        """A partition behind a long-running transaction would otherwise appear idle."""
        cutoff = time.monotonic() - OPEN_TRANSACTION_SECONDS
        stalled = {index: p.position for index, p in self._partitions.items() if p.progress_time < cutoff}
        stable_offsets = self._log.get_stable_offsets(self._topic) if stalled else []
        blocked = {index for index, position in stalled.items() if position >= stable_offsets[index]}
        for index in sorted(blocked - self._blocked):
            _logger.error(
                f"an open transaction has blocked this partition for over {OPEN_TRANSACTION_SECONDS} s; "
                + HANGING_TRANSACTION_HINT,
                extra={"topic": self._topic, "partition": index, "offset": stalled[index]},
            )
        self._blocked = blocked

    def _is_drained(self) -> bool:
        positions = {index: p.position for index, p in self._partitions.items() if not p.has_backlog}
        ranges = enumerate(self._log.get_offset_ranges(self._topic))
        return all(positions.get(index, -1) >= end for index, (_, end) in ranges)

    def _release_partitions(self, indexes: Iterable[int]) -> None:
        for index in indexes:
            if self._partitions.pop(index, None):
                self._collector.remove_samples((self.service, index))
                _logger.info("released", extra={"partition": index})

    def _discard_state(self) -> None:
        self._release_partitions(list(self._partitions))
        self._batch_bytes = _MIN_BATCH_BYTES

    def _commit_final_snapshot(self, writer: GroupConsumer) -> None:
        try:
            outputs = {
                index: p.snapshot(p.position, is_final=True)
                for index, p in self._partitions.items()
                if p.is_live
            }
            self._commit_partitions(writer, outputs)
        except RetriableLogError as error:
            _logger.warning("no final snapshot; the next start replays", extra={"cause": str(error)})
