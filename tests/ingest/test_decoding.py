"""Record keys as ids."""

import pytest
from confluent_kafka.serialization import IntegerSerializer

from streamgauge.errors import InputError, SpecError
from tests.ingest.helpers import create_mapper
from tests.ingest.registry_server import create_avro_record, create_message_class

KEY_PROTO = 'name: "key.proto" message_type { name: "Key" field { name: "id" number: 1 type: TYPE_INT64 } }'
IDS = [0, 17, 9_000, 20_000_000, 2**50, 1_300_000_000_000_000_000]


def read_ids(keys, path="$key", **settings):
    map_record = create_mapper(id=path, **settings)
    return [map_record({"score": 1}, key)["id"] for key in keys]


@pytest.mark.parametrize("in_header", [False, True], ids=["prefix", "header"])
@pytest.mark.parametrize(
    ("kind", "schema", "is_record"),
    [
        ("avro", "long", False),
        ("avro", create_avro_record("Key", id="long"), True),
        ("json", {"title": "Key", "type": "integer"}, False),
        ("json", {"title": "Key", "type": "object"}, True),
        ("protobuf", create_message_class("Key", KEY_PROTO), True),
    ],
    ids=["avro long", "avro record", "json integer", "json object", "protobuf"],
)
def test_a_key_in_a_registry_format_is_decoded(registry, kind, schema, is_record, in_header):
    serialize = registry.create_serializer(kind, schema, field="key", in_header=in_header)
    keys = [serialize({"id": id_} if is_record else id_) for id_ in IDS]
    for path in ["$key", "$key.id"][: 1 + is_record]:
        assert read_ids(keys, path, registry=registry.url) == IDS


def test_a_key_with_several_fields_needs_a_path(registry):
    schema = create_avro_record("Key", shop="string", id="string")
    keys = [registry.create_serializer("avro", schema, field="key")({"shop": "a", "id": "t-1"})]
    assert read_ids([*keys, b'{"id": "t-2"}'], "$key.id", registry=registry.url) == ["t-1", "t-2"]
    with pytest.raises(InputError, match=r"'shop', 'id'; select one with '\$key.FIELD'"):
        read_ids(keys, registry=registry.url)


def test_long_and_integer_keys_are_decoded(registry):
    registry.create_serializer("avro", create_avro_record("Scored", score="double"))({"score": 1})
    keys = [id_.to_bytes(8, signed=True) for id_ in [*IDS, -5]]  # as Java's LongSerializer writes them
    assert read_ids(keys) == read_ids(keys, registry=registry.url) == [*IDS, -5]
    assert read_ids(map(IntegerSerializer(), IDS[:4])) == IDS[:4]


def test_text_keys_as_long_as_an_integer_stay_text():
    ids = [f"t-{index}" for index in (*range(10, 40), *range(100_000, 100_030))] + ["äö"]
    assert read_ids([b"\0\0\0\1", *map(str.encode, ids)]) == [1, *ids]


def test_integer_keys_that_may_be_text_require_key_format():
    ids = list(range(0x41414100, 0x41414130))
    keys = list(map(IntegerSerializer(), ids))
    with pytest.raises(SpecError, match="key_format to 'integer' or 'text'"):
        read_ids(keys)
    assert read_ids(keys, key_format="integer") == ids


def test_a_long_that_may_be_framed_requires_key_format(registry):
    key, _ = registry.create_serializer("avro", "long", topic="other")(9_000)
    with pytest.raises(SpecError, match="key_format to 'integer' or 'registry'"):
        read_ids([key], registry=registry.url)
    assert read_ids([key], registry=registry.url, key_format="registry") == [9_000]
    assert read_ids([key], registry=registry.url, key_format="integer") == [int.from_bytes(key)]
