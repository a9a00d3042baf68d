import json
import signal
import subprocess
import sys

from tests.servers.process import LOOPBACK, find_free_port, wait_until
from tests.servers.prometheus import http_get


def start_service(tmp_path, config, *arguments):
    port, path = find_free_port(), tmp_path / "config.yml"
    path.write_text(json.dumps(config | {"port": port}))
    command = [sys.executable, "-m", "streamgauge_services", *arguments, "--config", path]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True), f"http://{LOOPBACK}:{port}"


def test_finished_generator_with_keep_alive_stays_healthy_until_sigterm(tmp_path):
    config = {"folder": str(tmp_path / "log"), "sources": [{"source": "sea", "events": 100}]}
    process, url = start_service(tmp_path, config, "generator", "--keep-alive")
    with process:
        try:
            assert any('"finished"' in line for line in process.stderr)
            assert [http_get(f"{url}/{path}")[0] for path in ("healthz", "readyz", "metrics")] == [200] * 3
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0


def test_unready_response_gives_the_reason(tmp_path):
    config = {"kafka": f"{LOOPBACK}:{find_free_port()}", "sources": ["sea"]}
    process, url = start_service(tmp_path, config, "generator")
    with process:
        try:
            wait_until(lambda: http_get(f"{url}/healthz")[0] == 200)
            assert http_get(f"{url}/readyz") == (503, "starting\n")
        finally:
            process.kill()
