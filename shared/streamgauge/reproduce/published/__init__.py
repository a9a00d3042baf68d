"""The papers' published results. Each CSV file starts with a comment that cites its source."""

import csv
from importlib.resources import files


def read_published_rows(name: str) -> list[dict[str, str]]:
    text = files(__name__).joinpath(f"{name}.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(line for line in text.splitlines() if not line.startswith("#")))
