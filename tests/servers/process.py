"""Ports, polling and subprocesses for the test servers."""

import shutil
import socket
import subprocess
import time
from pathlib import Path

LOOPBACK = "127.0.0.1"


class ServerUnavailableError(Exception):
    """A program that the server requires is not installed."""


def find_free_port():
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120, what="the condition"):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)
    return value


def require_program(program):
    if not (path := shutil.which(program)):
        raise ServerUnavailableError(f"there is no `{program}` on PATH")
    return path


def run_program(program, *arguments, **options):
    """Run `program` in the project's root, assert that it succeeds, and return its standard output."""
    command, root = [require_program(program), *arguments], Path(__file__).parents[2]
    completed = subprocess.run(command, cwd=root, capture_output=True, text=True, **options)
    assert completed.returncode == 0, completed.stdout + completed.stderr
    return completed.stdout
