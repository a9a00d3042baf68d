"""Writes the fixtures in `format_1/`. It runs only under the code of commit 8c9a709, whose names it uses.

PYTHONPATH=CHECKOUT/shared:CHECKOUT/services python write_format_1.py OUTPUT_DIRECTORY KAFKA_ADDRESS
"""

import base64
import json
import lzma
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic
from inputs import (
    DETECTOR_SPLIT,
    EXTRA_LEARNERS,
    LEARNER_SPLIT,
    MONITOR_CONFIG,
    MONITOR_SPLIT,
    RUN_ARGUMENTS,
    SNAPSHOT_KEY,
    create_detector_input,
    create_learner_input,
    create_monitor_records,
    write_run_file,
)

from streamgauge import detectors, learners, state

COMMAND = [sys.executable, "-m", "streamgauge_services"]
TOPICS = ("events", "predictions", "metrics", "alerts", "dead-letters")


def write_compressed(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name(path.name + ".xz").write_bytes(lzma.compress(data))


def write_models(output):
    X, y = create_learner_input()
    fixtures = {}
    for spec in [*learners.BUILT_IN, *EXTRA_LEARNERS]:
        learner = learners.create(spec, seed=2, categorical=[2])
        learner.test_then_train(X[:LEARNER_SPLIT], y[:LEARNER_SPLIT])
        snapshot = state.from_bytes(state.to_bytes(learner.snapshot()))
        scores = learner.test_then_train(X[LEARNER_SPLIT:], y[LEARNER_SPLIT:])[::10, 1].copy()
        fixtures[spec] = {"snapshot": snapshot, "expected": scores}
    write_compressed(output / "learners", state.to_bytes(fixtures))

    values, fixtures = create_detector_input(), {}
    for spec in detectors.CATALOG.entries:
        detector = detectors.create(spec)
        detector.update(values[:DETECTOR_SPLIT])
        snapshot = state.from_bytes(state.to_bytes(detector.snapshot()))
        fixtures[spec] = {
            "snapshot": snapshot,
            "expected": np.array(detector.update(values[DETECTOR_SPLIT:])),
        }
    write_compressed(output / "detectors", state.to_bytes(fixtures))


def read_topic(directory, topic):
    result = subprocess.run([*COMMAND, "tail", topic, "--state", directory], capture_output=True)
    return [json.loads(line) for line in result.stdout.splitlines()]


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def copy_database(directory, target):
    database = directory / "log.sqlite"
    with closing(sqlite3.connect(database)) as connection, tempfile.TemporaryDirectory() as temporary:
        connection.execute("VACUUM INTO ?", [f"{temporary}/copy"])
        write_compressed(target / database.name, Path(temporary, "copy").read_bytes())


def write_killed_run(output, directory):
    write_run_file(directory / "payments.csv")
    command = [*COMMAND, "run", *RUN_ARGUMENTS]
    expected = subprocess.run(command, cwd=directory, capture_output=True, check=True).stdout
    write_compressed(output / "run" / "expected.json", expected)
    with subprocess.Popen([*command, "--state", "state", "--rate", "500"], cwd=directory) as process:
        wait_until(lambda: (directory / "state").exists() and read_topic(directory / "state", "alerts"))
        process.kill()
    copy_database(directory / "state", output / "run")


def write_monitor(output, directory, kafka):
    topics, records = ("format-1-scores", "format-1-labels"), create_monitor_records()
    admin, producer = AdminClient({"bootstrap.servers": kafka}), Producer({"bootstrap.servers": kafka})
    for future in admin.create_topics([NewTopic(topic, 1) for topic in topics]).values():
        future.result()
    (directory / "monitor.yml").write_text(MONITOR_CONFIG.format(kafka=kafka))

    def run_monitor(batch, stop):
        for is_label, value in batch:
            producer.produce(topics[is_label], json.dumps(value))
        producer.flush()
        with subprocess.Popen([*COMMAND, "monitor", "--config", "monitor.yml"], cwd=directory) as process:
            time.sleep(45)
            stop(process)

    # A clean stop stores pending events. The kill after it leaves input that recovery must replay.
    run_monitor(records[: MONITOR_SPLIT - 300], subprocess.Popen.terminate)
    run_monitor(records[MONITOR_SPLIT - 300 : MONITOR_SPLIT], subprocess.Popen.kill)
    copy_database(directory / "monitor-state", output / "monitor")
    run_monitor(records[MONITOR_SPLIT:], subprocess.Popen.terminate)
    expected = {topic: read_topic(directory / "monitor-state", topic) for topic in ("metrics", "alerts")}
    write_compressed(output / "monitor" / "expected.json", json.dumps(expected).encode())
    for future in admin.delete_topics(list(topics)).values():
        future.result()


def write_topic_records(output, directory):
    from streamgauge_services.generator.feed import GeneratorFeed
    from streamgauge_services.runtime.step import Outgoing

    from streamgauge.evaluation.settings import Settings
    from streamgauge_services.classifier.step import ClassifierStep
    from streamgauge_services.config.sources import ReplayConfig
    from streamgauge_services.config.streams import StreamRules
    from streamgauge_services.generator.replay import open_replay
    from streamgauge_services.metrics.step import MetricsStep
    from streamgauge_services.runtime.records import Received

    def receive(records):
        return [Received(i, r.stream.encode(), r.value, r.headers, 0) for i, r in enumerate(records)]

    rules = StreamRules(Settings(models=("nb",), window=500))
    feed = GeneratorFeed([open_replay(ReplayConfig(source="sine:drifts=[1500]", events=2500), rules)])
    events = [record for batch in iter(feed.produce, None) for record in batch]
    events.append(Outgoing("events", "sine", b"not JSON", {}))
    classified = ClassifierStep(rules, 0, 1).process(receive(events))
    measured = MetricsStep(rules, 0, 1).process(receive(r for r in classified if r.topic == "predictions"))
    rows = [
        [r.topic, r.stream, base64.b64encode(r.value).decode(), {k: v.decode() for k, v in r.headers.items()}]
        for r in events + classified + measured
    ]
    assert {row[0] for row in rows} == set(TOPICS)
    write_compressed(output / "records.json", json.dumps(rows).encode())


if __name__ == "__main__":
    os.environ["STREAMGAUGE_SNAPSHOT_KEY"] = SNAPSHOT_KEY
    output_directory, scratch_directory = Path(sys.argv[1]), Path(tempfile.mkdtemp())
    write_topic_records(output_directory, scratch_directory)
    write_killed_run(output_directory, scratch_directory)
    write_monitor(output_directory, scratch_directory, sys.argv[2])
    write_models(output_directory)
    shutil.rmtree(scratch_directory)
