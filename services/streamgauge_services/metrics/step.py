"""The metrics service's processor for one partition of the predictions topic."""

import logging
from collections.abc import Sequence

from streamgauge.errors import InputError
from streamgauge.evaluation import score_types
from streamgauge.evaluation.records import PredictionRecord, Start
from streamgauge.evaluation.stream_evaluator import StreamEvaluator
from streamgauge.evaluation.windowing.results import WindowResult
from streamgauge.migrations.evaluator import migrate_measured_stream
from streamgauge.migrations.model_specs import migrate_shared_part
from streamgauge.serialization import State
from streamgauge_services.config.streams import StreamRules
from streamgauge_services.messages import predictions
from streamgauge_services.messages.dead_letters import create_dead_letter
from streamgauge_services.messages.results import encode_json
from streamgauge_services.metrics.prometheus import iter_stream_samples
from streamgauge_services.metrics.stream import MeasuredStream
from streamgauge_services.observability.samples import MetricSample
from streamgauge_services.runtime.processor import OutputRecord
from streamgauge_services.runtime.records import ConsumerRecord
from streamgauge_services.stateful import SHARED, StatefulService

_logger = logging.getLogger(__name__)
_logger.addHandler(logging.NullHandler())  # `run` configures no logging, and prints these with its results


class MetricsStep(StatefulService):
    def __init__(self, rules: StreamRules, partition: int, partition_count: int) -> None:
        super().__init__()
        self._rules = self._configured_rules = rules
        self._partition = partition
        self._streams: dict[str, MeasuredStream] = {}
        self._dead_letter_count = 0
        self._is_replaying = False
        self._logged_warnings: set[tuple[str, str, str]] = set()

    def process(self, records: Sequence[ConsumerRecord]) -> list[OutputRecord]:
        outputs = []
        for record in records:
            try:
                outputs += self._process_record(*predictions.decode(record))
            except InputError as error:
                self._dead_letter_count += 1
                self._mark_changed(SHARED)
                outputs.append(create_dead_letter(record, "predictions", self._partition, None, str(error)))
        return outputs

    def finish_recovery(self) -> list[OutputRecord]:
        self._rules, self._is_replaying = self._configured_rules, False
        self._mark_changed(SHARED)
        for name, stream in self._streams.items():
            if not stream.has_ended and stream.evaluator.settings != (
                settings := self._rules.get_settings(name)
            ):
                stream.evaluator.apply_settings(settings)
                self._mark_changed(name)
        return []

    def _process_record(self, name: str, record: PredictionRecord) -> list[OutputRecord]:
        stream = self._streams.get(name)
        if stream is None or stream.has_ended:
            if not (name and isinstance(record, Start)):
                raise InputError(f"stream '{name:.100}' has had no 'start' record")
            stream = MeasuredStream(StreamEvaluator(name, self._rules.get_settings(name)))
        windows, alerts, end = stream.process(record)
        self._streams[name] = stream
        self._mark_changed(name)
        self._log_score_warnings(name, windows)
        outputs = [encode_json("metrics", name, "window", result) for result in windows]
        for alert in alerts:
            outputs.append(encode_json("alerts", name, "alert", alert))
            if not self._is_replaying:
                level = logging.INFO if alert["kind"] == "recovered" else logging.WARNING
                fields = {
                    "stream": name,
                    "model": alert["model"],
                    "detector": alert["detector"],
                    "seq": alert["seq"],
                }
                _logger.log(level, alert["message"], extra=fields)
        if end:
            outputs.append(encode_json("metrics", name, "end", end))
        return outputs

    def _log_score_warnings(self, name: str, results: list[WindowResult]) -> None:
        """Each is logged once for a stream and model, until the next restart."""
        evaluator = self._streams[name].evaluator
        assert evaluator.start is not None
        models = evaluator.alert_manager.score_types.out_of_range_positions
        warnings = [(model, score_types.MISSING_THRESHOLD_WARNING) for model in models]
        warnings += [
            (result["model"], score_types.INVERTED_SCORE_WARNING)
            for result in results
            if score_types.is_score_inverted(evaluator.start.get_spec(result["model"]), result)
        ]
        for model, warning in warnings:
            if (name, model, warning) not in self._logged_warnings:
                self._logged_warnings.add((name, model, warning))
                _logger.warning("%s: %s", model, warning, extra={"stream": name, "model": model})

    def _snapshot_part(self, name: str) -> State:
        if name == SHARED:
            return {"rules": self._rules.snapshot(), "unreadable": self._dead_letter_count}
        return self._streams[name].snapshot()

    def _migrate_part(self, name: str, state: State) -> State:
        return migrate_shared_part(state) if name == SHARED else migrate_measured_stream(state)

    def _restore_part(self, name: str, state: State) -> None:
        self._is_replaying = True
        if name == SHARED:
            self._rules, self._dead_letter_count = StreamRules.from_state(state["rules"]), state["unreadable"]
        else:
            self._streams[name] = MeasuredStream.from_state(state)

    def _collect_part_samples(self, name: str) -> list[MetricSample]:
        if name == SHARED:
            labels = {"partition": str(self._partition), "topic": "predictions"}
            return [MetricSample("dead_letters_total", labels, self._dead_letter_count)]
        # The first window may take long to close.
        self._log_score_warnings(name, self._streams[name].evaluator.window_evaluator.get_sliding_results())
        return list(iter_stream_samples(name, self._streams[name]))
