"""Millions of pending events: memory, disk, CPU per event, snapshot size and recovery time. Linux only."""

import itertools
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import batched, chain
from multiprocessing import get_context
from pathlib import Path
from threading import Event, Thread
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from benchmarks.harness import Table, Target, main
from streamgauge.evaluation.api import evaluate
from streamgauge.evaluation.records import Scored
from streamgauge.evaluation.settings import Settings
from streamgauge.schema.blocks import TIME, Feature, create_event_block
from streamgauge.serialization import State
from streamgauge.storage.allocation import get_storage_directory
from streamgauge.streams.source import Source, StreamInfo
from streamgauge_services.config.streams import StreamRules
from streamgauge_services.messages.events import encode_blocks, encode_start
from streamgauge_services.observability.prometheus import MetricsCollector
from streamgauge_services.observability.series import SERIES
from streamgauge_services.runtime.log import COMPACTED_TOPICS, Log
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.workers import create_classifier_worker
from tests.servers.kafka import Broker

BLOCK_ROWS, LABELS_PER_BLOCK = 2_000, 10
START_TIME, EVENT_INTERVAL, GAP = 1_800_000_000_000_000, 50_000, 90 * 86_400_000_000  # microseconds


class Workload(NamedTuple):
    event_count: int
    feature_count: int
    model: str

    @property
    def settings(self) -> Settings:
        return Settings(models=(self.model,), wait="30d", assume_negative="0")

    @property
    def info(self) -> StreamInfo:
        features = tuple(Feature(f"x{index}") for index in range(self.feature_count))
        return StreamInfo(name="payments", features=features, classes=("0", "1"))

    def create_events(self, start: int, count: int, time_offset: int = 0) -> pa.RecordBatch:
        rng, seq = np.random.default_rng(start), np.arange(start, start + count)
        return create_event_block(
            {feature.name: pa.array(rng.random(count)) for feature in self.info.features},
            pa.nulls(count, pa.string()),
            ids=_create_ids(seq),
            times=pa.array(START_TIME + time_offset + seq * EVENT_INTERVAL, TIME),
            columns={"score": pa.array(rng.random(count))} if self.model == "external" else None,
        )

    def generate_blocks(self) -> Iterator[pa.RecordBatch]:
        for start in range(0, self.event_count, BLOCK_ROWS):
            yield self.create_events(start, BLOCK_ROWS)
            yield _create_labels(start + BLOCK_ROWS, LABELS_PER_BLOCK)

    def create_gap(self) -> pa.RecordBatch:
        return self.create_events(self.event_count + 1_000, 20, GAP)


class WorkloadSource(Source):
    def __init__(self, workload: Workload) -> None:
        self.info, self._blocks = workload.info, chain(workload.generate_blocks(), [workload.create_gap()])

    def read(self, limit: int) -> pa.RecordBatch | None:
        return next(self._blocks, None)

    def snapshot(self) -> State:
        raise NotImplementedError("`evaluate` takes no snapshots")

    def restore(self, state: State) -> None:
        raise NotImplementedError("`evaluate` takes no snapshots")


class ResourceSampler:
    """Samples this process's anonymous memory, mapped storage files and CPU time every 20 ms."""

    def __init__(self, count_events: Callable[[], float]) -> None:
        self.memory_bytes = self.disk_bytes = 0
        self._count_events = count_events
        self._progress: list[tuple[float, float]] = []
        Thread(target=self._collect_samples, daemon=True).start()

    def get_cpu_microseconds(self, event_count: int) -> float:
        """Return the CPU time per event up to `event_count`, from the first output on."""
        first, last = (next(p for p in self._progress if p[0] >= count) for count in (1, event_count))
        return 1e6 * (last[1] - first[1]) / max(1, last[0] - first[0])

    def _collect_samples(self) -> None:
        pattern = rf"^(\w+)-(\w+) rw-s .* {re.escape(str(get_storage_directory()))}/"
        for index in itertools.count():
            (kilobytes,) = re.findall(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())
            self.memory_bytes = max(self.memory_bytes, int(kilobytes) << 10)
            self._progress.append((self._count_events(), time.process_time()))
            if index % 10 == 0:
                ranges = re.findall(pattern, Path("/proc/self/maps").read_text(), re.MULTILINE)
                self.disk_bytes = max(self.disk_bytes, sum(int(b, 16) - int(a, 16) for a, b in ranges))
            time.sleep(0.02)

    def summarize_usage(self, event_count: int | None) -> dict[str, Any]:
        time.sleep(0.1)
        counts = (event_count // 10, event_count) if event_count else ()
        cpu = [self.get_cpu_microseconds(count) for count in counts]
        return {"memory": self.memory_bytes, "disk": self.disk_bytes, "cpu": cpu}


def measure(quick: bool) -> list[Table]:
    divisor = 10 if quick else 1
    table = create_table()
    for workload in (
        Workload(50_000_000 // divisor, 0, "external"),
        Workload(10_000_000 // divisor, 30, "auto"),
    ):
        table.add(*measure_evaluate(workload))
        with tempfile.TemporaryDirectory(dir=get_storage_directory()) as path, Broker(Path(path)) as broker:
            table.add(*measure_classifier(workload, LogSettings(kafka=broker.address, partitions=1)))
    return [table]


def create_table() -> Table:
    return Table(
        "Pending events",
        "20 events a second with 16-character ids, `wait: 30d` and `assume_negative`; 0.5% get a label. A "
        "gap in event time then releases them all. Memory is the peak anonymous memory, including recovery "
        "and the release. CPU is per event, up to a tenth of the events and up to all. The snapshot follows "
        "1,000 more events and 1,000 labels scattered over the old ones. Recovery has no local files.",
        [
            *("Pending", "Model", "Under", "Memory, MB", "Local disk, MB", "CPU at a tenth, µs", "CPU, µs"),
            *("Ratio", "Stored, MB", "Snapshot, MB", "Recovery, s", "Stored after release, MB"),
        ],
    )


def measure_evaluate(workload: Workload) -> list[Any]:
    usage = _run_in_process(_run_evaluate, workload)
    return [*_format_usage(workload, "`evaluate`", [usage]), None, None, None, None]


def measure_classifier(workload: Workload, settings: LogSettings) -> list[Any]:
    """Each phase is a new process, so the second and third recover from the log."""
    event_count = workload.event_count
    with open_log(settings) as log:
        log.prepare()
        log.write([encode_start("payments", workload.info)])
        _write_blocks(log, workload.generate_blocks())
        filled = _run_in_process(_run_classifier, workload, settings, event_count)
        assert filled["pending_events"] == event_count, filled

        done = Event()
        readers = [log.read(topic, from_end=True, until=done) for topic in COMPACTED_TOPICS]
        _write_blocks(log, [workload.create_events(event_count, 1_000), _create_labels(event_count, 1_000)])
        resumed = _run_in_process(_run_classifier, workload, settings, None)
        assert resumed["pending_events"] == event_count + 1_000, resumed
        done.set()
        written_bytes = sum(len(record.value or b"") for record in chain(*readers))

        _write_blocks(log, [workload.create_gap()])
        released = _run_in_process(_run_classifier, workload, settings, None)
        assert released["pending_events"] == 20, released
    return [
        *_format_usage(workload, "Kafka" if settings.kafka else "embedded log", [filled, resumed, released]),
        resumed["stored"] / 1e6,
        Target(written_bytes / 1e6, at_most=5, style="{:.1f}"),
        resumed["recovery_seconds"],
        released["stored"] / 1e6,
    ]


def _format_usage(workload: Workload, engine: str, phases: list[dict[str, Any]]) -> list[Any]:
    small_cpu, large_cpu = phases[0]["cpu"]
    return [
        workload.event_count,
        f"`{workload.model}`, {workload.feature_count} features",
        engine,
        Target(max(phase["memory"] for phase in phases) / 1e6, at_most=1_000, style="{:,.0f}"),
        max(phase["disk"] for phase in phases) / 1e6,
        small_cpu,
        large_cpu,
        Target(large_cpu / small_cpu, at_most=1.5, style="{:.2f}"),
    ]


def _run_evaluate(workload: Workload) -> dict[str, Any]:
    scored_count = 0

    def count_scored(item: object) -> None:
        nonlocal scored_count
        scored_count += len(item.seq) if isinstance(item, Scored) else 0

    evaluate(WorkloadSource(workload._replace(event_count=BLOCK_ROWS)), workload.settings)  # loads kernels
    sampler = ResourceSampler(lambda: scored_count)
    result = evaluate(WorkloadSource(workload), workload.settings, [count_scored])
    assert result["models"][0]["overall"]["event_count"] == workload.event_count
    return sampler.summarize_usage(workload.event_count)


def _run_classifier(workload: Workload, settings: LogSettings, event_count: int | None) -> dict[str, Any]:
    evaluate(WorkloadSource(workload._replace(event_count=BLOCK_ROWS)), workload.settings)  # loads kernels
    collector, upstream_done = MetricsCollector(SERIES), Event()

    def get_value(name: str) -> float:
        return sum(sample.value for sample in collector.collect_samples() if sample.name == name)

    sampler = ResourceSampler(lambda: get_value("accepted_events_total"))
    upstream_done.set()
    with open_log(settings) as log:
        worker = create_classifier_worker(log, StreamRules(workload.settings), collector)
        worker.run(Event(), upstream_done)
        worker._measure_lag()
    return sampler.summarize_usage(event_count) | {
        "pending_events": get_value("pending_events"),
        "stored": get_value("snapshot_bytes"),
        "recovery_seconds": get_value("restore_seconds_sum"),
    }


def _run_in_process(function: Callable[..., dict[str, Any]], *arguments: object) -> dict[str, Any]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _write_blocks(log: Log, blocks: Iterable[pa.RecordBatch]) -> None:
    records = (record for block in blocks for record in encode_blocks("payments", block))
    for batch in batched(records, 500, strict=False):
        log.write(batch)


def _create_ids(seq: np.ndarray) -> pa.Array:
    return pa.array(seq + 10**15).cast(pa.string())


def _create_labels(event_count: int, label_count: int) -> pa.RecordBatch:
    ids = _create_ids(np.random.default_rng(event_count).integers(event_count, size=label_count))
    return create_event_block(
        {}, pa.repeat("1", label_count), ids=ids, label_only=pa.repeat(True, label_count)
    )


if __name__ == "__main__":
    main(measure)
