import pytest

from streamgauge.errors import SpecError
from streamgauge_services.config.load import load


@pytest.fixture
def loaded(tmp_path):
    def read(text, **variables):
        (tmp_path / "config.yml").write_text(text)
        return load(tmp_path / "config.yml", {"STREAMGAUGE_MODELS": "nb"} | variables)

    return read


def test_variables_override_the_file_and_streams_override_both(loaded):
    config = loaded(
        "kafka: a:1\nwindow: 500\nsources: [sea, {source: sine, rate: 5}]\n"
        "streams:\n  pay: {positive: yes, wait: 2d}",
        STREAMGAUGE_KAFKA="b:2",
        STREAMGAUGE_MODELS='[vfdt, "oob:members=3,grace=50"]',
        STREAMGAUGE_CLIENT_SASL_PASSWORD="read elsewhere",
    )
    pay = config.rules.get_settings("pay")
    assert (config.log.kafka, config.host) == ("b:2", "127.0.0.1")
    assert (pay.models, pay.window, pay.positive) == (("vfdt", "oob:members=3,grace=50"), 500, "yes")
    assert config.rules.get_settings("other").positive is None
    assert [(source.source, source.rate) for source in config.sources] == [("sea", None), ("sine", 5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("widow: 5", "unknown key 'widow': did you mean 'window'"),
        ("window: many", "^window: "),
        ("window: 1", "window must be between"),
        ("wait: soon", "wait must be a number of events or a duration"),
        ("classes: [ok, OK]", "labels, each once"),
        ("{classes: [ok, fraud], positive: fruad}", "positive is 'fruad'.*did you mean 'fraud'"),
        ("{classes: [ok, fraud], assume_negative: fine}", "assume_negative is 'fine'"),
        ("{positive: fraud, assume_negative: Fraud}", "different classes"),
        ("partitions: 0", "^partitions: "),
        ("streams: {pay: {positiv: x}}", "'streams.pay.positiv': did you mean 'positive'"),
        ("streams: {pay: {models: [vdft]}}", "did you mean 'vfdt'"),
        ("detectors: [adwn]", "did you mean 'adwin'"),
        ("sources: [{source: sea, rat: 5}]", "'sources.0.rat': did you mean 'rate'"),
        ("sources: [{source: sea, speed: 5}]", "speed needs a time column"),
        ("- a list", "must hold keys and values"),
        ("a: 1\nb: [", "line 2: not valid YAML"),
    ],
)
def test_a_mistake_names_its_key(loaded, text, message):
    with pytest.raises(SpecError, match=message):
        loaded(text)


def test_a_misspelt_variable_is_refused(loaded):
    with pytest.raises(SpecError, match="did you mean 'STREAMGAUGE_WINDOW'"):
        loaded("", STREAMGAUGE_WINDOWS="5")


@pytest.mark.parametrize(
    "text", ["client: {sasl.password: [hunter2]}", "client: hunter2", 'client: {a: "hunter2']
)
def test_a_secret_stays_out_of_messages(loaded, text):
    with pytest.raises(SpecError) as error:
        loaded(text)
    assert "hunter2" not in str(error.value)
