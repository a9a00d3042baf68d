"""State folders and topic records that the first release wrote are resumed whole."""

import base64
import json
import subprocess

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from streamgauge_services.classifier.step import ClassifierStep
from streamgauge_services.metrics.step import MetricsStep
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.processor import OutputRecord
from tests.cli.commands import COMMAND, run_command
from tests.compatibility.fixtures import read_fixture
from tests.compatibility.inputs import MONITOR_CONFIG, RUN_ARGUMENTS, create_monitor_records, write_run_file
from tests.servers.process import wait_until
from tests.services.helpers import create_rules, filter_topic, parse_json_records, to_consumer_records

# The release estimated these from the last 2,048 events alone.
CORRECTED_KEYS = {"auc_before", "auc_after", "message"}


def assert_contains(actual, expected):
    """Equal, except for added and corrected keys, and the error of the released t quantile."""
    if isinstance(expected, dict):
        for key in expected.keys() - CORRECTED_KEYS:
            assert_contains(actual[key], expected[key])
    elif isinstance(expected, list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_contains(*pair)
    else:
        assert actual == (pytest.approx(expected, abs=1e-7) if isinstance(expected, float) else expected)


def restore_directory(fixture, directory):
    directory.mkdir()
    (directory / "log.sqlite").write_bytes(read_fixture(f"{fixture}/log.sqlite"))


def read_topic(directory, topic):
    with open_log(LogSettings(folder=directory)) as log:
        return [json.loads(record.value) for record in log.read(topic)]


def test_a_killed_run_resumes_where_it_stopped(tmp_path):
    write_run_file(tmp_path / "payments.csv")
    restore_directory("run", tmp_path / "state")
    stored_windows = read_topic(tmp_path / "state", "metrics")
    resumed = json.loads(run_command("run", *RUN_ARGUMENTS, "--state", "state", cwd=tmp_path).stdout)
    uninterrupted = json.loads(run_command("evaluate", *RUN_ARGUMENTS, cwd=tmp_path).stdout)
    released = json.loads(read_fixture("run/expected.json"))

    windows = read_topic(tmp_path / "state", "metrics")
    assert 0 < len(stored_windows) < 16
    assert windows[: len(stored_windows)] == stored_windows
    assert [w["evaluated"] for w in windows if w.get("model") == "nb"] == [*range(1_000, 8_001, 1_000), 8_050]
    assert resumed["events"] == released["events"]
    for model, expected, released_model in zip(
        *(r["models"] for r in (resumed, uninterrupted, released)), strict=True
    ):
        assert_contains(model["alerts"], released_model["alerts"])
        assert_contains(
            model, {key: expected[key] for key in ("auc", "gmean", "recall", "pr_auc", "windows")}
        )
    assert resumed["models"][1]["alerts"]


def test_a_killed_monitor_resumes_with_its_pending_events(tmp_path, kafka):
    """The released monitor read the rest of the same topics to give the expected windows and alerts."""
    topics, directory = ("format-1-scores", "format-1-labels"), tmp_path / "monitor-state"
    expected = json.loads(read_fixture("monitor/expected.json"))
    restore_directory("monitor", directory)
    assert 0 < len(read_topic(directory, "metrics")) < len(expected["metrics"])
    (tmp_path / "monitor.yml").write_text(MONITOR_CONFIG.format(kafka=kafka))
    admin, producer = AdminClient({"bootstrap.servers": kafka}), Producer({"bootstrap.servers": kafka})
    for future in admin.create_topics([NewTopic(topic, 1) for topic in topics]).values():
        future.result()
    try:
        for is_label, value in create_monitor_records():
            producer.produce(topics[is_label], json.dumps(value))
        assert producer.flush(60) == 0
        with subprocess.Popen([*COMMAND, "monitor", "--config", "monitor.yml"], cwd=tmp_path) as process:
            try:
                wait_until(
                    lambda: (
                        process.poll() or len(read_topic(directory, "metrics")) >= len(expected["metrics"])
                    ),
                    120,
                    "the remaining windows",
                )
            finally:
                process.terminate()
    finally:
        for future in admin.delete_topics(list(topics)).values():
            future.result()
    assert expected["alerts"]
    for topic, records in expected.items():
        # `tail` wrote the expected records, and adds the header's kind.
        records = [{k: v for k, v in record.items() if (k, v) != ("kind", "window")} for record in records]
        assert_contains(read_topic(directory, topic), records)
    assert not read_topic(directory, "dead-letters")


def test_released_topic_records_give_the_released_results():
    records = [
        OutputRecord(
            topic, stream, base64.b64decode(value), {key: text.encode() for key, text in headers.items()}
        )
        for topic, stream, value, headers in json.loads(read_fixture("records.json"))
    ]
    rules = create_rules(window=500)
    classified = ClassifierStep(rules, 0, 1).process(to_consumer_records(filter_topic("events", records)))
    assert parse_json_records("dead-letters", classified) == parse_json_records("dead-letters", records)
    for predictions in (classified, records):
        outputs = MetricsStep(rules, 0, 1).process(
            to_consumer_records(filter_topic("predictions", predictions))
        )
        for topic in ("metrics", "alerts"):
            assert_contains(parse_json_records(topic, outputs), parse_json_records(topic, records))
