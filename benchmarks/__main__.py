"""Rewrite docs/performance.md, or only the sections of the given topics."""

import argparse
import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

PAGE_PATH = Path(__file__).parents[1] / "docs/performance.md"
TOPICS = (
    "learners",
    "auto_speed",
    "auc",
    "detectors",
    "pipeline",
    "commands",
    "late_labels",
    "generators",
    "files",
)
INTRODUCTION = """# Performance

`make benchmarks` writes this page, and `python -m benchmarks TOPIC` one section of it. Both sides of a ratio
are measured in the same run. The peers are River and MOA 2024.07.0, after JIT warm-up and with its data in
memory.
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", choices=TOPICS, metavar="TOPIC", help=", ".join(TOPICS))
    failed_topics = []
    for topic in parser.parse_args().topics or TOPICS:
        print(f"Measuring {topic}", file=sys.stderr)
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-m", f"benchmarks.{topic}"]
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=environment)
        if result.returncode:
            failed_topics.append(topic)
        if result.stdout:
            replace_section(PAGE_PATH, topic, f"{describe_environment()}\n\n{result.stdout}")
    if failed_topics:
        sys.exit("Failed, or missed a target: " + ", ".join(failed_topics))


def describe_environment() -> str:
    """Each section states its own environment, because sections can be measured separately."""
    match = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"Measured on {os.cpu_count()} cores of {match[1] if match else platform.machine()}, with Python "
        f"{platform.python_version()}, Numba {version('numba')} and River {version('river')}."
    )


def replace_section(path: Path, topic: str, text: str) -> None:
    parts = re.split(r"^## `(\w+)`\n", path.read_text(), flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True)) | {topic: text}
    body = [f"\n## `{name}`\n\n{sections[name].strip()}\n" for name in TOPICS if name in sections]
    path.write_text(INTRODUCTION + "".join(body))


if __name__ == "__main__":
    main()
