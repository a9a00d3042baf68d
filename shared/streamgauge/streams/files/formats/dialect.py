"""Detects the dialect of a delimited file: its delimiter, title rows and header."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, zip_longest
from typing import NamedTuple

from streamgauge.errors import InputError
from streamgauge.schema.cells import Column, Kind
from streamgauge.schema.numbers import is_missing, is_number
from streamgauge.schema.text import unquote_cell
from streamgauge.schema.timestamps import looks_like_time
from streamgauge.streams.files.byte_source import ByteSource
from streamgauge.streams.files.table import LABEL_NAMES, check_column_count

_DELIMITERS = "\t;|,"  # ties go to the first; commas also occur inside cells
_SAMPLE_ROWS = 100
_SAMPLE_LINES = 1000
_EDGE_COLUMNS = 60  # columns at each end of a row that header detection compares

Row = list[str]


class CsvDialect(NamedTuple):
    delimiter: str
    skip_lines: int  # the title and header lines
    columns: list[Column]
    header: str = ""  # as it is written


def split_rows(lines: Sequence[str], delimiter: str, first_line: int = 1) -> Iterator[tuple[int, int, Row]]:
    """Each row that is not blank, with the start and end index of its lines."""
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield start, reader.line_num, row
            start = reader.line_num
    except csv.Error as error:
        cause = (
            "an unclosed quote or an oversized cell" if "limit" in str(error) else "a bare carriage return"
        )
        raise InputError(f"line {first_line + start} cannot be read: it has {cause}") from None


def detect_dialect(source: ByteSource) -> CsvDialect:
    lines: list[str] = []
    for block in islice(source.iter_blocks(max_lines=_SAMPLE_LINES), 16):
        lines += block.split_lines()
        if len(lines) > _SAMPLE_ROWS:
            break
    delimiter = _detect_delimiter(lines)
    spans = list(islice(split_rows(lines, delimiter), _SAMPLE_ROWS))
    if not spans:
        raise InputError("it is empty")
    rows = [[cell.strip().removeprefix("\ufeff") for cell in row] for _, _, row in spans]
    width = _get_modal_width(rows)[0]
    check_column_count(width)

    sizes = [_count_nonempty(row) for row in rows]
    index = next((i for i, row in enumerate(rows) if len(row) >= width - 1 and sizes[i] > width / 2), 0)
    while index + 2 < len(rows) and sizes[index + 1] > sizes[index] and _is_second_header(rows[index + 1 :]):
        index += 1
    if _is_header(rows[index], rows[index + 1 :]):
        (start, end, _), body = spans[index], rows[index + 1 :]
        first_part = body[: next(filter(None, _find_copies(rows[index], body)), None)]
        columns = _create_columns(rows[index], first_part, width)
        return CsvDialect(delimiter, end, columns, "\n".join(lines[start:end]))
    # Without a header, only rows that are certainly titles are skipped.
    start = next((i for i in range(index) if not _is_title(rows[i], rows[index:])), index)
    return CsvDialect(delimiter, spans[start][0], _create_columns([], rows[start:], width))


def _detect_delimiter(lines: Sequence[str]) -> str:
    @cache
    def score_consistency(delimiter: str) -> float:
        try:
            rows = [row for _, _, row in islice(split_rows(lines, delimiter), _SAMPLE_ROWS)]
        except InputError:
            return 0
        width, count = _get_modal_width(rows)
        return count / len(rows) if width > 1 else 0

    best = max(_DELIMITERS, key=score_consistency)
    if score_consistency(best) <= 0.5 and score_consistency(" ") > score_consistency(best):
        return " "
    return best if score_consistency(best) else ","


def _get_modal_width(rows: Sequence[Row]) -> tuple[int, int]:
    counts = Counter(len(row) for row in rows)
    return max(counts.items(), key=lambda item: (item[0] > 1, item[1], item[0]), default=(0, 0))


def _count_nonempty(row: Row) -> int:
    return sum(map(bool, row))


def _is_value(cell: str) -> bool:
    return is_number(cell) or looks_like_time(cell)


def _is_title(row: Row, body: Sequence[Row]) -> bool:
    return row[0].startswith(("#", "%")) or (
        _count_nonempty(row) == 1
        and bool(row[0])
        and not _is_value(row[0])
        and all(other[0] != row[0] for other in body)
    )


def normalize_header(line: str) -> str:
    """Remove what may differ between copies of a header: case, spacing, quotes and trailing delimiters."""
    return re.sub(r"""[\s"'\ufeff]+""", "", line).casefold().rstrip(_DELIMITERS)


def _find_copies(row: Row, body: Sequence[Row]) -> list[int]:
    key = normalize_header(",".join(row))
    return [index for index, other in enumerate(body) if normalize_header(",".join(other)) == key]


def _compare_with_body(row: Row, body: Sequence[Row]) -> tuple[int, int, int]:
    """Count the cells that are text above numbers, numbers above numbers, and text that recurs in `body`."""
    word_count = value_count = recurring_count = 0
    copies = _find_copies(row, body)
    body = [other for index, other in enumerate(body) if index not in copies]
    for index in {*range(min(len(row), _EDGE_COLUMNS)), *range(max(0, len(row) - _EDGE_COLUMNS), len(row))}:
        cell = row[index]
        column_cells = (other[index] for other in body if index < len(other) and not is_missing(other[index]))
        if is_missing(cell) or not (examples := list(islice(column_cells, 7))):
            continue
        if sum(map(_is_value, examples)) > len(examples) / 2:
            value_count += _is_value(cell)
            word_count += not _is_value(cell)
        else:
            recurring_count += cell in examples or cell in column_cells
    return word_count, value_count, recurring_count


def _is_header(row: Row, body: Sequence[Row]) -> bool:
    # pandas numbers unnamed columns from 0.
    names = [cell for cell in row if cell]
    if len(names) > 2 and names == [str(number) for number in range(len(names))]:
        return all(other[-1] != row[-1] for other in body) or any("." in "".join(other) for other in body)
    word_count, value_count, recurring_count = _compare_with_body(row, body)
    if row[-1].casefold() in LABEL_NAMES and not recurring_count:
        return True
    if not word_count and len(_find_copies(row, body)) > 2:
        return False  # a frequent row of categories
    if not word_count and any(cell and is_missing(cell) for cell in row):
        return False
    if not value_count:
        return word_count > recurring_count or not recurring_count
    # Either names such as 2019 and 2020, or a data row with a typo, which must not be skipped as a header.
    has_names = word_count > 1 or (word_count == 1 and row[-1].isidentifier())
    return has_names and not recurring_count and not _is_value(row[-1])


def _is_second_header(rows: Sequence[Row]) -> bool:
    word_count, value_count, recurring_count = _compare_with_body(rows[0], rows[1:])
    is_full = _count_nonempty(rows[0]) >= _count_nonempty(rows[1]) - 1
    return (
        word_count > 0 and not value_count and not recurring_count and is_full and not _is_value(rows[0][0])
    )


def _create_columns(header: Row, body: Sequence[Row], width: int) -> list[Column]:
    def get_used_width(row: Row) -> int:
        return max((index + 1 for index, cell in enumerate(row) if cell), default=0)

    names = [unquote_cell(name, Kind.UNTYPED) for name in header[: get_used_width(header)]]
    body_width = max((get_used_width(row) for row in body if len(row) == width), default=0)
    if not names:
        return [Column("")] * (body_width or width)
    names[0] = names[0].removeprefix("# ")
    has_unique_first_column = len({row[0] for row in body}) == len(body)
    if len(header) == width - 1 and body_width == width and has_unique_first_column:
        names.insert(0, "")  # R writes no header for its row names
    columns = [
        Column(name) for name, _ in zip_longest(names, range(min(body_width, len(header))), fillvalue="")
    ]
    if not names[0] and has_unique_first_column and not any("." in row[0] for row in body):
        columns[0] = Column("", Kind.ID)
    return columns
