"""Incremental snapshots of a ring buffer.

The newest rows are stored inline. Older rows are sealed into segments, which are immutable blobs. Rows of
the mutable column that change after they were sealed are stored again in deltas, which are blobs too.
"""

from functools import partial
from itertools import pairwise

import numpy as np

from streamgauge.arrays import Ints
from streamgauge.serialization import Blobs, State
from streamgauge.storage.ring_buffer import ColumnRingBuffer

SEGMENT_BYTES = 2 << 20
DELTA_ROWS = 16_384  # a smaller delta is merged into the next one


class RingSnapshotter:
    def __init__(self, mutable_column: str, transient_column: str) -> None:
        """`transient_column` has blobs of its own, so that it can be deleted before the rest of a row."""
        self._mutable_column, self._transient_column = mutable_column, transient_column
        self._boundaries: list[int] = []  # segment i holds the positions from boundary i to boundary i + 1
        self._delta_ends: dict[int, int] = {}  # by delta number, its highest position plus 1
        self._delta_count = 0
        self._latest_deltas: dict[int, Ints] = {}  # the positions of those that were created last
        self._changed_positions: list[Ints] = []  # sealed, and changed since the last snapshot
        self._first_position = 0

    @property
    def sealed_end(self) -> int:
        return self._boundaries[-1] if self._boundaries else 0

    def mark_changed(self, positions: Ints) -> None:
        if len(sealed_positions := positions[positions < self.sealed_end]):
            self._changed_positions.append(sealed_positions)

    def snapshot(self, buffer: ColumnRingBuffer, positions: range) -> State:
        """Seal the complete segments, and return the inline rows and the layout of the blobs."""
        self._first_position = positions.start
        self._create_deltas()
        self._seal_segments(positions, max(1, SEGMENT_BYTES // max(1, buffer.row_bytes)))
        slots = buffer.get_slots(range(max(self.sealed_end, positions.start), positions.stop))
        return {
            "ring": {name: buffer.read_rows(name, slots) for name in buffer.columns},
            "layout": {
                "columns": {name: [column.key, column.fill] for name, column in buffer.columns.items()},
                "next_key": buffer.next_key,
                "boundaries": list(self._boundaries),
                "deltas": list(self._delta_ends.items()),
                "delta_count": self._delta_count,
            },
        }

    def list_blobs(self, buffer: ColumnRingBuffer, transient_start: int) -> Blobs:
        """Return the last snapshot's blobs, with no transient segment that ends by `transient_start`."""
        names = [name for name in buffer.columns if name != self._transient_column]
        transient = buffer.columns.get(self._transient_column)
        blobs: Blobs = {}
        for start, stop in pairwise(self._boundaries):
            blobs[f"rows/{start}"] = partial(self._read_segment, buffer, names, start, stop)
            if transient and transient.values.size and stop > transient_start:
                blobs[f"transient/{start}"] = partial(
                    self._read_segment, buffer, [self._transient_column], start, stop
                )
        return blobs | {f"delta/{n}": partial(self._read_delta, buffer, n) for n in self._delta_ends}

    def restore(self, state: State, positions: range) -> ColumnRingBuffer:
        """Return a buffer with the inline rows. Each blob must then be passed to `restore_blob`."""
        layout, self._first_position = state["layout"], positions.start
        self._boundaries, self._delta_count = list(layout["boundaries"]), layout["delta_count"]
        self._delta_ends = dict(layout["deltas"])
        buffer = ColumnRingBuffer(len(positions) * 5 // 4, positions.start)
        slots = buffer.get_slots(range(max(self.sealed_end, positions.start), positions.stop))
        for name, rows in state["ring"].items():
            buffer.get_column(name, rows.shape[1], rows.dtype)
            buffer.columns[name].key, buffer.columns[name].fill = layout["columns"][name]
            buffer.write_rows(name, slots, rows)
        buffer.next_key = layout["next_key"]
        return buffer

    def restore_blob(self, buffer: ColumnRingBuffer, blob: State) -> None:
        """Blobs must arrive in the order of their creation, since a delta overwrites older rows."""
        positions = blob["positions"] if "positions" in blob else np.arange(*blob["range"])
        is_retained = positions >= self._first_position
        slots = buffer.get_slots(positions[is_retained])
        for name, column in buffer.columns.items():
            if (rows := blob["columns"].get(str(column.key))) is not None:
                buffer.write_rows(name, slots, rows[is_retained])
            elif column.fill and column.key >= blob.get("next_key", buffer.next_key):
                column.values[slots] = column.fill  # the column is newer than the segment

    def _seal_segments(self, positions: range, segment_rows: int) -> None:
        if self.sealed_end <= positions.start:
            self._boundaries = []
        start = max(self.sealed_end, positions.start)
        if new_boundaries := list(range(start + segment_rows, positions.stop + 1, segment_rows)):
            self._boundaries = (self._boundaries or [start]) + new_boundaries
        expired_count = sum(boundary <= positions.start for boundary in self._boundaries[1:])
        del self._boundaries[:expired_count]

    def _create_deltas(self) -> None:
        if changed := self._changed_positions:
            for number, positions in self._latest_deltas.items():
                if len(positions) < DELTA_ROWS and number in self._delta_ends:
                    del self._delta_ends[number]
                    changed.append(positions)
            positions = np.sort(np.concatenate(changed))
            positions = positions[positions >= self._first_position]
            self._changed_positions, self._latest_deltas = [], {}
            for start in range(0, len(positions), DELTA_ROWS):
                chunk = self._latest_deltas[self._delta_count] = positions[start : start + DELTA_ROWS]
                self._delta_ends[self._delta_count] = int(chunk[-1]) + 1
                self._delta_count += 1
        self._delta_ends = {n: end for n, end in self._delta_ends.items() if end > self._first_position}

    def _read_segment(self, buffer: ColumnRingBuffer, names: list[str], start: int, stop: int) -> State:
        columns = _read_columns(buffer, names, range(start, stop))
        return {"range": [start, stop], "columns": columns, "next_key": buffer.next_key}

    def _read_delta(self, buffer: ColumnRingBuffer, number: int) -> State:
        positions = self._latest_deltas[number]
        return {"positions": positions, "columns": _read_columns(buffer, [self._mutable_column], positions)}


def _read_columns(buffer: ColumnRingBuffer, names: list[str], positions: range | Ints) -> State:
    slots = buffer.get_slots(positions)
    return {str(buffer.columns[name].key): buffer.read_rows(name, slots) for name in names}
