"""The contract of both `Log` implementations."""

from contextlib import closing
from threading import Event

import pytest

from streamgauge_services.runtime.log import (
    MAX_RECORD_BYTES,
    FencedError,
    LogError,
    PartitionOffsets,
    ProducerRecord,
    get_home_partition,
)
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.processor import OutputRecord
from tests.runtime.fake_services import STREAMS, create_records
from tests.servers.process import wait_until


def get_values(records):
    return [record.value for record in records]


def poll_batch(consumer, max_bytes=1 << 20):
    return wait_until(lambda: consumer.poll(0.1, max_bytes).batches)[0]


def test_records_round_trip_in_order_on_home_partitions(log):
    largest = OutputRecord("events", "a", bytes(MAX_RECORD_BYTES - 8), {"kind": b"\xff\0x"})
    records = [*create_records(0, 30), largest]
    log.write(records)
    for partition in (0, 1):
        expected = [record[1:] for record in records if get_home_partition(record.stream, 2) == partition]
        assert {stream for stream, *_ in expected} < set(STREAMS)
        assert [(r.key.decode(), r.value, r.headers) for r in log.read("events", partition)] == expected
    with pytest.raises(LogError, match="1,000,001 bytes"):
        log.write([largest._replace(stream="ab")])


def test_read_from_end_follows_new_records(log):
    log.write(create_records(0, 3), 0)
    until = Event()
    reader = log.read("events", from_end=True, until=until)
    log.write(create_records(3, 4), 0)
    assert next(reader).value == b"3"
    log.write(create_records(4, 6), 0)
    until.set()
    assert get_values(reader) == [b"4", b"5"]


def test_commit_stores_outputs_offsets_and_origin_time(log):
    log.write(create_records(0, 5), 0)
    with closing(log.create_consumer("s", "events", None)) as consumer:
        consumer.init_transactions()
        assert consumer.get_committed_offset(0) is None
        consumer.seek(0, 2)
        assert poll_batch(consumer).records[0].value == b"2"
        consumer.commit([ProducerRecord("alerts", 1, b"k", b"out", {}, 1234)], {0: PartitionOffsets(3, 0)})
    with closing(log.create_consumer("s", "events", None)) as consumer:
        consumer.init_transactions()
        assert (consumer.get_committed_offset(0), consumer.get_committed_offset(1)) == (3, None)
    assert [(r.value, r.headers, r.timestamp) for r in log.read("alerts")] == [(b"out", {}, 1234)]


def test_newer_writer_fences_older_writer(log):
    with closing(log.create_writer("s")) as old, closing(log.create_writer("s")) as new:
        old.init_transactions()
        old.commit([ProducerRecord("alerts", 0, b"k", b"before", {})], {})
        new.init_transactions()
        with pytest.raises(FencedError):
            old.commit([ProducerRecord("alerts", 0, b"k", b"zombie", {})], {})
        new.commit([ProducerRecord("alerts", 0, b"k", b"after", {})], {})
    assert get_values(log.read("alerts")) == [b"before", b"after"]


def test_poll_respects_max_bytes(log):
    log.write([OutputRecord("events", "a", bytes(100_000), {})] * 40, 0)
    with closing(log.create_consumer("s", "events", None)) as consumer:
        consumer.init_transactions()
        consumer.seek(0, 0)
        sizes = []
        while sum(sizes) < 40:
            sizes.append(len(poll_batch(consumer, 450_000).records))
    assert sum(sizes) == 40
    assert max(sizes) <= 5


def test_partition_count_is_immutable(log, settings):
    with open_log(settings.model_copy(update={"partitions": None})) as same:
        same.prepare()
        assert same.get_partition_count("state") == 2
    three = settings.model_copy(update={"partitions": 3})
    with open_log(three) as other, pytest.raises(LogError, match="cannot change"):
        other.prepare()


def test_delete_removes_topics(log, settings):
    log.write(create_records(0, 3))
    log.delete(["s"])

    def is_deleted():
        with open_log(settings) as again:
            try:
                again.get_partition_count("events")
            except LogError as error:
                return "there is no" in str(error)

    assert wait_until(is_deleted)
