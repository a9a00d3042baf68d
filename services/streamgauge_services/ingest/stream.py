"""Ingests one stream: its cursor, its counters, and the failures that stall it alone."""

import logging
import math
import time
from collections.abc import Iterator
from datetime import UTC, datetime

from streamgauge.errors import InputError, SpecError, StreamgaugeError
from streamgauge.serialization import State
from streamgauge_services.config.ingest import IngestConfig
from streamgauge_services.ingest.mapping import EVENT_SEPARATOR, MappedEvent, RecordMapper
from streamgauge_services.ingest.merger import EventTimeMerger, PartitionKey
from streamgauge_services.ingest.offsets import RETRY_SECONDS, OffsetTracker, TopicOffsets
from streamgauge_services.ingest.reader import FetchedBatch, Subscription
from streamgauge_services.ingest.retention import RetentionProbe
from streamgauge_services.messages.dead_letters import create_dead_letter
from streamgauge_services.observability.samples import MetricSample
from streamgauge_services.runtime.log import LogError
from streamgauge_services.runtime.processor import OutputRecord
from streamgauge_services.runtime.records import ConsumerRecord

_logger = logging.getLogger(__name__)

_LOGGED_COUNTS = {10**power for power in range(12)}  # a wrong path rejects every record
_ERROR_LOG_SECONDS = 60
_COUNTER_SERIES = {  # by stored key
    "read": "outside_records_total",
    "refused": "dead_letters_total",
    "ignored": "outside_ignored_records_total",
    "out_of_order": "outside_out_of_order_records_total",
    "deleted": "outside_deleted_offsets_total",
}


class _CursorError(LogError):
    """The stream cannot continue from its position, so a retry is pointless."""


class StreamIngester:
    """A topic that holds both scores and labels has the partition keys and counters of a scores topic."""

    def __init__(
        self,
        config: IngestConfig,
        mappers: list[RecordMapper],
        tracker: OffsetTracker,
        assumes_negative: bool,
    ) -> None:
        self.config = config
        self.merger = EventTimeMerger(config.lateness_microseconds)
        self.error: StreamgaugeError | None = None  # why the stream is stalled
        self._mappers, self._tracker, self._assumes_negative = mappers, tracker, assumes_negative
        self._topics = config.topics
        self._counters = {name: [0, 0] for name in _COUNTER_SERIES}  # scores, then labels
        self._offsets: list[
            TopicOffsets
        ] = []  # by topic; empty unless they are recent and the stream can run
        self._lags: dict[PartitionKey, int] = {}
        self._is_cursor_verified = False
        self._probe: RetentionProbe | None = None
        self._cutoff: int | None = None  # earlier scores may have lost their labels to retention
        self._initial_end_offsets: list[int] = []  # of the scores topic, by partition
        self._skipped_count = 0
        self._last_record_time = time.monotonic()
        self._retry_time = self._error_log_time = -math.inf

    def select_positions(self, max_buffered_bytes: int) -> dict[Subscription, int]:
        """The partitions to read next. While either topic is unavailable, neither is read."""
        self._update_offsets()
        stream, merger = self.config.stream, self.merger
        if self._offsets and not merger.partitions:
            self._start_stream()
        if not self._offsets:
            self._last_record_time = time.monotonic()
            return {}
        if self._probe:
            topic = self._topics[-1]
            return {Subscription(stream, topic, key): offset for key, offset in self._probe.positions.items()}
        self._update_lags()
        paused = merger.select_paused_partitions(self._lags, max_buffered_bytes)
        return {
            Subscription(stream, self._topics[key.is_labels], key.partition): position or 0
            for key, position in merger.get_positions().items()
            if key not in paused
        }

    def ingest_batch(self, subscription: Subscription, batch: FetchedBatch) -> Iterator[OutputRecord]:
        """Buffers the events of `batch`, and yields its dead letters."""
        if not self._offsets:
            return
        key = PartitionKey(subscription.topic != self._topics[0], subscription.partition)
        try:
            if self._probe:
                self._probe.add_batch(key.partition, batch)
                return
            yield from self._ingest_records(key, batch)
            if batch.end_offset is not None:
                self.merger.advance_position(key, batch.end_offset)
            if batch.log_start is not None:
                yield self._skip_deleted_offsets(key, batch.log_start)
        except (LogError, SpecError) as error:
            is_permanent = isinstance(error, _CursorError | SpecError)
            self._stall_stream(error, math.inf if is_permanent else RETRY_SECONDS)

    def release_events(self, max_buffered_bytes: int) -> list[OutputRecord]:
        merger, stream = self.merger, self.config.stream
        if self._offsets and not self._probe:
            self._update_lags()
            idle_time = int((time.monotonic() - self._last_record_time) * 1e6)
            events = merger.release_events(self._lags, idle_time, max_buffered_bytes)
        elif merger.buffered_bytes > max_buffered_bytes:
            # Without offsets the order is unknown, so the records are dropped from memory and read again.
            self.merger = EventTimeMerger(merger.lateness)
            self.merger.restore(merger.snapshot())
            return []
        else:
            return []
        if len(self._topics) == 1:
            events = [event for joined in events for event in joined.split(EVENT_SEPARATOR)]
        return [OutputRecord("events", stream, event, {}) for event in events]

    def _update_offsets(self) -> None:
        self._offsets = []
        if time.monotonic() < self._retry_time:
            return
        results = [self._tracker.get_offsets(topic) for topic in self._topics]
        offsets = [result for result in results if isinstance(result, TopicOffsets)]
        if error := next((result for result in results if isinstance(result, LogError)), None):
            self._stall_stream(error, 0)
        elif len(offsets) == len(results):
            self._offsets, self.error = offsets, None
            if not self._is_cursor_verified:
                self._verify_cursor()

    def _verify_cursor(self) -> None:
        self._is_cursor_verified = True
        for key, position in self.merger.get_positions().items():
            if position and position > self._offsets[key.is_labels].ends.get(key.partition, 0):
                self._stall_stream(self._create_truncation_error(key, position), math.inf)
                return

    def _stall_stream(self, error: StreamgaugeError, retry_seconds: float) -> None:
        now = time.monotonic()
        self.error, self._offsets, self._retry_time = error, [], now + retry_seconds
        if now - self._error_log_time > _ERROR_LOG_SECONDS or retry_seconds == math.inf:
            self._error_log_time = now
            _logger.error("a stream is stalled", extra={"stream": self.config.stream, "cause": str(error)})

    def _start_stream(self) -> None:
        """Sets the first positions; with `assume_negative`, only after the cutoff has been found."""
        is_latest = self.config.start == "latest"
        if self._assumes_negative and not is_latest:
            self._probe = self._probe or RetentionProbe(self._mappers[-1], self._offsets[-1])
            if self._probe.positions:
                return
            self._cutoff, self._probe = self._probe.estimate_cutoff(self.merger.lateness), None
            self._initial_end_offsets = [offset for _, offset in sorted(self._offsets[0].ends.items())]
        for index, offsets in enumerate(self._offsets):
            for partition, position in (offsets.ends if is_latest else offsets.starts).items():
                self.merger.add_partition(PartitionKey(bool(index), partition), position)

    def _update_lags(self) -> None:
        """Also adds new partitions, which are read from their beginning whatever `start` is."""
        self._lags, partitions = {}, self.merger.partitions
        for index, offsets in enumerate(self._offsets):
            for partition, end_offset in offsets.ends.items():
                key = PartitionKey(bool(index), partition)
                if key not in partitions or (position := partitions[key].position) is None:
                    self.merger.add_partition(key)
                    self.merger.advance_position(key, position := offsets.starts[partition])
                if end_offset > position:
                    self._lags[key] = end_offset - position

    def _ingest_records(self, key: PartitionKey, batch: FetchedBatch) -> Iterator[OutputRecord]:
        """A registry error leaves the position at the record that caused it."""
        merger, counters, index = self.merger, self._counters, key.is_labels
        map_record = self._mappers[index].map_record
        for record in batch.records:
            try:
                event, reason = map_record(record), None
            except InputError as error:
                event, reason = None, str(error)
            is_new = merger.advance_position(key, record.offset + 1)
            counters["read"][index] += is_new
            if reason is not None:
                if is_new:
                    yield self._reject_record(key, record, reason)
            elif event is None:
                counters["ignored"][index] += is_new
            elif self._cutoff is not None and self._is_before_cutoff(key, record.offset, event, self._cutoff):
                self._skipped_count += is_new
                if is_new and self._skipped_count == 1:
                    self._log_cutoff(self._cutoff)
            else:
                if event.time < merger.released_time:
                    counters["out_of_order"][index] += is_new
                merger.add_record(key, record.offset, event.time, event.event)
                self._last_record_time = time.monotonic()

    def _is_before_cutoff(self, key: PartitionKey, offset: int, event: MappedEvent, cutoff: int) -> bool:
        """A score written after the first start is kept, unless it is an old one repeated with its label."""
        if event.score_time is None or event.score_time >= cutoff:
            return False
        end_offsets = self._initial_end_offsets
        is_history = key.partition < len(end_offsets) and offset < end_offsets[key.partition]
        return is_history or EVENT_SEPARATOR in event.event

    def _log_cutoff(self, cutoff: int) -> None:
        fields = {
            "stream": self.config.stream,
            "before": datetime.fromtimestamp(cutoff / 1e6, UTC).isoformat(),
        }
        _logger.warning("skipping old scores, since retention may have deleted their labels", extra=fields)

    def _reject_record(self, key: PartitionKey, record: ConsumerRecord, reason: str) -> OutputRecord:
        stream, topic, counts = self.config.stream, self._topics[key.is_labels], self._counters["refused"]
        counts[key.is_labels] += 1
        if counts[key.is_labels] in _LOGGED_COUNTS:
            fields = {"stream": stream, "topic": topic, "so_far": counts[key.is_labels], "reason": reason}
            _logger.warning("an outside record was dead-lettered", extra=fields)
        return create_dead_letter(record, topic, key.partition, stream, reason)

    def _skip_deleted_offsets(self, key: PartitionKey, log_start: int) -> OutputRecord:
        """Stopping would not bring the records back, so it stops only if the results would be wrong."""
        topic, position = self._topics[key.is_labels], self.merger.partitions[key].position or 0
        if position >= log_start:
            raise self._create_truncation_error(key, position)
        reason = f"offsets {position} to {log_start - 1} were deleted before the monitor had ingested them"
        if self._assumes_negative and topic == self._topics[-1] and not self.config.accept_deleted_labels:
            raise _CursorError(
                f"in partition {key.partition} of {topic}, {reason}, and assume_negative would count their "
                "events as negative; set 'accept_deleted_labels: true' under outside to continue, or use "
                "another stream name to start again"
            )
        self.merger.advance_position(key, log_start)
        self._counters["deleted"][key.is_labels] += log_start - position
        _logger.error(
            reason, extra={"stream": self.config.stream, "topic": topic, "partition": key.partition}
        )
        return self._reject_record(key, ConsumerRecord(position, None, None, {}, 0), reason)

    def _create_truncation_error(self, key: PartitionKey, position: int) -> _CursorError:
        return _CursorError(
            f"partition {key.partition} of {self._topics[key.is_labels]} no longer has offset {position}, so "
            "it was recreated or truncated; to start again, use another stream name, folder or prefix"
        )

    def get_identity(self) -> list[list[str]]:
        """The cursor is valid only for these topics and time paths."""
        return [[topic.topic, topic.time] for topic in (self.config.scores, self.config.labels)]

    def snapshot(self) -> State:
        return {
            "identity": self.get_identity(),
            "merge": self.merger.snapshot(),
            "cutoff": self._cutoff,
            "initial_end_offsets": self._initial_end_offsets,
            "skipped": self._skipped_count,
            **{key: list(counts) for key, counts in self._counters.items()},
        }

    def restore(self, state: State) -> None:
        if not state["merge"]["lanes"]:  # it never started, so a misspelt topic may be corrected
            return
        if state["identity"] != self.get_identity():
            raise SpecError(
                f"'{self.config.stream}' was ingested from the topics and time paths {state['identity']}; "
                "to read others, use another stream name, folder or prefix"
            )
        self.merger.restore(state["merge"])
        self._cutoff, self._initial_end_offsets = state["cutoff"], state["initial_end_offsets"]
        self._skipped_count, self._counters = state["skipped"], {key: state[key] for key in _COUNTER_SERIES}

    def collect_samples(self) -> Iterator[MetricSample]:
        labels = {"stream": self.config.stream}
        yield MetricSample("outside_buffered_records", labels, self.merger.buffered_count)
        yield MetricSample("outside_stalled", labels, int(self.error is not None))
        if self._skipped_count:
            yield MetricSample(
                "skipped_records_total", labels | {"reason": "labels_deleted"}, self._skipped_count
            )
        for index, topic in enumerate(self._topics):
            values = {series: self._counters[key][index] for key, series in _COUNTER_SERIES.items()}
            if not self.error:
                lags = (lag for key, lag in self._lags.items() if key.is_labels == index)
                values["outside_lag_records"] = sum(lags)
            for series, value in values.items():
                yield MetricSample(series, labels | {"topic": topic}, value)


def migrate_cursor(state: State) -> State:
    """Converts the cursor of format 1."""
    counters = {key: [0, 0] for key in _COUNTER_SERIES}
    retention: State = {"cutoff": None, "initial_end_offsets": [], "skipped": 0}
    return counters | retention | state | {"merge": state["merge"] | {"sort_times": []}}
