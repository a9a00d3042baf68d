"""The interface of every file format: named columns of raw cells, in chunks of bounded size."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from streamgauge.errors import InputError, suggest_name
from streamgauge.limits import MAX_FEATURES, MAX_TEXT
from streamgauge.schema.cells import Column
from streamgauge.streams.files.byte_source import ByteSource

MAX_COLUMNS = MAX_FEATURES + 100  # the features, and the label, ids and other columns
CHUNK_CELLS = 1 << 21
LABEL_NAMES = ("label", "class", "target")

# Maps a column index to the decimal mark of its numbers, to None for text, or to AS_LIST for number lists.
ColumnSelection = Mapping[int, str | None]
AS_LIST = "list"
Cells = dict[int, pa.Array]


class RowChunk(ABC):
    """Consecutive rows, not yet parsed."""

    @abstractmethod
    def read(self, selection: ColumnSelection) -> Cells:
        """One array for each selected column: text, or already of the selected type if that is faster."""

    @abstractmethod
    def locate_row(self, row: int) -> str:
        """The location of a row of this chunk for an error message, such as `line 12`."""


class Table(ABC):
    source: ByteSource
    columns: Sequence[Column]
    has_header = True
    partition_count = 0  # the last columns, which come from directory names
    label_index = -1  # the default for --label
    has_comma_grouping = False  # whether an otherwise ambiguous 1,234 is an integer

    # Only a file of JSON events has these columns.
    id_index: int | None = None
    time_index: int | None = None
    label_only_index: int | None = None

    @abstractmethod
    def iter_chunks(self) -> Iterator[RowChunk]:
        """Yield the same chunks on every call."""

    def find_column(self, name: str) -> int:
        """The index of a column given by name, in any letter case, or by number from 1."""
        names = [column.name for column in self.columns]
        if name in names:
            return names.index(name)
        key = name.strip().casefold()
        matches = [index for index, other in enumerate(names) if other.casefold() == key]
        if len(matches) > 1:
            raise InputError(f"several columns are called '{name}': give its exact letter case or number")
        if matches:
            return matches[0]
        if not key.isdecimal():
            raise InputError(f"there is no column '{name}': {suggest_name(key, names)}")
        if not 1 <= int(key) <= len(names):
            raise InputError(f"there is no column {key}: they are numbered from 1 to {len(names)}")
        return int(key) - 1


def check_column_count(column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        raise InputError(f"it has {column_count:,} columns or more; the limit is {MAX_FEATURES:,} features")


def deduplicate_names(columns: Sequence[Column]) -> list[Column]:
    """Make the names unique: `column_3` for an unnamed column, `age_2` for a second `age`."""
    check_column_count(len(columns))
    result: dict[str, Column] = {}
    duplicate_counts: Counter[str] = Counter()
    for number, column in enumerate(columns, 1):
        name = stem = " ".join(column.name.split()) or f"column_{number}"
        if len(name) > MAX_TEXT:
            raise InputError(f"column {number}'s name is longer than the limit of {MAX_TEXT:,} characters")
        while name in result:
            duplicate_counts[stem] += 1
            name = f"{stem}_{duplicate_counts[stem] + 1}"
        result[name] = column._replace(name=name)
    return list(result.values())
