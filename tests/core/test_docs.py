"""The documentation's examples run, its links resolve, and its lists are complete."""

import dataclasses
import gzip
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from streamgauge.evaluation.settings import Settings
from streamgauge_services.config.load import load
from streamgauge_services.config.sources import ReplayConfig
from streamgauge_services.observability.prometheus import RUNTIME_HISTOGRAMS, RUNTIME_SERIES
from streamgauge_services.observability.series import SERIES
from tests.cli.commands import run_command
from tests.services.helpers import filter_topic
from tests.services.test_classifier import run_classifier

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
# These have tests of their own, which give them a broker or a module to import.
RUN_ELSEWHERE = {"monitor.md", "plugins.md", "kafka.md"}
OFFLINE = re.compile(r"streamgauge (evaluate|generate|run|list) (?!.*--kafka)")


def get_code_blocks(page, *languages):
    matches = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)
    return [text for kind, text in matches if kind in languages]


def get_commands(page):
    lines = "".join(get_code_blocks(page, "sh", "")).replace("\\\n", " ").splitlines()
    lines += re.findall(r"\| `(streamgauge [^`]*)` \|$", PAGES[page].read_text(), re.MULTILINE)
    return [line for line in lines if OFFLINE.match(line)]


@pytest.mark.parametrize("page", sorted(PAGES.keys() - RUN_ELSEWHERE))
def test_examples_run(page, tmp_path):
    rows = (
        f"a,{k % 13},{k % 7 / 7},{'DE' if k % 3 else 'FR'},{'web' if k % 2 else 'app'},{1 + k % 5},"
        f"{int(k % 13 > 10)}\n"
        for k in range(300)
    )
    (tmp_path / "payments.csv").write_text("note,amount,score,country,channel,weight,fraud\n" + "".join(rows))
    (tmp_path / "payments.csv.gz").write_bytes(gzip.compress((tmp_path / "payments.csv").read_bytes()))
    if code := "\n".join(get_code_blocks(page, "python")):
        result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
    for command in get_commands(page):
        arguments = shlex.split(command, comments=True)[1:]
        shorter = [] if arguments[0] == "list" else ["--events", 2_000]
        run_command(*arguments, *shorter, cwd=tmp_path)


def test_the_configuration_and_events_in_the_docs_are_valid(tmp_path):
    (tmp_path / "config.yml").write_text(get_code_blocks("configuration.md", "yaml")[0])
    assert load(tmp_path / "config.yml", {}).rules.get_settings("payments").wait == "2d"
    events = [
        json.loads(line)
        for page in ("messages.md", "late-labels.md")
        for line in get_code_blocks(page, "json")[0].splitlines()
    ]
    assert len(events) == 5
    assert not filter_topic("dead-letters", run_classifier(events))


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / (file or page)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_every_key_and_series_is_documented():
    keys = [field.name for field in dataclasses.fields(Settings)] + list(ReplayConfig.model_fields)
    for page, names in (
        ("configuration.md", keys),
        ("operations.md", SERIES | RUNTIME_SERIES | RUNTIME_HISTOGRAMS),
    ):
        assert set(names) <= set(re.findall(r"`(\w+)[`{]", PAGES[page].read_text()))
