"""The terminal output and the files of `run` and `evaluate`."""

import json
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

from streamgauge.errors import InputError, StreamgaugeError
from streamgauge.evaluation.api import Observer
from streamgauge.evaluation.summary import get_sorted_alerts
from streamgauge.streams.source import Source
from streamgauge_services.cli.options import EvaluationOptions
from streamgauge_services.cli.view.source_summary import describe_source
from streamgauge_services.cli.view.text import escape_lines
from streamgauge_services.compile_notice import announce_compiling
lazy from streamgauge.evaluation.prediction_file import PredictionFile
lazy from streamgauge.report import Recorder, write_report
lazy from streamgauge_services.cli.view.results import print_results

MAX_DESCRIBED_SOURCES = 10
NOTHING_EVALUATED_ERROR = (
    "no event was evaluated. An event needs a score and a label, "
    "or with --assume-negative a --wait that ends before the stream does."
)


def print_stderr(text: str) -> None:
    print(escape_lines(text), file=sys.stderr, flush=True)


class OutputWriter:
    """Files are created only if the evaluation completes."""

    def __init__(self, options: EvaluationOptions, sources: Sequence[Source]) -> None:
        self.options, self.sources = options, sources
        self.infos = [source.info for source in sources]
        self._observers: list[list[Observer]] = [[] for _ in sources]
        self._files = ExitStack()
        self._recorders: list[Recorder] = []

    def __enter__(self) -> Self:
        report, predictions = self.options.report, self.options.predictions
        for path in (report, predictions):
            if path and (path.is_dir() or not path.resolve().parent.is_dir()):
                raise InputError(f"cannot write '{path}': it is a directory, or its directory does not exist")
        if report:
            if report.suffix.lower() not in (".html", ".htm"):
                raise InputError(f"a report's name must end in .html, and '{report}' does not")
            self._recorders = [Recorder(s.info, s.diagnostics.warnings) for s in self.sources]
            for observers, recorder in zip(self._observers, self._recorders, strict=True):
                observers.append(recorder.observe)
        if predictions:
            keys = self.options.create_settings().attribute_columns
            file = self._files.enter_context(PredictionFile(predictions, self.infos, keys))
            for observers, info in zip(self._observers, self.infos, strict=True):
                observers.append(partial(file.observe, info))
        for index, source in enumerate(self.sources):
            if index < MAX_DESCRIBED_SOURCES or source.info.left_out or source.diagnostics.warnings:
                print_stderr(describe_source(source))
        announce_compiling(print_stderr)
        return self

    def __exit__(self, *error: Any) -> None:
        self._files.__exit__(*error)

    def get_observers(self, source_index: int) -> list[Observer]:
        return self._observers[source_index]

    def write(self, results: Sequence[dict[str, Any]]) -> None:
        self._files.close()
        if self.options.json:
            for result in results:
                print(json.dumps(result, allow_nan=False))
                for warning in result["warnings"]:
                    print_stderr(f"{result['stream']}: {warning}")
        else:
            print_results(results)
        if self.options.report:
            write_report(self.options.report, self._recorders, results)
            print_stderr(f"Wrote {self.options.report}")
        elif not self.options.json:
            print_stderr("Add --report report.html for charts, and the findings in plain words.")

    def check_results(self, results: Sequence[dict[str, Any]]) -> None:
        """Fail the command if a model failed, or if a source had no evaluated event."""
        errors = []
        for result in results:
            alerts = get_sorted_alerts(result)
            messages = [f"{a['model']}: {a['message']}" for a in alerts if a["kind"] == "set-aside"]
            if not messages and not any(model["windows"] for model in result["models"]):
                messages = [NOTHING_EVALUATED_ERROR]
            errors += [f"{result['stream']}: {message}" for message in messages]
        if errors:
            raise StreamgaugeError("\n".join(errors))
