"""Describes a source's inferred schema before the evaluation, so that a wrong inference is seen early."""

from collections.abc import Sequence

from streamgauge.streams.source import Source
from streamgauge_services.cli.view.text import escape_control_characters

MAX_NAMES = 8


def describe_source(source: Source) -> str:
    info, (counts, warnings) = source.info, source.diagnostics
    negative, positive, *others = info.classes
    if counts:
        positive += f" ({counts[1]:,} in the file, {100 * counts[1] / sum(counts):.3g}%)"
    other_names = _format_names([negative, *others])
    lines = [
        f"{info.name}: {'endless' if info.length is None else f'{info.length:,} events'}",
        f"  label        {info.label}: positive class {positive}, against {other_names}",
    ]
    for kind, categorical in (("numeric", False), ("categorical", True)):
        if names := [feature.name for feature in info.features if feature.categorical == categorical]:
            lines.append(f"  {kind:<11}  {len(names)}: {_format_names(names)}")
    lines += [f"  left out     {column}: {reason}" for column, reason in info.left_out]
    lines += [f"  check        {warning}" for warning in warnings]
    return "\n".join(map(escape_control_characters, lines))


def _format_names(names: Sequence[str]) -> str:
    omitted_count = len(names) - MAX_NAMES
    return ", ".join(names[:MAX_NAMES]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")
