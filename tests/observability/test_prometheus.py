import subprocess

import pytest
from prometheus_client import generate_latest

from streamgauge_services.observability.prometheus import MetricsCollector, Series
from streamgauge_services.observability.samples import MetricSample
from streamgauge_services.observability.worker_metrics import WorkerMetrics
from tests.runtime.fake_services import get_sample_value
from tests.servers.process import require_program


@pytest.fixture
def collector():
    return MetricsCollector({"auc": Series("gauge", "AUC."), "letters_total": Series("counter", "Letters.")})


def test_nan_replaced_and_removed_samples_are_absent(collector):
    def publish_values(**values):
        collector.publish_samples(
            ("metrics", 0), {"s": [MetricSample("auc", {"model": m}, v) for m, v in values.items()]}
        )
        return {sample.labels["model"]: sample.value for sample in collector.collect_samples()}

    assert publish_values(a=0.5, b=float("nan")) == {"a": 0.5}
    assert publish_values(b=0.7) == {"b": 0.7}
    collector.remove_samples(("metrics", 0))
    assert collector.collect_samples() == []


def test_counters_are_summed_over_partitions(collector):
    for partition in (0, 1):
        collector.publish_samples(
            ("metrics", partition), {"": [MetricSample("letters_total", {}, 2 + partition)]}
        )
    assert get_sample_value(collector, "letters_total") == 5


def test_exposition_with_special_characters_passes_promtool(collector):
    require_program("promtool")
    metrics = WorkerMetrics("metrics", ["alerts"])
    metrics.observe_seconds("latency_seconds", [0.01, 0.2, 4000])
    escaped_sample = MetricSample("auc", {"stream": 'a"} 1\n\\\ud800'}, 0.5)
    collector.publish_samples(("metrics", None), {"": [*metrics.iter_samples(), escaped_sample]})
    buckets = [
        get_sample_value(collector, "latency_seconds_bucket", service="metrics", le=le)
        for le in ("0.01", "1.0", "+Inf")
    ]
    assert buckets == [1, 2, 3]
    lint = subprocess.run(
        ["promtool", "check", "metrics"], input=generate_latest(collector.registry), capture_output=True
    )
    assert (lint.returncode, lint.stderr) == (0, b"")
