"""A line chart in Braille characters, each of which holds two by four dots."""

from collections.abc import Mapping, Sequence

import numpy as np
from rich.text import Text

_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))
_AXIS_WIDTH = 6

Points = Sequence[tuple[int, float]]


def draw_chart(lines: Mapping[str, Points], span: tuple[int, int], width: int, height: int) -> Text:
    """`lines` holds values up to 1 by event, under the style to draw them in; the first is drawn on top."""
    width = max(1, width - _AXIS_WIDTH)
    min_value = min(
        0.9, np.floor(10 * min((value for line in lines.values() for _, value in line), default=0.5)) / 10
    )
    dots, styles = np.zeros((height, width), int), np.full((height, width), "", object)
    events = np.linspace(*span, 2 * width)
    for style, points in reversed(list(lines.items())):
        if not points:
            continue
        seqs, line_values = np.array(points).T
        values = np.interp(events, seqs, line_values, left=np.nan, right=np.nan)
        columns = np.flatnonzero(~np.isnan(values))
        rows = np.round((1 - values[columns]) / (1 - min_value) * (4 * height - 1)).astype(int).tolist()
        for x, y, previous_y in zip(columns, rows, rows[:1] + rows, strict=False):
            for row in range(min(y, previous_y), max(y, previous_y) + 1):
                dots[row // 4, x // 2] |= _DOTS[x % 2][row % 4]
                styles[row // 4, x // 2] = style
    text = Text(no_wrap=True)
    for row in range(height):
        text.append({0: "1.00 ┤", height - 1: f"\n{min_value:.2f} ┤"}.get(row, "\n     │"), "dim")
        for cell, style in zip(dots[row], styles[row], strict=True):
            text.append(chr(0x2800 + cell) if cell else " ", style)
    return text
