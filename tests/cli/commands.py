"""Runs the command line as a user does."""

import json
import subprocess
import sys

COMMAND = [sys.executable, "-m", "streamgauge_services"]


def run_command(*arguments, status=0, **options):
    process = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options
    )
    assert process.returncode == status, process.stderr
    assert "Traceback" not in process.stderr
    return process


def run_json_command(*arguments, **options):
    return [json.loads(line) for line in run_command(*arguments, "--json", **options).stdout.splitlines()]
