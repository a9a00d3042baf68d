"""Runs a stream's models over events and late labels, keeping the events that wait in between."""

from collections.abc import Callable, Container, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamgauge.arrays import Bools, Flags, Floats, Ints, pad_columns
from streamgauge.evaluation.records import DataAlert, Evaluated, Scored, Scores
from streamgauge.evaluation.scoring.label_join import matching
from streamgauge.evaluation.scoring.label_join.matching import COUNTERS, ENTRY, SIGNAL
from streamgauge.evaluation.scoring.label_join.packed_strings import pack_strings, unpack_strings
from streamgauge.evaluation.scoring.models import parse_external
from streamgauge.evaluation.settings import Settings, parse_duration
from streamgauge.learners.base import BOTH, LEARN, SCORE
from streamgauge.schema.attributes import Attributes, is_attribute_key
from streamgauge.schema.batch import NO_LABEL, EncodedBatch
from streamgauge.schema.blocks import NO_TIME, TIME, format_time
from streamgauge.schema.messages import to_microseconds
from streamgauge.serialization import Blobs, State
from streamgauge.storage.ring_buffer import ColumnRingBuffer
from streamgauge.storage.ring_snapshot import RingSnapshotter

# A gap in event time or the end of a stream releases events in chunks of this many rows or feature values.
MAX_RELEASE_ROWS, MAX_RELEASE_VALUES = 1 << 17, 1 << 22
_ACTIONS_PER_ROW = 3  # steady traffic needs 2: one event is scored, and one is released
_SCAN_ROWS = 1 << 16
_MAX_FLOAT32 = float(np.finfo(np.float32).max)

# Takes X, y, the actions, and the external scores of the rows that are scored.
type RunModels = Callable[[Floats, Ints, Flags, dict[str, Floats]], dict[str, Scores]]

_SIGNAL_MESSAGES = {
    matching.NO_MATCHES: (
        "no label matches an event: {count:,} labels in a row had an id that no waiting event has. "
        "Check that events and labels spell their ids alike, and that `wait` is long enough"
    ),
    matching.MATCHES_RESUMED: "labels match events again",
    matching.ID_REUSED: "a new event has the id of one that is still waiting; a label goes to the newer",
}


class JoinResult(NamedTuple):
    scored: Scored | None
    evaluated: Evaluated | None
    X: Floats  # of the evaluated rows
    alerts: Iterable[DataAlert] = ()
    remainder: EncodedBatch | None = None  # the rows that must be processed after `start_chunk`


class JoinCounters(NamedTuple):
    """Every accepted event is matched, pending, expired, assumed or evicted. Stored by position."""

    events: int
    matched: int
    pending: int
    expired: int
    assumed: int
    evicted: int
    duplicate_events: int
    early_labels: int
    waiting_labels: int
    duplicate_labels: int
    unmatched_labels: int
    late_labels: int
    delay_events: int  # summed over `late_labels`
    timed_labels: int
    delay_milliseconds: int  # summed over `timed_labels`


class LabelJoiner:
    def __init__(self, settings: Settings) -> None:
        self.compares_content = True  # else every event with a known id is a duplicate
        self._buffer = ColumnRingBuffer()
        self._snapshotter = RingSnapshotter(mutable_column="entries", transient_column="X")
        self._first_pending = 0  # no earlier position is pending
        self._chunk_actions = 0  # planned since `start_chunk`, in excess of `_ACTIONS_PER_ROW`
        self._buckets = np.zeros(0, np.int64)
        self._counters = np.zeros(1, COUNTERS)
        self._counters["clock"] = NO_TIME
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        """Events that are already waiting follow the new settings too."""
        delay = parse_duration(settings.label_delay, "label_delay")
        self.wait = delay if delay.length else parse_duration(settings.wait, "wait")
        self._assume_negative = settings.assume_negative is not None
        self._in_order = self._assume_negative or delay.length > 0
        self._max_entries = settings.max_pending or 2**62
        self._has_learner = any(parse_external(spec) is None for spec in settings.models)

    @property
    def counters(self) -> JoinCounters:
        return JoinCounters._make(self._counters[list(JoinCounters._fields)].item())

    @property
    def event_count(self) -> int:
        return int(self._counters["events"][0])

    @property
    def clock(self) -> int:
        return int(self._counters["clock"][0])

    @property
    def entry_count(self) -> int:
        """The events and labels whose wait has not ended, whether or not they are matched."""
        return len(self._positions)

    @property
    def _positions(self) -> range:
        return range(self._counters["head"].item(), self._counters["tail"].item())

    def process(self, batch: EncodedBatch, run_models: RunModels) -> JoinResult:
        if self._positions or self._in_order or not batch.is_event.all() or batch.labels.min() == NO_LABEL:
            return self._join_batch(batch, run_models, is_final=False)
        seq = np.arange(len(batch)) + self.event_count
        models = run_models(batch.X, batch.labels, np.full(len(batch), BOTH, np.uint8), batch.external_scores)
        self._counters["events"] += len(batch)
        self._counters["matched"] += len(batch)
        if batch.times is not None:
            clocks = to_microseconds(batch.times, len(batch)) if batch.clock is None else batch.clock
            self._counters["clock"] = max(self.clock, clocks.max())
        evaluated = Evaluated(
            seq=seq,
            labels=batch.labels,
            models=models,
            ids=batch.ids,
            times=batch.times,
            attributes=batch.attributes,
        )
        return JoinResult(None, evaluated, batch.X)

    def finish(self, empty: EncodedBatch, run_models: RunModels) -> JoinResult:
        """The stream is over: delayed labels arrive, but nothing is assumed of an unfinished wait.

        Repeat it, after `start_chunk`, until `entry_count` is 0.
        """
        if not self._positions:
            return JoinResult(None, None, empty.X)
        return self._join_batch(empty, run_models, is_final=True)

    def start_chunk(self) -> None:
        """Allow `MAX_RELEASE_ROWS` further releases, once the caller has disposed of the previous output."""
        self._chunk_actions = 0

    def retain_models(self, models: Container[str]) -> None:
        """Drop the stored predictions of any other model."""
        for column in list(self._buffer.columns):
            if (model := column.partition(" ")[2]) and model not in models:
                del self._buffer.columns[column]

    def drop_attributes(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._buffer.columns.pop(key, None)

    def _join_batch(self, batch: EncodedBatch, run_models: RunModels, is_final: bool) -> JoinResult:
        buffer, row_count = self._buffer, len(batch)
        ids = pack_strings(batch.ids, row_count)
        table = self._prepare_table(batch, ids.shape[1])
        positions, steady_actions = self._positions, _ACTIONS_PER_ROW * row_count
        chunk_rows = min(MAX_RELEASE_ROWS, MAX_RELEASE_VALUES // (batch.X.shape[1] + 1))
        max_actions = max(0, chunk_rows - self._chunk_actions) + steady_actions
        capacity = min(len(positions) + row_count, max_actions) + row_count
        plan = matching.ActionPlan(
            slots=np.empty(capacity, np.int64),
            actions=np.empty(capacity, np.uint8),
            slot_of_row=np.empty(row_count, np.int64),
            lookup_slots=np.empty(row_count, np.int64),
            signals=np.empty(2 * row_count // matching.MAX_UNMATCHED_RUN + 5, SIGNAL),
            max_actions=max_actions,
        )
        times = to_microseconds(batch.times, row_count)
        rows = matching.JoinInput(
            ids=pad_columns(ids, table.ids.shape[1]),
            labels=batch.labels,
            times=times,
            clocks=times if batch.clock is None else batch.clock,
            is_event=batch.is_event,
            fingerprints=self._compute_fingerprints(batch),
        )
        consumed_count = matching.match_rows(table, plan, rows, is_final)
        plan.slot_of_row[consumed_count:] = -1
        if self._snapshotter.sealed_end:
            lookup_slots = plan.lookup_slots[:consumed_count]
            self._snapshotter.mark_changed(
                buffer.get_positions(lookup_slots[lookup_slots >= 0], positions.start)
            )
        action_count, signal_count = self._counters[["planned", "signals"]].item()
        slots, actions = plan.slots[:action_count], plan.actions[:action_count]
        self._counters["planned"] = self._counters["signals"] = 0
        self._chunk_actions = max(0, self._chunk_actions + action_count - steady_actions)

        accepted_rows = _select_rows(plan.slot_of_row >= 0)
        new_slots = plan.slot_of_row[accepted_rows]
        self._write_features(new_slots, batch.X[accepted_rows])
        for key, column in batch.attributes.items():
            self._write_attribute(key, new_slots, column, accepted_rows)

        X, labels = buffer.read_rows("X", slots), table.entries["label"][slots]
        external_scores = {name: scores[accepted_rows] for name, scores in batch.external_scores.items()}
        models = run_models(X, labels, actions, external_scores)
        scored_rows, learnt_rows = _select_rows(actions & SCORE > 0), _select_rows(actions & LEARN > 0)
        for name, scores in models.items():
            buffer.write_rows(f"scores {name}", new_slots, scores.probabilities[scored_rows])
            # Stored one higher, so that an event from before the model began reads as unscored.
            buffer.write_rows(
                f"predicted {name}", new_slots, (scores.predicted[scored_rows] + 1).astype(np.int16)
            )

        # Under `label_delay` the labels are already known, so no consumer is waiting for the scores.
        is_simulated = self._in_order and not self._assume_negative
        result = JoinResult(
            scored=None if is_simulated else self._create_scored(slots[actions == SCORE], models),
            evaluated=self._create_evaluated(slots[learnt_rows], labels[learnt_rows], models),
            X=X[learnt_rows],
            alerts=[_create_alert(*signal) for signal in plan.signals[:signal_count].tolist()],
            remainder=batch.take_rows(np.arange(consumed_count, row_count))
            if consumed_count < row_count
            else None,
        )
        buffer.release_capacity(self._positions, row_count)
        if len(self._buckets) > _get_bucket_count(buffer.capacity):
            self._buckets = np.zeros(0, np.int64)
        return result

    def _write_features(self, slots: Ints, X: Floats) -> None:
        """With no learner, only the profiler reads the features, and it rounds them to float32."""
        rows: np.ndarray = X
        if not self._has_learner:
            rows = (np.where(np.abs(X) <= _MAX_FLOAT32, X, np.nan) if X.size else X).astype(np.float32)
        self._buffer.get_column("X", X.shape[1], rows.dtype, fill=np.nan)
        self._buffer.write_rows("X", slots, rows)

    def _write_attribute(self, key: str, slots: Ints, column: pa.Array, rows: slice | Ints) -> None:
        if column.type == pa.string():
            self._buffer.write_rows(key, slots, pack_strings(column, len(column))[rows])
            return
        self._buffer.get_column(key, 1, np.float64, fill=np.nan)  # missing for earlier events
        self._buffer.write_rows(key, slots, column.to_numpy()[rows])

    def _read_attributes(self, slots: Ints) -> Attributes:
        attributes = {}
        for key in filter(is_attribute_key, self._buffer.columns):
            values = self._buffer.read_rows(key, slots)
            column = pa.array(values[:, 0]) if values.dtype == np.float64 else unpack_strings(values)
            if column is not None:
                attributes[key] = column
        return attributes

    def _compute_fingerprints(self, batch: EncodedBatch) -> Ints:
        fingerprints = np.full(len(batch), int(self.compares_content))
        if self.compares_content and batch.ids is not None:
            for index, values in enumerate([batch.X, *batch.external_scores.values()]):
                matrix = np.require(values[:, None] if values.ndim == 1 else values, requirements=("C", "W"))
                matching.update_fingerprints(matrix, index << 32, fingerprints)
        return fingerprints

    def _prepare_table(self, batch: EncodedBatch, id_words: int) -> matching.PendingTable:
        buffer = self._buffer
        buffer.reserve_capacity(self._positions, len(batch))
        if needs_index := len(self._buckets) < (bucket_count := _get_bucket_count(buffer.capacity)):
            # On the heap: random writes to a mapped file make the kernel write it back over and over.
            del self._buckets  # frees the previous index first
            self._buckets = np.full(bucket_count, -1, np.int64)
        table = matching.PendingTable(
            entries=buffer.get_column("entries", ENTRY.itemsize // 8, np.int64).view(ENTRY).ravel(),
            ids=buffer.get_column("ids", id_words, np.uint64),
            buckets=self._buckets,
            counters=self._counters,
            origin=buffer.origin,
            wait=self.wait.length,
            is_timed=self.wait.is_timed,
            in_order=self._in_order,
            assume_negative=self._assume_negative,
            max_entries=self._max_entries,
        )
        if needs_index:
            matching.rebuild_index(table)
        return table

    def _create_scored(self, slots: Ints, models: Iterable[str]) -> Scored | None:
        if not len(slots):
            return None
        entries = self._buffer.read_rows("entries", slots).view(ENTRY).ravel()
        times = entries["time"].copy()
        return Scored(
            seq=entries["seq"].copy(),
            models={name: self._get_scores(name, slots) for name in models},
            ids=unpack_strings(self._buffer.read_rows("ids", slots)),
            times=None if (times == NO_TIME).all() else pa.array(times, TIME, mask=times == NO_TIME),
        )

    def _create_evaluated(self, slots: Ints, labels: Ints, models: Iterable[str]) -> Evaluated | None:
        if (scored := self._create_scored(slots, models)) is None:
            return None
        return Evaluated(**vars(scored), labels=labels, attributes=self._read_attributes(slots))

    def _get_scores(self, model: str, slots: Ints) -> Scores:
        predicted = self._buffer.read_rows(f"predicted {model}", slots)[:, 0].astype(np.int64) - 1
        return Scores(self._buffer.read_rows(f"scores {model}", slots), predicted)

    def snapshot(self) -> State:
        """Older entries are left to `list_blobs`."""
        counters = self._counters.view(np.int64).copy()
        return {"tally": counters, **self._snapshotter.snapshot(self._buffer, self._positions)}

    def list_blobs(self) -> Blobs:
        """Return the blobs of the last snapshot. Features before the first pending event are omitted."""
        self._first_pending = max(self._first_pending, self._positions.start)
        while positions := range(self._first_pending, self._snapshotter.sealed_end)[:_SCAN_ROWS]:
            entries = self._buffer.read_rows("entries", self._buffer.get_slots(positions)).view(ENTRY)
            is_pending = np.isin(entries["status"], (matching.WAITING, matching.HELD))
            if is_pending.any():
                self._first_pending += int(is_pending.argmax())
                break
            self._first_pending = positions.stop
        return self._snapshotter.list_blobs(self._buffer, self._first_pending)

    def restore(self, state: State) -> None:
        self._counters, self._buckets = state["tally"].copy().view(COUNTERS), np.zeros(0, np.int64)
        self._buffer = self._snapshotter.restore(state, self._positions)

    def restore_blob(self, blob: State) -> None:
        self._snapshotter.restore_blob(self._buffer, blob)


def _get_bucket_count(capacity: int) -> int:
    """A power of 2: over twice a small `capacity`, for speed, and over half a large one, to save memory."""
    return 1 << min(2 * capacity, capacity // 2 + (1 << 20)).bit_length()


def _create_alert(kind: int, seq: int, clock: int, count: int) -> DataAlert:
    return DataAlert(
        detector="id-reuse" if kind == matching.ID_REUSED else "label-match",
        seq=seq,
        time=format_time(clock),
        kind="recovered" if kind == matching.MATCHES_RESUMED else "data",
        message=_SIGNAL_MESSAGES[kind].format(count=count),
    )


def _select_rows(mask: Bools) -> slice | Ints:
    """Usually all rows are selected, and a slice copies nothing."""
    return slice(None) if mask.all() else np.flatnonzero(mask)
