"""Calls into plug-in code, with bounded retries and a timeout."""

import ctypes
import sys
import threading
import traceback
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from numba.core.compiler_lock import global_compiler_lock

from streamgauge.learners.plugins.errors import PluginError

DEFAULT_TIMEOUT = 30.0  # seconds; half of the grace period that the deployments allow after SIGTERM
TRANSIENT_ERRORS = (MemoryError, OSError)
_RETRY_DELAYS = (0.01, 0.03, 0.06)  # as fractions of the timeout
_POLLS_PER_TIMEOUT = 10
_MAX_HALVINGS = 8
_HALVING_LIFETIME = 10  # as a multiple of the timeout

_recent_failures: dict[tuple[str, str], list[None]] = {}
_local = threading.local()


class Watchdog:
    """Runs one model's code on a worker thread, and raises `PluginError` if it fails or makes no progress.

    With no `timeout`, the code runs on the calling thread.
    """

    def __init__(self, path: str, spec: str = "", timeout: float | None = None) -> None:
        self.path, self.spec, self.timeout = path, spec or path, timeout
        self.was_slow = False  # whether the last `run` outlasted a polling interval
        self.row_index = 0  # advanced by the running function to report progress

    def run[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Call `function`. The timeout restarts whenever `row_index` changes."""
        try:
            if self.timeout is None:
                return function(*arguments)
            return self._run_on_worker(lambda: function(*arguments))
        except KeyboardInterrupt, PluginError:
            raise
        except BaseException as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            is_internal = frame.filename.startswith(str(Path(__file__).parent))
            location = "" if is_internal else f" ({frame.filename}, line {frame.lineno})"
            raise PluginError(f"{self.path} failed with {type(error).__name__}: {error}{location}") from error

    def run_with_retries[T](self, function: Callable[..., T], *arguments: Any) -> T:
        def call_function() -> T:
            try:
                return function(*arguments)
            except TRANSIENT_ERRORS:
                return self.retry_call(function, *arguments)

        return self.run(call_function)

    def retry_call[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Repeat a call that has just raised one of `TRANSIENT_ERRORS`, with increasing delays."""
        for delay in _RETRY_DELAYS:
            threading.Event().wait(delay * self._get_time_limit("error"))
            try:
                return function(*arguments)
            except TRANSIENT_ERRORS as error:
                last_error = error
        self._record_failure("error")
        raise last_error

    def _run_on_worker[T](self, function: Callable[[], T]) -> T:
        if not hasattr(_local, "worker") or not _local.worker.thread.is_alive():  # as after a fork
            _local.worker = _Worker()
        future: Future[T] = _local.worker.submit_task(function)
        time_limit = self._get_time_limit("timeout")
        self.was_slow, row_index, idle_poll_count = False, self.row_index, 0
        try:
            while not wait([future], time_limit / _POLLS_PER_TIMEOUT).done:
                # Compiling a kernel can take minutes, and blocks every thread that needs another one.
                is_idle = row_index == self.row_index and not global_compiler_lock._lock.locked()
                idle_poll_count = idle_poll_count + 1 if is_idle else 0
                self.was_slow, row_index = True, self.row_index
                if idle_poll_count == _POLLS_PER_TIMEOUT:
                    self._record_failure("timeout")
                    frame = sys._current_frames()[_local.worker.thread.ident]
                    raise PluginError(
                        f"{self.path} timed out after {time_limit:g} s ({frame.f_code.co_filename}, line "
                        f"{frame.f_lineno}); if it needs longer, add plugin_timeout=SECONDS to its spec"
                    )
        finally:
            if not future.done():
                vars(_local).pop("worker").cancel_task()
        return future.result()

    def _get_time_limit(self, failure_kind: str) -> float:
        """Halve the timeout for each recent failure, so that waits do not add up over many streams."""
        halving_count = len(_recent_failures.get((self.spec, failure_kind), ()))
        return (self.timeout or DEFAULT_TIMEOUT) / (1 << halving_count)

    def _record_failure(self, failure_kind: str) -> None:
        failures = _recent_failures.setdefault((self.spec, failure_kind), [])
        if len(failures) < _MAX_HALVINGS:
            failures.append(None)
            expiry = threading.Timer(_HALVING_LIFETIME * (self.timeout or DEFAULT_TIMEOUT), failures.pop)
            expiry.daemon = True
            expiry.start()


type _Task = tuple[Callable[[], Any], Future[Any]]


class _Worker:
    """A daemon thread, because an executor's threads are joined at exit and a hung one would block it."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[_Task | None] = SimpleQueue()
        self.thread = threading.Thread(target=_run_tasks, args=[self._tasks], name="plugin", daemon=True)
        self.thread.start()
        self._stop = weakref.finalize(self, self._tasks.put, None)

    def submit_task[T](self, function: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._tasks.put((function, future))
        return future

    def cancel_task(self) -> None:
        """Raise SystemExit in the thread, so that an infinite loop stops competing for the GIL."""
        thread_id = ctypes.c_ulong(self.thread.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(SystemExit))
        self._stop()


def _run_tasks(tasks: SimpleQueue[_Task | None]) -> None:
    for function, future in iter(tasks.get, None):
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)
        del function, future  # an idle thread must not keep a model alive
