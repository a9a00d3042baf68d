"""Renders the report as one HTML file that needs no network."""

import pkgutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from streamgauge.evaluation.summary import get_sorted_alerts
from streamgauge.report import formatting
from streamgauge.report.charts import create_chart_data, get_windows_per_point
from streamgauge.report.comparison import compare_models
from streamgauge.report.recorder import Recorder
from streamgauge.report.summary_text import describe_findings
from streamgauge.streams.files.writer import write_atomically

# These are divided among all sources and models, so that the file stays small.
_MAX_POINTS, _MAX_ALERTS = 30_000, 3_000


def write_report(
    path: Path | str, recorders: Sequence[Recorder], summaries: Sequence[Mapping[str, Any]]
) -> None:
    """`summaries` are the results of the evaluations that `recorders` observed, in the same order."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("streamgauge.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "metric": formatting.format_metric,
        "percent": formatting.format_percent,
        "with_noun": formatting.format_count,
        "as_list": formatting.format_list,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    names = [model["name"] for summary in summaries for model in summary["models"]]
    max_points = min(400, max(20, _MAX_POINTS // max(1, len(names))))
    max_alerts = min(200, max(5, _MAX_ALERTS // max(1, len(recorders))))
    comparisons = compare_models(summaries, "auc", "AUC"), compare_models(summaries, "gmean", "G-mean")
    page = environment.get_template("report.html").render(
        sources=[
            _create_section(*pair, max_points, max_alerts) for pair in zip(recorders, summaries, strict=True)
        ],
        models=list(dict.fromkeys(names)),
        comparisons=[comparison for comparison in comparisons if comparison],
        plotly=(pkgutil.get_data("plotly", "package_data/plotly.min.js") or b"").decode(),
    )
    with write_atomically(Path(path)) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8", errors="replace")


def _create_section(
    recorder: Recorder, summary: Mapping[str, Any], max_points: int, max_alerts: int
) -> dict[str, Any]:
    alerts, models = get_sorted_alerts(summary), []
    failed = [model["name"] for model in summary["models"] if model["failed"]]
    for model in summary["models"]:
        if not model["failed"]:
            series = recorder.models[model["name"]]
            details = {
                "sample_size": series.curve_sampler.compute_curves().sample_size,
                "champion": series.champion,
                "difference": None if series.champion in failed else series.compute_auc_difference(),
                "segments": {
                    column: series.compute_segments(column if index else None)
                    for index, column in enumerate(recorder.segment_columns)
                },
            }
            models.append(model | details)
    return {
        "info": recorder.info,
        "features": recorder.features,
        "events": summary["events"],
        "classes": list(zip(recorder.classes, recorder.class_counts.tolist(), strict=False)),
        "evaluated": summary["evaluated"],
        "window": summary["max_window_events"],
        "windows_per_point": get_windows_per_point(recorder, max_points),
        "weight": summary["weight"],
        "segment_columns": recorder.segment_columns,
        "operating_titles": formatting.get_operating_titles(summary),
        "findings": describe_findings(recorder, summary),
        "models": models,
        "failed": failed,
        "alerts": alerts[:max_alerts],
        "alert_count": len(alerts),
        "charts": create_chart_data(recorder, summary, max_points),
    }
