"""Turns a stream's messages into encoded batches, holding the first ones until the schema is known.

What is learnt depends on the order of the rows alone, never on block boundaries. Nothing here raises for
bad input: a row that does not fit the schema becomes a `Rejection`.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamgauge.arrays import Bools, Ints
from streamgauge.schema.attributes import AMOUNT, read_attribute
from streamgauge.schema.batch import NO_LABEL, EncodedBatch
from streamgauge.schema.blocks import Feature
from streamgauge.schema.cells import format_cell
from streamgauge.schema.class_discovery import ClassDiscovery
from streamgauge.schema.feature_discovery import INITIAL_EVENTS, FeatureDiscovery
from streamgauge.schema.features import FeatureEncoder
from streamgauge.schema.labels import MARKER, UNKNOWN, LabelEncoder, LabelOptions
from streamgauge.schema.messages import (
    MAX_HELD_MESSAGES,
    MessageBlock,
    Notice,
    Rejection,
    StageOutput,
)
from streamgauge.schema.numbers import NumberFormat
from streamgauge.schema.scores import read_scores
from streamgauge.serialization import State

MAX_BATCH_VALUES = 1 << 22
MAX_NOTICES = 100  # about labels and values, for each stream

type EncoderOutput = Iterator[EncodedBatch | Notice | Rejection]


class RequiredColumns(NamedTuple):
    """What the stream's models and settings take from a block besides its features."""

    scores: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    attributes: tuple[tuple[str, str], ...] = ()  # pairs of attribute key and column name


class SchemaEncoder:
    def __init__(self, features: tuple[Feature, ...] | None, classes: Iterable[str]) -> None:
        """With `features` None, they are inferred."""
        self.features, self.labels = FeatureEncoder(features or ()), LabelEncoder(classes)
        self.feature_discovery = FeatureDiscovery(self.features, is_declared=features is not None)
        self.class_discovery = ClassDiscovery(self.labels)
        self.required = RequiredColumns()
        self.missing_label_count = 0  # label messages that said "not known yet"
        self._first_blocks: list[MessageBlock] = []  # held until the first features are known
        self._first_label_count = 0
        self._backlog: list[MessageBlock] = []  # held under other settings, or before a restore
        self._reported: list[str] = []  # the messages of the notices so far

    @property
    def held(self) -> list[MessageBlock]:
        return [*self.class_discovery.held, *self._first_blocks, *self._backlog]

    def configure(self, required: RequiredColumns, options: LabelOptions) -> None:
        self.required = required
        self.labels.configure(options)
        self._backlog = self.class_discovery.take_held() + self._backlog

    def encode(self, *blocks: MessageBlock) -> EncoderOutput:
        backlog, self._backlog = self._backlog, []
        for messages in (*backlog, *blocks):
            if self.feature_discovery.is_started:
                yield from self._encode_outputs(self.class_discovery.process(messages))
            else:
                yield from self._hold_first_events(messages)

    def flush(self) -> EncoderOutput:
        """Decide on what has been seen, since no more will come."""
        yield from self.encode()
        if not self.feature_discovery.is_started:
            yield from self._release_first_events()
        yield from self._encode_outputs(self.class_discovery.flush())

    def _hold_first_events(self, messages: MessageBlock) -> EncoderOutput:
        end = self.feature_discovery.count_rows_until_check({}, messages.is_event)
        head, is_label = messages[:end], ~messages.is_event[:end]
        is_excess = is_label & (self._first_label_count + np.cumsum(is_label) > MAX_HELD_MESSAGES)
        self._first_label_count += int((is_label & ~is_excess).sum())
        self.feature_discovery.sample_fields(self._get_feature_fields(head), head.is_event)
        if is_excess.any():
            reason = f"{MAX_HELD_MESSAGES:,} labels have come before the stream's {INITIAL_EVENTS}th event"
            yield Rejection(
                head[is_excess], "hold_limit", f"{reason}: check its name, or declare its features"
            )
        if not is_excess.all():
            self._first_blocks.append(head[~is_excess] if is_excess.any() else head)
        if self.feature_discovery.event_count == INITIAL_EVENTS:
            yield from self._release_first_events(*[messages[end:]] if end < len(messages) else [])

    def _release_first_events(self, *later_blocks: MessageBlock) -> EncoderOutput:
        yield from self.feature_discovery.judge_fields(True, self.labels.options.accept_all)
        first_blocks, self._first_blocks = self._first_blocks, []
        yield from self.encode(*first_blocks, *later_blocks)

    def _encode_outputs(self, outputs: StageOutput) -> EncoderOutput:
        for output in outputs:
            yield from self._encode_block(output) if isinstance(output, MessageBlock) else [output]

    def _encode_block(self, messages: MessageBlock) -> EncoderOutput:
        """Cut the block wherever the features or the classes may change."""
        discovery = self.feature_discovery
        while True:
            new_fields = {} if self.labels.options.accept_all else self._get_feature_fields(messages)
            max_rows = max(1, MAX_BATCH_VALUES // (len(self.features.columns) + 1))
            end = min(max_rows, discovery.count_rows_until_check(new_fields, messages.is_event))
            codes, new_class = self.labels.encode(messages, end)
            if len(codes):
                yield from self._encode_rows(messages[: len(codes)], codes)
                yield from discovery.judge_fields()
            if new_class:
                self.labels.names.append(new_class)
            if len(codes) == len(messages):
                return
            messages = messages[len(codes) :]

    def _get_feature_fields(self, messages: MessageBlock) -> dict[str, pa.Array]:
        if hidden := {_fold_name(name) for name in self.required.scores + self.required.dropped}:
            return {
                name: cells for name, cells in messages.features.items() if _fold_name(name) not in hidden
            }
        return messages.features

    def _encode_rows(self, messages: MessageBlock, codes: Ints) -> EncoderOutput:
        fields = self._get_feature_fields(messages)
        self.feature_discovery.sample_fields(fields, messages.is_event)
        X, invalid_rows = self.features.encode(fields, len(messages))
        scores, attributes = {}, {}
        for name in self.required.scores:
            scores[name] = column = read_scores(_find_column(messages, name), self.labels)
            if column.is_invalid is not None:
                invalid_rows[f"'{name}' {column.reason}"] = column.is_invalid
        for key, name in self.required.attributes:
            number_format = self._get_number_format(name) if key == AMOUNT else NumberFormat()
            attributes[key], is_invalid, reason = read_attribute(
                key, _find_column(messages, name), messages.is_event, number_format
            )
            if is_invalid is not None:
                invalid_rows[f"'{name}' {reason}"] = is_invalid
        batch = EncodedBatch(
            classes=tuple(self.labels.names),
            features=self.features.features,
            X=X,
            labels=np.maximum(codes, NO_LABEL),
            is_event=messages.is_event,
            external_scores={name: column.values for name, column in scores.items()},
            class_columns=frozenset(name for name, column in scores.items() if column.holds_classes),
            ids=messages.ids,
            times=messages.times,
            clock=messages.clock,
            attributes=attributes,
        )
        lowest_code = codes.min()
        if invalid_rows or lowest_code < NO_LABEL or (lowest_code < 0 and (codes[~batch.is_event] < 0).any()):
            yield from self._remove_bad_rows(messages, batch, codes, invalid_rows)
        else:
            yield batch

    def _get_number_format(self, name: str) -> NumberFormat:
        """That of the feature with this name, in any letter case, or the default."""
        key, columns = _fold_name(name), self.features.columns
        encoding = columns.get(name) or next(
            (c for other, c in columns.items() if _fold_name(other) == key), None
        )
        return encoding if isinstance(encoding, NumberFormat) else NumberFormat()

    def _remove_bad_rows(
        self, messages: MessageBlock, batch: EncodedBatch, codes: Ints, invalid_rows: dict[str, Bools]
    ) -> EncoderOutput:
        is_valid, notices = np.ones(len(batch), np.bool_), self._create_label_notices(messages, codes)
        label_reason = f"the label is not one of the classes ({self._list_classes()})"
        for reason, is_invalid in (invalid_rows | {label_reason: codes == UNKNOWN}).items():
            if (is_invalid := is_invalid & is_valid).any():
                is_valid &= ~is_invalid
                cause = "unknown_label" if reason == label_reason else "invalid_value"
                yield Rejection(messages[is_invalid], cause, reason)
                if reason != label_reason:
                    notice = Notice("invalid-value", f"records are dead-lettered where {reason}", {})
                    notices.append((int(is_invalid.argmax()), notice))
        is_empty = is_valid & ~batch.is_event & (codes < 0)
        self.missing_label_count += int(is_empty.sum())
        rows = np.flatnonzero(is_valid & ~is_empty)
        for row, notice in sorted(notices, key=lambda pair: pair[0]):
            if notice.message not in self._reported and len(self._reported) < MAX_NOTICES:
                self._reported.append(notice.message)
                if len(earlier_rows := rows[rows < row]):
                    yield batch.take_rows(earlier_rows)
                yield notice
                rows = rows[rows >= row]
        if len(rows):
            yield batch.take_rows(rows)

    def _create_label_notices(self, messages: MessageBlock, codes: Ints) -> list[tuple[int, Notice]]:
        rows, notices = np.flatnonzero(codes < NO_LABEL), []
        first_rows = np.sort(rows[np.unique(messages.label_indices[rows], return_index=True)[1]])
        for row in first_rows[: 2 * MAX_NOTICES].tolist():
            label = messages.label_names[messages.label_indices[row]]
            effect = "is read as no label" if codes[row] == MARKER else "is dead-lettered"
            message = (
                f"the label {format_cell(label)} {effect}, since it is not one of the classes: "
                "list it under `classes` or `missing_label`"
            )
            notices.append((row, Notice("unknown-label", message, {"label": label})))
        return notices

    def _list_classes(self) -> str:
        names = [format_cell(name) for name in self.labels.names if name]
        return ", ".join(names[:5]) + ", ..." * (len(names) > 5)

    def snapshot(self) -> State:
        discovery = self.feature_discovery
        return {
            "features": self.features.snapshot(),
            "discovery": discovery.snapshot() if discovery.is_started else None,
            "classes": self.labels.snapshot(),
            "passed_events": self.class_discovery.event_count,
            "hold_alert": self.class_discovery.is_alerting,
            "held": [messages.snapshot() for messages in self.held],
            "missing_labels": self.missing_label_count,
            "reported": list(self._reported),
        }

    def restore(self, state: State) -> None:
        """Held messages are read again, which rebuilds the samples and counts that they gave."""
        self.features.restore(state["features"])
        self.feature_discovery = FeatureDiscovery(self.features, is_declared=False)
        if state["discovery"] is not None:
            self.feature_discovery.restore(state["discovery"])
        self.labels.restore(state["classes"])
        self.class_discovery.event_count = state["passed_events"]
        self.class_discovery.is_alerting = state["hold_alert"]
        self._backlog = list(map(MessageBlock.from_state, state["held"]))
        self.missing_label_count, self._reported = state["missing_labels"], list(state["reported"])


def _find_column(messages: MessageBlock, name: str) -> pa.Array:
    """A member of `columns` or `features`, in any letter case."""
    key, fields = _fold_name(name), (*messages.columns.items(), *messages.features.items())
    return next((cells for other, cells in fields if _fold_name(other) == key), pa.nulls(len(messages)))


def _fold_name(name: str) -> str:
    return name.strip().casefold()
