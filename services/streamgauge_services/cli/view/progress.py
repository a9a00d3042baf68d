"""One progress bar over the sources of an evaluation, shown only in a terminal."""

import sys
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, wait
from typing import Self

lazy from rich import console, progress

from streamgauge.evaluation.records import Evaluated
from streamgauge.streams.source import StreamInfo


class Progress:
    """Exiting its context, as on an error or Ctrl-C, cancels the evaluations that it observes."""

    def __init__(self, infos: Sequence[StreamInfo]) -> None:
        self.total = sum(info.length or 0 for info in infos)
        self.is_closed = False
        self.bar: progress.Progress | None = None

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self.bar = progress.Progress(console=console.Console(stderr=True), transient=True)
            self.task = self.bar.add_task("Evaluating", total=self.total)
            self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.is_closed = True
        if self.bar:
            self.bar.stop()

    def observe(self, item: object) -> None:
        if self.is_closed:
            raise CancelledError
        if self.bar and isinstance(item, Evaluated):
            self.bar.advance(self.task, len(item.seq))

    def collect_results[T](self, jobs: Sequence[Future[T]]) -> list[T]:
        """Return the results in order, or raise the first exception and cancel the other jobs."""
        try:
            for job in wait(jobs, return_when=FIRST_EXCEPTION).done:
                job.result()
            return [job.result() for job in jobs]
        finally:
            for job in jobs:
                job.cancel()
