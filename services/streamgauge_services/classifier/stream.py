"""One stream inside the classifier: its scorer, and what happens at its start, its end and a bad record."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa

from streamgauge.arrays import Ints
from streamgauge.errors import InputError, SpecError
from streamgauge.evaluation.records import DataAlert, ModelDisabled, PredictionRecord, Start
from streamgauge.evaluation.scoring.label_join.joiner import JoinCounters
from streamgauge.evaluation.scoring.scorer import Scorer
from streamgauge.evaluation.settings import Settings
from streamgauge.schema.messages import Rejection
from streamgauge.serialization import Blobs, State
from streamgauge.streams.source import StreamInfo
from streamgauge_services.messages import events
from streamgauge_services.messages.headers import get_kind
from streamgauge_services.runtime.records import ConsumerRecord

REPLAY_REFUSED = "a live stream has this name, so the replay is refused: give it another with --name"

_logger = logging.getLogger(__name__)


class DecodedRecord(NamedTuple):
    record: ConsumerRecord
    message: events.Message
    # For a block that was parsed from many JSON records: their offsets, and the records if it is refused.
    offsets: Ints | None = None
    originals: Iterator[ConsumerRecord] | None = None


class RejectedRecord(NamedTuple):
    record: ConsumerRecord
    reason: str


type StreamOutput = Iterator[PredictionRecord | RejectedRecord | Rejection]


class ClassifiedStream:
    def __init__(self, name: str, as_format_1: bool = False) -> None:
        """`as_format_1` holds while input that the first release had processed is replayed."""
        self.name, self.as_format_1 = name, as_format_1
        self.scorer: Scorer | None = None
        self.final_counters: JoinCounters | None = None  # set once the stream has ended
        self.rejected_count = 0  # of dead letters
        self.is_replay = False  # whether a `start` record began it
        self.is_refusing_replay = False
        self.replay_failures: list[ModelDisabled] = []  # since the snapshot; see `finish_recovery`
        self._finishing_scorer: Scorer | None = None  # has ended, but has deferred work
        self._generation = 0  # the number of finished scorers, which keeps their blob names distinct

    @property
    def active_scorer(self) -> Scorer | None:
        """The scorer that holds the pending events. A successor gets no input until it has finished."""
        return self._finishing_scorer or self.scorer

    @property
    def has_deferred_work(self) -> bool:
        return self.active_scorer is not None and self.active_scorer.has_deferred_work

    def process_deferred(self) -> StreamOutput:
        scorer = self.active_scorer
        assert scorer is not None
        records = scorer.process_deferred()
        self._update_finishing_scorer()
        return self._emit_outputs(records, scorer)

    def process(self, decoded: Sequence[DecodedRecord], settings: Settings) -> StreamOutput:
        """Consecutive JSON events are scored as one block."""
        run: list[DecodedRecord] = []
        for item in decoded:
            if isinstance(item.message, dict):
                run.append(item)
            else:
                yield from self._process_or_split(run, settings)
                yield from self._process_or_split([item], settings)
                run = []
        yield from self._process_or_split(run, settings)

    def finish_recovery(self, settings: Settings) -> StreamOutput:
        """Switch to today's settings, and publish what only the silent replay has seen.

        A failure is committed with a snapshot, so one that occurs during a replay is new.
        """
        failures, was_format_1, self.as_format_1 = self.replay_failures, self.as_format_1, False
        if scorer := self.scorer:
            records = scorer.describe_stream() if failures or was_format_1 else []
            records += [replace(failure, seq=scorer.joiner.event_count) for failure in failures]
            try:
                yield from self._emit_outputs(records + scorer.reconfigure(settings), scorer)
            except SpecError as error:
                raise SpecError(f"stream '{self.name}': {error}") from None
        self.replay_failures = []

    def _process_or_split(self, decoded: Sequence[DecodedRecord], settings: Settings) -> StreamOutput:
        """A refusal changes nothing, so splitting the batch finds exactly the bad records."""
        if not decoded:
            return
        while self._finishing_scorer:  # bounded by the batch size: see `ClassifierStep.limit_batch`
            yield from self.process_deferred()
        try:
            outputs = self._process_messages(decoded, settings)
        except (InputError, SpecError) as error:
            if originals := decoded[0].originals:
                singles = [DecodedRecord(record, events.decode(record)[1]) for record in originals]
                yield from self._process_or_split(singles, settings)
                return
            if len(decoded) == 1:
                self.rejected_count += 1
                yield RejectedRecord(decoded[0].record, str(error))
                return
            outputs = None
        if outputs is None:
            # Eight ways, so that a batch of only bad records takes few more attempts than it has records.
            step = -(-len(decoded) // 8)
            for start in range(0, len(decoded), step):
                yield from self._process_or_split(decoded[start : start + step], settings)
        else:
            yield from outputs

    def _process_messages(self, decoded: Sequence[DecodedRecord], settings: Settings) -> StreamOutput | None:
        """Return None if JSON events are too unlike to share a block."""
        record, message, offsets, _ = decoded[0]
        if isinstance(message, StreamInfo):
            return self._start_replay(message, settings)
        if self.is_refusing_replay and get_kind(record.headers) in ("block", "end"):
            self.is_refusing_replay = not isinstance(message, events.EndOfStream)
            raise InputError(REPLAY_REFUSED)
        if isinstance(message, events.EndOfStream):
            return self._finish_stream()
        if self.final_counters is not None:
            raise InputError("the stream has ended; a new replay of it begins with a 'start' record")
        if isinstance(message, pa.RecordBatch):
            block, offsets = message, np.full(len(message), record.offset) if offsets is None else offsets
        elif (block := events.create_block([cast(events.Event, item.message) for item in decoded])) is None:
            return None
        else:
            offsets = np.array([item.record.offset for item in decoded])
        scorer = self.scorer or self._create_scorer(settings, None)
        records, self.scorer = scorer.process(block, offsets), scorer
        return self._emit_outputs(records, scorer)

    def _start_replay(self, info: StreamInfo, settings: Settings) -> StreamOutput:
        if self.scorer and not self.is_replay and not self.as_format_1:
            self.is_refusing_replay = True
            raise InputError(REPLAY_REFUSED)
        scorer = self._create_scorer(settings, info)
        outputs = self._finish_stream()
        self.scorer, self.final_counters, self.is_replay, self.is_refusing_replay = scorer, None, True, False
        return outputs

    def _create_scorer(self, settings: Settings, info: StreamInfo | None) -> Scorer:
        scorer = Scorer(self.name, settings, info)
        scorer.apply_settings(settings, self.as_format_1)
        return scorer

    def _finish_stream(self) -> StreamOutput:
        if (scorer := self.scorer) is None:
            return iter(())
        records = scorer.finish()
        self._finishing_scorer, self.scorer = scorer, None
        self._update_finishing_scorer()
        return self._emit_outputs(records, scorer)

    def _update_finishing_scorer(self) -> None:
        if (scorer := self._finishing_scorer) is None:
            return
        if self.scorer is None:
            self.final_counters = scorer.joiner.counters
        if not scorer.has_deferred_work:
            self._finishing_scorer, self._generation = None, self._generation + 1

    def _emit_outputs(self, records: list[PredictionRecord], scorer: Scorer) -> StreamOutput:
        for record in records:
            self._log_record(record)
            if isinstance(record, ModelDisabled):
                self.replay_failures.append(record)
            yield record
        yield from scorer.rejections

    def _log_record(self, record: PredictionRecord) -> None:
        fields: dict[str, object] = {"stream": self.name}
        if isinstance(record, Start) and record.models:
            fields |= {"features": len(record.features), "classes": record.classes, "models": record.models}
            _logger.info("schema settled", extra=fields | {"positive": record.classes[1]})
        elif isinstance(record, ModelDisabled):
            _logger.warning(
                "model set aside", extra=fields | {"model": record.model, "reason": record.reason}
            )
        elif isinstance(record, DataAlert):
            _logger.warning(record.message, extra=fields | {"detector": record.detector, "seq": record.seq})

    def snapshot(self) -> State:
        self.replay_failures = []
        return {
            "scorer": self.scorer and self.scorer.snapshot(),
            "final_accounts": self.final_counters,
            "rejected": self.rejected_count,
            "replay": self.is_replay,
            "refusing_replay": self.is_refusing_replay,
            "finishing_scorer": self._finishing_scorer and self._finishing_scorer.snapshot(),
            "generation": self._generation,
        }

    def list_blobs(self) -> Blobs:
        blobs = self.active_scorer.joiner.list_blobs() if self.active_scorer else {}
        return {f"{self._generation}/{name}": read_blob for name, read_blob in blobs.items()}

    def restore_blob(self, blob: State) -> None:
        assert self.active_scorer is not None
        self.active_scorer.joiner.restore_blob(blob)

    def restore(self, state: State) -> None:
        self.scorer = state["scorer"] and Scorer.from_state(state["scorer"])
        if self.scorer and self.as_format_1:
            self.scorer.apply_settings(self.scorer.settings, as_format_1=True)
        self.final_counters = state["final_accounts"] and JoinCounters(*state["final_accounts"])
        self._finishing_scorer = state["finishing_scorer"] and Scorer.from_state(state["finishing_scorer"])
        self.rejected_count, self._generation = state["rejected"], state["generation"]
        self.is_replay, self.is_refusing_replay = state["replay"], state["refusing_replay"]
