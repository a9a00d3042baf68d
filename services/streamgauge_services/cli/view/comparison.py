"""The tables of `reproduce`, with measured values next to the published ones."""

import json
from collections.abc import Sequence

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table

from streamgauge.reproduce.tables import Cell, PublishedComparison, ResultTable
from streamgauge_services.cli.view.text import escape_control_characters

_MAX_COLUMN_WIDTH = 70


def print_tables(tables: Sequence[ResultTable], as_json: bool) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    # A truncated number would mislead, so a table may be wider than the terminal.
    wide_console = Console(markup=False, highlight=False, emoji=False, width=10_000)
    for table in tables:
        if as_json:
            print(json.dumps({"title": table.title, "note": table.note, "rows": table.to_records()}))
            continue
        has_comparisons = any(isinstance(cell, PublishedComparison) for row in table.rows for cell in row)
        console.print(f"\n{table.title}{' (ours / published)' if has_comparisons else ''}", style="bold")
        wide_console.print(_create_grid(table))
        if table.note:
            console.print(escape_control_characters(table.note))


def _create_grid(table: ResultTable) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for title, cell in zip(table.columns, table.rows[0], strict=True):
        justify: JustifyMethod = "left" if isinstance(cell, str) else "right"
        grid.add_column(escape_control_characters(title), justify=justify, max_width=_MAX_COLUMN_WIDTH)
    for row in table.rows:
        grid.add_row(*(_format_cell(cell, table.decimals) for cell in row))
    return grid


def _format_cell(cell: Cell, decimals: int) -> str:
    if isinstance(cell, PublishedComparison):
        return " / ".join(_format_cell(value, decimals) for value in cell)
    if isinstance(cell, str):
        return escape_control_characters(cell)
    return "-" if cell is None else f"{cell:,}" if isinstance(cell, int) else f"{cell:,.{decimals}f}"
