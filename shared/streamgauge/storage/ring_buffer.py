"""Named columns over a moving range of positions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from streamgauge.arrays import Ints
from streamgauge.storage.allocation import allocate_array

_MIN_CAPACITY = 64
_MIN_SHRINK_CAPACITY = 1 << 16  # a smaller buffer would be resized whenever the batch size varies


@dataclass
class RingColumn:
    key: int  # identifies it in snapshots; a deleted column's key is never reused
    fill: float  # the value of cells that were never written
    values: np.ndarray


class ColumnRingBuffer:
    """Position p is in slot (p - origin) % capacity. A column is created or widened when it is written."""

    def __init__(self, capacity: int = 0, origin: int = 0, next_key: int = 0) -> None:
        self.capacity, self.origin, self.next_key = max(_MIN_CAPACITY, capacity), origin, next_key
        self.columns: dict[str, RingColumn] = {}

    @property
    def row_bytes(self) -> int:
        return sum(column.values[0].nbytes for column in self.columns.values())

    def reserve_capacity(self, positions: range, extra_count: int) -> None:
        """Ensure `extra_count` free slots after the occupied `positions`."""
        if len(positions) + extra_count > self.capacity:
            self._resize_columns(positions, extra_count)

    def release_capacity(self, positions: range, extra_count: int) -> None:
        """Shrink the columns if `positions` and `extra_count` need under a quarter of the capacity."""
        if self.capacity > max(_MIN_SHRINK_CAPACITY, 4 * (len(positions) + extra_count)):
            self._resize_columns(positions, extra_count)

    def get_column(self, name: str, width: int, dtype: DTypeLike, fill: float = 0) -> np.ndarray:
        """Return the whole column, widened to at least `width` and promoted to hold `dtype`."""
        if (column := self.columns.get(name)) is None:
            column = self.columns[name] = RingColumn(self.next_key, fill, np.zeros((self.capacity, 0), dtype))
            self.next_key += 1
        previous, previous_width = column.values, column.values.shape[1]
        if previous_width < width or (previous.dtype != dtype and not np.can_cast(dtype, previous.dtype)):
            shape = self.capacity, max(width, previous_width)
            column.values = allocate_array(shape, np.promote_types(previous.dtype, dtype))
            column.values[:, :previous_width] = previous
            if column.fill:
                column.values[:, previous_width:] = column.fill
        return column.values

    def write_rows(self, name: str, slots: Ints, values: np.ndarray) -> None:
        rows = values[:, None] if values.ndim == 1 else values
        column = self.get_column(name, rows.shape[1], rows.dtype)
        if padding := column.shape[1] - rows.shape[1]:
            rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=self.columns[name].fill)
        if column.shape[1]:
            # NumPy copies one opaque element per row far faster than a row of elements.
            row_type = np.dtype((np.void, column.strides[0]))
            column.view(row_type).put(slots, np.ascontiguousarray(rows, column.dtype).view(row_type))

    def read_rows(self, name: str, slots: Ints) -> np.ndarray:
        return self.columns[name].values.take(slots, axis=0)

    def get_slots(self, positions: range | Ints) -> Ints:
        indexes = np.arange(positions.start, positions.stop) if isinstance(positions, range) else positions
        return (indexes - self.origin) % self.capacity

    def get_positions(self, slots: Ints, first_position: int) -> Ints:
        """Invert `get_slots`, for positions from `first_position` on."""
        return first_position + (slots + self.origin - first_position) % self.capacity

    def _resize_columns(self, positions: range, extra_count: int) -> None:
        """Columns are copied one at a time, so only one of them exists twice."""
        capacity = max(_MIN_CAPACITY, (len(positions) + extra_count) * 3 // 2)
        first_slot = (positions.start - self.origin) % self.capacity
        unwrapped_count = min(len(positions), self.capacity - first_slot)
        for column in self.columns.values():
            values = allocate_array((capacity, column.values.shape[1]), column.values.dtype)
            values[:unwrapped_count] = column.values[first_slot : first_slot + unwrapped_count]
            values[unwrapped_count : len(positions)] = column.values[: len(positions) - unwrapped_count]
            column.values = values
        self.capacity, self.origin = capacity, positions.start
