"""Real service processes on a real broker, for the benchmarks that time them."""

import json
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from threading import Event, Timer
from typing import Any

from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from tests.cli.commands import COMMAND
from tests.servers.process import find_free_port, wait_until
from tests.servers.prometheus import http_get


class LivePipeline(ExitStack):
    """New topics and the processes that use them. All are removed on exit."""

    def __init__(self, kafka: str, partitions: int = 1) -> None:
        super().__init__()
        self.kafka, self.prefix = kafka, f"benchmark-{secrets.token_hex(4)}"
        self.log = self.enter_context(
            open_log(LogSettings(kafka=kafka, prefix=self.prefix, partitions=partitions))
        )
        self.log.prepare()
        self.callback(self.log.delete, [])

    def start_service(self, name: str, **settings: Any) -> tuple[subprocess.Popen[str], str]:
        """Start a service and wait until it is ready. Return its process and its Prometheus URL."""
        options = settings | {"kafka": self.kafka, "prefix": self.prefix, "port": find_free_port()}
        variables = {
            f"STREAMGAUGE_{k.upper()}": v if isinstance(v, str) else json.dumps(v) for k, v in options.items()
        }
        process = self._start_process([*COMMAND, name], env=os.environ | variables, stderr=subprocess.DEVNULL)
        address = f"http://127.0.0.1:{options['port']}"
        wait_until(lambda: process.poll() is not None or http_get(f"{address}/readyz")[0] == 200, 300, name)
        return process, f"{address}/metrics"

    def start_peer(self, stage: str, *arguments: object) -> subprocess.Popen[str]:
        module = [sys.executable, "-m", "benchmarks.peers.river_pipeline"]
        process = self._start_process(
            [*module, stage, self.kafka, self.prefix, *map(str, arguments)], stdin=subprocess.PIPE
        )
        assert process.stdout.readline() == "ready\n"
        return process

    def iter_windows(self) -> Iterator[dict[str, Any]]:
        """Yield each window result when it is committed. Raise TimeoutError after 300 seconds."""
        timer = Timer(300, (timed_out := Event()).set)
        timer.daemon = True
        timer.start()
        results = (json.loads(record.value) for record in self.log.read("metrics", until=timed_out))
        yield from (result for result in results if "evaluated" in result)
        raise TimeoutError("the expected window results did not arrive within 300 s")

    def time_windows(self, window_count: int) -> float:
        start_time = time.perf_counter()
        for _ in zip(range(window_count), self.iter_windows(), strict=False):
            pass
        return time.perf_counter() - start_time

    def _start_process(self, command: list[str], **options: Any) -> subprocess.Popen[str]:
        process = self.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options))
        self.callback(process.kill)
        return process


def read_series_sum(url: str, name: str) -> float:
    """Return the sum of the series `name` over all label sets."""
    lines = (line for line in http_get(url)[1].splitlines() if line.startswith((f"{name}{{", f"{name} ")))
    return sum(float(line.rpartition(" ")[2]) for line in lines)
