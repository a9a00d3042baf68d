"""A real Prometheus, from PATH."""

import json
import subprocess
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from tests.servers.process import LOOPBACK, find_free_port, require_program, wait_until


def http_get(url):
    """The status and text of a page; status 0 if nothing answers."""
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=30) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()
    except OSError as error:
        return 0, str(error)


def write_scrape_config(directory, targets):
    """Write a configuration that scrapes these `HOST:PORT`s twice a second, and return its path."""
    job = {"job_name": "streamgauge", "scrape_interval": "500ms", "static_configs": [{"targets": targets}]}
    path = directory / "prometheus.yml"
    path.write_text(json.dumps({"scrape_configs": [job]}))
    return path


class Prometheus:
    def __init__(self, directory, config, flags=()):
        self.address = f"{LOOPBACK}:{find_free_port()}"
        self._output = directory / "prometheus.log"
        self._command = [
            require_program("prometheus"),
            f"--config.file={config}",
            f"--storage.tsdb.path={directory / 'prometheus-data'}",
            f"--web.listen-address={self.address}",
            *flags,
        ]

    def call_api(self, path, **parameters):
        status, text = http_get(f"http://{self.address}/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, text
        return json.loads(text)["data"]

    def run_query(self, expression):
        """The labels and value of each series, now."""
        return [
            (row["metric"], float(row["value"][1]))
            for row in self.call_api("query", query=expression)["result"]
        ]

    def __enter__(self):
        with self._output.open("w") as output:
            self._process = subprocess.Popen(self._command, stdout=output, stderr=subprocess.STDOUT)
        try:
            wait_until(self._is_ready, what="Prometheus to start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _is_ready(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"Prometheus did not start:\n{self._output.read_text()[-3000:]}")
        return http_get(f"http://{self.address}/-/ready")[0] == 200
