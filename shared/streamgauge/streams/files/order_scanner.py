"""Samples a file's labels, scores and dates during the first pass, and refuses a misleading row order."""

import re
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamgauge.arrays import Floats, Ints
from streamgauge.errors import InputError
from streamgauge.limits import MAX_CLASSES
from streamgauge.schema.cells import CellParseError, Kind
from streamgauge.schema.numbers import cast_numbers
from streamgauge.schema.text import cast_to_text, encode_dictionary, mask_missing
from streamgauge.schema.timestamps import TimeReader, is_numeric_date, looks_like_time
from streamgauge.streams.files.formatting import PLAIN_NUMBER
from streamgauge.streams.files.labels import LabelReader
from streamgauge.streams.files.table import AS_LIST, Cells, Table
from streamgauge.streams.ordering import checks
from streamgauge.streams.ordering.reordered_source import fill_missing_times
from streamgauge.streams.source import SourceOptions

MAX_SAMPLE_ROWS = 1 << 15
_MAX_DATE_COLUMNS = 4
_MIN_ROWS_PER_TIME = 100  # from here on, the order within equal times decides the result
_TIME_NAME = re.compile(r"(?i)(event[\W_]?)?(time|timestamp|date|datetime|ts)")


class OrderScanner:
    """`first_rows` holds every column as text. Pass each chunk's `selection` to `update`."""

    def __init__(
        self,
        table: Table,
        options: SourceOptions,
        label_index: int,
        time_index: int | None,
        first_rows: Cells,
    ) -> None:
        self._columns, self._label_index, self._time_index = table.columns, label_index, time_index
        self._score_indices = [table.find_column(name) for name in options.scores]
        self._version_indices = [table.find_column(name) for name in options.versions]
        self._date_indices = [
            index
            for index, column in enumerate(table.columns)
            if options.time is None and index != label_index and _is_date(column.name, first_rows[index])
        ][:_MAX_DATE_COLUMNS]
        # The order of a log with late labels is the order of arrival.
        is_enabled = not (options.keep_order or options.shuffle or table.label_only_index is not None)
        self.selection: dict[int, str | None] = {}
        if is_enabled:
            for index in (*self._score_indices, *self._date_indices):
                is_numeric = cast_numbers(first_rows[index], ".") is not None
                is_list = self._columns[index].kind is Kind.NESTED
                self.selection[index] = AS_LIST if is_list else "." if is_numeric else None
            text_indices = (label_index, time_index, *self._version_indices)
            self.selection |= {index: None for index in text_indices if index is not None}
        self._sample: dict[int, list[pa.Array]] = defaultdict(list)
        self._assumes_negative = options.assume_negative is not None
        self._row_count, self._stride, self._rng = 0, 1, np.random.default_rng(0)
        self._label_run_count, self._last_label = 0, None

    def update(self, cells: Cells) -> None:
        if not self.selection:
            return
        self._row_count += len(cells[self._label_index])
        self._count_label_runs(cells[self._label_index])
        rows = self._draw_rows(len(cells[self._label_index]), self._stride)
        for index in self.selection:
            self._sample[index].append(cast_to_text(_get_last_elements(cells[index].take(rows))))
        while (row_count := sum(map(len, self._sample[self._label_index]))) > MAX_SAMPLE_ROWS:
            rows, self._stride = self._draw_rows(row_count, 2), 2 * self._stride
            for arrays in self._sample.values():
                arrays[:] = [pa.concat_arrays(arrays).take(rows)]

    def check_order(self, labels: LabelReader, time_reader: TimeReader | None, sort: bool) -> None:
        """Raise InputError if the rows are in a misleading order, after the sort by time if `sort` is set."""
        if not self.selection:
            return
        sample = {index: pa.concat_arrays(arrays) for index, arrays in self._sample.items()}
        self._check_dates(sample)
        if time_reader and self._time_index is not None:
            times = fill_missing_times(time_reader.read(sample[self._time_index]))
            has_distinct_times = len(np.unique(times)) > max(1, len(times) / _MIN_ROWS_PER_TIME)
            if has_distinct_times and (sort or checks.get_time_direction(times.astype(float)) > 0):
                return
            if sort:
                order = np.argsort(times, kind="stable")
                sample = {index: cells.take(order) for index, cells in sample.items()}
        # Successive versions on different scales would look sorted, so only the most frequent is checked.
        rows = np.arange(len(sample[self._label_index]))
        for index in self._version_indices:
            versions = sample[index].take(rows).fill_null("").dictionary_encode().indices.to_numpy()
            rows = rows[versions == np.bincount(versions, minlength=1).argmax()]
        for index in self._score_indices:
            if checks.is_sorted_by_score(_parse_scores(sample[index].take(rows))):
                raise self._create_sorted_error("score", index)
        codes, class_counts = labels.read_codes(sample[self._label_index]), np.array(labels.counts)
        if self._assumes_negative:
            codes = codes.clip(0)
            class_counts[0] += self._row_count - class_counts.sum()
        codes = codes[codes >= 0]
        run_count = checks.count_runs(codes) if sort or self._stride == 1 else self._label_run_count
        if checks.has_few_runs(run_count, class_counts) or checks.is_nearly_grouped(codes):
            raise self._create_sorted_error("label", self._label_index)

    def _draw_rows(self, row_count: int, stride: int) -> Ints:
        """One random row in every `stride`. A fixed offset would alias with periodic data."""
        rows = np.arange(0, row_count, stride)
        rows += self._rng.integers(stride, size=len(rows))
        return rows[rows < row_count]

    def _count_label_runs(self, cells: pa.Array) -> None:
        """The count is exact, since the sample can miss a very rare class."""
        if self._label_run_count <= checks.MAX_RUNS_PER_CLASS * MAX_CLASSES:
            column = encode_dictionary(cells, self._columns[self._label_index].kind)
            values = column.values.fill_null("") if self._assumes_negative else column.values
            keys = pc.dictionary_encode(pc.utf8_lower(values))
            codes = keys.indices.take(column.codes).drop_null().to_numpy()
            if len(codes):
                first_label, last_label = keys.dictionary.take(codes[[0, -1]]).to_pylist()
                self._label_run_count += checks.count_runs(codes) - (first_label == self._last_label)
                self._last_label = last_label

    def _check_dates(self, sample: Cells) -> None:
        names = {index: self._columns[index].name for index in self._date_indices}
        directions = {
            name: checks.get_time_direction(_parse_dates(name, sample[index]))
            for index, name in names.items()
        }
        descending = [name for name, direction in directions.items() if direction < 0]
        if descending and 1 not in directions.values():
            raise InputError(
                f"the time column {descending[0]!r} runs backwards, so models would be tested on the past: "
                f"add --time {descending[0]!r} to sort by it, or --keep-order to read the rows as they are"
            )

    def _create_sorted_error(self, role: str, index: int) -> InputError:
        return InputError(
            f"the rows are sorted or nearly sorted by the {role} column {self._columns[index].name!r}, which "
            "distorts every windowed metric: add --shuffle, or --keep-order if this is the true event order"
        )


def _is_date(name: str, cells: pa.Array) -> bool:
    if _TIME_NAME.fullmatch(name):
        return True
    values = mask_missing(cells[:100], Kind.UNTYPED).drop_null()
    if not len(values):
        return False
    text = values[0].as_py().strip("'")
    if text.replace(".", "", 1).isdecimal():
        return is_numeric_date(name, float(text), float(text))
    return looks_like_time(text)


def _parse_dates(name: str, cells: pa.Array) -> Floats:
    if (values := cast_numbers(cells, ".")) is None:
        reader = TimeReader(name, None)
        try:
            reader.scan_cells(cells)
            values = reader.read(cells).view(pa.int64())
        except CellParseError:
            return np.empty(0)
    return _drop_missing(values)


def _get_last_elements(cells: pa.Array) -> pa.Array:
    """Of a list of class probabilities, the last: the positive class's, if there are two."""
    if not pa.types.is_list(cells.type):
        return cells
    is_empty = cells.value_lengths().fill_null(0).to_numpy() == 0
    return cells.values.take(pa.array(cells.offsets.to_numpy()[1:] - 1, mask=is_empty))


def _parse_scores(cells: pa.Array) -> Floats:
    """Values that rank like the scores, whatever their unit or decimal mark. Class names give codes."""
    cells = mask_missing(cells, Kind.UNTYPED).drop_null()
    values = cast_numbers(cells, ".")
    if values is None:
        last_number = pc.replace_substring_regex(cells, r"^\[.*[ ,]([^ ,]+) *\]$|[ %]", r"\1")
        numbers = pc.replace_substring(last_number, ",", ".")
        numbers = numbers.filter(pc.match_substring_regex(numbers, f"^{PLAIN_NUMBER.pattern}$"))
        # A few invalid cells are left to the reader, whose error names the line.
        values = cast_numbers(numbers, ".") if 2 * len(numbers) > len(cells) else None
    # Codes in order of first appearance would make any column of distinct values look sorted.
    return _drop_missing(pc.rank(cells, tiebreaker="dense") if values is None else values)


def _drop_missing(values: pa.Array) -> Floats:
    numbers: Floats = values.to_numpy(False).astype(float)
    return numbers[~np.isnan(numbers)]
