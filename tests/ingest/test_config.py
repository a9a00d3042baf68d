import re
from pathlib import Path

import pytest

from streamgauge.errors import SpecError
from streamgauge_services.config.load import load

STREAM = {"stream": "a", "scores": {"topic": "s"}, "labels": {"topic": "l"}}


@pytest.mark.parametrize(
    ("outside", "message"),
    [
        ([STREAM, STREAM], "outside: the stream 'a' is given twice"),
        (STREAM | {"lateness": "5"}, "outside.lateness: it needs a unit"),
        ([STREAM, STREAM | {"latenes": "5s"}], "unknown key 'outside.1.latenes'.*lateness"),
        (STREAM | {"labels": {"topic": "s", "has": "label"}}, "each needs a filter"),
        (STREAM | {"labels": {"topic": "l", "where": {"type": []}}}, "outside.labels.where.type"),
    ],
)
def test_an_invalid_outside_section_is_named(outside, message):
    with pytest.raises(SpecError, match=message):
        load(None, {}, {"outside": outside})


def test_the_registry_variable_applies_to_every_stream_unless_their_registries_differ(tmp_path):
    path, environment = tmp_path / "monitor.yml", {"STREAMGAUGE_OUTSIDE_REGISTRY": "https://u:p@one"}
    path.write_text(str({"outside": [STREAM | {"registry": "https://one"}, STREAM | {"stream": "b"}]}))
    assert [item.registry.get_secret_value() for item in load(path, environment).outside] == [
        "https://u:p@one"
    ] * 2
    path.write_text(path.read_text().replace("'b'", "'b', 'registry': 'https://two'"))
    with pytest.raises(SpecError, match="their registries differ"):
        load(path, environment)


def test_the_documented_list_of_streams_loads(tmp_path):
    guide = (Path(__file__).parents[2] / "docs/monitor.md").read_text()
    (tmp_path / "monitor.yml").write_text(re.findall("```yaml\n(.*?)```", guide, re.DOTALL)[1])
    config = load(tmp_path / "monitor.yml", {})
    assert [(len(item.topics), config.rules.get_settings(item.stream).wait) for item in config.outside] == [
        (2, "2d"),
        (1, "6h"),
    ]
