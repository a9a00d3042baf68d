"""Runs the stages of a pipeline as threads of one process."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import Any

from streamgauge_services.runtime.runner import Runner


def run_supervised(runners: Sequence[Runner[Any]], stop: Event) -> None:
    """Each runner ends when its predecessor has ended and its input is exhausted. An error sets `stop`."""
    done_events = [Event() for _ in range(len(runners) + 1)]
    done_events[0].set()
    errors: list[BaseException] = []

    def run(index: int) -> None:
        try:
            runners[index].run(stop, done_events[index])
        except BaseException as error:
            errors.append(error)
            stop.set()
        done_events[index + 1].set()

    with ThreadPoolExecutor(len(runners), "streamgauge") as pool:
        try:
            wait([pool.submit(run, index) for index in reversed(range(len(runners)))])
        except BaseException:  # such as Ctrl-C, after which the threads still stop cleanly
            stop.set()
            raise
    if errors:
        raise errors[0]


class Supervisor:
    """Several runners as one service."""

    def __init__(self, service: str, runners: Sequence[Runner[Any]]) -> None:
        self.service = service
        self._runners = runners

    @property
    def unready_reason(self) -> str | None:
        return next((f"{r.service}: {reason}" for r in self._runners if (reason := r.unready_reason)), None)

    @property
    def is_alive(self) -> bool:
        return all(runner.is_alive for runner in self._runners)

    def run(self, stop: Event) -> None:
        run_supervised(self._runners, stop)
