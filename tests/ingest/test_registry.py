"""Records in the schema registry's formats, written by confluent-kafka's serializers."""

import contextlib
import json
import logging
import math
import random
from decimal import Decimal

import numpy as np
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference

from streamgauge.errors import InputError
from streamgauge_services.runtime.log import LogError, RetriableLogError
from tests.ingest.helpers import NOON, create_mapper
from tests.ingest.registry_server import PASSWORD, create_avro_record, create_message_class
from tests.servers.process import find_free_port

NOON_TEXT, NOON_SECONDS = "2027-01-02T12:00:00Z", int(NOON.timestamp())
COMMON_PROTO = """
name: "shop/common.proto" package: "shop" dependency: "confluent/type/decimal.proto"
enum_type { name: "Channel" value { name: "WEB" number: 0 } value { name: "APP" number: 1 } }
message_type {
  name: "Payment"
  field { name: "amount" number: 1 type_name: ".confluent.type.Decimal" }
  field { name: "channel" number: 2 type_name: ".shop.Channel" }
  field { name: "is_new" number: 3 type: TYPE_BOOL }
}
"""
SCORED_PROTO = """
name: "shop/scored.proto" package: "shop"
dependency: ["shop/common.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto"]
message_type { name: "Unused" }
message_type {
  name: "Events"
  nested_type { name: "Unused" }
  nested_type {
    name: "Scored"
    field { name: "id" number: 1 type: TYPE_INT64 }
    field { name: "score" number: 2 type: TYPE_FLOAT }
    field { name: "at" number: 3 type_name: ".google.protobuf.Timestamp" }
    field { name: "payment" number: 4 type_name: ".shop.Payment" }
    field { name: "challenger" number: 5 type_name: ".google.protobuf.FloatValue" }
    field { name: "optional" number: 6 type: TYPE_DOUBLE oneof_index: 0 proto3_optional: true }
    field { name: "votes" number: 7 type: TYPE_FLOAT label: LABEL_REPEATED }
    field { name: "extra" number: 8 type_name: ".shop.Events.Scored.ExtraEntry" label: LABEL_REPEATED }
    oneof_decl { name: "_optional" }
    nested_type {
      name: "ExtraEntry" options { map_entry: true }
      field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_FLOAT }
    }
  }
}
"""
SCHEMAS = {
    "avro": create_avro_record("Scored", id="long", score="float"),
    "json": {"title": "Scored", "type": "object", "properties": {"score": {"type": "number"}}},
    "protobuf": create_message_class("shop.Events.Scored", COMMON_PROTO, SCORED_PROTO),
}


@pytest.mark.parametrize("in_header", [False, True], ids=["prefix", "header"])
@pytest.mark.parametrize("kind", SCHEMAS)
def test_each_format_is_detected_and_keeps_exact_scores(registry, kind, in_header):
    serialize = registry.create_serializer(kind, SCHEMAS[kind], in_header=in_header)
    map_record = create_mapper(registry=registry.url)
    for id_, score in [(2**60 + 1, 0.7), (0, 0.0), (3, 1e-8), *[(4, math.inf)] * (kind != "json")]:
        value = serialize({"id": id_, "score": score})
        assert ("__value_schema_id" in value[1]) == in_header
        event = map_record(value)
        assert (event["id"], event["columns"]) == (id_, {"score": score})


def test_protobuf_with_imports_nested_messages_enums_and_well_known_types(registry):
    serialize = registry.create_serializer("protobuf", SCHEMAS["protobuf"])
    columns = {name: name for name in ("score", "challenger", "optional", "votes.1", "extra.a")}
    map_record = create_mapper(registry=registry.url, time="at", columns=columns, features="payment")
    payment = {"amount": {"value": (1250).to_bytes(2), "scale": 2}, "channel": "APP", "is_new": True}
    datum = {"at": NOON, "payment": payment, "challenger": {"value": 0.1}, "optional": 0.0}
    event = map_record(serialize(datum | {"votes": [0.2, 0.3], "extra": {"a": 0.4}}))
    assert (event["time"], list(event["columns"].values())) == (NOON_TEXT, [0.0, 0.1, 0.0, 0.3, 0.4])
    assert event["features"] == {"amount": 12.5, "channel": "APP", "is_new": True}
    event = map_record(serialize({"at": NOON, "payment": {}}))
    assert list(event["columns"].values()) == [0.0, None, None, None, None]
    assert event["features"] == {"amount": None, "channel": "WEB", "is_new": False}


def test_an_avro_default_of_the_wrong_type_is_ignored(registry):
    schema = create_avro_record("Scored", id="string", score="double")
    value = registry.create_serializer("avro", schema)({"id": "t-1", "score": 0.5})
    schema["fields"][0]["default"] = None  # Java writes this; fastavro, and so the serializer, rejects it
    registry.versions[0]["schema"] = json.dumps(schema)
    assert create_mapper(registry=registry.url, format="avro")(value)["id"] == "t-1"


def test_a_top_level_avro_union_of_references(registry):
    references = []
    for name, fields in {"Refund": {"id": "long"}, "Scored": {"id": "string", "score": "float"}}.items():
        schema = create_avro_record(name, **fields) | {"namespace": "shop"}
        registry.register_schema(f"shop/{name}", {"schema": json.dumps(schema)})
        references.append(SchemaReference(f"shop.{name}", f"shop/{name}", 1))
    serialize = registry.create_serializer(
        "avro", Schema('["shop.Refund", "shop.Scored"]', "AVRO", references)
    )
    event = create_mapper(registry=registry.url)(serialize(("shop.Scored", {"id": "t-1", "score": 0.7})))
    assert (event["id"], event["columns"]) == ("t-1", {"score": 0.7})


@pytest.mark.parametrize(
    ("time_type", "time"),
    [
        ({"logicalType": "timestamp-millis"}, NOON),
        ({"logicalType": "local-timestamp-micros"}, NOON_SECONDS * 10**6),
        ({"logicalType": "timestamp-nanos"}, NOON_SECONDS * 10**9 + 999),
        ({"connect.name": "io.debezium.time.MicroTimestamp"}, NOON_SECONDS * 10**6),
        ({"connect.name": "io.debezium.time.NanoTimestamp"}, NOON_SECONDS * 10**9),
        ({"connect.name": "io.debezium.time.Date", "type": "int"}, NOON_SECONDS // 86_400),
    ],
    ids=lambda value: next(iter(value.values())) if isinstance(value, dict) else "",
)
def test_avro_times(registry, time_type, time):
    schema = create_avro_record("Label", id="long", label="string", at={"type": "long"} | time_type)
    value = registry.create_serializer("avro", schema)({"id": 1, "label": "ok", "at": time})
    expected = "2027-01-02T00:00:00Z" if "type" in time_type else NOON_TEXT
    assert create_mapper("labels", registry.url, time="at")(value)["time"] == expected


def test_a_debezium_date_is_a_number_as_a_feature(registry):
    schema = create_avro_record(
        "S", id="long", score="int", day={"type": "int", "connect.name": "io.debezium.time.Date"}
    )
    value = registry.create_serializer("avro", schema)({"id": 1, "score": 1, "day": 20_000})
    assert create_mapper(registry=registry.url, features={"day": "day"})(value)["features"] == {"day": 20_000}


def test_avro_decimals_and_nested_floats(registry):
    features = create_avro_record(
        "Features",
        fixed={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        variable=create_avro_record("VariableScaleDecimal", scale="int", value="bytes"),
        nullable=["null", "float"],
    )
    schema = create_avro_record("Scored", id="long", p={"type": "array", "items": "float"}, x=features)
    values = {"fixed": Decimal("12.50"), "variable": {"scale": 3, "value": b"\xff"}, "nullable": 0.1}
    value = registry.create_serializer("avro", schema)({"id": 1, "p": [0.3, 0.7], "x": values})
    event = create_mapper(registry=registry.url, columns={"score": "p.1"}, features="x")(value)
    assert event["columns"] == {"score": 0.7}
    assert event["features"] == {"fixed": 12.5, "variable": -0.001, "nullable": float(np.float32(0.1))}


@pytest.mark.parametrize("kind", SCHEMAS)
def test_a_corrupt_record_raises_only_input_error(registry, kind):
    data, _ = registry.create_serializer(kind, SCHEMAS[kind])({"id": 2**40, "score": 0.5})
    map_record, rng = create_mapper(registry=registry.url), random.Random(1)
    for value in (data[:-2], data[:3], b"\0\0\0\0\x63" + data[5:], b"\0\xff" + data[2:], b"\1" + data * 3):
        with pytest.raises(InputError):
            map_record(value)
    for _ in range(300):
        index = rng.randrange(len(data))
        with contextlib.suppress(InputError):
            map_record(data[:index] + rng.randbytes(rng.randrange(4)) + data[index + 1 :])


@pytest.mark.parametrize("kind", SCHEMAS)
def test_an_outage_is_retriable_and_is_not_cached(registry, kind):
    value = registry.create_serializer(kind, SCHEMAS[kind])({"id": 1, "score": 0.5})
    map_record = create_mapper(registry=registry.url)
    for registry.failure_status in (429, 500, 503):
        with pytest.raises(RetriableLogError):
            map_record(value)
    registry.failure_status = None
    assert map_record(value)["id"] == 1


def test_the_password_is_in_no_error_or_log(registry, caplog):
    value = registry.create_serializer("avro", SCHEMAS["avro"])({"id": 1, "score": 0.5})
    caplog.set_level(logging.DEBUG)
    assert create_mapper(registry=registry.url)(value)["id"] == 1
    assert create_mapper(registry=f"http://me:{PASSWORD}@127.0.0.1:{registry.server_port}")(value)["id"] == 1
    for url, error_type in [
        (registry.url.replace("me:", "you:"), LogError),
        (registry.url + "/wrong", LogError),
        (registry.url.replace(str(registry.server_port), str(find_free_port())), RetriableLogError),
    ]:
        with pytest.raises(LogError) as error:
            create_mapper(registry=url)(value)
        assert type(error.value) is error_type
        assert "w0rd" not in str(error.value)
    assert "/schemas/ids/1" in caplog.text
    assert "w0rd" not in caplog.text


@pytest.mark.parametrize("features", ["inputs", {"Risk": "inputs.risk", "amount": "inputs.amount"}])
def test_an_avro_float_among_the_features_is_shortened_if_a_model_reads_it(registry, features):
    schema = create_avro_record("S", id="long", inputs=create_avro_record("I", risk="float", amount="float"))
    value = registry.create_serializer("avro", schema)({"id": 1, "inputs": {"risk": 0.7, "amount": 0.7}})
    map_record = create_mapper(
        registry=registry.url, models=("external:column=risk",), columns={}, features=features
    )
    assert list(map_record(value)["features"].values()) == [0.7, float(np.float32(0.7))]
