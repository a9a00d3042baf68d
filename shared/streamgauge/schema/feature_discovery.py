"""Finds a live stream's features, by the inference that files use, on a sample of each new field.

Fields are judged at event counts that depend on the log alone, so block boundaries change nothing.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamgauge.arrays import Bools
from streamgauge.limits import MAX_FEATURES, MAX_TEXT
from streamgauge.schema import numbers
from streamgauge.schema.cells import CellParseError, Column, Kind, format_cell, get_kind
from streamgauge.schema.column_types import (
    FREE_TEXT,
    ID,
    SAMPLE_ROWS,
    ColumnSample,
    ColumnType,
    LocaleHints,
    get_sample_size,
    infer_hints,
)
from streamgauge.schema.features import FeatureEncoder
from streamgauge.schema.messages import Notice, get_validity, is_scalar
from streamgauge.schema.text import encode_dictionary
from streamgauge.serialization import State

INITIAL_EVENTS = 100
MAX_NAME_BYTES = 600_000  # of all feature names as JSON, since one record lists them
_MAX_INTERVAL = 100_000  # events
_MAX_FIELDS = 2 * MAX_FEATURES  # that are sampled or remembered as left out
_MAX_LISTED = 8


@dataclass
class _FieldSample:
    kinds: set[Kind] = field(default_factory=set)
    texts: list[str] = field(default_factory=list)


class FeatureDiscovery:
    """Judges a field `interval` events after its first value.

    The interval doubles with each gain, since each makes the learners start a successor. A field that looks
    like an id is judged again on a larger sample, where a category with many values shows its repeats.
    """

    def __init__(self, encoder: FeatureEncoder, is_declared: bool) -> None:
        self.encoder, self.is_declared = encoder, is_declared
        self.is_started = is_declared  # whether the first features are known
        self.event_count = self.ignored_count = 0
        self.interval = INITIAL_EVENTS
        self.check_at: int | None = None if is_declared else INITIAL_EVENTS
        self.recheck_at: int | None = None
        self.samples: dict[str, _FieldSample] = {}
        self.left_out: dict[str, str] = {}  # with the reason

    def count_rows_until_check(self, fields: Mapping[str, pa.Array], is_event: Bools) -> int:
        end = self._find_end(self.recheck_at, is_event)
        if self.check_at is None and len(self.left_out) < _MAX_FIELDS:
            new_names = fields.keys() - self.encoder.columns.keys() - self.left_out.keys()
            rows = [row for name in new_names if (row := _find_first_value(fields[name][:end])) is not None]
            if rows:
                self.check_at = self.event_count + int(is_event[: min(rows)].sum()) + self.interval
        return min(end, self._find_end(self.check_at, is_event))

    def _find_end(self, event_count: int | None, is_event: Bools) -> int:
        """The number of rows that bring the stream to `event_count` events; all, if they do not."""
        if event_count is None or (remaining := event_count - self.event_count) > len(is_event):
            return len(is_event)
        return min(len(is_event), int(np.searchsorted(np.cumsum(is_event), remaining)) + 1)

    def sample_fields(self, fields: Mapping[str, pa.Array], is_event: Bools) -> None:
        self.event_count += int(np.count_nonzero(is_event))
        if fields.keys() <= self.encoder.columns.keys():
            return
        sample_size = get_sample_size(len(self.encoder.columns))
        for name, cells in fields.items():
            if name in self.encoder.columns:
                continue
            self.ignored_count += self.is_started * (len(cells) - cells.null_count)
            is_new = self.check_at is not None and name not in self.left_out and name not in self.samples
            if is_new and len(self.samples) < _MAX_FIELDS:
                # The first samples begin with the key, so that features keep their order in the event.
                if (row := _find_first_value(cells) if self.is_started else 0) is None:
                    continue
                self.samples[name], cells = _FieldSample(), cells[row:]
            if (sample := self.samples.get(name)) and cells.null_count < len(cells):
                rows = np.flatnonzero(get_validity(cells))[: sample_size - len(sample.texts)]
                if len(rows):
                    sample.kinds.add(get_kind(cells.type))
                    sample.texts += _to_texts(cells).take(rows).to_pylist() if is_scalar(cells) else ["0"]

    def judge_fields(self, force: bool = False, accept_all: bool = False) -> Iterator[Notice]:
        """Judge the samples that are due. `accept_all` takes every field, sorted, as format 1 did."""
        is_check, is_recheck = force or self.event_count == self.check_at, self.event_count == self.recheck_at
        if not is_check and not is_recheck:
            return
        self.check_at = None if is_check else self.check_at
        self.recheck_at = None if is_recheck else self.recheck_at
        names = [name for name in self.samples if (is_recheck if name in self.left_out else is_check)]
        names = sorted(names) if self.is_started or accept_all else names
        samples = {name: self.samples.pop(name) for name in names}
        gained, left_out = self._select_features(_infer_types(samples), accept_all)
        self.encoder.add_features(gained)
        self.left_out = {name: why for name, why in (self.left_out | left_out).items() if name not in gained}
        if not self.is_started:  # the first events are now passed through again
            self.is_started, self.event_count = True, 0
        elif gained or left_out:
            self.interval = min(2 * self.interval, _MAX_INTERVAL)
            if listed := [name[:100] for name in list(gained)[:_MAX_LISTED]]:
                message = f"new features are used from here on: {', '.join(map(format_cell, listed))}"
                yield Notice("new-feature", message, {"count": len(gained), "features": listed})
        if id_like := [name for name, reason in left_out.items() if reason in (ID, FREE_TEXT)]:
            self.samples |= {name: _FieldSample() for name in id_like}
            self.recheck_at = self.recheck_at or self.event_count + SAMPLE_ROWS
        if reasons := {name[:100]: left_out[name] for name in list(left_out)[:_MAX_LISTED]}:
            listing = "; ".join(f"{format_cell(name)} ({reason})" for name, reason in reasons.items())
            details = {"count": len(left_out), "left_out": reasons}
            yield Notice("ignored-feature", f"fields that are not used as features: {listing}", details)

    def _select_features(
        self, types: Mapping[str, ColumnType], accept_all: bool
    ) -> tuple[dict[str, numbers.NumberFormat | None], dict[str, str]]:
        gained: dict[str, numbers.NumberFormat | None] = {}
        left_out, name_bytes = {}, len(json.dumps(list(self.encoder.columns)))
        for name, (number_format, reason) in types.items():
            reason = "not among the declared features" if self.is_declared else None if accept_all else reason
            name_bytes += 0 if reason else len(json.dumps(name)) + 2
            if len(self.encoder.columns) + len(gained) >= MAX_FEATURES:
                reason = reason or f"past the limit of {MAX_FEATURES:,} features"
            if name_bytes > MAX_NAME_BYTES or len(name) > MAX_TEXT:
                reason = reason or "past the limit on the length of names"
            if not reason:
                gained[name] = number_format
            elif name not in self.left_out:
                left_out[name] = reason
        return gained, left_out

    def snapshot(self) -> State:
        return {
            "declared": self.is_declared,
            "counts": [self.event_count, self.ignored_count, self.interval],
            "due": [self.check_at, self.recheck_at],
            "samples": [
                [name, sorted(_KIND_NAMES[kind] for kind in sample.kinds), list(sample.texts)]
                for name, sample in self.samples.items()
            ],
            "left_out": list(self.left_out.items()),
        }

    def restore(self, state: State) -> None:
        self.is_declared, self.is_started = state["declared"], True
        self.event_count, self.ignored_count, self.interval = state["counts"]
        self.check_at, self.recheck_at = state["due"]
        self.samples = {
            name: _FieldSample({kind for kind, key in _KIND_NAMES.items() if key in kinds}, list(texts))
            for name, kinds, texts in state["samples"]
        }
        self.left_out = dict(state["left_out"])


_KIND_NAMES = {
    Kind.NUMBER: "number",
    Kind.CATEGORY: "category",
    Kind.STRING: "string",
    Kind.TIME: "time",
    Kind.NESTED: "nested",
}


def _find_first_value(cells: pa.Array) -> int | None:
    """The first row that is neither null nor a spelling of "missing"."""
    if cells.null_count == len(cells):
        return None
    has_value = get_validity(cells)
    if is_scalar(cells):
        column = encode_dictionary(cells, Kind.UNTYPED)
        is_value = [not numbers.is_missing(text or "") for text in column.values.to_pylist()]
        has_value = np.array(is_value)[column.codes.to_numpy()]
    return int(has_value.argmax()) if has_value.any() else None


def _to_texts(cells: pa.Array) -> pa.Array:
    column = encode_dictionary(cells, Kind.STRING)
    return column.expand_rows(pc.utf8_slice_codeunits(column.values, 0, 100).fill_null(""))


def _infer_types(samples: Mapping[str, _FieldSample]) -> dict[str, ColumnType]:
    kinds = {
        name: next(iter(sample.kinds)) if len(sample.kinds) == 1 else Kind.UNTYPED
        for name, sample in samples.items()
        if not all(map(numbers.is_missing, sample.texts))
    }
    columns = {name: ColumnSample(Column(name, kinds[name]), pa.array(samples[name].texts)) for name in kinds}
    hints, types = infer_hints(columns.values(), set(kinds.values()), LocaleHints()), {}
    for index, (name, column) in enumerate(columns.items()):
        try:
            types[name] = column.infer_type(hints, index == 0 and len(columns) > 1, strict=False)
        except CellParseError as error:
            types[name] = ColumnType(None, str(error))
    return types
