"""The runtime's counters and histograms for one worker."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from streamgauge_services.observability.prometheus import RUNTIME_HISTOGRAMS
from streamgauge_services.observability.samples import MetricSample

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 1800.0)
_BUCKET_LABELS = (*map(str, _BUCKETS), "+Inf")


class WorkerMetrics:
    def __init__(self, service: str, topics: Iterable[str]) -> None:
        self.service = service
        self._labels = {"service": service}
        # Counters start at 0, not absent, or Prometheus would miss their first increase.
        self.counters = Counter(
            records_in_total=0, replayed_records_total=0, restores_total=0, aborts_total=0
        )
        self.output_counts = Counter(dict.fromkeys(topics, 0))
        self._buckets = {name: np.zeros(len(_BUCKET_LABELS), np.int64) for name in RUNTIME_HISTOGRAMS}
        self._sums = dict.fromkeys(RUNTIME_HISTOGRAMS, 0.0)

    def observe_seconds(self, histogram: str, seconds: ArrayLike) -> None:
        seconds = np.atleast_1d(seconds)
        self._buckets[histogram] += np.bincount(
            np.searchsorted(_BUCKETS, seconds), minlength=len(_BUCKET_LABELS)
        )
        self._sums[histogram] += float(seconds.sum())

    def iter_samples(self) -> Iterator[MetricSample]:
        for name, count in self.counters.items():
            yield MetricSample(name, self._labels, count)
        for topic, count in self.output_counts.items():
            yield MetricSample("records_out_total", self._labels | {"topic": topic}, count)
        for name, buckets in self._buckets.items():
            cumulative = buckets.cumsum().tolist()
            for bound, count in zip(_BUCKET_LABELS, cumulative, strict=True):
                yield MetricSample(f"{name}_bucket", self._labels | {"le": bound}, count)
            yield MetricSample(f"{name}_count", self._labels, cumulative[-1])
            yield MetricSample(f"{name}_sum", self._labels, self._sums[name])
