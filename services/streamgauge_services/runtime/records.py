"""Records read from a partition, singly and in columnar batches."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, overload


class ConsumerRecord(NamedTuple):
    offset: int
    key: bytes | None
    value: bytes | None
    headers: Mapping[str, bytes]
    timestamp: int  # milliseconds; for latency only, never for a result


create_int64_array = partial(array, "q")


@dataclass
class Records(Sequence[ConsumerRecord]):
    """Stored by column, because one object per JSON event would cost more than scoring it."""

    offsets: array[int] = field(default_factory=create_int64_array)
    keys: list[bytes | None] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)
    headers: list[Mapping[str, bytes]] = field(default_factory=list)
    timestamps: array[int] = field(default_factory=create_int64_array)

    @classmethod
    def from_iterable(cls, records: Iterable[ConsumerRecord]) -> Records:
        if isinstance(records, Records):
            return records
        result = cls()
        for column, values in zip(result._get_columns(), zip(*records, strict=True), strict=False):
            column.extend(values)
        return result

    def extend(self, other: Records) -> None:
        for column, values in zip(self._get_columns(), other._get_columns(), strict=True):
            column.extend(values)

    def __len__(self) -> int:
        return len(self.offsets)

    def __iter__(self) -> Iterator[ConsumerRecord]:
        return map(ConsumerRecord, *self._get_columns(), strict=False)

    @overload
    def __getitem__(self, index: int) -> ConsumerRecord: ...

    @overload
    def __getitem__(self, index: slice) -> Records: ...

    def __getitem__(self, index: int | slice) -> ConsumerRecord | Records:
        if not isinstance(index, slice):
            return ConsumerRecord(*(column[index] for column in self._get_columns()))
        is_full_range = index.indices(len(self)) == (0, len(self), 1)
        return self if is_full_range else Records(*(column[index] for column in self._get_columns()))

    def _get_columns(self) -> tuple[Any, ...]:
        return self.offsets, self.keys, self.values, self.headers, self.timestamps
