"""The classifier's work on one partition of the events topic: route each record, then score each stream."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import pyarrow as pa

from streamgauge.errors import InputError
from streamgauge.evaluation.records import End, ModelDisabled
from streamgauge.migrations.model_specs import migrate_shared_part
from streamgauge.migrations.scorer import migrate_scorer
from streamgauge.schema import ipc
from streamgauge.schema.messages import Rejection
from streamgauge.serialization import Blobs, State
from streamgauge_services.classifier.prometheus import collect_stream_metrics
from streamgauge_services.classifier.stream import (
    ClassifiedStream,
    DecodedRecord,
    RejectedRecord,
    StreamOutput,
)
from streamgauge_services.config.streams import StreamRules
from streamgauge_services.messages import events, json_batch, predictions
from streamgauge_services.messages.dead_letters import create_dead_letter, create_row_letters
from streamgauge_services.observability.samples import MetricSample
from streamgauge_services.runtime.log import get_home_partition
from streamgauge_services.runtime.processor import OutputRecord
from streamgauge_services.runtime.records import ConsumerRecord, Records
from streamgauge_services.stateful import SHARED, StatefulService

MAX_BATCH_PREDICTIONS = 2_000_000  # rows times models; a block of empty rows takes almost no bytes
_MAX_DECODED_BYTES = 32 << 20  # a batch of compressed blocks can be far larger than its records


@dataclass
class _BatchWork:
    decoded: dict[str, list[DecodedRecord]] = field(default_factory=lambda: defaultdict(list))
    decoded_bytes: int = 0
    outputs: list[OutputRecord] = field(default_factory=list)
    letters: list[tuple[int, OutputRecord]] = field(default_factory=list)  # with the offset of the input

    def get_outputs(self) -> list[OutputRecord]:
        return self.outputs + [letter for _, letter in sorted(self.letters, key=lambda pair: pair[0])]


class ClassifierStep(StatefulService):
    def __init__(self, rules: StreamRules, partition: int, partition_count: int) -> None:
        super().__init__()
        self.rules = self._configured_rules = rules
        self.partition, self.partition_count = partition, partition_count
        self.streams: dict[str, ClassifiedStream] = {}
        self._forwarded_count = self._unreadable_count = 0
        self._as_format_1 = False
        self._deferred_streams: set[str] = set()

    @property
    def has_deferred_work(self) -> bool:
        return bool(self._deferred_streams)

    def limit_batch(self, records: Sequence[ConsumerRecord]) -> int:
        """JSON events are bounded by their bytes, so only Arrow blocks are counted.

        A batch also ends with the end of a stream that has pending events, whose release may be deferred.
        """
        records, prediction_count = Records.from_iterable(records), 0
        for index, headers in enumerate(records.headers if any(records.headers) else ()):
            if not events.is_json(headers):
                name = (records.keys[index] or b"").decode(errors="replace")
                if headers.get("streamgauge-kind") in (b"start", b"end") and self._has_entries(name):
                    return index + 1
                settings = self.rules.get_settings(name)
                prediction_count += ipc.count_rows(records.values[index] or b"") * len(settings.models)
                if prediction_count > MAX_BATCH_PREDICTIONS:
                    return max(index, 1)
        return len(records)

    def process(self, records: Sequence[ConsumerRecord]) -> list[OutputRecord]:
        work = _BatchWork()
        for is_json, run in _split_runs(Records.from_iterable(records)):
            for record in self._decode_json_batch(run, work) if is_json else run:
                self._route_record(record, work)
                if work.decoded_bytes > _MAX_DECODED_BYTES:
                    self._score_streams(work)
        self._score_streams(work)
        self._mark_changed(SHARED)
        return work.get_outputs()

    def process_deferred(self) -> list[OutputRecord]:
        name, work = min(self._deferred_streams), _BatchWork()
        self._collect_outputs(name, self.streams[name].process_deferred(), work)
        return work.get_outputs()

    def finish_recovery(self) -> list[OutputRecord]:
        self.rules, self._as_format_1, work = self._configured_rules, False, _BatchWork()
        self._mark_changed(SHARED)
        for name, stream in self.streams.items():
            settings = self.rules.get_settings(name)
            has_changed = stream.scorer is not None and stream.scorer.settings != settings
            if has_changed or stream.as_format_1 or stream.replay_failures:
                self._collect_outputs(name, stream.finish_recovery(settings), work)
        return work.get_outputs()

    def _has_entries(self, name: str) -> bool:
        scorer = self.streams[name].scorer if name in self.streams else None
        return scorer is not None and scorer.joiner.entry_count > 0

    def _decode_json_batch(self, run: Records, work: _BatchWork) -> Iterable[ConsumerRecord]:
        """Parse JSON events in bulk where possible, and return the records that are left."""
        if (blocks := json_batch.parse(run.values)) is None:
            return run
        remaining: list[ConsumerRecord] = []
        for name, (rows, block) in blocks.items():
            originals, scorer = map(run.__getitem__, rows), name in self.streams and self.streams[name].scorer
            # The bulk parser samples the keys, so it cannot give the order of a stream's first features.
            if scorer and scorer.schema.feature_discovery.is_started:
                offsets = np.asarray(run.offsets)[rows]
                work.decoded[name].append(DecodedRecord(run[int(rows[0])], block, offsets, originals))
            else:
                remaining += originals
        return sorted(remaining, key=lambda record: record.offset)

    def _route_record(self, record: ConsumerRecord, work: _BatchWork) -> None:
        try:
            name, message = events.decode(record)
            if name in self.streams or self._admit_stream(name):
                work.decoded[name].append(DecodedRecord(record, message))
                if isinstance(message, pa.RecordBatch):
                    work.decoded_bytes += message.get_total_buffer_size()
            else:
                self._forwarded_count += 1
                work.outputs.append(events.create_forwarded_record(name, record))
        except InputError as error:
            self._unreadable_count += 1
            work.letters.append(
                (record.offset, create_dead_letter(record, "events", self.partition, None, str(error)))
            )

    def _score_streams(self, work: _BatchWork) -> None:
        for name, decoded in work.decoded.items():
            self._collect_outputs(
                name, self.streams[name].process(decoded, self.rules.get_settings(name)), work
            )
        work.decoded.clear()
        work.decoded_bytes = 0

    def _collect_outputs(self, name: str, outputs: StreamOutput, work: _BatchWork) -> None:
        self._mark_changed(name)
        for output in outputs:
            if isinstance(output, RejectedRecord):
                letter = create_dead_letter(output.record, "events", self.partition, name, output.reason)
                work.letters.append((output.record.offset, letter))
            elif isinstance(output, Rejection):
                work.letters += (letters := create_row_letters(output, self.partition, name))
                self.streams[name].rejected_count += len(letters)
            else:
                # A plug-in's timeout cannot be replayed, and `replay` finds running streams in the snapshot.
                self.needs_snapshot |= isinstance(output, ModelDisabled | End)
                work.outputs.append(predictions.encode(name, output))
        self._track_deferred_work(name)

    def _track_deferred_work(self, name: str) -> None:
        if self.streams[name].has_deferred_work:
            self._deferred_streams.add(name)
        else:
            self._deferred_streams.discard(name)

    def _admit_stream(self, name: str) -> bool:
        """Add a new stream, if this is its home partition."""
        if get_home_partition(name, self.partition_count) != self.partition:
            return False
        if len(self.streams) >= self.rules.max_streams:
            raise InputError(
                f"stream '{name}' is refused: max_streams is {self.rules.max_streams:,} a partition"
            )
        self.streams[name], self.needs_snapshot = ClassifiedStream(name, self._as_format_1), True
        return True

    def restore(self, parts: Mapping[str, State]) -> None:
        self._as_format_1 = parts.get(SHARED, {}).get("format") == 1
        super().restore(parts)

    def list_blobs(self, part: str) -> Blobs:
        return {} if part == SHARED else self.streams[part].list_blobs()

    def restore_blob(self, part: str, blob: State) -> None:
        self.streams[part].restore_blob(blob)

    def _migrate_part(self, name: str, state: State) -> State:
        if name == SHARED:
            return migrate_shared_part(state)
        scorer = state["scorer"]
        is_replay = bool(
            scorer and scorer["schema"]["features"]["declared"] and not scorer["settings"]["features"]
        )
        return state | {
            "scorer": scorer and migrate_scorer(scorer),
            "replay": is_replay,
            "refusing_replay": False,
            "finishing_scorer": None,
            "generation": 0,
        }

    def _snapshot_part(self, name: str) -> State:
        if name != SHARED:
            return self.streams[name].snapshot()
        return {
            "rules": self.rules.snapshot(),
            "forwarded": self._forwarded_count,
            "unreadable": self._unreadable_count,
        }

    def _restore_part(self, name: str, state: State) -> None:
        if name == SHARED:
            self.rules = StreamRules.from_state(state["rules"])
            self._forwarded_count, self._unreadable_count = state["forwarded"], state["unreadable"]
        else:
            self.streams[name] = ClassifiedStream(name, self._as_format_1)
            self.streams[name].restore(state)
            self._track_deferred_work(name)

    def _collect_part_samples(self, name: str) -> list[MetricSample]:
        if name != SHARED:
            return list(collect_stream_metrics(self.streams[name]))
        labels = {"partition": str(self.partition)}
        return [
            MetricSample("forwarded_records_total", labels, self._forwarded_count),
            MetricSample("dead_letters_total", labels | {"topic": "events"}, self._unreadable_count),
        ]


def _split_runs(records: Records) -> Iterator[tuple[bool, Records]]:
    """Runs of JSON events, marked True, and runs of other records."""
    if not any(records.headers):
        yield True, records
        return
    end = 0
    for is_json, group in groupby(map(events.is_json, records.headers)):
        start, end = end, end + len(list(group))
        yield is_json, records[start:end]
