"""One service as a real process. It is forked from a warmed-up process, because a soak starts many."""

import multiprocessing
import os
import signal
import sys

from streamgauge.storage import allocation
from streamgauge_services.cli import main
from tests.servers.process import LOOPBACK, find_free_port
from tests.servers.prometheus import http_get
from tests.storage.limits import lower_storage_limits

TIMEOUT_SECONDS = 600  # enough for a first compilation on a busy machine
EVALUATION = {"models": ["vfdt", "nb"], "detectors": ["auc-drop", "adwin"]}

_FORK_CONTEXT = multiprocessing.get_context("forkserver")


def _run_service(name, config, port, output, storage_directory):
    os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
    os.environ["STREAMGAUGE_PORT"] = str(port)
    sys.argv = ["streamgauge", name, "--config", str(config)]
    storage_directory.mkdir(exist_ok=True)
    with lower_storage_limits(segment_bytes=50_000, release_rows=1_000, delta_rows=500) as patch:
        patch.setattr(allocation, "get_storage_directory", lambda: storage_directory)
        main()


class Service:
    """Keeps its port, and therefore its worker name, across restarts."""

    def __init__(self, name, config):
        port = find_free_port()
        self.name, self.address = name, f"{LOOPBACK}:{port}"
        self.output = config.with_name(f"{name}-{port}.log")
        self.storage_directory = self.output.with_suffix(".storage")
        self._arguments = name, config, port, self.output, self.storage_directory
        self.start()

    def start(self):
        _FORK_CONTEXT.set_forkserver_preload(["__main__", "tests.faults.warmup"])
        self._process = _FORK_CONTEXT.Process(target=_run_service, args=self._arguments, daemon=True)
        self._process.start()

    @property
    def is_running(self):
        return self._process.is_alive()

    def send_signal(self, signal_number):
        if self.is_running:
            os.kill(self._process.pid, signal_number)

    def wait_for_exit(self):
        self._process.join(TIMEOUT_SECONDS)
        return self._process.exitcode

    def stop(self, signal_number=signal.SIGTERM):
        self.send_signal(signal_number)
        status = self.wait_for_exit()
        assert signal_number == signal.SIGKILL or status == 0, self.read_log_tail()

    def read_log_tail(self):
        return self.output.read_text()[-3000:]

    def sum_series(self, series):
        """Sum the samples of `series` on /metrics."""
        lines = http_get(f"http://{self.address}/metrics")[1].splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"streamgauge_{series}{{"))

    def is_ready(self):
        assert self.is_running, self.read_log_tail()
        return http_get(f"http://{self.address}/readyz")[0] == 200
