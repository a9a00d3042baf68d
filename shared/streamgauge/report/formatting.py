"""Formats numbers and lists for the report and the terminal."""

import math
from collections.abc import Mapping, Sequence
from typing import Any


def format_metric(value: float | None, format_spec: str = ".3f", undefined: str = "n/a") -> str:
    return undefined if value is None or math.isnan(value) else format(value, format_spec)


def format_percent(fraction: float) -> str:
    """Use enough digits that a fraction near 0 or 1 is not rounded to either."""
    distance = min(fraction, 1 - fraction)
    decimals = 0 if distance <= 0 or distance >= 0.1 else max(1, -math.floor(math.log10(distance)) - 2)
    return f"{fraction:.{decimals}%}"


def get_operating_titles(summary: Mapping[str, Any]) -> dict[str, str]:
    """Column titles for the operating point and calibration metrics of a summary, by metric key."""
    fpr, top_fraction = (
        "n/a" if summary[key] is None else f"{100 * summary[key]:g}%" for key in ("fpr", "top_fraction")
    )
    return {
        "flag_rate": "Flag rate",
        **({"amount_recall": "Amount recall"} if summary["amount"] else {}),
        "recall_at_fpr": f"Recall at {fpr} FPR",
        "precision_at_top": f"Precision in top {top_fraction}",
        "calibration_error": "Calibration error",
    }


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(names: Sequence[str], max_count: int = 6) -> str:
    items = [*names[:max_count], f"{len(names) - max_count:,} more"] if len(names) > max_count + 1 else names
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))
