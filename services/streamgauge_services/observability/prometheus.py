"""The Prometheus collector: the committed values of the partitions that this process owns."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from threading import Lock
from typing import Literal, NamedTuple

from prometheus_client import CollectorRegistry
from prometheus_client.metrics_core import Metric

from streamgauge_services.observability.samples import MetricSample

PREFIX = "streamgauge_"


class Series(NamedTuple):
    """An `age` is exported as the seconds since its value last changed, so processors need no clock."""

    kind: Literal["counter", "gauge", "age"]
    help: str


RUNTIME_SERIES = {
    "partitions": Series("gauge", "Input partitions that this worker owns."),
    "lag_records": Series("gauge", "Offsets between the worker's position and the end of its input."),
    "replay_margin_records": Series("gauge", "Offsets that retention may delete before recovery fails."),
    "snapshot_age_seconds": Series("age", "Time since the last snapshot or restore."),
    "snapshot_bytes": Series("gauge", "Compressed size of the whole snapshot."),
    "records_in_total": Series("counter", "Input records processed and committed."),
    "records_out_total": Series("counter", "Output records committed."),
    "replayed_records_total": Series("counter", "Input records replayed in recoveries."),
    "restores_total": Series("counter", "Snapshots loaded."),
    "aborts_total": Series("counter", "Transactions aborted and retried."),
}
RUNTIME_HISTOGRAMS = {
    "commit_seconds": "Time to commit one transaction.",
    "snapshot_seconds": "Time to take and compress one partition's snapshot.",
    "restore_seconds": "Time to load one partition's snapshot and replay its input.",
    "latency_seconds": "Time from an event entering the pipeline to this service's commit, by input record.",
}

SampleOwner = tuple[str, int | None]  # a service and its partition, or None for the worker as a whole


class _TimedSample(NamedTuple):
    sample: MetricSample
    change_time: float


class MetricsCollector:
    def __init__(self, series: Mapping[str, Series]) -> None:
        self._series = {**series, **RUNTIME_SERIES}
        self._lock = Lock()
        self._published: dict[SampleOwner, dict[str, list[_TimedSample]]] = {}
        self.registry = CollectorRegistry()
        self.registry.register(self)

    def publish_samples(self, owner: SampleOwner, parts: Mapping[str, Sequence[MetricSample]]) -> None:
        """Replace the samples of each part in `parts`."""
        with self._lock:
            published = self._published.setdefault(owner, {})
            for part, samples in parts.items():
                published[part] = self._add_change_times(samples, published.get(part, []))

    def remove_samples(self, owner: SampleOwner) -> None:
        with self._lock:
            self._published.pop(owner, None)

    def collect_samples(self) -> list[MetricSample]:
        """Return every defined value. Counters with equal labels are summed over partitions."""
        with self._lock:
            groups = [group for parts in self._published.values() for group in parts.values()]
        now = time.monotonic()
        merged: dict[object, MetricSample] = {}
        for group in groups:
            for sample, change_time in group:
                if math.isnan(sample.value):
                    continue
                key, kind = (sample.name, frozenset(sample.labels.items())), self._get_kind(sample.name)
                if kind == "age":
                    sample = sample._replace(value=now - change_time)
                elif kind == "counter" and key in merged:
                    sample = sample._replace(value=sample.value + merged[key].value)
                merged[key] = sample
        return list(merged.values())

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        for name, labels, value in self.collect_samples():
            family = name.rpartition("_")[0] if name not in self._series else name
            if family not in families:
                families[family] = self._create_family(family)
            escaped_labels = {
                key: text.encode(errors="backslashreplace").decode() for key, text in labels.items()
            }
            families[family].add_sample(PREFIX + name, escaped_labels, value)
        return iter(families.values())

    def _create_family(self, name: str) -> Metric:
        if name in RUNTIME_HISTOGRAMS:
            return Metric(PREFIX + name, RUNTIME_HISTOGRAMS[name], "histogram")
        kind, text = self._series[name]
        if kind == "counter":
            return Metric(PREFIX + name.removesuffix("_total"), text, "counter")
        return Metric(PREFIX + name, text, "gauge")

    def _get_kind(self, name: str) -> str:
        if name in self._series:
            return self._series[name].kind
        if name.rpartition("_")[0] in RUNTIME_HISTOGRAMS:
            return "histogram"
        raise KeyError(f"the series {name} has not been declared")

    def _add_change_times(
        self, samples: Sequence[MetricSample], previous: list[_TimedSample]
    ) -> list[_TimedSample]:
        now = time.monotonic()
        ages = [item for item in previous if self._get_kind(item.sample.name) == "age"]
        return [
            next((item for item in ages if item.sample == sample), _TimedSample(sample, now))
            if self._get_kind(sample.name) == "age"
            else _TimedSample(sample, now)
            for sample in samples
        ]
