import base64
import json

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamgauge import streams
from streamgauge.errors import StreamgaugeError
from streamgauge.evaluation.records import End, Start
from streamgauge.schema import ipc
from streamgauge.schema.blocks import TIME, create_event_block
from streamgauge_services.classifier.step import ClassifierStep
from streamgauge_services.messages import events as wire
from streamgauge_services.messages.headers import ARROW
from streamgauge_services.runtime.log import MAX_RECORD_BYTES, get_home_partition
from streamgauge_services.runtime.processor import OutputRecord
from tests.evaluation.scoring.helpers import get_alerts, get_last_start, get_rows
from tests.services.helpers import (
    collect_samples,
    create_events,
    create_rules,
    decode_predictions,
    filter_topic,
    parse_json_records,
    to_consumer_records,
    transfer_state,
)


def run_classifier(items, **changes):
    return ClassifierStep(create_rules(**changes), 0, 1).process(to_consumer_records(items))


def encode_arrow_record(block):
    return OutputRecord("events", "s", ipc.to_bytes(block), {"content-type": ARROW})


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b"{not json", "Invalid JSON"),
        (b"", "empty"),
        (b"[1]", "should be an object"),
        (b'{"stream": "s", "features": {"x": ' + b"[" * 5000, "recursion limit"),
        ({"features": {"x": 1}}, "stream: Field required"),
        ({"stream": "s", "features": {"x": {"y": 1}}}, "features.x: must be a number"),
        ({"stream": "s", "features": {"x": 1}, "time": "noon"}, "time: Input should be a valid datetime"),
        ({"stream": "s", "features": {"x": 1}, "label": [1]}, "label"),
        ({"stream": "s", "label": 1}, "both 'id' and 'label'"),
        ({"stream": "s", "features": {"c": "\0" * 200_000}}, "990,000 bytes"),
        (b"\xff\xfe", "Invalid JSON"),
        (OutputRecord("events", "s", b"\xff" * 64, {"content-type": ARROW}), "not a valid Arrow stream"),
        (encode_arrow_record(pa.record_batch({"features": [1.0]})), "must be a struct"),
        (encode_arrow_record(pa.record_batch({"features": [{"x": 1.0}], "label": [[1]]})), "numbers or text"),
        (encode_arrow_record(pa.record_batch({"features": pa.nulls(2_000_000)})), "1,000,000 rows"),
        (OutputRecord("events", "s", b"{}", {"streamgauge-version": b"2"}), "format version"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_dead_lettered_and_the_stream_carries_on(bad, reason):
    good = create_events(200)
    step, records = ClassifierStep(create_rules(), 0, 1), to_consumer_records([*good[:150], bad, *good[150:]])
    outputs = step.process(records)
    (letter,) = parse_json_records("dead-letters", outputs)
    assert reason in letter["reason"]
    assert letter["offset"] == 150
    copy = letter["value"].encode() if "value" in letter else base64.b64decode(letter["value_base64"])
    assert records[150].value.startswith(copy)
    assert letter["truncated"] == (copy != records[150].value)
    assert len(filter_topic("dead-letters", outputs)[0].value) < MAX_RECORD_BYTES
    assert get_rows(decode_predictions(outputs)) == get_rows(decode_predictions(run_classifier(good)))
    assert sum(value for key, value in collect_samples(step).items() if key[0] == "dead_letters_total") == 1


SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "a", "1", "1.0", "é"])
)
FIELDS = st.dictionaries(st.sampled_from(["a", "b", "score", ""]), SCALARS)
MESSAGES = st.fixed_dictionaries(
    {"stream": st.just("s")},
    optional={
        "features": FIELDS | SCALARS,
        "columns": FIELDS,
        "label": SCALARS,
        "id": SCALARS,
        "time": st.sampled_from(
            [None, 0, 1.5e9, "2027-01-02T10:00:00+02:00", "0001-01-01T00:00:00+01:00", "x"]
        ),
    },
)


@settings(max_examples=150)
@given(st.lists(MESSAGES, max_size=25))
def test_a_batch_of_json_means_what_its_records_mean_one_by_one(messages):
    records, outcomes = to_consumer_records([*messages, wire.encode_end("s")]), []
    for batches in ([records], [[record] for record in records]):
        step = ClassifierStep(create_rules(models=("nb", "external"), by="b"), 0, 1)
        outputs = [output for batch in batches for output in step.process(batch)]
        scored = [get_rows(decode_predictions(outputs), model=model) for model in ("nb", "external")]
        outcomes.append(
            (scored, sorted(parse_json_records("dead-letters", outputs), key=lambda letter: letter["offset"]))
        )
    assert outcomes[0] == outcomes[1]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_arrow_block_is_scored_or_dead_lettered(damage):
    good = encode_arrow_record(wire.create_block(create_events(20)))
    data = bytearray(good.value)
    for index, byte in damage:
        data[index % len(data)] = byte
    outputs = run_classifier([good._replace(value=bytes(data)), wire.encode_end("s")])
    refusal_count = sum("cause" not in letter for letter in parse_json_records("dead-letters", outputs))
    assert refusal_count + sum(isinstance(r, End) for r in decode_predictions(outputs)) == 1


def test_json_and_arrow_events_give_the_same_predictions():
    features = pa.array([event["features"] for event in create_events(300)])
    block = pa.record_batch({"features": features, "label": [event["label"] for event in create_events(300)]})
    assert get_rows(decode_predictions(run_classifier([encode_arrow_record(block)]))) == get_rows(
        decode_predictions(run_classifier(create_events(300)))
    )


def test_a_record_away_from_home_is_forwarded_and_counted():
    home = get_home_partition("s", 4)
    away = ClassifierStep(create_rules(), (home + 1) % 4, 4)
    forwarded = away.process(to_consumer_records(create_events(120)))
    assert [json.loads(record.value) for record in filter_topic("events", forwarded)] == create_events(120)
    assert collect_samples(away)["forwarded_records_total", str((home + 1) % 4)] == 120
    assert (
        len(
            get_rows(
                decode_predictions(
                    ClassifierStep(create_rules(), home, 4).process(to_consumer_records(forwarded))
                )
            )
        )
        == 120
    )


def test_streams_past_the_limit_are_refused_and_the_others_go_on():
    outputs = run_classifier(
        [*create_events(100, "a"), *create_events(1, "b"), *create_events(1, "a")], max_streams=1
    )
    assert "max_streams is 1" in parse_json_records("dead-letters", outputs)[0]["reason"]
    assert len(get_rows(decode_predictions(outputs))) == 101


def test_an_ended_stream_takes_no_events_until_it_is_started_afresh():
    source = streams.open("sea")
    replay = [
        wire.encode_start("s", source.info),
        *wire.encode_blocks("s", source.read(50)),
        wire.encode_end("s"),
    ]
    outputs = run_classifier([*replay, *create_events(1), *replay])
    assert "has ended" in parse_json_records("dead-letters", outputs)[0]["reason"]
    assert get_rows(decode_predictions(outputs))[:50] == get_rows(decode_predictions(outputs))[50:]


def test_a_replay_runs_under_the_snapshots_models_and_only_then_under_todays():
    everything = to_consumer_records(create_events(400))
    first = ClassifierStep(create_rules(models=("nb", "vfdt")), 0, 1)
    first.process(everything[:150])
    second = transfer_state(first, ClassifierStep(create_rules(models=("nb", "vfdt:grace=50")), 0, 1))
    assert second.process(everything[150:300]) == first.process(everything[150:300])
    records = decode_predictions(second.finish_recovery() + second.process(everything[300:]))
    assert isinstance(records[0], Start)
    assert get_last_start(records).models == {"nb": 0, "vfdt:grace=50": 300}
    assert (
        get_rows(records, model="nb")
        == get_rows(decode_predictions(run_classifier(create_events(400))))[300:]
    )
    assert get_rows(records, model="vfdt:grace=50")[0][3] == [0.5, 0.5]


def test_only_changed_streams_are_snapshotted_and_another_format_is_refused():
    step = ClassifierStep(create_rules(), 0, 1)
    step.process(to_consumer_records(create_events(5, "a") + create_events(5, "b")))
    step.snapshot()
    step.process(to_consumer_records(create_events(1, "b")))
    parts = step.snapshot()
    assert set(parts) == {"", "b"}
    with pytest.raises(StreamgaugeError, match="format 3"):
        ClassifierStep(create_rules(), 0, 1).restore({"b": parts["b"] | {"format": 3}})


def test_nan_is_missing_as_pandas_means_it():
    gap = {"stream": "s", "features": {"c": float("nan")}, "label": float("nan")}
    outputs = run_classifier([gap, *create_events(120)])
    assert not filter_topic("dead-letters", outputs)
    assert get_last_start(decode_predictions(outputs)).classes == ("0", "1")
    assert ("c", True) in get_last_start(decode_predictions(outputs)).features


@pytest.mark.parametrize(
    "event",
    [
        lambda k: {"features": {f"{k}.{j}" + "n" * 200: 1 for j in range(60)}, "label": k % 2},
        lambda k: {"features": {"x": 1}, "label": f"{k}" + "\u4e00" * 990},
    ],
    ids=["features", "classes"],
)
def test_long_names_are_reported_before_they_outgrow_a_record(event):
    outputs = run_classifier(
        [{"stream": "s", **event(k)} for k in range(100)] + create_events(150), positive="1"
    )
    assert get_alerts(decode_predictions(outputs))
    assert max(len(record.value) for record in filter_topic("predictions", outputs)) < MAX_RECORD_BYTES


def test_held_labels_cannot_bring_more_classes_than_fit():
    early = [{"stream": "s", "id": k, "label": k} for k in range(300)]
    step, outputs = ClassifierStep(create_rules(), 0, 1), []
    for items in (early[:200], early[200:], create_events(120)):
        step = transfer_state(step, ClassifierStep(create_rules(), 0, 1))
        outputs += step.process(to_consumer_records(items))
    assert len(filter_topic("dead-letters", outputs)) == 300 - 256
    assert len(get_last_start(decode_predictions(outputs)).classes) == 256


def test_a_negative_can_be_assumed_of_a_stream_that_has_had_no_label():
    unlabelled = [{"stream": "s", "id": k, "features": {"x": k}} for k in range(150)]
    old = ClassifierStep(create_rules(), 0, 1)
    old.process(to_consumer_records(unlabelled[:120]))
    new = transfer_state(old, ClassifierStep(create_rules(assume_negative="ok", wait=10), 0, 1))
    outputs = new.finish_recovery() + new.process(to_consumer_records(unlabelled[120:]))
    assert get_last_start(decode_predictions(outputs)).classes == ("ok", "")
    assert collect_samples(new)["joined_events_total", "assumed", "s"] == 139


def test_an_event_too_wide_for_arrow_travels_as_json():
    features = {f"feature_number_{k}": pa.array([float(k)]) for k in range(10_000)}
    block = create_event_block(features, pa.array(["1"]), times=pa.array([1_500_000], TIME))
    (record,) = to_consumer_records(wire.encode_blocks("s", block))
    assert (
        wire.create_block([wire.decode(record)[1]]).select(block.schema.names).to_pylist()
        == block.to_pylist()
    )


def test_labels_with_no_events_are_not_held_for_ever():
    labels = [{"stream": "s", "id": k, "label": 1} for k in range(100_002)]
    outputs = run_classifier(labels + create_events(120))
    assert [letter["offset"] for letter in parse_json_records("dead-letters", outputs)] == [100_000, 100_001]
    assert len(get_rows(decode_predictions(outputs))) == 120


def test_withheld_labels_arrive_once_the_delay_is_lifted():
    old = ClassifierStep(create_rules(label_delay=1000), 0, 1)
    outputs = old.process(to_consumer_records(create_events(120)))
    new = transfer_state(old, ClassifierStep(create_rules(), 0, 1))
    assert (
        len(
            get_rows(
                decode_predictions(
                    outputs + new.finish_recovery() + new.process(to_consumer_records(create_events(1)))
                )
            )
        )
        == 121
    )


def test_compressed_blocks_are_not_all_unpacked_at_once(monkeypatch):
    block = streams.open("sea").read(100).append_column("padding", pa.array(["x" * 100_000] * 100))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, block.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_batch(block)
    packed = encode_arrow_record(block)._replace(value=sink.getvalue().to_pybytes())
    held, unpack, before = [], ipc.from_bytes, pa.total_allocated_bytes()
    monkeypatch.setattr(
        ipc, "from_bytes", lambda data: held.append(pa.total_allocated_bytes()) or unpack(data)
    )
    outputs = run_classifier([packed] * 30)
    assert max(held) - before < 50e6
    assert len(get_rows(decode_predictions(outputs))) == 3_000


def test_a_rejected_row_is_dead_lettered_with_its_offset_and_content():
    events, bad = create_events(300), {"stream": "s", "features": {"x": "high"}, "label": "1"}
    step = ClassifierStep(create_rules(), 0, 1)
    outputs = step.process(to_consumer_records([*events[:20], bad, *events[20:]]))
    (letter,) = parse_json_records("dead-letters", outputs)
    assert (letter["offset"], letter["cause"], json.loads(letter["value"])) == (20, "invalid_value", bad)
    assert collect_samples(step)["skipped_records_total", "invalid_value", "s"] == 1


def test_rejected_rows_of_one_block_share_a_dead_letter():
    block = wire.create_block([{"features": {}, "label": label} for label in [0, 1, "?!", 0, "?!"] * 30])
    outputs = run_classifier([encode_arrow_record(block)], models=("external",))
    letters = parse_json_records("dead-letters", outputs)
    blocks = [ipc.from_bytes(base64.b64decode(letter["value_base64"])) for letter in letters]
    # The first 100 events are held, and so are encoded apart from the rest.
    assert [block["label"].to_pylist() for block in blocks] == [["?!"] * 40, ["?!"] * 20]


def test_a_replay_cannot_take_over_a_live_stream():
    source, events = streams.open("sea"), create_events(300)
    replay = [
        wire.encode_start("s", source.info),
        *wire.encode_blocks("s", source.read(50)),
        wire.encode_end("s"),
    ]
    outputs = run_classifier([*events[:150], *replay[:2], *events[150:200], replay[2], *events[200:]])
    assert ["--name" in letter["reason"] for letter in parse_json_records("dead-letters", outputs)] == [
        True
    ] * 3
    assert get_rows(decode_predictions(outputs)) == get_rows(decode_predictions(run_classifier(events)))


def test_a_batch_is_limited_by_its_rows_and_models():
    empty_rows = encode_arrow_record(create_event_block({}, pa.nulls(1_000_000)))
    records = to_consumer_records([*create_events(3), *[empty_rows] * 100])
    assert len(empty_rows.value) < 1_000
    assert ClassifierStep(create_rules(), 0, 1).limit_batch(records) == 5
    assert ClassifierStep(create_rules(models=("nb", "vfdt", "ob")), 0, 1).limit_batch(records[3:]) == 1
    models = tuple(f"external:threshold={k}" for k in range(11))
    assert (
        "rows times"
        in parse_json_records("dead-letters", run_classifier([empty_rows], models=models))[0]["reason"]
    )
