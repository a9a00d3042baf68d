"""The ingest producer on a real broker, without the other services."""

import json

import pytest

from streamgauge.errors import SpecError
from streamgauge_services.runtime.log import LogError
from tests.ingest.helpers import START_TIME, get_total, poll_until_started
from tests.servers.process import wait_until

DAY = 86_400


@pytest.fixture
def create_producer(topics, start_producer):
    def create(parts=None, assume_negative=None, **settings):
        config = topics.create_config({"time": "at"}, lateness="0.2s", **settings)
        return start_producer([config], parts, assume_negative=assume_negative)

    return create


def write_scores(topics, indexes):
    topics.write_records(
        ((False, {"id": i, "score": 1, "at": START_TIME + i}, None) for i in indexes), partition=0
    )


def read_output(producer, count):
    """The id of each event, and the reason of each dead letter."""
    records = []
    wait_until(
        lambda: records.extend(producer.produce_records()) or len(records) >= count, 60, f"{count} records"
    )
    return [json.loads(record.value)["id" if record.topic == "events" else "reason"] for record in records]


def create_format_1_state(topics, watermark, start_offset, position):
    cursor = {
        "format": 1,
        "identity": [[name, "at"] for name in topics.names],
        "merge": {"watermark": watermark, "lanes": [[False, 0, start_offset, position, watermark]]},
        "read": [position, 0],
        "refused": [0, 0],
    }
    return {"": cursor}


def test_format_1_state_resumes_after_the_last_written_record(topics, create_producer):
    write_scores(topics, [0, 1, 4, 2, 3, 5, 6])
    producer = create_producer(create_format_1_state(topics, (START_TIME + 2) * 10**6, 2, 5))
    assert read_output(producer, 4) == [3, 4, 5, 6]
    assert get_total(producer, "outside_records_total") == 7


def test_offsets_deleted_by_retention_are_counted_and_skipped(topics, create_producer):
    write_scores(topics, range(5))
    producer = create_producer()
    assert read_output(producer, 5) == list(range(5))
    write_scores(topics, range(5, 20))
    topics.delete_records(False, 17)
    producer = create_producer(producer.snapshot())
    reason = "offsets 5 to 16 were deleted before the monitor had ingested them"
    assert read_output(producer, 4) == [reason, 17, 18, 19]
    assert get_total(producer, "outside_deleted_offsets_total") == 12


def test_a_recreated_topic_stops_the_producer(topics, create_producer):
    write_scores(topics, range(5))
    with pytest.raises(LogError, match="no longer has offset 50"):
        read_output(create_producer(create_format_1_state(topics, 0, 50, 50)), 1)


def test_start_latest_skips_history_only_once(topics, create_producer):
    write_scores(topics, range(5))
    parts = poll_until_started(create_producer(start="latest"), "pay")
    write_scores(topics, range(5, 8))
    assert read_output(create_producer(parts, start="latest"), 3) == [5, 6, 7]


def test_a_record_beyond_the_lateness_is_written_and_counted(topics, create_producer):
    write_scores(topics, range(100, 130))
    producer = create_producer()
    assert len(read_output(producer, 30)) == 30
    write_scores(topics, [50, 130])
    assert read_output(producer, 2) == [50, 130]
    assert get_total(producer, "outside_out_of_order_records_total") == 1


def test_a_format_1_cursor_goes_to_its_stream_when_another_is_added(topics, start_producer):
    write_scores(topics, range(5))
    original = topics.create_config({"time": "at"}, lateness="0.2s")
    added = original | {"stream": "added", "labels": {"topic": topics.names[1]}}
    parts = create_format_1_state(topics, (START_TIME + 2) * 10**6, 3, 3)
    producer = start_producer([added, original], parts)
    assert sorted(read_output(producer, 7)) == [0, 1, 2, 3, 3, 4, 4]
    write_scores(topics, [5])
    assert read_output(start_producer([original], parts | producer.snapshot()), 1) == [5]
    with pytest.raises(SpecError, match="which 2 streams under outside have"):
        start_producer([original | {"stream": "copy"}, original], parts)


def test_a_topic_can_be_corrected_only_before_the_stream_has_started(topics, create_producer):
    write_scores(topics, range(2))
    producer = create_producer(labels={"topic": f"{topics.names[1]}-misspelt"})
    with pytest.raises(LogError, match=r"has no topic .*-misspelt"):
        read_output(producer, 1)
    producer = create_producer(producer.snapshot())
    assert read_output(producer, 2) == [0, 1]
    with pytest.raises(SpecError, match="'pay' was ingested from the topics"):
        create_producer(producer.snapshot(), labels={"topic": "other"})


def write_daily_history(topics, day_count, label_days):
    """A score each day, whose id is the day. Its label, if it has one, comes half a day later."""
    scores = [
        (False, {"id": day, "score": 1, "at": START_TIME + day * DAY}, None) for day in range(day_count)
    ]
    labels = [
        (True, {"id": day, "label": 1, "at": START_TIME + day * DAY + DAY // 2}, None) for day in label_days
    ]
    topics.write_records(scores + labels, partition=0)


@pytest.mark.parametrize(
    ("label_days", "deleted_count", "assume_negative", "first_day"),
    [
        (range(0, 60, 2), 10, "0", 21),
        (range(0, 60, 2), 30, "0", 60),
        (range(0, 60, 2), 10, None, 0),
        ([50, 57], 0, "0", 0),
        ([], 0, "0", 0),
    ],
    ids=["some deleted", "all deleted", "no assume_negative", "new and sparse", "empty"],
)
def test_scores_whose_labels_may_have_been_deleted_are_skipped_and_counted(
    topics, create_producer, label_days, deleted_count, assume_negative, first_day
):
    write_daily_history(topics, 60, label_days)
    topics.delete_records(True, deleted_count)
    producer = create_producer(assume_negative=assume_negative)
    expected = sorted([*range(first_day, 60), *label_days[deleted_count:]])
    output = read_output(producer, len(expected))
    wait_until(
        lambda: (
            output.extend(producer.produce_records()) or get_total(producer, "outside_records_total") >= 60
        )
    )
    assert output == expected
    producer = create_producer(producer.snapshot(), assume_negative)
    write_scores(topics, [60 * DAY])
    assert read_output(producer, 1) == [60 * DAY]
    assert get_total(producer, "skipped_records_total", reason="labels_deleted") == first_day


def test_labels_deleted_after_the_first_start_stop_a_stream_that_assumes_negative(topics, create_producer):
    write_scores(topics, range(3))
    producer = create_producer(assume_negative="0")
    read_output(producer, 3)
    write_daily_history(topics, 0, range(3))
    topics.delete_records(True, 2)
    parts = producer.snapshot()
    with pytest.raises(LogError, match=r"offsets 0 to 1 were deleted .* 'accept_deleted_labels: true'"):
        read_output(create_producer(parts, "0"), 1)
    assert read_output(create_producer(parts, "0", accept_deleted_labels=True), 2)[1] == 2
