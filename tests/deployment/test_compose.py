"""docker-compose.yml, from the Dockerfile's install, on real Kafka, Prometheus and Alertmanager."""

import json
import math
import re
import subprocess
import time
from urllib.parse import urlencode

import pytest
import yaml
from confluent_kafka.admin import AdminClient, ConfigResource

from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from tests.deployment.compose import ROOT, SERVICES, ComposeStack, Image
from tests.servers.process import require_program, wait_until
from tests.servers.prometheus import http_get

CONFIG = yaml.safe_load((ROOT / "config/compose.yml").read_text())
STREAMS = [source["name"] for source in CONFIG["sources"]]
SERVICES_UNDER_TEST = ("generator", "classifier", "metrics")


@pytest.fixture
def stack(tmp_path_factory):
    image = Image(tmp_path_factory.mktemp("image"))
    with ComposeStack(image, tmp_path_factory.mktemp("stack"), replicas={"classifier": 2}) as running:
        for name in ("kafka", "alertmanager", "prometheus", *SERVICES_UNDER_TEST):
            running.start_service(name)
        for name in SERVICES_UNDER_TEST:
            running.wait_until_healthy(name)
        yield running


def query_prometheus(stack, path, **parameters):
    stack.assert_running()
    status, text = http_get(
        f"http://{stack.addresses['prometheus'][0]}:9090/api/v1/{path}?{urlencode(parameters)}"
    )
    assert status == 200, text
    return json.loads(text)["data"]["result"]


def query_instant(stack, expression):
    return {
        tuple(row["metric"].values()): float(row["value"][1])
        for row in query_prometheus(stack, "query", query=expression)
    }


def iter_dashboard_queries():
    for path in (ROOT / "monitoring/grafana/dashboards").glob("*.json"):
        board = json.loads(path.read_text())
        yield from (target["expr"] for panel in board["panels"] for target in panel.get("targets", []))
        yield from (annotation["expr"] for annotation in board["annotations"]["list"])
        for variable in board["templating"]["list"]:
            if match := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
                yield f"count by ({match[2]}) ({match[1]})"


def has_data(stack, expression):
    """Run the range query as Grafana would, over the last ten minutes, for each stream."""
    for stream in STREAMS:
        variables = {"$stream": stream, "$model": ".*", "$__rate_interval": "20s", "$__interval": "5s"}
        query = re.sub(r"\$\w+", lambda match, variables=variables: variables[match[0]], expression)
        rows = query_prometheus(
            stack, "query_range", query=query, start=time.time() - 600, end=time.time(), step=5
        )
        if any(math.isfinite(float(value)) for row in rows for _, value in row["values"]):
            return True
    return False


def assert_results_outlast_events(stack):
    """Project how long each topic retains one stream, from its growth and the broker's effective limit."""
    settings = LogSettings(kafka=stack.broker.address)
    admin = AdminClient({"bootstrap.servers": settings.kafka})
    retention = {}
    with open_log(settings) as log:
        for topic in ("events", "predictions", "metrics", "alerts"):
            (future,) = admin.describe_configs(
                [ConfigResource("topic", settings.get_topic_name(topic))]
            ).values()
            config = {key: entry.value for key, entry in future.result().items()}
            assert config["retention.ms"] == "-1"
            size = sum(len(record.value) for record in log.read(topic) if record.key.decode() in STREAMS)
            retention[topic] = int(config["retention.bytes"]) / max(size, 1)
    print(f"retention, in multiples of this test's duration: {retention}")
    assert min(retention["metrics"], retention["alerts"]) > 3 * max(
        retention["events"], retention["predictions"]
    )


def test_stack_exports_metrics_alerts_replays_file_and_stops(stack, tmp_path):
    expected = {(model, stream) for model in CONFIG["models"] for stream in STREAMS}
    for series in ("streamgauge_auc", "streamgauge_gmean"):
        wait_until(
            lambda s=series: query_instant(stack, f"max by (model, stream) ({s}) > 0").keys() == expected,
            600,
            series,
        )
    wait_until(lambda: query_instant(stack, "streamgauge_alerts_total > 0"), 600, "an alert")
    alerts = f"http://{stack.addresses['alertmanager'][0]}:9093/api/v2/alerts"
    wait_until(lambda: "StreamgaugeDrift" in http_get(alerts)[1], 120, "an alert in Alertmanager")
    assert sorted(query_instant(stack, 'streamgauge_partitions{service="classifier"}').values()) == [3, 3]

    empty = set(iter_dashboard_queries())
    assert len(empty) > 40
    deadline = time.monotonic() + 240
    while (empty := {query for query in empty if not has_data(stack, query)}) and time.monotonic() < deadline:
        time.sleep(5)
    assert not empty

    (tmp_path / "my.csv").write_text("x;y\n" + "".join(f"{k % 9};{'ab'[k % 9 > 6]}\n" for k in range(1500)))
    for _ in range(2):
        assert stack.run("replay", stack.addresses["replay"][0], str(tmp_path / "my.csv")).wait(300) == 0
    wait_until(lambda: query_instant(stack, 'streamgauge_stream_ended{stream="my"} == 1'), 120, "the replay")
    assert set(query_instant(stack, 'streamgauge_events_total{stream="my"}').values()) == {1500}

    assert_results_outlast_events(stack)

    for (name, address), process in stack.processes.items():
        if name in SERVICES_UNDER_TEST:
            page = http_get(f"http://{address}:9470/metrics")[1]
            lint = subprocess.run(
                [require_program("promtool"), "check", "metrics"], input=page, text=True, capture_output=True
            )
            assert lint.returncode == 0, lint.stderr
            process.terminate()
            assert process.wait(60) == 0
            lines = (stack.directory / f"{name}-{address}.log").read_text().splitlines()
            assert [json.loads(line)["message"] for line in lines][-1] == "stopped"


def test_services_have_pinned_images_loopback_ports_and_healthchecks():
    for service in SERVICES.values():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        assert "healthcheck" in service
    assert re.search(r"^FROM python:3\.15\.\d+-", (ROOT / "Dockerfile").read_text())
