"""No cluster runs here, so each pod's files and variables are laid out and given to the real programs."""

import json
import os

import kubernetes_validate
import pytest
import yaml

from tests.deployment.compose import ROOT
from tests.deployment.kubernetes import BASE, EXISTING, TRIAL, WORKERS, Pod, build, get_pod_templates
from tests.servers.kafka import VERSION
from tests.servers.process import LOOPBACK, find_free_port, run_program

CUSTOM_RESOURCE_KINDS = {"PodMonitor", "PrometheusRule", "ScaledObject"}


@pytest.fixture
def with_components(tmp_path):
    parts = [os.path.relpath(path, tmp_path) for path in (ROOT / BASE, *(ROOT / "k8s/components").iterdir())]
    (tmp_path / "kustomization.yaml").write_text(
        json.dumps({"resources": parts[:1], "components": parts[1:]})
    )
    return build(tmp_path)


@pytest.mark.parametrize("path", [BASE, EXISTING, TRIAL])
def test_objects_are_valid_and_pods_have_security_context_and_probes(path):
    objects = build(path)
    for manifest in objects.values():
        kubernetes_validate.validate(manifest, kubernetes_validate.latest_version(), strict=True)
    assert {("StatefulSet", name) for name in WORKERS} <= objects.keys()
    assert "Secret" not in {kind for kind, _ in objects}
    for template in get_pod_templates(objects).values():
        (container,) = template["spec"]["containers"]
        assert template["spec"]["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container.keys() >= {"livenessProbe", "readinessProbe"}
        assert container["resources"]["requests"].keys() >= {"cpu", "memory"}


def test_trial_pods_pass_preflight_on_trial_broker(start_broker, tmp_path):
    objects, address, controller = build(TRIAL), f"{LOOPBACK}:{find_free_port()}", str(find_free_port())
    assert Pod(objects, "kafka", tmp_path / "kafka").container["image"] == f"apache/kafka:{VERSION}"
    text = (tmp_path / "kafka/etc/broker/server.properties").read_text().replace(":9093", f":{controller}")
    text = text.replace("//kafka:9092", f"//{address}").replace("//:9092", f"//{address}")
    start_broker(dict(line.split("=", 1) for line in text.splitlines() if not line.startswith("#")))
    for name in WORKERS:
        pod = Pod(objects, name, tmp_path / name)
        assert pod.container["args"][1:] == (["--keep-alive"] if name.endswith("generator") else [])
        assert pod.variables["SERVICE"] == name.removeprefix("streamgauge-")
    assert "FIX" not in pod.check(STREAMGAUGE_KAFKA=address)


def test_trial_mounts_prometheus_and_grafana_files(tmp_path):
    objects = build(TRIAL)
    prometheus, grafana = (Pod(objects, name, tmp_path / name) for name in ("prometheus", "grafana"))
    config = prometheus.relocate_paths(prometheus.container["args"][0]).removeprefix("--config.file=")
    assert "1 rule files found" in run_program("promtool", "check", "config", config)
    (job,) = yaml.safe_load((tmp_path / config).read_text())["scrape_configs"]
    assert {("Service", name) for name in job["dns_sd_configs"][0]["names"]} <= objects.keys()
    home = tmp_path / grafana.variables["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert {path.name for path in home.parent.iterdir()} == {
        path.name for path in (ROOT / "monitoring/grafana/dashboards").iterdir()
    }


def test_components_match_base(with_components):
    assert {kind for kind, _ in with_components} >= CUSTOM_RESOURCE_KINDS
    rules = yaml.safe_load((ROOT / "monitoring/prometheus/rules.yml").read_text())
    assert with_components["PrometheusRule", "streamgauge"]["spec"] == rules, "run write-rules.sh"
    selected = with_components["PodMonitor", "streamgauge"]["spec"]["selector"]["matchLabels"].items()
    assert all(
        selected <= pod["metadata"]["labels"].items() for pod in get_pod_templates(with_components).values()
    )
    target = with_components["ScaledObject", "streamgauge-classifier"]["spec"]["scaleTargetRef"]
    assert "replicas" not in with_components[target["kind"], target["name"]]["spec"]


@pytest.mark.parametrize(
    ("workers", "replicas"),
    [
        pytest.param([(6, 1), (6, 2)], 0, id="all keep up"),
        pytest.param([(6, 10), (6, 1)], 2, id="one is a little behind"),
        pytest.param([(6, 60), (6, 1)], 3, id="one is far behind"),
        pytest.param([(1, 60), (1, 60), (0, 0)], 2, id="no partition to give up"),
        pytest.param([(6, "stalled"), (6, "stalled")], 2, id="no worker commits"),
        pytest.param([(6, "stalled"), (6, 1)], 2, id="one has lag and does not commit"),
        pytest.param([(6, "blocked"), (6, 1)], 2, id="one is blocked in a batch"),
        pytest.param([(6, "idle"), (6, "idle")], 2, id="no events"),
        pytest.param([(6, "idle"), (6, 1)], 0, id="one is idle and the other keeps up"),
    ],
)
def test_autoscaler_query_returns_replica_count(with_components, tmp_path, workers, replicas):
    """Each worker is a partition count and a latency in seconds, or the reason why it has none."""
    (trigger,) = with_components["ScaledObject", "streamgauge-classifier"]["spec"]["triggers"]
    series = [
        {"series": f'streamgauge_{name}{{service="classifier", instance="{number}"}}', "values": values}
        for number, (partitions, seconds) in enumerate(workers)
        for name, values in (
            ("partitions", f"{partitions}x20"),
            ("latency_seconds_count", "7x20" if isinstance(seconds, str) else f"0+{min(partitions, 1)}x20"),
            ("latency_seconds_sum", "7x20" if isinstance(seconds, str) else f"0+{seconds}x20"),
            ("lag_records", "0x20" if seconds in ("idle", "blocked") or not partitions else "40x20"),
            ("snapshot_age_seconds", "200+15x20" if seconds == "blocked" else "0+15x20"),
        )
    ]
    query_test = {
        "expr": trigger["metadata"]["query"],
        "eval_time": "5m",
        "exp_samples": [{"value": replicas}],
    }
    test = {"interval": "15s", "input_series": series, "promql_expr_test": [query_test]}
    (tmp_path / "test.yml").write_text(json.dumps({"tests": [test]}))
    assert "SUCCESS" in run_program("promtool", "test", "rules", tmp_path / "test.yml")
