"""Runs functions in a second Python process, which shares no state with this one.

`multiprocessing` would import the caller's script again, and so run it twice.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any

_STARTUP_CODE = f"from {__name__} import serve_requests; serve_requests()"


class SubprocessRunner:
    """Starts the subprocess on first use, and restarts it if a call terminated it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def run[T](self, function: Callable[..., T], *arguments: Any) -> T:
        if self._process is None:
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "random"}
            self._process = subprocess.Popen(
                [sys.executable, "-c", _STARTUP_CODE],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
            )
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((function, arguments), self._process.stdin)
            self._process.stdin.flush()
            response: tuple[T, str] = pickle.load(self._process.stdout)
        except EOFError, BrokenPipeError:
            self.close()
            raise ChildProcessError("the subprocess exited unexpectedly") from None
        if response[1]:
            raise ChildProcessError(f"in the subprocess, {response[1]}")
        return response[0]

    def close(self) -> None:
        if self._process is not None:
            self._process.communicate()
            self._process = None


def serve_requests() -> None:
    # Redirect stdout, so that a plug-in's output cannot corrupt the responses.
    responses = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while True:
        try:
            function, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            response = function(*arguments), ""
        except Exception as error:
            response = None, f"{type(error).__name__}: {error}"
        pickle.dump(response, responses)
        responses.flush()
