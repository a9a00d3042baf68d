"""The tables that end `run` and `evaluate`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from streamgauge.evaluation.settings import Settings
from streamgauge.evaluation.summary import describe_exclusions, get_sorted_alerts
from streamgauge.report.formatting import format_metric, get_operating_titles
from streamgauge_services.cli.view.text import escape_control_characters

METRIC_TITLES = {
    "auc": "AUC",
    "gmean": "G-mean",
    "recall": "Recall",
    "precision": "Precision",
    "accuracy": "Accuracy",
}
MAX_ALERTS = 8


def print_results(results: Sequence[Mapping[str, Any]]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    for result in results:
        console.print(
            f"\n{escape_control_characters(result['stream'])}: {result['events']:,} events", style="bold"
        )
        if result["weight"]:
            console.print(f" Metrics are weighted by '{escape_control_characters(result['weight'])}'.")
        console.print(*_iter_tables(result), sep="\n")
        for line in (*describe_exclusions(result), *result["warnings"]):
            console.print(" " + escape_control_characters(line), style="yellow", soft_wrap=True)
        for line in _describe_detection(result["models"]):
            console.print(escape_control_characters(line))
        # The tables count the models' alerts, but not those about the data.
        alerts = get_sorted_alerts(result) if len(results) == 1 else result["alerts"]
        for alert in alerts[:MAX_ALERTS]:
            console.print(format_alert(alert))
        if len(alerts) > MAX_ALERTS:
            console.print(f"... and {len(alerts) - MAX_ALERTS:,} more: see --json or --report")


def format_alert(alert: Mapping[str, Any]) -> Text:
    line = f"{alert['seq']:>9,}  {alert['model'] or alert['detector']}: {alert['message']}"
    return Text(escape_control_characters(line), "green" if alert["kind"] == "recovered" else "yellow")


def _iter_tables(result: Mapping[str, Any]) -> Iterator[str | Table]:
    """With one window, its metrics equal the overall ones."""
    models, window_count = result["models"], max(model["windows"] for model in result["models"])
    has_overall = any(model["overall"] for model in models)
    if has_overall or not window_count:
        yield f" Overall, on the {result['evaluated']:,} evaluated events together:"
        yield _create_table(models, [model["overall"] or {} for model in models])
        if _has_operating_options(result):
            yield ""
            yield _create_operating_table(result)
    if window_count > int(has_overall):
        size = result["max_window_events"]
        yield (
            "\n" * has_overall
            + f" Mean of {window_count:,} windows of up to {size:,} events, weighted by size:"
        )
        yield _create_table(models, models)


def _has_operating_options(result: Mapping[str, Any]) -> bool:
    defaults = (None, None), (Settings.fpr, Settings.top_fraction)
    return (
        bool(result["weight"] or result["amount"]) or (result["fpr"], result["top_fraction"]) not in defaults
    )


def _create_operating_table(result: Mapping[str, Any]) -> Table:
    titles = get_operating_titles(result)
    columns = [Column(title, justify="right", max_width=12) for title in titles.values()]
    table = Table(Column("Model", overflow="fold"), *columns, box=box.SIMPLE_HEAD, show_edge=False)
    for model in result["models"]:
        if overall := model["overall"]:
            cells = [format_metric(overall[key], ".4f", undefined="-") for key in titles]
            table.add_row(escape_control_characters(model["name"]), *cells)
    return table


def _create_table(models: Sequence[Mapping[str, Any]], metrics: Sequence[Mapping[str, Any]]) -> Table:
    columns = [Column(title, justify="right", no_wrap=True) for title in (*METRIC_TITLES.values(), "Alerts")]
    table = Table(Column("Model", overflow="fold"), *columns, box=box.SIMPLE_HEAD, show_edge=False)
    for model, values in zip(models, metrics, strict=True):
        alert_count = sum(alert["kind"] == "drift" for alert in model["alerts"])
        cells = [
            *(format_metric(values.get(key), undefined="-") for key in METRIC_TITLES),
            f"{alert_count:,}",
        ]
        table.add_row(escape_control_characters(model["name"]), *(["failed"] if model["failed"] else cells))
    return table


def _describe_detection(models: Sequence[Mapping[str, Any]]) -> list[str]:
    """Each detector's record on a stream with known drifts."""
    return [
        f" {model['name']}, {detector}: found {score['drifts'] - score['missed']} of {score['drifts']} drifts"
        + ("" if score["delay"] is None else f", after {score['delay']:,.0f} events")
        + f"; false alerts {score['false']}"
        for model in models
        if not model["failed"]
        for detector, score in model.get("detection", {}).items()
    ]
