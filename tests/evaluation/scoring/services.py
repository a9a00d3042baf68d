"""Runs the classifier and metrics steps together, with restarts and crashes."""

from streamgauge.evaluation.settings import Settings
from streamgauge.serialization import from_bytes, to_bytes
from streamgauge_services.classifier.step import ClassifierStep
from streamgauge_services.config.streams import StreamRules
from streamgauge_services.metrics.step import MetricsStep
from tests.services.helpers import filter_topic, parse_json_records, to_consumer_records


class RecoverableStep:
    def __init__(self, step_type, rules):
        self.step, self._parts, self._batches = step_type(rules, 0, 1), {}, []
        self.save_snapshot()

    def process(self, items):
        self._batches.append(to_consumer_records(items))
        return self.step.process(self._batches[-1])

    def save_snapshot(self):
        self._parts |= {name: to_bytes(part) for name, part in self.step.snapshot().items()}
        self._batches = []

    def recover_state(self, rules):
        """Restore the last snapshot and replay the later input without output, as a worker does."""
        self.step = type(self.step)(rules, 0, 1)
        self.step.restore({name: from_bytes(part) for name, part in self._parts.items()})
        for batch in self._batches:
            self.step.process(batch)
        outputs = self.step.finish_recovery()
        self.save_snapshot()
        return outputs


class Services:
    def __init__(self, **settings):
        self._settings = {"classes": ("0", "1"), "window": 1_000} | settings
        rules = StreamRules(Settings(**self._settings))
        self.classifier, self.metrics = (RecoverableStep(t, rules) for t in (ClassifierStep, MetricsStep))
        self.windows, self.alerts, self.predictions = [], [], []

    def send_messages(self, messages):
        self._measure_outputs(self.classifier.process([{"stream": "s", **message} for message in messages]))

    def restart_steps(self, crash=False, **settings):
        self._settings |= settings
        rules = StreamRules(Settings(**self._settings))
        if not crash:
            self.classifier.save_snapshot()
            self.metrics.save_snapshot()
        self.metrics.recover_state(rules)
        self._measure_outputs(self.classifier.recover_state(rules))

    def get_series(self, name):
        """The values of one Prometheus series, by model."""
        samples = self.metrics.step._collect_part_samples("s")
        return {sample.labels["model"]: sample.value for sample in samples if sample.name == name}

    def get_windows(self, model):
        return [window for window in self.windows if window["model"] == model]

    def _measure_outputs(self, outputs):
        self.predictions += filter_topic("predictions", outputs)
        results = self.metrics.process(filter_topic("predictions", outputs))
        assert not filter_topic("dead-letters", outputs + results)
        self.windows += parse_json_records("metrics", results)
        self.alerts += parse_json_records("alerts", results)


def create_late_messages(labels, columns, delay):
    """Each label follows its event by `delay` events. The last labels come after the last event."""
    messages, rows = [], list(zip(*(values.tolist() for values in columns.values()), strict=True))
    for index in range(len(labels) + delay):
        if index < len(labels):
            values = dict(zip(columns, rows[index], strict=True))
            features = {"x": values.pop("x", index % 7)}
            messages.append({"id": str(index), "features": features, "columns": values})
        if index >= delay:
            messages.append({"id": str(index - delay), "label": int(labels[index - delay])})
    return messages
