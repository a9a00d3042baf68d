"""Arrow's parser must never make a batch of JSON mean anything else than its records do one by one."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamgauge.evaluation.records import Evaluated, Scored
from streamgauge_services.classifier.step import ClassifierStep
from streamgauge_services.messages import events as wire
from streamgauge_services.messages import json_batch, predictions
from tests.services.helpers import create_rules, filter_topic, to_consumer_records

# As JSON text, since some of these are not valid.
ODD = [
    *(b"null", b"true", b"false", b"0", b"-0", b"1", b"1.0", b"2.5", b"1e3", b"1e999", b"9007199254740993"),
    *(b"123456789012345678901234567890", b"NaN", b"Inf", b"-Infinity", b"01", b"[]", b"{}", b'{"y": 1}', b""),
    *(b'""', b'"1"', b'" a "', b'"2027-01-02"', b'"2027-01-02T10"', b'"2027-01-02T10:00:00.5+01:00"', b'"t"'),
    *(b'"\\ud800"', b'"\\udc00"', b'"\xff"', b'"a\\u0000"', b'"\t"', b'"e1"', b'1}\n{"x": 1', b'1}{"x": 1'),
]
USUAL = {
    "stream": lambda k: b'"t"' if k % 5 == 0 else b'"s"',
    "x": lambda k: b"%r" % (k % 7 / 3),
    "c": lambda k: b'"%c"' % b"abc"[k % 3],
    "score": lambda k: b"%r" % (k % 11 / 10),
    "label": lambda k: b"null" if k % 9 == 0 else b"%d" % (k % 4 == 0),
    "id": lambda k: b'"e%d"' % k,
    "time": lambda k: b"%d" % (1_700_000_000 + k),
    "extra": lambda k: b"1",
}
SHAPE = (
    b'{"stream": %b, "features": {"x": %b, "c": %b}, "columns": {"score": %b}, '
    b'"label": %b, "id": %b, "time": %b, "extra": %b}'
)


def create_batch(changes):
    """A change is a field, a value, and the rows that get it."""
    rows = [{field: usual(k) for field, usual in USUAL.items()} for k in range(json_batch.MIN_RECORDS + 6)]
    for field, value, row_slice in changes:
        for row in rows[row_slice]:
            row[field] = value
    return [SHAPE % tuple(row.values()) for row in rows]


def classify_values(values, size):
    step, records = (
        ClassifierStep(create_rules(models=("nb", "external"), by="c"), 0, 1),
        to_consumer_records(values),
    )
    # Only started streams are parsed in bulk.
    outputs = step.process(to_consumer_records(create_batch([]) * 8))
    outputs += [out for at in range(0, len(records), size) for out in step.process(records[at : at + size])]
    outputs += step.process(to_consumer_records([wire.encode_end(name) for name in sorted(step.streams)]))
    outputs_by_kind = {"letters": sorted(letter.value for letter in filter_topic("dead-letters", outputs))}
    for stream, record in map(predictions.decode, to_consumer_records(filter_topic("predictions", outputs))):
        if isinstance(record, Scored | Evaluated):
            columns = [record.seq, *(part for scores in record.models.values() for part in scores)]
            columns += [getattr(record, "labels", record.seq)]
            segments = getattr(record, "attributes", {}).get("segment")
            texts = [getattr(record, "ids", None), getattr(record, "times", None), segments]
            lists = [c.tolist() for c in columns] + [
                t.to_pylist() if t else [None] * len(record.seq) for t in texts
            ]
            outputs_by_kind.setdefault((stream, type(record)), []).extend(zip(*lists, strict=True))
    return outputs_by_kind


def test_usual_events_of_several_streams_are_parsed_in_bulk():
    blocks = json_batch.parse(create_batch([]))
    assert [(name, len(rows), len(block)) for name, (rows, block) in blocks.items()] == [
        ("t", 14, 14),
        ("s", 56, 56),
    ]


@pytest.mark.parametrize("field", USUAL)
def test_each_odd_value_in_each_field(field):
    for value in ODD:
        for row_slice in (slice(33, 34), slice(None)):
            values = create_batch([(field, value, row_slice)])
            if json_batch.parse(values) is not None:
                assert classify_values(values, len(values)) == classify_values(values, 1), (value, row_slice)


ROWS = st.sampled_from([slice(None), slice(0, 1), slice(33, 34), slice(1, None, 2), slice(40, None)])


@settings(max_examples=100)
@given(st.lists(st.tuples(st.sampled_from(list(USUAL)), st.sampled_from(ODD), ROWS), max_size=3))
def test_odd_values_together(changes):
    values = create_batch(changes)
    assert classify_values(values, len(values)) == classify_values(values, json_batch.MIN_RECORDS - 1)


def test_records_that_make_whole_objects_only_when_joined_are_not_taken():
    values = create_batch([])
    values[1:4] = [values[1] + values[2], values[3][:-1], b"}"]
    assert json_batch.parse(values) is None


def test_a_batch_longer_than_the_parsers_blocks_keeps_every_row_in_order():
    notes = ["x" * (900_000 if k % 400 == 7 else 700) for k in range(1_000)]
    values = [
        json.dumps({"stream": "s", "features": {"k": k}, "note": n}).encode() for k, n in enumerate(notes)
    ]
    for some in (values, values[8:400]):
        _, block = json_batch.parse(some)["s"]
        assert block["features"].to_pylist() == [json.loads(value)["features"] for value in some]
