"""Whether the two topics' ids match, on a real broker."""

import random
import re
import uuid

import pytest

from streamgauge.evaluation.settings import Settings
from streamgauge_services.config.ingest import IngestConfig
from streamgauge_services.config.load import load
from streamgauge_services.ingest.preflight import check_stream, check_streams

START_TIME, DAY = 1_700_000_000, 86_400


def format_uuid(index):
    return str(uuid.UUID(int=random.Random(index).getrandbits(128), version=4))


def write_history(topics, score_indexes, label_indexes, format_score_id, format_label_id, **options):
    """100 events a day, each labelled 30 days late."""
    times = {index: START_TIME + index * DAY // 100 for index in (*score_indexes, *label_indexes)}
    scores = [(False, {"id": format_score_id(i), "score": 1, "at": times[i]}, None) for i in score_indexes]
    labels = [
        (True, {"ref": format_label_id(i), "label": 1, "at": times[i] + 30 * DAY}, None)
        for i in label_indexes
    ]
    topics.write_records(scores + labels, **options)


def run_checks(topics):
    config = topics.create_config({"time": "at"})
    config["labels"]["id"] = "ref"
    return {
        subject: (is_ok, text)
        for subject, is_ok, text in check_stream(IngestConfig(**config), Settings(wait="35d"))
    }


@pytest.mark.parametrize(
    ("score_indexes", "label_indexes", "format_id", "message"),
    [
        (range(12_000), range(11_000, 12_000, 200), "t-{}".format, "sampled labels match a score"),
        (range(3_000, 3_700), range(700), "t-{}".format, "not verified"),
        (range(3_000, 3_700), range(700), format_uuid, "not verified"),
    ],
    ids=["rare labels of late scores", "labels older than the scores", "the same with UUIDs"],
)
def test_labels_that_are_30_days_late_pass(topics, score_indexes, label_indexes, format_id, message):
    write_history(topics, score_indexes, label_indexes, format_id, format_id)
    is_ok, text = run_checks(topics)["ids"]
    assert is_ok and message in text


@pytest.mark.parametrize(
    ("count", "format_score_id", "format_label_id"),
    [
        (50, "t-{}".format, int),
        (50, "t{}".format, "c{}".format),
        (50, format_uuid, "case_{:x}7".format),
        (1_000, format_uuid, lambda index: format_uuid(index + 10**6)),
    ],
    ids=["no prefix", "other prefix", "UUID and hexadecimal", "same format"],
)
def test_ids_that_never_match_fail_with_both_paths(topics, count, format_score_id, format_label_id):
    write_history(topics, range(count), range(count), format_score_id, format_label_id, partition=0)
    is_ok, text = run_checks(topics)["ids"]
    assert not is_ok
    assert f"'id' in {topics.names[0]} ('{format_score_id(0)}', " in text
    assert f"'ref' in {topics.names[1]} ('{format_label_id(0)}', " in text


def test_deleted_labels_are_reported(topics):
    write_history(topics, range(300), range(300), str, str, partition=0)
    assert "retention" not in run_checks(topics)
    topics.delete_records(True, 200)
    assert "31 days before" in run_checks(topics)["retention"][1]


@pytest.mark.parametrize("features", ["inputs", {"country": "inputs.country"}])
def test_each_stream_reports_the_columns_that_its_settings_lack(topics, features):
    topics.write_records([(False, {"id": 1, "score": 1, "inputs": {"Country": "DE"}}, None)])
    first = topics.create_config({})
    first["scores"]["features"] = features
    settings = {
        "models": ["external", "external:column=v2,version_column=build"],
        "by": ["country", "city"],
        "weight": "w",
        "amount": "eur",
    }
    overrides = {
        "outside": [first, first | {"stream": "other"}],
        "by": ["country"],
        "streams": {"other": settings},
    }
    config = load(None, {}, overrides)
    failures = [result for result in check_streams(config.outside, config.rules) if not result[1]]
    assert {subject for subject, _, _ in failures} == {"other: columns"}
    assert [re.findall("'(.*?)'", text) for _, _, text in failures] == [
        ["by", "city"],
        ["weight", "w"],
        ["amount", "eur"],
        ["models", "v2"],
        ["models", "build"],
    ]


def test_filters_of_a_shared_topic_are_checked(topics):
    records = [{"id": 1, "type": "scored", "score": 1}, {"id": 1, "label": 1}, {"type": "heartbeat"}]
    topics.write_records((False, value, None) for value in records)

    def run_filter_checks(score_type, label_path):
        scores = {"topic": topics.names[0], "where": {"type": score_type}}
        config = topics.create_config({}, scores=scores, labels={"topic": topics.names[0], "has": label_path})
        return {
            subject: (is_ok, text)
            for subject, is_ok, text in check_stream(IngestConfig(**config), Settings())
        }

    results = run_filter_checks("scored", "label")
    assert results[topics.names[0]] == (True, "2 of 2 early records can be read; 1 more match no filter")
    assert results["ids"] == (True, "1 sampled labels match a score")
    assert not run_filter_checks("score", "label")["filter"][0]
    assert run_filter_checks("scored", "outcome")["filter"][1].startswith("not verified")
