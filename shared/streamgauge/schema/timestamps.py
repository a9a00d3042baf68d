"""Parses dates and times in common formats. A time without a zone is UTC."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamgauge.arrays import Floats, Ints
from streamgauge.errors import InputError
from streamgauge.schema import numbers
from streamgauge.schema.blocks import TIME
from streamgauge.schema.cells import CellParseError, Kind, format_cell
from streamgauge.schema.text import cast_to_text, encode_dictionary

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-z]*"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_DATE = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>\d{{4}}|\d\d?|{_MONTH})(?P<between>[-/. ]) ?(?P<b>\d\d?|{_MONTH})"
    rf"(?:[-/. ]|[,.] )(?P<c>\d{{4}}|\d\d?)(?:(?:t|,? +){_CLOCK})?$"
)
_DAY = 86_400_000_000
_SPREADSHEET_1970, _SPREADSHEET_2000, _SPREADSHEET_2040 = 25_569, 36_526, 51_136
_TIMESTAMP_NAME = re.compile(
    r"(?i:datum|fecha|stamp|created|modified|(^|[\W_])(ts|at|on|day)$)|[a-z](At|On)$"
)
_UNIT_NAME = re.compile(r"(?i)sec|epoch|unix|elapsed|[\W_]s\W?$")


def looks_like_time(text: str) -> bool:
    date = re.match(_DATE, text)
    if date:  # 1.2.10 and 10-20-30 are more often codes
        return (
            len(date["a"]) > 2
            or len(date["b"]) > 2
            or len(date["c"]) > 2
            or date["between"] == "/"
            or bool(date["hour"])
        )
    return re.fullmatch(_CLOCK, text, re.IGNORECASE) is not None


def is_numeric_date(name: str, low: float, high: float) -> bool:
    """Whether a numeric column's name and range indicate dates."""
    has_time_name = re.search(r"(?i:date|time|epoch)|(?:^|_)ts$|_at$", name) is not None
    is_epoch = any(6e8 * unit <= low and high < 4e9 * unit for unit in (1, 1e3, 1e6, 1e9))
    return _is_serial(name, low, high) or (has_time_name and (is_epoch or _is_compact(low, high)))


class TimeReader:
    """Infers a time column's format from all of its cells (`scan_cells`), and then parses it (`read`)."""

    def __init__(self, name: str, mark: str | None) -> None:
        self._name = name
        self._mark = mark  # the decimal mark, if the times are numbers
        self._low, self._high = np.inf, -np.inf
        self._day_first = [True, False]  # the orders consistent with every date so far
        self._ambiguous_value: str | None = None
        self._last_times = {True: -np.inf, False: -np.inf}  # by day_first; NaN once a time is out of order

    @property
    def is_sorted(self) -> bool:
        """Whether the scanned times never decrease."""
        return not np.isnan(self._last_times[self._day_first[0]])

    def scan_cells(self, cells: pa.Array) -> None:
        if self._mark:
            values = self._parse_numbers(cells)
            self._low = np.fmin.reduce(values, initial=self._low)
            self._high = np.fmax.reduce(values, initial=self._high)
            self._track_order(values, self._day_first)
            return
        if (times := _cast_times(cells)) is not None:
            self._track_order(times.view(pa.int64()).to_numpy(False), self._day_first)
            return
        candidates, errors = {}, []
        for day_first in self._day_first:
            try:
                candidates[day_first] = _parse_times(cells, day_first)
            except CellParseError as error:
                errors.append(error)
        if not candidates:
            raise max(errors, key=lambda error: error.row)
        self._day_first = list(candidates)
        for day_first, times in candidates.items():
            self._track_order(times.view(pa.int64()).to_numpy(False), [day_first])
        if len(candidates) == 2 and (row := pc.index(pc.equal(*candidates.values()), False).as_py()) >= 0:
            self._ambiguous_value = self._ambiguous_value or cells[row].as_py()

    def check_unambiguous(self) -> None:
        column = self._name, self._low, self._high
        if _could_be_serial(*column) and not _is_serial(*column):
            raise InputError(
                f"in the time column '{self._name}', {self._low:g} could be a spreadsheet's day or a number "
                "of seconds: put 'date' or 'seconds' in the column's name"
            )
        # Dates with dots are day first wherever they are used.
        if (
            len(self._day_first) == 2
            and self._ambiguous_value
            and not re.match(r"\s*\d+\.", self._ambiguous_value)
        ):
            raise InputError(
                f"in the time column '{self._name}', {format_cell(self._ambiguous_value)} could have the "
                "day or the month first, and no other row tells which: write the dates as year-month-day"
            )

    def read(self, cells: pa.Array) -> pa.Array:
        if not self._mark:
            times = _cast_times(cells)
            return _parse_times(cells, self._day_first[0]) if times is None else times
        values = self._parse_numbers(cells)
        if _is_compact(self._low, self._high):
            digits = cast_to_text(pa.array(values))
            return _parse_times(pc.replace_substring_regex(digits, r"^(....)(..)(..)$", r"\1-\2-\3"), True)
        if _is_serial(self._name, self._low, self._high):
            micros = np.round((values - _SPREADSHEET_1970) * (_DAY / 1000)) * 1000
        else:
            # 10^11 is the year 5138 in seconds and 1973 in milliseconds.
            largest = max(abs(self._low), abs(self._high))
            micros = values * (
                1e6 if largest < 1e11 else 1e3 if largest < 1e14 else 1 if largest < 1e17 else 1e-3
            )
        if (overflows := np.flatnonzero(np.abs(micros) > 2e17)).size:
            raise CellParseError(int(overflows[0]), f"{values[overflows[0]]:g} is too large for a time")
        return pa.array(np.round(np.nan_to_num(micros)).astype(np.int64), TIME, mask=np.isnan(micros))

    def _track_order(self, times: Floats, day_first_options: list[bool]) -> None:
        for day_first in day_first_options:
            series = np.append(self._last_times[day_first], times[~np.isnan(times)])
            self._last_times[day_first] = series[-1] if (series[1:] >= series[:-1]).all() else np.nan

    def _parse_numbers(self, cells: pa.Array) -> Floats:
        values: Floats = numbers.read_numbers(cells, numbers.NumberFormat(self._mark or ".")).to_numpy(False)
        return values


def _is_compact(low: float, high: float) -> bool:
    return 1900_01_01 <= low <= high <= 2100_12_31 and all(
        1_01 <= end % 10_000 <= 12_31 for end in (low, high)
    )


def _is_serial(name: str, low: float, high: float) -> bool:
    """Whether these are spreadsheet serial dates. A less specific name requires a narrower range."""
    if "date" in name.casefold():
        return _SPREADSHEET_1970 <= low <= high < 60_000
    return _could_be_serial(name, low, high) and _TIMESTAMP_NAME.search(name) is not None


def _could_be_serial(name: str, low: float, high: float) -> bool:
    return _SPREADSHEET_2000 <= low <= high < _SPREADSHEET_2040 and not _UNIT_NAME.search(name)


def _cast_times(cells: pa.Array) -> pa.Array | None:
    """Typed times and ISO 8601 text, which Arrow converts directly."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return cells.cast(TIME, safe=False)
    text = cast_to_text(cells)
    for target in (TIME, pa.timestamp("us")):
        try:
            text[:1].cast(target)  # a failing cast is slow, so try one cell first
            return text.cast(target).cast(TIME)
        except pa.ArrowInvalid:
            continue
    return None


def _parse_times(cells: pa.Array, day_first: bool) -> pa.Array:
    column = encode_dictionary(cells, Kind.UNTYPED)
    parts = pc.extract_regex(pc.ascii_trim(column.values, "'"), _DATE)

    def get_group(name: str) -> pa.Array:
        return pc.utf8_lower(pc.struct_field(parts, name).fill_null(""))

    def parse_integers(digits: pa.Array) -> Ints:
        values: Ints = pc.if_else(pc.utf8_is_digit(digits), digits, "0").cast(pa.int64()).to_numpy()
        return values

    def parse_month_names(name: str) -> Ints:
        index = pc.index_in(pc.utf8_slice_codeunits(get_group(name), 0, 3), pa.array(_MONTHS))
        months: Ints = index.fill_null(-1).to_numpy() + 1
        return months

    a, b, c, hour, minute, second = (
        parse_integers(get_group(name)) for name in ("a", "b", "c", "hour", "minute", "second")
    )
    a_month, b_month = parse_month_names("a"), parse_month_names("b")
    year_first = a > 99
    month_first = (a_month > 0) | (~year_first & (b_month == 0) & (not day_first))
    year = np.where(year_first, a, np.where(c > 99, c, np.where(c < 69, c + 2000, c + 1900)))
    month = np.where(month_first, a + a_month, b + b_month)
    day = np.where(year_first, c, np.where(month_first, b, a))
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)

    valid = (
        parts.is_valid().to_numpy(False)
        & (month >= 1)
        & (month <= 12)
        & (days.astype("datetime64[M]") == months)
    )
    valid &= (hour <= 24) & (minute < 60) & (second <= 60)
    missing = column.values.is_null().to_numpy(False)
    if (invalid_indices := np.flatnonzero(~valid & ~missing)).size:
        value = column.values[int(invalid_indices[0])].as_py()
        raise column.create_error(
            value, "is not a date like the column's others: write it as 2027-01-31 14:05:00"
        )

    meridiem = get_group("half").to_numpy(False)
    hour = np.where(meridiem == "", hour, hour % 12 + 12 * (meridiem == "pm"))
    zone = parse_integers(get_group("zone_hour")) * 60 + parse_integers(get_group("zone_minute"))
    minute = minute + np.where(get_group("sign").to_numpy(False) == "-", zone, -zone)
    micros = ((hour * 60 + minute) * 60 + second) * 1_000_000 + parse_integers(
        pc.utf8_rpad(get_group("fraction"), 6, "0")
    )
    return column.expand_rows(pa.array(days.astype(np.int64) * _DAY + micros, TIME, mask=missing))
