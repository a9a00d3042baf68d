"""Tables that compare measured results with published ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

type Cell = str | float | PublishedComparison | None


class PublishedComparison(NamedTuple):
    """A measured value and the published one. Each is None if it is undefined or was not published."""

    measured: float | None
    published: float | None


@dataclass(frozen=True)
class ResultTable:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    decimals: int = 3

    def to_records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, map(_to_json, row), strict=True)) for row in self.rows]


def compute_gaps(pairs: Sequence[PublishedComparison]) -> list[float]:
    """Return measured minus published, for the pairs that have both values."""
    return [left - right for left, right in pairs if left is not None and right is not None]


def compute_mean_pair(pairs: Sequence[PublishedComparison]) -> PublishedComparison:
    """Average the pairs that have both values, so that both means cover the same streams."""
    columns = zip(*(pair for pair in pairs if None not in pair), strict=True)
    return PublishedComparison(*[fmean(column) for column in columns] or (None, None))


def compute_mean_gap(pairs: Sequence[PublishedComparison]) -> float | None:
    return fmean(map(abs, gaps)) if (gaps := compute_gaps(pairs)) else None


def _to_json(cell: Cell) -> Any:
    if isinstance(cell, PublishedComparison):
        return {"ours": cell.measured, "theirs": cell.published}
    return cell
