"""Validates each configuration file with its own tool."""

import re

import pytest
import yaml

from streamgauge_services.config.load import load
from streamgauge_services.observability.prometheus import RUNTIME_HISTOGRAMS, RUNTIME_SERIES
from streamgauge_services.observability.series import SERIES
from streamgauge_services.runtime.kafka.backlog import MAX_BACKLOG_BYTES
from streamgauge_services.runtime.log import COMPACTED_TOPICS, TOPICS
from streamgauge_services.runtime.partition import REPLAY_BYTES
from streamgauge_services.runtime.runner import MAX_BATCH_BYTES
from tests.deployment.compose import ROOT, SERVICES, get_aliases
from tests.servers.process import run_program


def test_compose_file_is_valid_and_workers_are_scalable():
    services = yaml.safe_load(run_program("docker-compose", "--profile", "*", "config"))["services"]
    for name in ("classifier", "metrics"):
        assert not {"ports", "container_name", "hostname"} & services[name].keys()


def test_compose_size_limits_total_under_5_gb():
    broker, log_settings = SERVICES["kafka"]["environment"], load(ROOT / "config/compose.yml", {}).log

    def get_limit(topic, key):
        default = broker[f"KAFKA_LOG_{key.upper().replace('.', '_')}"]
        return int(log_settings.topic_config.get(topic, {}).get(key, default))

    limits = [
        get_limit(t, key)
        for t in TOPICS
        if t not in COMPACTED_TOPICS
        for key in ("retention.bytes", "segment.bytes")
    ]
    assert min(limits) > 0
    (prometheus_mib,) = re.findall(r"retention\.size=(\d+)MB", " ".join(SERVICES["prometheus"]["command"]))
    log_options = [service["logging"]["options"] for service in SERVICES.values()]
    log_mib = sum(
        int(options["max-size"].removesuffix("m")) * int(options["max-file"]) for options in log_options
    )
    other_mib = 600  # the compacted topics, cluster metadata, kernels and Grafana
    assert sum(limits) * log_settings.partitions + (int(prometheus_mib) + log_mib + other_mib << 20) < 5e9
    for topic in ("events", "predictions"):
        assert get_limit(topic, "retention.ms") == -1
        assert get_limit(topic, "retention.bytes") > MAX_BACKLOG_BYTES + REPLAY_BYTES + 3 * MAX_BATCH_BYTES


def test_compose_services_restart_after_reboot_and_share_one_dns_name():
    assert {name for name, service in SERVICES.items() if service["restart"] != "unless-stopped"} == {
        "replay"
    }
    assert "--keep-alive" in SERVICES["generator"]["command"]
    (job,) = yaml.safe_load((ROOT / "monitoring/prometheus/prometheus.yml").read_text())["scrape_configs"]
    (alias,) = job["dns_sd_configs"][0]["names"]
    discovered = {name for name in SERVICES if alias in get_aliases(name)}
    assert discovered == {"generator", "classifier", "metrics", "monitor"}


def test_rules_and_dashboards_use_declared_series():
    paths = [*ROOT.glob("monitoring/grafana/dashboards/*"), ROOT / "monitoring/prometheus/rules.yml"]
    paths.append(ROOT / "k8s/components/autoscaling/scaled-object.yaml")
    used = {name for path in paths for name in re.findall(r"streamgauge_(\w+)", path.read_text())}
    histograms = {f"{name}_{suffix}" for name in RUNTIME_HISTOGRAMS for suffix in ("bucket", "count", "sum")}
    assert {"data_alerts_total"} < used <= {*SERIES, *RUNTIME_SERIES, *histograms}


def test_alert_rules_pass_promtool_tests():
    assert "SUCCESS" in run_program("promtool", "test", "rules", "monitoring/prometheus/rules.test.yml")


def test_prometheus_and_alertmanager_configs_are_valid():
    assert "SUCCESS" in run_program("promtool", "check", "config", "monitoring/prometheus/prometheus.yml")
    assert "SUCCESS" in run_program("amtool", "check-config", "monitoring/alertmanager/alertmanager.yml")


@pytest.mark.parametrize("path", ["k8s/streamgauge.yml", "config/compose.yml", "config/monitor.yml"])
def test_shipped_configurations_load(path):
    config = load(ROOT / path, {})
    assert config.sources or config.outside
