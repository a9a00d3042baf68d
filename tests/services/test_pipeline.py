import pytest

from streamgauge.errors import InputError, SpecError
from streamgauge.evaluation.settings import Settings
from streamgauge_services import pipeline
from streamgauge_services.config.sources import ReplayConfig
from streamgauge_services.config.streams import StreamRules
from streamgauge_services.generator.replay import open_replay
from streamgauge_services.messages.results import encode_json
from streamgauge_services.runtime.log import ProducerRecord
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.snapshots import RecoveryError


def test_a_concurrent_run_is_not_reported_as_corruption(tmp_path, monkeypatch):
    with open_log(LogSettings(folder=tmp_path)) as log:
        log.prepare()
        part, read = ProducerRecord("state", 0, b"generator/0/", b"with no manifest yet", {}), log.read
        log.append([part])
        with pytest.raises(RecoveryError, match="corrupt"):
            pipeline.run(log, [], Settings(), False)
        monkeypatch.setattr(log, "read", lambda *arguments: log.append([part]) or read(*arguments))
        with pytest.raises(SpecError, match="another run is using this log"):
            pipeline.run(log, [], Settings(), False)


SETTINGS = Settings(models=("nb",))


def open_sources():
    return [open_replay(ReplayConfig(source="sea", events=2500), StreamRules(SETTINGS))]


def test_overall_metrics_are_absent_if_predictions_were_deleted():
    with pipeline.open_run_log(LogSettings(), False, keep_predictions=False) as log:
        pipeline.run(log, open_sources(), SETTINGS, False)
        (summary,) = pipeline.read_summaries(log, SETTINGS, {"sea": []})
        with pytest.raises(InputError, match="need every prediction"):
            pipeline.read_summaries(log, SETTINGS, {"sea": [print]})
    (model,) = summary["models"]
    assert (model["overall"], model["windows"], summary["evaluated"]) == (None, 3, 2500)
    assert "overall metrics are absent" in summary["warnings"][0]


def test_only_a_dead_letter_with_no_cause_fails_a_run():
    letter = {"stream": "sea", "reason": "not valid"}
    with pipeline.open_run_log(LogSettings(), False, keep_predictions=True) as log:
        log.write([encode_json("dead-letters", "sea", "dead-letter", letter | {"cause": "misdated"})])
        pipeline.run(log, open_sources(), SETTINGS, False)
        log.write([encode_json("dead-letters", "sea", "dead-letter", letter)])
        with pytest.raises(InputError, match="sea: not valid"):
            pipeline.run(log, open_sources(), SETTINGS, False)
