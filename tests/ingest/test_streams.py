"""Several streams in one ingest producer, on a real broker."""

import json
import socket
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import pytest

from streamgauge_services.ingest import producer as producer_module
from streamgauge_services.ingest import reader as reader_module
from tests.ingest.helpers import START_TIME, OutsideTopics, get_total, poll_until_started, read_ids
from tests.ingest.registry_server import create_avro_record
from tests.servers.process import wait_until

THREADS_DIRECTORY = Path("/proc/self/task")


def write_scores(topics, indexes, partition=0, **fields):
    records = ((False, {"id": i, "score": 1, "at": START_TIME + i} | fields, None) for i in indexes)
    topics.write_records(records, partition=partition)


def create_config(topics, stream, **settings):
    return topics.create_config({"time": "at"}, stream=stream, lateness="0.2s") | settings


def test_streams_are_added_removed_and_added_again_without_loss_or_repeats(topics, start_producer):
    parts, start = {}, 0
    for names, expected in [
        ("a", {"a": range(10)}),
        ("ba", {"a": range(10, 20), "b": range(20)}),
        ("b", {"b": range(20, 30)}),
        ("ab", {"a": range(20, 40), "b": range(30, 40)}),
    ]:
        write_scores(topics, range(start, start := start + 10))
        producer = start_producer([create_config(topics, name) for name in names], parts)
        ids = read_ids(producer, sum(map(len, expected.values())))
        assert ids == {name: list(indexes) for name, indexes in expected.items()}
        parts |= producer.snapshot()


def test_a_backlog_on_a_shared_partition_does_not_hold_back_a_live_stream(
    topics, start_producer, monkeypatch
):
    monkeypatch.setattr(reader_module, "MAX_SHARED_DISTANCE", 100)
    monkeypatch.setattr(reader_module, "TIME_SLICE_SECONDS", 0)
    monkeypatch.setattr(reader_module, "_MAX_RECORDS", 500)
    write_scores(topics, range(10_000))
    live = create_config(topics, "live", start="latest")
    parts = poll_until_started(start_producer([live]), "live")
    write_scores(topics, range(10_000, 10_050))
    producer = start_producer([create_config(topics, "new"), live], parts)
    ids = defaultdict(list)
    while len(ids["live"]) < 50:
        for name, new_ids in read_ids(producer, 1).items():
            ids[name] += new_ids
    assert ids["live"] == list(range(10_000, 10_050)) and len(ids["new"]) < 10_000
    assert ids["new"] + read_ids(producer, 10_050 - len(ids["new"]))["new"] == list(range(10_050))


def test_a_missing_topic_stalls_only_its_stream_until_it_is_created(
    kafka, kafka_prefix, topics, start_producer
):
    write_scores(topics, range(5))
    labels = {"topic": f"{kafka_prefix}-later-payment-outcomes"}
    producer = start_producer([create_config(topics, "stalled", labels=labels), create_config(topics, "ok")])
    assert read_ids(producer, 5) == {"ok": list(range(5))}
    assert get_total(producer, "outside_stalled", stream="stalled") == 1
    with closing(OutsideTopics(kafka, f"{kafka_prefix}-later")):
        assert read_ids(producer, 5) == {"stalled": list(range(5))}
    assert get_total(producer, "outside_stalled") == 0


def test_a_registry_outage_stalls_only_the_streams_that_need_it(topics, registry, start_producer):
    write_scores(topics, range(5))
    serialize = registry.create_serializer(
        "avro", create_avro_record("L", id="long", label="long", at="long")
    )
    topics.write_records([(True, serialize({"id": 9, "label": 1, "at": START_TIME + 2}), None)])
    plain = create_config(topics, "plain")
    plain["scores"] |= {"has": "score"}
    plain["labels"] |= {"topic": topics.names[0], "has": "label"}
    registry.failure_status = 503
    producer = start_producer([create_config(topics, "avro", registry=registry.url), plain])
    assert read_ids(producer, 5) == {"plain": list(range(5))}
    registry.failure_status = None
    assert read_ids(producer, 6) == {"avro": [0, 1, 2, 9, 3, 4]}
    assert get_total(producer, "outside_records_total", stream="avro") == 6


@pytest.mark.skipif(not THREADS_DIRECTORY.is_dir(), reason="counts native threads")
def test_50_streams_share_the_threads_and_the_memory_limit(topics, start_producer, monkeypatch):
    monkeypatch.setattr(producer_module, "MAX_BUFFERED_BYTES", 500_000)
    write_scores(topics, range(200))
    thread_count = len(list(THREADS_DIRECTORY.iterdir()))
    producer = start_producer([create_config(topics, f"s{index}", lateness="1d") for index in range(50)])
    ids = read_ids(producer, 8_500)
    assert len(ids) == 50 and all(values == list(range(len(values))) for values in ids.values())
    assert 1_000 < get_total(producer, "outside_buffered_records") <= 500_000 // 300
    assert len(list(THREADS_DIRECTORY.iterdir())) - thread_count < 20


def test_a_record_of_a_shared_topic_is_a_score_a_label_both_or_ignored(topics, start_producer):
    records = [
        {"id": 1, "type": "scored", "live": True, "score": 0.1, "outcome": None},
        {"id": 1, "type": "decided", "outcome": False},
        {"id": 2, "type": "rescored", "live": True, "score": 0.2, "outcome": "fraud"},
        {"id": 3, "type": "scored", "live": False, "score": 0.3, "outcome": ""},
        {"heartbeat": 1},
    ]
    topics.write_records(((False, value, None) for value in records), partition=0)
    scores = {"topic": topics.names[0], "where": {"type": ["scored", "rescored"], "live": "true"}}
    labels = {"topic": topics.names[0], "has": "outcome", "label": "outcome"}
    producer, output = start_producer([create_config(topics, "a", scores=scores, labels=labels)]), []
    wait_until(lambda: output.extend(producer.produce_records()) or len(output) >= 4)
    events = [json.loads(record.value) for record in output]
    assert [(event["id"], event.get("columns"), event.get("label")) for event in events] == [
        (1, {"score": 0.1}, None),
        (1, None, False),
        (2, {"score": 0.2}, None),
        (2, None, "fraud"),
    ]
    assert get_total(producer, "outside_ignored_records_total", stream="a") == 2


def test_a_cluster_that_does_not_answer_delays_no_stream_of_another(topics, start_producer):
    write_scores(topics, range(5))
    with socket.create_server(("127.0.0.1", 0)) as server:
        silent = create_config(topics, "silent", kafka=f"127.0.0.1:{server.getsockname()[1]}")
        producer = start_producer([silent, create_config(topics, "ok")])
        assert read_ids(producer, 5) == {"ok": list(range(5))}
