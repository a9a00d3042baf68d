"""Tables with targets, a CPU timer, and the command line that every benchmark shares."""

import argparse
import math
import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Target:
    """A measured value and its required bounds, which NaN never meets. Tables show only the value."""

    value: float
    at_least: float = -math.inf
    at_most: float = math.inf
    style: str = "{:.3f}"

    @property
    def met(self) -> bool:
        return self.at_least <= self.value <= self.at_most

    def __str__(self) -> str:
        return self.style.format(self.value)

    def format_bounds(self) -> str:
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        return " and ".join(
            f"{sign} {self.style.format(bound)}" for sign, bound in bounds if math.isfinite(bound)
        )


Cell = str | int | float | Target | None


def create_ratio(value: float, at_least: float = -math.inf) -> Target:
    """A speed-up over a peer, formatted as `7.2x`."""
    return Target(value, at_least, style="{:.1f}x")


@dataclass
class Table:
    """A result table. `method` describes the measurement in one or two sentences."""

    title: str
    method: str
    columns: Sequence[str]
    rows: list[Sequence[Cell]] = field(default_factory=list)

    def add(self, *cells: Cell) -> None:
        self.rows.append(cells)

    @property
    def met(self) -> bool:
        return not self.describe_misses()

    def describe_misses(self) -> list[str]:
        """Return one message for each target that is not met."""
        return [
            f"{self.title}, row {number} ({row[0]}), {column}: {cell}, expected {cell.format_bounds()}"
            for number, row in enumerate(self.rows, 1)
            for column, cell in zip(self.columns, row, strict=True)
            if isinstance(cell, Target) and not cell.met
        ]

    def markdown(self) -> str:
        rows = [self.columns, ["---"] * len(self.columns), *self.rows]
        lines = ["| " + " | ".join(_format_cell(cell) for cell in row) + " |" for row in rows]
        return "\n".join([f"### {self.title}", "", self.method, "", *lines, ""])


def _format_cell(cell: Cell) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, int | float):
        return f"{cell:,.0f}" if isinstance(cell, int) or abs(cell) >= 100 else f"{cell:.3g}"
    return str(cell).replace("|", r"\|")


def measure_cpu_time(run: Callable[[], object], repeats: int = 3) -> float:
    """Return the minimum CPU seconds of `repeats` calls, which excludes compilation in the first."""
    best = math.inf
    for _ in range(repeats):
        start = time.process_time()
        run()
        best = min(best, time.process_time() - start)
    return best


def get_data_directory() -> Path | None:
    """Return STREAMGAUGE_DATA, the directory that contains `streams/` and `formats/`, if it is set."""
    directory = os.environ.get("STREAMGAUGE_DATA")
    return Path(directory) if directory else None


def main(measure: Callable[[bool], list[Table]]) -> None:
    """Print a benchmark's tables. If a target is missed, list the misses on stderr and exit with 1."""
    parser = argparse.ArgumentParser(description=sys.modules[measure.__module__].__doc__)
    parser.add_argument("--quick", action="store_true", help="smaller inputs and fewer cases")
    tables = measure(parser.parse_args().quick)
    print("\n".join(table.markdown() for table in tables))
    if misses := [message for table in tables for message in table.describe_misses()]:
        sys.exit("\n  ".join(["Targets missed:", *misses]))
