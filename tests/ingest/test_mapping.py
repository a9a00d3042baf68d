import math

import pytest

from streamgauge.errors import InputError
from tests.ingest.helpers import NOON, create_mapper


def test_paths_select_from_objects_lists_the_key_and_the_timestamp():
    map_record = create_mapper(
        id="$key", columns={"score": "out.p.1"}, features={"a": "in.amount", "b": "x.y"}
    )
    assert map_record({"out": {"p": [0.1, 0.9]}, "in.amount": 3}) == {
        "stream": "pay",
        "id": "key-1",
        "time": "2027-01-02T12:00:00Z",
        "columns": {"score": 0.9},
        "features": {"a": 3, "b": None},
    }


def test_means_replaces_the_label_field():
    assert create_mapper("labels", means="fraud")({"id": 5})["label"] == "fraud"


@pytest.mark.parametrize("units_per_second", [1, 10**3, 10**6, 10**9])
def test_the_unit_of_an_integer_time_is_inferred(units_per_second):
    value = {"id": 1, "score": 1, "at": int(NOON.timestamp()) * units_per_second}
    assert create_mapper(time="at")(value)["time"] == "2027-01-02T12:00:00Z"


@pytest.mark.parametrize("score", [math.inf, -math.inf, "inf", True, False, 0])
def test_infinite_and_boolean_scores_are_unchanged(score):
    actual = create_mapper()({"id": 1, "score": score})["columns"]["score"]
    assert (actual, type(actual)) == (score, type(score))


def test_a_boolean_label_stays_boolean():
    assert create_mapper("labels")({"id": 1, "label": False})["label"] is False


def test_decimals_of_the_connect_json_converter_are_decoded():
    decimal = {
        "field": "amount",
        "name": "org.apache.kafka.connect.data.Decimal",
        "parameters": {"scale": "2"},
    }
    value = {
        "schema": {"fields": [{"field": "after", "fields": [decimal]}]},
        "payload": {"id": 1, "score": {"scale": 1, "value": "Bw=="}, "after": {"amount": "+x4="}},
    }
    event = create_mapper(id="payload.id", columns={"score": "payload.score"}, features="payload.after")(
        value
    )
    assert (event["columns"], event["features"]) == ({"score": 0.7}, {"amount": -12.5})


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (None, "tombstone"),
        (b"", "empty"),
        (b"{", "not valid JSON"),
        (b"\0\0\0\0\7abc", "outside.registry is not set"),
        ({"at": 0, "score": 1}, "nothing at 'id'"),
        ({"at": 0, "id": "", "score": 1}, "id at 'id' is empty"),
        ({"at": 0, "id": 1}, "nothing at 'score'"),
        ({"at": "noon", "id": 1, "score": 1}, "ISO 8601"),
        ({"at": "2037-01-01T00:00:00", "id": 1, "score": 1}, "over a year"),
        ({"at": 10**40, "id": 1, "score": 1}, "invalid value"),
        ({"at": 0, "id": 1, "score": {"scale": "x", "value": []}}, "invalid value"),
    ],
)
def test_an_invalid_record_is_rejected_with_its_reason(value, message):
    with pytest.raises(InputError, match=message):
        create_mapper(time="at")(value)
