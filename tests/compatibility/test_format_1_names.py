"""Models in format 1 state keep that state when they gain a name."""

import json
from dataclasses import replace

from streamgauge.evaluation.settings import Settings
from streamgauge.migrations.model_specs import migrate_settings
from streamgauge_services.classifier.step import ClassifierStep
from streamgauge_services.config.streams import StreamRules
from streamgauge_services.metrics.step import MetricsStep
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.snapshots import SnapshotStore
from tests.compatibility.fixtures import read_fixture
from tests.compatibility.inputs import MONITOR_SPLIT, create_monitor_records
from tests.compatibility.test_format_1_services import assert_contains, read_topic, restore_directory
from tests.services.helpers import filter_topic, parse_json_records, to_consumer_records

NAMES = {"external": "prod", "nb": "bayes", None: None}


def create_remaining_messages():
    for is_label, value in create_monitor_records()[MONITOR_SPLIT:]:
        if not is_label:
            columns = {key: value.pop(key) for key in ("score", "country")}
            value["features"], value["columns"] = {"amount": value.pop("amount")}, columns
        yield {"stream": "payments", **value}


def test_models_that_gain_a_name_give_the_released_windows_and_alerts(tmp_path):
    restore_directory("monitor", directory := tmp_path / "state")
    with open_log(LogSettings(folder=directory)) as log:
        parts = [SnapshotStore(log, service, 0).load().parts for service in ("classifier", "metrics")]
        settings = Settings.from_state(parts[0][""]["rules"]["default"])
        rules = StreamRules(replace(settings, models=("external:name=prod", "nb:name=bayes")))
        classifier, metrics = steps = ClassifierStep(rules, 0, 1), MetricsStep(rules, 0, 1)
        for step, step_parts, topic in zip(steps, parts, ("events", "predictions"), strict=True):
            step.restore(step_parts)
            step.process(list(log.read(topic)))
    metrics.finish_recovery()
    outputs = classifier.finish_recovery()
    outputs += classifier.process(to_consumer_records(create_remaining_messages()))
    results = metrics.process(to_consumer_records(filter_topic("predictions", outputs)))

    expected = json.loads(read_fixture("monitor/expected.json"))
    windows = expected["metrics"][len(read_topic(directory, "metrics")) :]
    for window in windows:
        del window["kind"]
        window.update(model=NAMES[window["model"]], champion=NAMES[window["champion"]])
    assert len(windows) >= 4
    assert_contains(parse_json_records("metrics", results)[: len(windows)], windows)
    alerts = expected["alerts"][len(read_topic(directory, "alerts")) :]
    assert [alert["seq"] for alert in parse_json_records("alerts", results)] == [a["seq"] for a in alerts]
    incidents = metrics._streams["payments"].evaluator.alert_manager.get_statuses()
    assert [(status.model, status.is_open) for status in incidents] == [("prod", True), ("bayes", False)]


def test_a_plugin_parameter_called_name_is_migrated():
    spec, migrated = "python:class=m.M,name=(a b),rate=1", "python:class=m.M,name_=(a b),rate=1"
    state = migrate_settings({"models": ["oob: members=3", spec], "champion": spec})
    assert Settings.from_state(state) == Settings(models=("oob: members=3", migrated), champion=migrated)
