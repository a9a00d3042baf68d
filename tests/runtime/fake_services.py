"""A minimal producer and processor, whose output changes if any record is lost or duplicated."""

import json
import zlib
from contextlib import contextmanager
from threading import Event, Thread

import numpy as np

from streamgauge_services.observability.prometheus import MetricsCollector, Series
from streamgauge_services.observability.samples import MetricSample
from streamgauge_services.runtime.processor import OutputRecord
from streamgauge_services.runtime.producer_runner import ProducerRunner
from streamgauge_services.runtime.worker import Worker

SERIES = {"seen_total": Series("counter", "Records seen."), "data_age_seconds": Series("age", "Age.")}
STREAMS = ["a", "b", "c", "d", "päy/ments \n", "manifest"]


def create_records(start, stop, streams=STREAMS):
    return [OutputRecord("events", streams[n % len(streams)], b"%d" % n, {}) for n in range(start, stop)]


class CountingProducer:
    """Writes the numbers up to `total`, `per_batch` at a time."""

    def __init__(self, total, per_batch=7, padding=0):
        self.total, self.per_batch, self.padding, self.next, self.is_paused = (
            total,
            per_batch,
            padding,
            0,
            False,
        )

    def produce_records(self):
        if self.next >= self.total:
            return None
        self.is_paused = not self.is_paused
        if not self.is_paused:
            return []
        start, self.next = self.next, min(self.next + self.per_batch, self.total)
        return [r._replace(value=r.value + b" " * self.padding) for r in create_records(start, self.next)]

    def snapshot(self):
        return {"": {"next": self.next}}

    def restore(self, parts):
        self.next = parts[""]["next"]

    def collect_samples(self):
        return {}


class ChecksumProcessor:
    """Writes each stream's count and running checksum."""

    def __init__(self, output="predictions", padding_state=0):
        self.output, self.streams, self.changed = output, {}, set()
        self.padding_state = np.random.default_rng(1).integers(0, 256, padding_state, np.uint8)

    def process(self, records):
        outputs = []
        for record in records:
            stream = record.key.decode()
            count, checksum = self.streams.get(stream, (0, 0))
            self.streams[stream] = state = count + 1, zlib.crc32(record.value, checksum)
            self.changed.add(stream)
            outputs.append(OutputRecord(self.output, stream, b"%d %d" % state, {}))
        return outputs

    def finish_recovery(self):
        return []

    def snapshot(self):
        changed, self.changed = self.changed, set()
        return {stream: {"state": self.streams[stream]} for stream in changed} | {
            "": {"ballast": self.padding_state}
        }

    def restore(self, parts):
        assert np.array_equal(parts[""]["ballast"], self.padding_state)
        self.streams = {stream: tuple(part["state"]) for stream, part in parts.items() if stream}

    def collect_samples(self):
        return {
            stream: [MetricSample(name, {"stream": stream}, count) for name in SERIES]
            for stream, (count, _) in self.streams.items()
        }


def compute_expected_output(records):
    """Return the values that `ChecksumProcessor` must write for `records`, by stream."""
    expected, checksums = {}, {}
    for record in records:
        values = expected.setdefault(record.stream, [])
        checksums[record.stream] = zlib.crc32(record.value, checksums.get(record.stream, 0))
        values.append(b"%d %d" % (len(values) + 1, checksums[record.stream]))
    return expected


def read_values_by_stream(log, topic):
    result = {}
    for record in log.read(topic):
        result.setdefault(record.key.decode(), []).append(record.value)
    return result


def read_snapshot_offset(log):
    """Read only the manifest of partition 0, because the owner may be writing a snapshot concurrently."""
    return [json.loads(r.value) for r in log.read("state", 0) if r.key == b"chain/manifest"][-1]["offset"]


def create_producer_runner(log, total, **options):
    return ProducerRunner(log, "count", lambda: CountingProducer(total, **options), MetricsCollector(SERIES))


def create_worker(log, name=None, collector=None, create_processor=ChecksumProcessor):
    return Worker(
        log, "chain", "events", lambda *_: create_processor(), collector or MetricsCollector(SERIES), name
    )


def run_until_drained(runner):
    completed = Event()
    completed.set()
    runner.run(Event(), completed)


@contextmanager
def run_in_thread(runner):
    stop, errors = Event(), []

    def run():
        try:
            runner.run(stop)
        except BaseException as error:
            errors.append(error)

    thread = Thread(target=run)
    thread.start()
    try:
        yield runner
    finally:
        stop.set()
        thread.join()
        if errors:
            raise errors[0]


def get_sample_value(collector, name, **labels):
    return collector.registry.get_sample_value(f"streamgauge_{name}", labels)
