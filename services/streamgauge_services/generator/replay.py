"""One source on its way to the events topic."""

import dataclasses
import hashlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from streamgauge.errors import InputError
from streamgauge.evaluation.source_factory import open_source
from streamgauge.limits import MAX_TEXT
from streamgauge.serialization import State, to_bytes
from streamgauge.streams.source import Source, StreamInfo
from streamgauge.streams.wrappers import LoopedSource, limit_source
from streamgauge_services.config.sources import ReplayConfig
from streamgauge_services.config.streams import StreamRules
from streamgauge_services.generator.pacing import create_rate_limiter
from streamgauge_services.messages import events
from streamgauge_services.runtime.processor import OutputRecord


class ReplaySource(NamedTuple):
    """A source outlives the producer, which is created again after every aborted transaction."""

    name: str
    config: ReplayConfig
    source: Source
    first_cursor: State
    identity: str  # a digest of all that decides which events it gives
    open_in_file_order: Callable[[], ReplaySource]

    def match_identity(self, identity: str | None) -> ReplaySource:
        """A replay that began in the file's order, as all of format 1 did, is not sorted by time later."""
        if identity == self.identity or not self.config.time or self.config.shuffle:
            return self
        unsorted = self.open_in_file_order()
        return unsorted._replace(name=self.name) if unsorted.identity == identity else self


def open_replay(config: ReplayConfig, rules: StreamRules, finite: bool = False) -> ReplaySource:
    """With `finite`, an endless generator is cut at its default length."""
    settings = rules.get_settings(config.name or "")
    source = open_source(config.source, settings, config.source_options)
    name = config.name or source.info.name[:MAX_TEXT]
    if rules.get_settings(name) != settings:
        source = open_source(config.source, rules.get_settings(name), config.source_options)
    if config.loop:
        source = LoopedSource(source)
    if config.events or (finite and not config.loop):
        source = limit_source(source, config.events)
    cursor = source.snapshot()
    reopen = partial(open_replay, config.model_copy(update={"keep_order": True}), rules, finite)
    return ReplaySource(
        name, config, source, cursor, _compute_identity(source.info, config.time, cursor), reopen
    )


def _compute_identity(info: StreamInfo, time_column: str | None, cursor: State) -> str:
    """The digest is stored, so these keys and their order must never change.

    A cursor holds a generator's seed, or a file's fingerprint, wherever the file has been moved to.
    """
    description = {
        "name": info.name,
        "features": info.features,
        "classes": info.classes,
        "label": info.label,
        "length": info.length,
        "drifts": info.drifts,
        "drift_period": info.drift_period,
        "left_out": info.left_out,
    }
    return hashlib.sha256(to_bytes({"info": description, "time": time_column, "cursor": cursor})).hexdigest()


class Replay:
    def __init__(self, replay_source: ReplaySource) -> None:
        self.replay_source = replay_source
        self.has_started = self.has_ended = False
        self.event_count = 0
        self._rate_limiter = create_rate_limiter(replay_source.config)
        # A paced block is read whole and written in parts, so the position is its cursor and a row offset.
        self._cursor, self._row_offset = replay_source.first_cursor, 0
        self._unsent: pa.RecordBatch | None = None
        self._is_positioned = False

    def produce_records(self) -> list[OutputRecord]:
        name, source = self.replay_source.name, self.replay_source.source
        records = []
        if not self.has_started:
            self.has_started = True
            records.append(events.encode_start(name, dataclasses.replace(source.info, left_out=())))
        if not self._is_positioned:
            self._seek_cursor()
        if not self._unsent:
            self._cursor, self._row_offset = source.snapshot(), 0
            self._unsent = source.read(max(1, events.BLOCK_BYTES // (8 * len(source.info.features) + 32)))
        if self._unsent is None:
            self.has_ended = True
            return [*records, events.encode_end(name)]
        if due_count := self._rate_limiter.count_due_rows(self._unsent):
            records += events.encode_blocks(name, self._unsent[:due_count])
            self.event_count += due_count - self._unsent[:due_count]["features"].null_count
            self._unsent, self._row_offset = self._unsent[due_count:], self._row_offset + due_count
        return records

    def _seek_cursor(self) -> None:
        source, skip_count = self.replay_source.source, self._row_offset
        source.restore(self._cursor)
        while skip_count:
            if (skipped := source.read(skip_count)) is None:
                raise InputError(
                    f"'{self.replay_source.config.source}' is shorter than when its replay began"
                )
            skip_count -= len(skipped)
        self._is_positioned = True

    def snapshot(self) -> State:
        return {
            "identity": self.replay_source.identity,
            "started": self.has_started,
            "ended": self.has_ended,
            "written": self.event_count,
            "cursor": self._cursor,
            "offset": self._row_offset,
        }

    def restore(self, state: State) -> None:
        self.has_started, self.has_ended, self.event_count = (
            state["started"],
            state["ended"],
            state["written"],
        )
        self._cursor, self._row_offset = state["cursor"], state["offset"]
