"""`streamgauge replay` and `run --state` protect what is already in the log."""

import dataclasses
import json

import pytest

from streamgauge.errors import SpecError
from streamgauge.evaluation.settings import Settings
from streamgauge.streams.source import StreamInfo
from streamgauge_services.config.sources import ReplayConfig
from streamgauge_services.generator.producer import GeneratorProducer
from streamgauge_services.generator.replay import open_replay
from streamgauge_services.observability.prometheus import MetricsCollector
from streamgauge_services.observability.series import SERIES
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.processor import OutputRecord
from streamgauge_services.stored_run import check_same_run
from streamgauge_services.workers import create_classifier_worker
from tests.cli.commands import run_command
from tests.runtime.fake_services import run_until_drained
from tests.services.helpers import create_events, create_rules


@pytest.mark.parametrize("has_classifier_run", [False, True])
def test_a_replay_is_refused_under_the_name_of_a_live_stream(tmp_path, has_classifier_run):
    (tmp_path / "pay.csv").write_text("x,y\n1,0\n2,1\n3,0\n")
    (tmp_path / "config.yml").write_text("folder: log")
    with open_log(LogSettings(folder=tmp_path / "log")) as log:
        log.prepare()
        log.write(
            OutputRecord("events", "pay", json.dumps(e).encode(), {}) for e in create_events(150, "pay")
        )
        if has_classifier_run:
            run_until_drained(create_classifier_worker(log, create_rules(), MetricsCollector(SERIES)))
        arguments = "replay", "pay.csv", "--config", "config.yml"
        assert "--name" in run_command(*arguments, status=1, cwd=tmp_path).stderr
        assert len([r for r in log.read("events") if "streamgauge-kind" in r.headers]) == 0
        for _ in range(2):  # the second is the same replay, which has nothing left to send
            run_command(*arguments, "--name", "history", cwd=tmp_path)


def test_a_new_field_of_stream_info_does_not_change_a_replays_identity(monkeypatch):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class ExtendedInfo(StreamInfo):
        added: int = 0

    config = ReplayConfig(source="sea")
    expected = open_replay(config, create_rules()).identity
    monkeypatch.setattr("streamgauge.streams.synthetic.source.StreamInfo", ExtendedInfo)
    source = open_replay(config, create_rules())
    assert isinstance(source.source.info, ExtendedInfo)
    assert source.identity == expected


def test_a_setting_that_the_stored_run_lacks_has_its_default():
    def describe_run(**settings):
        return json.loads(json.dumps({"sources": {}, "predictions": False} | Settings(**settings).to_state()))

    stored = {key: value for key, value in describe_run().items() if key != "negative"}
    assert check_same_run(stored, describe_run()) == describe_run()
    with pytest.raises(SpecError, match="negative = None, not ok"):
        check_same_run(stored, describe_run(negative="ok"))


def test_a_format_1_replay_of_an_unsorted_file_keeps_its_order(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(
        "at,x,y\n" + "".join(f"2027-01-01 00:{59 - k:02}:00,{k / 2},{k % 2}\n" for k in range(60))
    )
    config = ReplayConfig(source=str(path), time="at")
    released = GeneratorProducer(
        [open_replay(config.model_copy(update={"keep_order": True}), create_rules())]
    )
    released.produce_records()
    producer = GeneratorProducer([open_replay(config, create_rules())])
    producer.restore({name: part | {"format": 1} for name, part in released.snapshot().items()})
    restarted = GeneratorProducer([open_replay(config, create_rules())])
    restarted.restore(producer.snapshot() | {"a": producer.replays["a"].snapshot() | {"format": 2}})
    assert producer.produce_records() == restarted.produce_records() == released.produce_records()
