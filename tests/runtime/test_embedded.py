"""Behaviour specific to the embedded log."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from threading import Event

import pytest

from streamgauge_services.runtime import partition
from streamgauge_services.runtime.embedded import log as embedded
from streamgauge_services.runtime.log import FencedError, LogError
from streamgauge_services.runtime.log_factory import open_log, run_preflight
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.supervisor import run_supervised
from tests.runtime.fake_services import (
    compute_expected_output,
    create_producer_runner,
    create_records,
    create_worker,
    read_values_by_stream,
    run_in_thread,
    run_until_drained,
)
from tests.servers.process import wait_until


@pytest.fixture
def settings(tmp_path):
    return LogSettings(folder=tmp_path / "log")


@pytest.mark.parametrize(("keep", "remaining_count"), [((), 0), (["events"], 50)])
def test_consumed_records_are_trimmed_unless_retained(settings, keep, remaining_count):
    with open_log(settings, keep) as log:
        run_supervised([create_producer_runner(log, 50), create_worker(log)], Event())
        assert len(list(log.read("events"))) == remaining_count
        assert read_values_by_stream(log, "predictions") == compute_expected_output(create_records(0, 50))


def test_file_size_is_bounded(log, settings, monkeypatch):
    monkeypatch.setattr(embedded, "MAX_BACKLOG_BYTES", 1 << 20)
    monkeypatch.setattr(partition, "REPLAY_BYTES", 1 << 20)
    run_supervised([create_producer_runner(log, 1000, padding=100_000), create_worker(log)], Event())
    assert len(list(log.read("predictions"))) == 1000
    assert (settings.folder / "log.sqlite").stat().st_size < 10e6


def test_producer_waits_for_lagging_consumer(log, monkeypatch):
    monkeypatch.setattr(embedded, "MAX_BACKLOG_BYTES", 10_000)
    log.create_consumer("chain", "events", None)
    with run_in_thread(create_producer_runner(log, 100, padding=1000)):
        wait_until(log.is_congested)
        Event().wait(0.3)
        assert log.get_offset_ranges("events")[0].end == 14
        with run_in_thread(create_worker(log)):
            wait_until(lambda: log.get_offset_ranges("predictions")[0].end == 100)


def test_worker_in_newer_process_fences_older_worker(log, settings):
    script = (
        "import sys; from streamgauge_services.runtime.log_factory import *\n"
        "from tests.runtime.fake_services import *\n"
        "log = open_log(LogSettings(folder=sys.argv[1])); "
        "run_until_drained(create_producer_runner(log, 700)); run_until_drained(create_worker(log))"
    )
    with (
        pytest.raises(FencedError, match="a newer chain has taken over"),
        run_in_thread(create_worker(log)) as older,
    ):
        wait_until(lambda: not older.unready_reason)
        subprocess.run(
            [sys.executable, "-c", script, settings.folder], cwd=Path(__file__).parents[2], check=True
        )
        wait_until(lambda: older.unready_reason)
    run_until_drained(create_worker(log))
    assert read_values_by_stream(log, "predictions") == compute_expected_output(create_records(0, 700))


def test_newer_format_is_rejected(log, settings):
    with closing(sqlite3.connect(settings.folder / "log.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 2")
    with open_log(settings) as again, pytest.raises(LogError, match="has format 2"):
        again.prepare()


def test_preflight_does_not_create_log(settings):
    def get_result():
        return next(run_preflight(settings, []))[1:]

    assert get_result() == (True, f"a log will be created in {settings.folder}")
    settings.folder.mkdir()
    (settings.folder / "log.sqlite").write_text("not a database, though long enough to have a header" * 9)
    assert get_result() == (False, f"cannot use the log {settings.folder}/log.sqlite: file is not a database")
