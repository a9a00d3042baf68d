"""The live view of `run` and `demo`: AUC and G-mean over time, alerts and speed."""

import time
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from streamgauge.evaluation.model_names import order_model_names
from streamgauge.report.formatting import format_metric
from streamgauge.streams.source import StreamInfo
from streamgauge_services.cli.view.chart import draw_chart
from streamgauge_services.cli.view.results import format_alert
from streamgauge_services.cli.view.text import escape_control_characters

COLOURS = ("cyan", "magenta", "yellow", "green", "blue", "red", "bright_white", "dark_orange")
CHARTS = {"auc": "AUC", "gmean": "G-mean"}
MAX_SHOWN_WINDOWS = 2_000
MAX_SHOWN_ALERTS = 3
SPEED_SECONDS = 3.0


class LiveView:
    """Charts the first stream. Events, speed and alerts cover them all."""

    def __init__(self, infos: Mapping[str, StreamInfo], models: Sequence[str]) -> None:
        self.stream, self.info = next(iter(infos.items()))
        self.other_stream_count = len(infos) - 1
        self.model_names = models
        self.windows: dict[str, deque[Mapping[str, Any]]] = defaultdict(
            lambda: deque(maxlen=MAX_SHOWN_WINDOWS)
        )
        self.alerts: deque[Mapping[str, Any]] = deque(maxlen=MAX_SHOWN_ALERTS)
        self.evaluated: dict[str, int] = {}
        self.speed_samples: deque[tuple[float, int]] = deque()
        self.lock = Lock()

    def observe(self, item: Mapping[str, Any]) -> None:
        with self.lock:
            if "detector" in item:
                self.alerts.append(item)
            elif "model" in item:
                self.evaluated[item["stream"]] = item["evaluated"]
                if item["stream"] == self.stream:
                    self.windows[item["model"]].append(item)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        with self.lock:
            # Of the versions of one model, those in its latest window are shown.
            latest = max((results[-1]["evaluated"] for results in self.windows.values()), default=0)
            current = [model for model, results in self.windows.items() if results[-1]["evaluated"] == latest]
            names = order_model_names([*self.model_names, *current], self.model_names, ())
            colours = dict(zip(names, COLOURS, strict=False))
            windows = {model: list(self.windows.get(model, ())) for model in colours}
            alerts, event_count = list(self.alerts), sum(self.evaluated.values())
        title = escape_control_characters(self.stream) + (
            f" and {self.other_stream_count} more" if self.other_stream_count else ""
        )
        yield Text(title, "bold", no_wrap=True, overflow="ellipsis")
        yield Text(f"{event_count:,} events, {self._compute_speed(event_count):,.0f} a second")
        positions = [window["evaluated"] for results in windows.values() for window in results] or [0]
        length = (
            self.info.length
            if all(len(results) < MAX_SHOWN_WINDOWS for results in windows.values())
            else None
        )
        span = min(positions), length or max(positions)
        height = max(3, min(10, (console.height - 7 - 2 * MAX_SHOWN_ALERTS) // len(CHARTS)))
        for key, name in CHARTS.items():
            legend = Text(f"{name:<8}", no_wrap=True)
            for model, results in windows.items():
                value = format_metric(results[-1][key] if results else None, undefined="-")
                legend.append(f"{escape_control_characters(model)} {value}   ", colours[model])
            lines = {
                colours[model]: [(w["evaluated"], w[key]) for w in results if w[key] is not None]
                for model, results in windows.items()
            }
            yield legend
            yield draw_chart(lines, span, options.max_width, height)
        for alert in alerts:
            yield format_alert(alert)
        if not alerts:
            yield Text("No alerts so far.", "dim")

    def _compute_speed(self, event_count: int) -> float:
        now = time.monotonic()
        self.speed_samples.append((now, event_count))
        while self.speed_samples[0][0] < now - SPEED_SECONDS:
            self.speed_samples.popleft()
        start_time, start_count = self.speed_samples[0]
        return (event_count - start_count) / (now - start_time) if now > start_time else 0.0
