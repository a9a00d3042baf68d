"""Converts a worksheet to CSV, so that titles, headers and cells follow the rules of delimited text."""

import csv
import io
from collections.abc import Iterator
from itertools import batched

import python_calamine as calamine

from streamgauge.errors import InputError, suggest_name
from streamgauge.streams.files.byte_source import ByteSource


def convert_to_csv(source: ByteSource, sheet_name: str | None) -> Iterator[bytes]:
    """Line N of the result is row N of the sheet."""
    try:
        with source.open_seekable() as file:
            sheet = _select_sheet(calamine.CalamineWorkbook.from_filelike(file), sheet_name)
    except calamine.CalamineError as error:
        raise InputError(f"it cannot be read as a workbook: {error}") from None
    for rows in batched(sheet.iter_rows() if sheet.start else (), 1000, strict=False):
        text = io.StringIO()
        csv.writer(text).writerows(map(_format_cell, row) for row in rows)
        yield text.getvalue().encode()


def _select_sheet(workbook: calamine.CalamineWorkbook, name: str | None) -> calamine.CalamineSheet:
    if name is not None:
        if name not in workbook.sheet_names:
            raise InputError(f"there is no sheet '{name}': {suggest_name(name, workbook.sheet_names)}")
        return workbook.get_sheet_by_name(name, load_merged_cells=False)
    sheets = [
        workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in workbook.sheets_metadata
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        and sheet.visible == calamine.SheetVisibleEnum.Visible
    ]
    tables = [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 2]
    if len(tables) > 1:
        names = [sheet.name for sheet in tables]
        raise InputError(
            f"several sheets hold a table, {names}: append '#{names[0]}' to the path to choose one"
        )
    if not sheets:
        raise InputError("it has no visible worksheet")
    return tables[0] if tables else max(sheets, key=lambda sheet: sheet.height)


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return " ".join(str(value).splitlines())
