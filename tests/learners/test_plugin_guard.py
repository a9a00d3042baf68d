"""A plug-in that raises or hangs is disabled, and other models and streams continue."""

import json
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

from streamgauge import learners, streams
from streamgauge.errors import SpecError
from streamgauge.evaluation.api import check_settings, evaluate
from streamgauge.evaluation.settings import Settings
from streamgauge.learners.plugins import watchdog
from streamgauge.learners.plugins.errors import PluginError
from streamgauge.learners.plugins.signing import KEY_VARIABLE, SnapshotError
from streamgauge.serialization import from_bytes, to_bytes
from streamgauge_services.classifier.step import ClassifierStep
from streamgauge_services.messages.display import decode_for_display
from streamgauge_services.runtime.log import ProducerRecord
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from tests.cli.commands import COMMAND
from tests.learners.faulty_plugins import TRIGGER_VALUE, FaultyModel, inject_fault
from tests.servers.process import wait_until
from tests.services.helpers import (
    create_events,
    create_rules,
    decode_predictions,
    to_consumer_records,
    transfer_state,
)

MODEL = "python:class=tests.learners.faulty_plugins.FaultyModel"
BLOCK_LEARNER = "python:class=tests.learners.faulty_plugins.FaultyBlockConfig"
MESSAGES = {
    "missing-file": "FileNotFoundError: weights.bin",
    "memory": "MemoryError",
    "exit": "SystemExit: 3",
    "block": "plugin_timeout",
    "loop": "plugin_timeout",
}
X, Y = np.arange(100.0)[:, None] / 100, np.arange(100) % 2


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "a key that is long enough")
    monkeypatch.setattr(watchdog, "_recent_failures", {})


def evaluate_models(*specs):
    settings = Settings(models=specs, window=100)
    check_settings(settings)
    return evaluate(streams.open("sea:events=300"), settings)["models"]


@pytest.mark.parametrize(
    ("spec", "fault", "expected_seq"),
    [
        *((f"{MODEL},method=learn,after=150", fault, 150) for fault in MESSAGES),
        *((f"{MODEL},method=predict,after=7", fault, 7) for fault in ("missing-file", "block")),
        *((f"{MODEL},method=construct", fault, 0) for fault in ("missing-file", "block")),
        *((BLOCK_LEARNER, fault, 0) for fault in ("missing-file", "block")),
        (f"{MODEL},method=learn,after=150,retrain=adwin", "block", 150),
        (f"{MODEL},method=construct,retrain=adwin", "missing-file", 0),
    ],
)
def test_evaluate_disables_only_the_failing_model(spec, fault, expected_seq):
    healthy, failing = evaluate_models("majority", f"{spec},fault={fault},plugin_timeout=0.5")
    (alert,) = failing["alerts"]
    assert (alert["kind"], alert["seq"]) == ("set-aside", expected_seq)
    assert MESSAGES[fault] in alert["message"]
    assert healthy["auc"] == evaluate_models("majority")[0]["auc"]


def test_the_default_timeout_applies_when_the_spec_has_none(monkeypatch):
    monkeypatch.setattr(watchdog, "DEFAULT_TIMEOUT", 0.25)
    (model,) = evaluate_models(f"{MODEL},fault=block")
    assert "timed out after 0.25 s" in model["alerts"][0]["message"]


@pytest.mark.parametrize("spec", [MODEL, BLOCK_LEARNER])
def test_a_slow_model_may_exceed_the_timeout_over_a_block(spec):
    actual = learners.create(f"{spec},fault=slow,plugin_timeout=1").test_then_train(X, Y)
    assert actual.tolist() == learners.create(spec).test_then_train(X, Y).tolist()


def test_time_spent_compiling_kernels_does_not_count(monkeypatch):
    def compile_slowly(self, method):
        with global_compiler_lock:
            threading.Event().wait(0.6)

    learner = learners.create(f"{MODEL},plugin_timeout=0.3")
    monkeypatch.setattr(FaultyModel, "enter_method", compile_slowly)
    assert learner.test_then_train(X[:1], Y[:1]).tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize("method", ["construct", "predict", "learn", "snapshot", "restore"])
def test_a_transient_error_is_retried_and_changes_no_result(method, monkeypatch):
    expected, errors = learners.create(MODEL).test_then_train(X, Y), [OSError(), MemoryError(), OSError()]

    def raise_next_error(self, entered_method):
        if entered_method == method and errors:
            raise errors.pop()

    monkeypatch.setattr(FaultyModel, "enter_method", raise_next_error)
    first, second = (learners.create(f"{MODEL},plugin_timeout=2") for _ in range(2))
    head = first.test_then_train(X[:50], Y[:50])
    second.restore(first.snapshot())
    assert np.vstack([head, second.test_then_train(X[50:], Y[50:])]).tolist() == expected.tolist()
    assert not errors


@pytest.mark.parametrize("fault", ["missing-file", "block"])
@pytest.mark.parametrize("method", ["snapshot", "restore"])
def test_a_snapshot_or_restore_failure_is_raised_by_the_next_event(method, fault):
    spec = f"{MODEL},method={method},after=1,fault={fault},plugin_timeout=0.5"
    original, restored = learners.create(spec), learners.create(spec)
    original.learn(X, Y)
    snapshot = to_bytes(original.snapshot())
    restored.restore(from_bytes(snapshot))
    assert to_bytes(restored.snapshot()) == snapshot
    for learner in (original, restored) if method == "snapshot" else (restored,):
        with pytest.raises(PluginError, match=MESSAGES[fault]):
            learner.learn(X, Y)


def test_a_model_that_becomes_unserializable_is_disabled(monkeypatch):
    monkeypatch.setattr(FaultyModel, "learn", lambda self, x, y: setattr(self, "lock", threading.Lock()))
    for spec, message in [(MODEL, "cannot be pickled"), (f"{BLOCK_LEARNER},fault=unserializable", "a set")]:
        learner = learners.create(f"{spec},plugin_timeout=5")
        learner.learn(X, Y)
        to_bytes(learner.snapshot())
        with pytest.raises(PluginError, match=message):
            learner.learn(X, Y)


def test_configuration_errors_are_raised_at_once(monkeypatch):
    snapshot = learners.create(MODEL).snapshot()
    with pytest.raises(SpecError, match="plugin_timeout must be"):
        learners.create(f"{MODEL},plugin_timeout=0")
    with pytest.raises(SpecError, match="no method 'predict'"):
        learners.create("python:class=fractions.Fraction,plugin_timeout=5")
    monkeypatch.setenv(KEY_VARIABLE, "a different signing key")
    with pytest.raises(SnapshotError, match="not loaded"):
        learners.create(f"{MODEL},plugin_timeout=5").restore(snapshot)
    monkeypatch.delenv(KEY_VARIABLE)
    with pytest.raises(SnapshotError, match=KEY_VARIABLE):
        learners.create(f"{MODEL},plugin_timeout=5").snapshot()


def test_each_timeout_halves_the_next_and_stops_the_looping_thread():
    spec = f"{MODEL},fault=loop,plugin_timeout=0.8"
    for expected_timeout in (0.8, 0.4, 0.2):
        learner = learners.create(spec)
        thread = watchdog._local.worker.thread
        with pytest.raises(PluginError, match=rf"after {expected_timeout} s \(.*faulty_plugins.py"):
            learner.learn(X, Y)
        thread.join(30)
        assert not thread.is_alive()


def test_a_failure_during_recovery_is_published_when_the_classifier_resumes(monkeypatch):
    spec = f"{MODEL},plugin_timeout=0.5"
    rules, records = create_rules(models=(spec, "majority")), to_consumer_records(create_events(3_000))
    original = ClassifierStep(rules, 0, 1)
    original.finish_recovery()
    original.process(records[:2_500])
    recovered = transfer_state(original, ClassifierStep(rules, 0, 1))
    monkeypatch.setattr(FaultyModel, "enter_method", lambda self, method: inject_fault("block"))
    recovered.process(records[2_500:])  # the runtime discards the output of a replay
    assert recovered.needs_snapshot
    start, disabled = decode_predictions(recovered.finish_recovery())
    assert list(start.models) == ["majority"]
    assert (disabled.model, disabled.seq) == (spec, 3_000)


@pytest.mark.parametrize("fault", ["missing-file", "block"])
def test_the_classifier_serves_other_streams_and_stops_on_sigterm(fault, tmp_path):
    spec = f"{MODEL},method=trigger,fault={fault},plugin_timeout=2"
    config = tmp_path / "config.yml"
    config.write_text(json.dumps({"folder": str(tmp_path / "log"), "port": 0, "models": [spec, "majority"]}))
    command = [*COMMAND, "classifier", "--config", str(config)]

    def append_events(stream, values):
        events = ({"stream": stream, "features": {"x": x}, "label": int(x > 0.7)} for x in values)
        log.append([ProducerRecord("events", 0, stream.encode(), json.dumps(e).encode(), {}) for e in events])

    def read_predictions(stream):
        records = (decode_for_display("predictions", record) for record in log.read("predictions"))
        return [line for lines in records for line in lines if line["stream"] == stream]

    def count_scored_events(stream):
        return sum("seq" in line and "reason" not in line for line in read_predictions(stream))

    def run_classifier(wait_for_progress):
        with subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE) as process:
            try:
                wait_for_progress(process)
                process.send_signal(signal.SIGTERM)
                assert process.wait(120) == 0
            finally:
                process.kill()

    def wait_for_all_events(process):
        wait_until(lambda: process.poll() is not None or count_scored_events("b") >= 2_000, 600)

    values = np.random.default_rng(0).random(2_000).tolist()
    with open_log(LogSettings(folder=tmp_path / "log")) as log:
        log.prepare()
        append_events("a", [*values, TRIGGER_VALUE])
        run_classifier(lambda process: process.stdout.readline())  # SIGTERM arrives during the faulty call
        append_events("a", [TRIGGER_VALUE])
        append_events("b", values)
        run_classifier(wait_for_all_events)
        (disabled,) = [line for line in read_predictions("a") if "reason" in line]
        assert (disabled["model"], disabled["seq"]) == (spec, 2_000)
        assert MESSAGES[fault] in disabled["reason"]
        assert count_scored_events("a") == 2_002
        assert count_scored_events("b") == 2_000
        assert not any("reason" in line for line in read_predictions("b"))
