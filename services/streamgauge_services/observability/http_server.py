"""Runs a service as a process: one HTTP port, JSON logs, and a clean stop on SIGTERM."""

import logging
import signal
import socket
from collections.abc import Callable
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from threading import Event, Thread
from typing import Protocol
from urllib.parse import urlsplit

from prometheus_client import MetricsHandler, ProcessCollector

from streamgauge.errors import StreamgaugeError
from streamgauge_services.observability.json_logging import log_as_json
from streamgauge_services.observability.prometheus import MetricsCollector

_logger = logging.getLogger(__name__)


class Service(Protocol):
    service: str

    @property
    def unready_reason(self) -> str | None: ...

    @property
    def is_alive(self) -> bool: ...

    def run(self, stop: Event) -> None: ...


class _Server(ThreadingHTTPServer):
    runner: Service
    has_finished = False

    def __init__(self, host: str, port: int, collector: MetricsCollector) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler.factory(collector.registry))

    def handle_error(self, request: object, client_address: object) -> None:
        _logger.warning("an HTTP request failed", exc_info=True)


class _Handler(MetricsHandler):
    server: _Server
    timeout = 30

    def do_GET(self) -> None:
        path = urlsplit(self.path).path
        if path == "/metrics":
            super().do_GET()
            return
        runner = self.server.runner
        reason = None
        if path not in ("/healthz", "/readyz"):
            status = HTTPStatus.NOT_FOUND
        elif self.server.has_finished:
            status = HTTPStatus.OK
        else:
            reason = runner.unready_reason if path == "/readyz" else None
            reason = reason if runner.is_alive else "the main loop has stalled"
            status = HTTPStatus.SERVICE_UNAVAILABLE if reason else HTTPStatus.OK
        self.send_response(status)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(f"{reason or status.phrase}\n".encode())


def serve_service(
    create_runner: Callable[[str], Service],
    collector: MetricsCollector,
    host: str,
    port: int,
    keep_alive: bool = False,
) -> None:
    """Run until SIGTERM, SIGINT or the end of the service. A failure is logged, and exits with status 1.

    With `keep_alive`, a service that has ended stays up and healthy until the signal.

    The runner is named after the host and the port. No two live workers share those, whether they are
    containers, pods or processes of one machine, and a restarted worker keeps its name.
    """
    try:
        server = _Server(host, port, collector)
    except OSError as error:
        raise StreamgaugeError(f"cannot listen on {host}:{port}: {error.strerror}") from error
    with server:
        name = f"{socket.gethostname()}-{host}-{server.server_port}"
        server.runner = create_runner(name)
        log_as_json(server.runner.service)
        ProcessCollector(registry=collector.registry)
        stop = Event()
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            # Set on another thread: the interrupted one may be holding the event's lock.
            signal.signal(signal_number, lambda *_: Thread(target=stop.set).start())
        Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        _logger.info("listening", extra={"host": host, "port": server.server_port, "worker": name})
        try:
            server.runner.run(stop)
            if keep_alive and not stop.is_set():
                server.has_finished = True
                _logger.info("finished")
                stop.wait()
        except Exception as error:
            _logger.error(str(error), exc_info=not isinstance(error, StreamgaugeError))
            raise SystemExit(1) from error
        finally:
            server.shutdown()
        _logger.info("stopped")
