"""Turns one stream's prediction records into window results.

Results depend on the rows alone. Where a `Start` or `ModelDisabled` falls among them may depend on block
boundaries, so a class is listed once it has been a label, and a model for as long as it has rows.
"""

from typing import cast

import numpy as np

from streamgauge.evaluation.model_changes import ModelChanges
from streamgauge.evaluation.records import End, Evaluated, ModelDisabled, PredictionRecord, Start
from streamgauge.evaluation.score_types import ScoreTypes
from streamgauge.evaluation.windowing.assigner import WindowAssigner
from streamgauge.evaluation.windowing.buffer import WindowBuffer
from streamgauge.evaluation.windowing.champion import select_champion
from streamgauge.evaluation.windowing.results import WindowResult, format_timestamp
from streamgauge.evaluation.windowing.segments import SegmentCodes
from streamgauge.evaluation.windowing.window_metrics import WindowMetrics
from streamgauge.metrics.batch import DEFAULT_OPERATING_POINTS, OperatingPoints
from streamgauge.schema.attributes import (
    Attributes,
    find_stale_attributes,
    get_numeric_attributes,
    map_attribute_columns,
)
from streamgauge.serialization import State


class WindowEvaluator:
    """A `window` of None is adaptive. The default champion is the first model."""

    def __init__(
        self,
        stream: str,
        window: int | None = None,
        champion: str | None = None,
        max_segments: int = 20,
        operating_points: OperatingPoints = DEFAULT_OPERATING_POINTS,
    ) -> None:
        self._stream, self._champion = stream, champion
        self._score_types = ScoreTypes()
        self._assigner, self._buffer = WindowAssigner(window), WindowBuffer()
        self._max_segments, self._operating_points = max_segments, operating_points
        self._segments: dict[str, SegmentCodes] = {}  # by attribute key
        self._attribute_columns: dict[str, str] = {}
        self._class_names: tuple[str, ...] = ()
        self._seen_labels: set[int] = set()  # up to the last closed window
        self._start_seqs: dict[str, int] = {}  # of the running models
        self._last_seq = -1
        self._last_time: int | None = None
        self._has_ended = False
        self._sliding_cache: tuple[range, list[WindowResult]] = range(0), []

    def process(self, record: PredictionRecord) -> list[WindowResult]:
        self._score_types.process(record, self._assigner.position)
        match record:
            case Evaluated():
                return self._process_block(record)
            case Start():
                self._process_start(record)
            case ModelDisabled():
                self._start_seqs.pop(record.model, None)
            case End():
                self._has_ended = True
                return self._compute_results(range(self._assigner.open_start, self._assigner.position))[0]
        return []

    def apply_model_changes(self, changes: ModelChanges) -> None:
        self._buffer.models = changes.map_keys(self._buffer.models)
        self._start_seqs = changes.map_keys(self._start_seqs)
        self._score_types.apply_model_changes(changes)

    def get_sliding_results(self) -> list[WindowResult]:
        """The results of the running models on the latest events."""
        positions = self._assigner.get_sliding_window(is_exact=self._has_ended)
        if positions != self._sliding_cache[0]:
            self._sliding_cache = positions, self._compute_results(positions)[0]
        return [result for result in self._sliding_cache[1] if result["model"] in self._start_seqs]

    def snapshot(self) -> State:
        self._release_rows()
        return {
            "assigner": self._assigner.snapshot(),
            "buffer": self._buffer.snapshot(),
            "score_types": self._score_types.snapshot(),
            "segments": {key: list(segments.codes) for key, segments in self._segments.items()},
            "attribute_columns": dict(self._attribute_columns),
            "classes": list(self._class_names),
            "seen": sorted(self._seen_labels),
            "running": list(self._start_seqs.items()),
            "seq": self._last_seq,
            "time": self._last_time,
            "ended": self._has_ended,
        }

    def restore(self, state: State) -> None:
        """The snapshot's windows must start at multiples of this evaluator's smallest window."""
        self._assigner.restore(state["assigner"])
        self._buffer.restore(state["buffer"])
        self._score_types.restore(state["score_types"])
        self._segments = {
            key: SegmentCodes(self._max_segments, names) for key, names in state["segments"].items()
        }
        self._attribute_columns, self._start_seqs = dict(state["attribute_columns"]), dict(state["running"])
        self._class_names, self._seen_labels = tuple(state["classes"]), set(state["seen"])
        self._last_seq, self._last_time, self._has_ended = state["seq"], state["time"], state["ended"]

    def _process_start(self, start: Start) -> None:
        columns = map_attribute_columns(start.weight, start.amount, start.segment_columns)
        for key in find_stale_attributes(self._attribute_columns, columns):
            self._segments.pop(key, None)
            self._buffer.drop_attribute(key)
        self._attribute_columns = columns
        names = list(start.models)
        for index, name in enumerate(list(self._buffer.models)):
            if name not in start.models:
                names.insert(index, name)
            elif self._start_seqs.get(name) != start.models[name] and start.get_parent(name) == name:
                del self._buffer.models[name]  # a new model that reuses the name
        self._buffer.set_models(names)
        self._class_names, self._start_seqs = start.classes, dict(start.models)
        self._sliding_cache = range(0), []

    def _process_block(self, block: Evaluated) -> list[WindowResult]:
        attributes = self._encode_attributes(block.attributes) if block.attributes else {}
        results, start, row_count = [], 0, len(block.labels)
        while start < row_count:
            stop = min(row_count, start + self._assigner.remaining_count)
            if not self._buffer.has_capacity(stop - start):
                self._release_rows()
            self._buffer.append_rows(block, attributes, slice(start, stop))
            self._last_seq = block.seq.item(stop - 1)
            self._last_time = None if block.times is None else block.times[stop - 1].value
            if closed_window := self._assigner.advance_position(stop - start, self._buffer.read_labels):
                results += self._close_window(closed_window)
            start = stop
        return results

    def _encode_attributes(self, attributes: Attributes) -> dict[str, np.ndarray]:
        encoded: dict[str, np.ndarray] = get_numeric_attributes(attributes)
        for key, column in attributes.items():
            if key not in encoded:
                if key not in self._segments:
                    self._segments[key] = SegmentCodes(self._max_segments)
                encoded[key] = self._segments[key].encode(column)
        return encoded

    def _release_rows(self) -> None:
        """Let the buffer discard the rows before the sliding window."""
        self._buffer.first_position = self._assigner.get_sliding_window().start

    def _close_window(self, positions: range) -> list[WindowResult]:
        results, self._seen_labels = self._compute_results(positions)
        retained = self._start_seqs.keys() | {result["model"] for result in results}
        if len(retained) < len(self._buffer.models):
            self._buffer.set_models(name for name in self._buffer.models if name in retained)
        return results

    def _compute_results(self, positions: range) -> tuple[list[WindowResult], set[int]]:
        """A result for each model with rows at `positions`, and the labels seen up to their end."""
        if not positions:
            return [], self._seen_labels
        data = self._buffer.read_window(positions)
        seen_labels = self._seen_labels
        if len(seen_labels) < len(self._class_names):
            seen_labels = seen_labels.union(np.bincount(data.labels).nonzero()[0].tolist())
        class_names = {code: self._class_names[code] for code in sorted(seen_labels)}
        undefined = {name: self._score_types.get_undefined_metrics(name, positions) for name in data.models}
        header = {
            "seq": self._last_seq,
            "evaluated": positions.stop,
            "time": format_timestamp(self._last_time),
        }
        metrics = WindowMetrics(data, class_names, undefined, self._operating_points).iter_results(
            select_champion(self._champion, data.models), self._segments, self._attribute_columns
        )
        results = [{"stream": self._stream, "model": model, **header, **fields} for model, fields in metrics]
        return cast(list[WindowResult], results), seen_labels
