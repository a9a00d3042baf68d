"""The first pass: column types from the first rows, and the classes and length from all rows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa

from streamgauge.errors import InputError
from streamgauge.limits import MAX_FEATURES
from streamgauge.schema.blocks import Feature, create_event_block
from streamgauge.schema.cells import CellParseError, Kind
from streamgauge.schema.column_types import (
    ColumnSample,
    ColumnType,
    LocaleHints,
    get_sample_size,
    infer_hints,
)
from streamgauge.schema.numbers import is_missing
from streamgauge.schema.text import cast_to_text, encode_dictionary, read_text
from streamgauge.schema.timestamps import TimeReader
from streamgauge.streams.files import diagnostics, score_lists
from streamgauge.streams.files.labels import LabelReader
from streamgauge.streams.files.order_scanner import OrderScanner
from streamgauge.streams.files.table import Cells, RowChunk, Table
from streamgauge.streams.source import SourceOptions


class _RowSample(NamedTuple):
    cells: Cells  # as text
    chunks: list[tuple[RowChunk, int]]  # with the number of rows taken from each

    def locate_row(self, row: int) -> str:
        for chunk, row_count in self.chunks:
            if row < row_count:
                return chunk.locate_row(row)
            row -= row_count
        raise IndexError(row)


class TableSchema:
    """The role and type of each column of a table, which together convert its chunks to event blocks."""

    def __init__(self, table: Table, options: SourceOptions) -> None:
        score_lists.merge_vector_columns(table, options.scores)
        self._table, self._names = table, [column.name for column in table.columns]
        self._time_index = table.time_index if options.time is None else table.find_column(options.time)
        self._extra_indices = {name: table.find_column(name) for name in options.columns}
        self._score_indices = {*map(table.find_column, options.scores)}
        self._categorical_indices = {*map(table.find_column, options.categorical)} - {self._time_index}
        exclusions = {
            i: "not among the features" for i, column in enumerate(table.columns) if column.is_auxiliary
        }
        exclusions |= {table.find_column(name): "dropped" for name in options.drop}
        if self._time_index is not None:
            exclusions[self._time_index] = "the time of each event"
        is_label_guessed = options.label is None and table.label_index in (-1, *self._score_indices)
        self._label_index = table.label_index if options.label is None else table.find_column(options.label)
        all_indices = range(len(self._names))
        if is_label_guessed:
            stored_indices = {*range(len(self._names) - table.partition_count)}
            unassigned = stored_indices - {*exclusions, *self._extra_indices.values()}
            self._label_index = max(unassigned, default=all_indices[-1])
        self.label_name = self._names[self._label_index]
        if self._label_index == self._time_index or exclusions.get(self._label_index) == "dropped":
            raise InputError(f"the label column '{self.label_name}' cannot be dropped or be the time")
        other_indices = [i for i in all_indices if i not in (self._label_index, table.label_only_index)]
        candidates = [index for index in other_indices if index not in self._extra_indices.values()]

        sample = _read_first_rows(table)
        self._list_indices = {
            i
            for i in self._score_indices
            if score_lists.is_score_list(table.columns[i].kind, sample.cells[i])
        }
        typed_indices = {*candidates} - {*exclusions} | {*self._extra_indices.values()} - self._list_indices
        typed_indices |= set() if self._time_index is None else {self._time_index}
        self._empty_indices = {index for index in typed_indices if _is_empty(sample.cells[index])}
        self._types: dict[int, ColumnType] = {}
        self._hints = LocaleHints(comma_groups=table.has_comma_grouping)
        self._infer_types(sample, sorted(typed_indices))

        advice = _suggest_label({self._names[index]: sample.cells[index] for index in other_indices})
        self.labels = LabelReader(table.columns[self._label_index], advice)
        self.times: TimeReader | None = None
        self.chunk_row_counts: list[int] = []
        self.event_count = 0
        self._order = OrderScanner(table, options, self._label_index, self._time_index, sample.cells)
        for chunk in table.iter_chunks():
            self._scan_chunk(chunk)
        self.classes = self.labels.resolve_classes(options)
        if self.labels.strays:
            self._reject_stray_labels()
        if self.times:
            self.times.check_unambiguous()
        elif self._time_index is not None:
            raise InputError(f"the time column '{self._names[self._time_index]}' has no values")

        exclusions = {
            index: type_.exclusion for index, type_ in self._types.items() if type_.exclusion
        } | exclusions
        self._feature_indices = [index for index in candidates if index not in exclusions]
        self.features = tuple(
            Feature(self._names[i], not self._types[i].number_format) for i in self._feature_indices
        )
        self.left_out = tuple((self._names[i], exclusions[i]) for i in candidates if i in exclusions)
        self._check_features()
        # The order of a log with late labels is their order of arrival.
        is_sortable = options.time is not None and not options.keep_order and table.label_only_index is None
        self.needs_time_sort = bool(is_sortable and self.times and not self.times.is_sorted)
        features = {self._names[index]: sample.cells[index] for index in self._feature_indices}
        if is_label_guessed:
            diagnostics.check_guessed_label(self.label_name, features)
        self._order.check_order(self.labels, self.times, self.needs_time_sort)
        self.warnings = diagnostics.collect_warnings(
            features,
            {feature.name for feature in self.features if not feature.categorical},
            self.labels.read_codes(sample.cells[self._label_index]),
            self.labels.counts,
        )

    def read_block(self, chunk: RowChunk) -> pa.RecordBatch:
        table = self._table
        indices = (*self._feature_indices, *self._extra_indices.values())
        types = {index: self._types[index] for index in indices if index not in self._list_indices}
        selection = {index: self._get_decimal_mark(index) for index in types}
        text_indices = (self._label_index, self._time_index, table.id_index, table.label_only_index)
        selection |= {index: None for index in text_indices if index is not None}
        cells = chunk.read(selection | self._select_numeric_times())
        values = {}
        for index, column_type in types.items():
            with self._locate_errors(index, chunk.locate_row):
                values[index] = column_type.read(cells[index], table.columns[index].kind)
        for index in self._list_indices:
            with self._locate_errors(index, chunk.locate_row):
                values[index] = score_lists.read_score_lists(table, chunk, index)
        ids = times = None
        if table.id_index is not None:
            with self._locate_errors(table.id_index, chunk.locate_row):
                ids = read_text(cells[table.id_index], Kind.STRING)
        if self._time_index is not None and self.times:
            with self._locate_errors(self._time_index, chunk.locate_row):
                times = self.times.read(cells[self._time_index])
        return create_event_block(
            {self._names[index]: values[index] for index in self._feature_indices},
            self.labels.read(cells[self._label_index]),
            ids=ids,
            times=times,
            columns={name: values[index] for name, index in self._extra_indices.items()},
            label_only=None if table.label_only_index is None else cells[table.label_only_index],
        )

    def _infer_types(self, sample: _RowSample, indices: Iterable[int]) -> None:
        columns = self._table.columns
        samples = {index: ColumnSample(columns[index], sample.cells[index]) for index in indices}
        kinds = {column.kind for index, column in enumerate(columns) if index != self._label_index}
        self._hints = infer_hints(samples.values(), kinds, self._hints)
        for index, column in samples.items():
            with self._locate_errors(index, sample.locate_row):
                is_first, is_declared = index == 0 and len(columns) > 2, index in self._categorical_indices
                self._types[index] = (
                    ColumnType(None) if is_declared else column.infer_type(self._hints, is_first)
                )
            if index in self._score_indices and (number_format := self._types[index].number_format):
                self._types[index] = ColumnType(number_format._replace(is_score=True))

    def _scan_chunk(self, chunk: RowChunk) -> None:
        label_only_index, time_index = self._table.label_only_index, self._time_index
        indices = {self._label_index, time_index, label_only_index, *self._empty_indices}
        selection = self._order.selection | {index: None for index in indices if index is not None}
        cells = chunk.read(selection | self._select_numeric_times())
        self._order.update(cells)
        row_count = len(cells[self._label_index])
        self.chunk_row_counts.append(row_count)
        label_only_count = 0 if label_only_index is None else cells[label_only_index].true_count
        self.event_count += row_count - label_only_count
        # A column that is empty in the first rows is typed by the first chunk in which it has values.
        if nonempty := {i: cast_to_text(cells[i]) for i in self._empty_indices if not _is_empty(cells[i])}:
            self._infer_types(_RowSample(nonempty, [(chunk, row_count)]), sorted(nonempty))
            self._empty_indices.difference_update(nonempty)
        with self._locate_errors(self._label_index, chunk.locate_row):
            self.labels.scan_cells(cells[self._label_index])
        if time_index is not None and time_index not in self._empty_indices:
            self.times = self.times or TimeReader(self._names[time_index], self._get_decimal_mark(time_index))
            with self._locate_errors(time_index, chunk.locate_row):
                self.times.scan_cells(cells[time_index])

    def _select_numeric_times(self) -> dict[int, str | None]:
        """Parsing distinct numbers directly is much faster than dictionary-encoding their text."""
        index = self._time_index
        if index is None or index in self._empty_indices:
            return {}
        return {index: "."} if self._get_decimal_mark(index) == "." else {}

    def _get_decimal_mark(self, index: int) -> str | None:
        number_format = self._types[index].number_format
        return number_format.mark if number_format else None

    def _reject_stray_labels(self) -> None:
        for chunk in self._table.iter_chunks():
            with self._locate_errors(self._label_index, chunk.locate_row):
                self.labels.reject_strays(chunk.read({self._label_index: None})[self._label_index])

    def _check_features(self) -> None:
        if len(self.features) > MAX_FEATURES:
            raise InputError(f"it has {len(self.features):,} features; the limit is {MAX_FEATURES:,}")
        if not self.features and not self._extra_indices:
            causes = "; ".join(f"'{name}' is left out ({reason})" for name, reason in self.left_out[:5])
            raise InputError(f"it has no features: {causes or 'the label is its only column'}")

    @contextmanager
    def _locate_errors(self, index: int, locate_row: Callable[[int], str]) -> Iterator[None]:
        try:
            yield
        except CellParseError as error:
            raise InputError(f"{locate_row(error.row)}, column '{self._names[index]}': {error}") from None


def _suggest_label(columns: diagnostics.Columns) -> str:
    names = " or ".join(f"'{name}'" for name in diagnostics.rank_label_candidates(columns))
    return "name the column that holds the classes with --label" + (f", such as {names}" if names else "")


def _read_first_rows(table: Table) -> _RowSample:
    """The row count does not depend on the format, so that the same data gets the same types."""
    remaining_count = get_sample_size(len(table.columns))
    selection = dict.fromkeys(range(len(table.columns)))
    parts: list[Cells] = []
    chunks = []
    for chunk in table.iter_chunks():
        cells = chunk.read(selection)
        if row_count := min(remaining_count, len(cells[0])):
            parts.append({index: cast_to_text(column[:row_count]) for index, column in cells.items()})
            chunks.append((chunk, row_count))
            remaining_count -= row_count
        if not remaining_count:
            break
    if not chunks:
        raise InputError("it has no rows of data")
    return _RowSample(
        {index: pa.concat_arrays([part[index] for part in parts]) for index in selection}, chunks
    )


def _is_empty(cells: pa.Array) -> bool:
    """Whether the cells hold only missing-value markers. The first cell usually decides."""
    return all(
        is_missing(text)
        for part in (cells[:1], cells)
        for text in encode_dictionary(part, Kind.UNTYPED).count_values()
    )
