"""The monitor on a real broker, set up as docs/monitor.md says."""

import json
import re
import shlex
import subprocess
from collections import Counter
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from sklearn.metrics import roc_auc_score

from tests.cli.commands import COMMAND, run_command
from tests.ingest.helpers import OutsideTopics
from tests.ingest.registry_server import create_avro_record, create_message_class
from tests.servers.process import find_free_port, wait_until
from tests.servers.prometheus import http_get

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/monitor.md").read_text()
CONFIG, COMMANDS = (re.search(f"```{kind}\n(.*?)```", GUIDE, re.DOTALL)[1] for kind in ("yaml", "sh"))
START, *INSPECT_COMMANDS = COMMANDS.splitlines()
START_TIME, WAIT, INTERVAL = 1_700_000_000, 2 * 86_400, 100
FINAL_LABEL_COUNT = 12


def write_payments(topics, records):
    topics.write_records((is_label, value, id_) for _, is_label, id_, value in records)


def format_time(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def create_payments(count):
    """(time, is a label, id, record), with labels that are shuffled, early, too late, repeated or missing."""
    rng, records = np.random.default_rng(3), []

    for index in range(count):
        id_, time, fraud = f"t-{index}", START_TIME + INTERVAL * index, rng.random() < 0.15
        risk = round(1 / (1 + np.exp(1 - rng.normal(1.5 * fraud))), 2)
        records.append(
            (time, False, id_, {"payment": {"id": id_}, "scored_at": format_time(time), "risk": risk})
        )
        decided = time + rng.choice([-50, rng.uniform(1, WAIT - 500), WAIT + 9_000], p=[0.05, 0.9, 0.05])
        for copy in range(rng.choice([0, 1, 2], p=[0.1, 0.8, 0.1])):
            at = round(decided + copy + index * 1e-5, 5)
            outcome = "fraud" if fraud != bool(copy) else "ok"
            records.append(
                (at, True, id_, {"payment_id": id_, "decided_at": format_time(at), "outcome": outcome})
            )
    # Enough far later labels to move the watermark, which ends every wait.
    end = START_TIME + INTERVAL * count + 5 * WAIT
    for id_ in (f"last-{index}" for index in range(FINAL_LABEL_COUNT)):
        records.append((end, True, id_, {"payment_id": id_, "decided_at": format_time(end), "outcome": "ok"}))
    return sorted(records, key=lambda record: record[0])


def join_offline(records):
    scores = {id_: (time, value["risk"]) for time, is_label, id_, value in records if not is_label}
    first_labels, counts, pairs = {}, Counter(), []
    for time, is_label, id_, value in records[:-FINAL_LABEL_COUNT]:
        if is_label:
            counts["duplicate"] += id_ in first_labels
            first_labels.setdefault(id_, (time, value["outcome"] == "fraud"))
    for id_, (time, fraud) in first_labels.items():
        scored, risk = scores[id_]
        counts["early" if time < scored else "late" if time - scored <= WAIT else "unmatched"] += 1
        if time - scored <= WAIT:
            pairs.append((max(time, scored), fraud, risk))
    return np.array(sorted(pairs))[:, 1:], counts


@contextmanager
def run_monitor(directory, port, stderr=None):
    arguments = shlex.split(START.removesuffix("&"))[1:]
    with subprocess.Popen([*COMMAND, *arguments], cwd=directory, stderr=stderr) as process:

        def get_value(name, **labels):
            assert process.poll() is None
            status, page = http_get(f"http://127.0.0.1:{port}/metrics")
            samples = [
                s for family in text_string_to_metric_families(page * (status == 200)) for s in family.samples
            ]
            return sum(
                s.value
                for s in samples
                if s.name == f"streamgauge_{name}" and labels.items() <= s.labels.items()
            )

        try:
            yield get_value
        finally:
            process.kill()


def create_config(kafka, prefix):
    return CONFIG.replace("localhost:9092", kafka).replace("topic: ", f"topic: {prefix}-")


def test_check_finds_a_wrong_topic_path_or_positive_class(kafka, kafka_prefix, topics, tmp_path):
    def run_check(old="", new="", status=0):
        (tmp_path / "m.yml").write_text(create_config(kafka, kafka_prefix).replace(old, new))
        return run_command("check", "--config", "m.yml", status=status, cwd=tmp_path).stdout

    assert run_check().count("it is empty") == 2
    write_payments(topics, create_payments(300))
    assert "payment-scores: 300 of 300 early records can be read" in run_check()
    assert "has no topic" in run_check("payment-scores", "scores", 1)
    assert "nothing at 'rsk'; its fields include 'payment', 'scored_at', 'risk'" in run_check(
        "risk", "rsk", 1
    )
    assert "one of these, not 'bad'" in run_check("positive: fraud", "positive: bad", 1)
    assert not (tmp_path / "monitor-state").exists()


def test_the_documented_config_equals_the_shipped_file():
    assert (ROOT / "config/monitor.yml").read_text().endswith(CONFIG)


def test_a_killed_monitor_with_misdated_records_equals_an_offline_join(kafka, kafka_prefix, topics, tmp_path):
    port, records = find_free_port(), create_payments(6_000)
    config = create_config(kafka, kafka_prefix)
    (tmp_path / "config").mkdir()
    (tmp_path / "config/monitor.yml").write_text(f"port: {port}\n{config}")
    pairs, counts = join_offline(records)

    backlog = [*records[:5_000], (0, False, "bad", {"risk": 0.5})]
    for index, is_label, days in [
        (1_000, False, 90),
        (2_000, True, 30),
        (3_000, False, 3_650),
        (4_000, True, -90),
    ]:
        id_, time = f"misdated-{index}", format_time(backlog[index][0] + days * 86_400)
        score = {"payment": {"id": id_}, "scored_at": time, "risk": 1}
        label = {"payment_id": id_, "decided_at": time, "outcome": "ok"}
        backlog.insert(index, (0, is_label, id_, label if is_label else score))
    counts["unmatched"] += 1  # the label in the past; the records in the future are dead-lettered

    write_payments(topics, backlog)
    with run_monitor(tmp_path, port) as get_value:
        wait_until(lambda: get_value("events_total") > 0, 300, "the first evaluated events")
    write_payments(topics, records[5_000:])
    with run_monitor(tmp_path, port) as get_value:
        wait_until(lambda: get_value("joined_labels_total") >= counts.total(), 300, "the last label")
        assert (get_value("waiting_labels"), get_value("pending_events")) == (FINAL_LABEL_COUNT, 0)
        wait_until(lambda: get_value("events_total") >= len(pairs), 60, "the metrics service")
        assert {outcome: get_value("joined_labels_total", outcome=outcome) for outcome in counts} == counts
        assert get_value("outside_records_total") == len(records) + 5
        assert get_value("accepted_events_total") == 6_000
        assert get_value("events_total") == get_value("joined_events_total", outcome="matched") == len(pairs)
        assert get_value("joined_events_total", outcome="expired") == 6_000 - len(pairs)
        assert get_value("auc") == pytest.approx(roc_auc_score(*pairs[-1000:].T), abs=1e-12)
        scrape = subprocess.run(
            INSPECT_COMMANDS[0].replace("9474", str(port)), shell=True, capture_output=True, text=True
        )
        assert len(scrape.stdout.splitlines()) == 2
        windows, dead_letters = (
            run_command(*shlex.split(command)[1:], cwd=tmp_path).stdout for command in INSPECT_COMMANDS[1:]
        )
    expected = [roc_auc_score(*pairs[end - 1000 : end].T) for end in range(1000, len(pairs) + 1, 1000)]
    assert [json.loads(line)["auc"] for line in windows.splitlines()] == pytest.approx(expected, abs=1e-12)
    rejected = [json.loads(line) for line in dead_letters.splitlines()]
    assert sum("misdated" in json.dumps(record) for record in rejected) == len(rejected) - 1 == 3
    assert "the record has nothing at 'scored_at'; its fields include 'risk'" in [
        r["reason"] for r in rejected
    ]


def test_registry_formats_end_to_end_across_a_registry_outage(kafka, topics, registry, tmp_path):
    proto = """name: "s.proto" message_type { name: "S"
        field { name: "score" number: 1 type: TYPE_FLOAT }
        field { name: "at" number: 2 type: TYPE_INT64 } }"""
    schemas = {
        "avro": create_avro_record("S", score="float", at={"type": "long", "logicalType": "timestamp-nanos"}),
        "json": {"title": "S", "type": "object"},
        "protobuf": create_message_class("S", proto),
    }
    serializers = [
        registry.create_serializer(kind, schema, f"{kind}-topic", in_header=in_header)
        for kind, schema in schemas.items()
        for in_header in (False, True)
    ]
    serialize_key = registry.create_serializer("avro", "long", topics.names[0], "key")
    rng = np.random.default_rng(5)
    is_fraud = rng.random(1_000) < 0.3
    scores = (rng.integers(0, 8, 1_000) + 3 * is_fraud) / 10
    records = [(False, serializers[0]({"score": 1, "at": 0})[0][:-2], b"corrupt")]
    for index, score in enumerate(scores.tolist()):
        id_, time = 8_000 + index, START_TIME + index
        records.append(
            (False, serializers[index % 6]({"score": score, "at": time * 10**9}), serialize_key(id_)[0])
        )
        records.append((True, {"label": bool(is_fraud[index]), "at": (time + 60) * 10**6}, id_.to_bytes(8)))
    topics.write_records(records)
    port, paths = find_free_port(), {"id": "$key", "time": "at"}
    outside = topics.create_config(paths, registry=registry.url, lateness="1s")
    config = {"folder": "state", "port": port, "models": ["external:threshold=0.7"], "wait": "1d"}
    (tmp_path / "config").mkdir()
    (tmp_path / "config/monitor.yml").write_text(json.dumps(config | {"window": 1_000, "outside": outside}))

    registry.failure_status = 503
    with (tmp_path / "log").open("w") as log, run_monitor(tmp_path, port, log) as get_value:
        wait_until(lambda: get_value("aborts_total") >= 2, 300, "retries during the outage")
        registry.failure_status = None
        wait_until(lambda: get_value("events_total") == 1_000, 300, "the last event")
        assert get_value("dead_letters_total") == 1
        assert get_value("auc") == pytest.approx(roc_auc_score(is_fraud, scores), abs=1e-12)
        assert get_value("accuracy") == pytest.approx(np.mean((scores >= 0.7) == is_fraud), abs=1e-12)
    output = (tmp_path / "log").read_text()
    assert "HTTP 503" in output and "w0rd" not in output


def test_several_streams_with_a_kill_equal_offline_joins(kafka, kafka_prefix, topics, tmp_path):
    """`payments` has two topics. `cards` and `assumed` share one topic, which holds scores and labels."""
    port, records = find_free_port(), create_payments(3_000)
    config = yaml.safe_load(create_config(kafka, kafka_prefix)) | {"port": port}
    payments = config["outside"]
    scores = {id_: value for _, is_label, id_, value in records if not is_label}
    with closing(OutsideTopics(kafka, f"{kafka_prefix}-mixed")) as mixed_topics:
        cards = payments | {
            "stream": "cards",
            "scores": payments["scores"] | {"topic": mixed_topics.names[0], "has": "risk"},
            "labels": payments["labels"] | {"topic": mixed_topics.names[0], "where": {"type": "decided"}},
        }
        missing = payments | {"stream": "missing", "labels": {"topic": f"{kafka_prefix}-missing"}}
        config["streams"] = {"assumed": {"assume_negative": "ok", "window": 500}}

        def write_records(batch):
            write_payments(topics, batch)
            mixed_records = [(False, {"type": "heartbeat"}, None)]
            for index, (time, is_label, id_, value) in enumerate(batch):
                # Every third label within the wait repeats its score, as a row update does.
                score = scores.get(id_, {})
                delay = time - datetime.fromisoformat(score["scored_at"]).timestamp() if score else 0
                repeated = score if index % 3 == 0 and 0 < delay < WAIT else {}
                mixed_records.append(
                    (False, value | repeated | {"type": "decided"} if is_label else value, id_)
                )
            mixed_topics.write_records(mixed_records)

        (tmp_path / "config").mkdir()
        path = tmp_path / "config/monitor.yml"
        path.write_text(json.dumps(config | {"outside": [missing, payments, cards]}))
        write_records(records[:3_000])
        with run_monitor(tmp_path, port) as get_value:
            wait_until(
                lambda: get_value("events_total", stream="cards") > 0, 300, "the first evaluated events"
            )
            assert get_value("outside_stalled") == get_value("outside_stalled", stream="missing") == 1
        write_records(records[3_000:])
        path.write_text(json.dumps(config | {"outside": [cards | {"stream": "assumed"}, cards, payments]}))
        pairs, _ = join_offline(records)
        expected_pairs = {"payments": pairs, "cards": pairs, "assumed": join_assuming_negative(records)}
        with run_monitor(tmp_path, port) as get_value:
            for stream, expected in expected_pairs.items():
                get_stream_value = partial(get_value, stream=stream)
                wait_until(partial(has_evaluated, get_stream_value, len(expected)), 120, stream)
                assert get_stream_value("events_total") == len(expected)
                assert get_stream_value("accepted_events_total") == 3_000
                assert get_stream_value("outside_ignored_records_total") == 2 * (stream != "payments")
            assert get_value("dead_letters_total") == 0
    windows = list(
        map(json.loads, run_command(*shlex.split(INSPECT_COMMANDS[1])[1:], cwd=tmp_path).stdout.splitlines())
    )
    for stream, expected in expected_pairs.items():
        size = 500 if stream == "assumed" else 1_000
        aucs = [roc_auc_score(*expected[end - size : end].T) for end in range(size, len(expected) + 1, size)]
        assert [window["auc"] for window in windows if window["stream"] == stream] == pytest.approx(
            aucs, abs=1e-12
        )


def has_evaluated(get_value, event_count):
    return get_value("events_total") >= event_count and get_value("pending_events") == 0


def join_assuming_negative(records):
    """Each score in event order, as (is positive, score)."""
    first_labels = {id_: (time, value) for time, is_label, id_, value in reversed(records) if is_label}
    pairs = []
    for time, is_label, id_, value in records:
        if not is_label:
            label_time, label = first_labels.get(id_, (np.inf, None))
            pairs.append((label_time - time <= WAIT and label["outcome"] == "fraud", value["risk"]))
    return np.array(pairs)
