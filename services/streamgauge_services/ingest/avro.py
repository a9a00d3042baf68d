"""Deserializes Avro records, with writer schemas rewritten so that fastavro decodes them correctly."""

import io
import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import attrs
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from fastavro import schemaless_reader
from fastavro.read import LOGICAL_READERS

from streamgauge_services.ingest.numbers import EpochDays, shorten_float32

_FLOAT = {"type": "float", "logicalType": "shortest-decimal"}
LOGICAL_READERS["float-shortest-decimal"] = lambda value, *schemas: shorten_float32(value)
LOGICAL_READERS["int-epoch-days"] = lambda value, *schemas: EpochDays(value)


def create_avro_deserializer(schema: Schema, client: SchemaRegistryClient) -> Callable[[bytes], Any]:
    """Resolves `schema` and its references once; calling `AvroDeserializer` expands it for every record."""
    parsed_schema: Any = AvroDeserializer(client)._get_parsed_schema(schema)
    # Confluent's serializers write a top-level `bytes` value with no length prefix.
    is_bytes = (parsed_schema["type"] if isinstance(parsed_schema, dict) else parsed_schema) == "bytes"
    schema_id = SchemaId("AVRO")

    def deserialize_datum(data: bytes) -> Any:
        payload = schema_id.from_bytes(io.BytesIO(data))
        return payload.read() if is_bytes else schemaless_reader(payload, parsed_schema)

    return deserialize_datum


@lru_cache(1_000)
def normalize_avro_schema(schema: Schema, exact_fields: frozenset[str]) -> Schema:
    """Only the floats of `exact_fields` are shortened, since one costs as much as decoding five."""
    if schema.schema_type != "AVRO" or schema.schema_str is None:
        return schema
    normalized = _normalize_type(json.loads(schema.schema_str), exact_fields, is_exact=True)
    return attrs.evolve(schema, schema_str=json.dumps(normalized))


def _normalize_type(node: Any, exact_fields: frozenset[str], is_exact: bool) -> Any:
    if isinstance(node, list):
        return [_normalize_type(item, exact_fields, is_exact) for item in node]
    if (node["type"] if isinstance(node, dict) else node) == "float":
        return _FLOAT if is_exact else "float"
    if not isinstance(node, dict):
        return node
    if node.get("connect.name") == "io.debezium.time.Date":
        return {"type": "int", "logicalType": "epoch-days"}
    node = node | {
        key: _normalize_type(node[key], exact_fields, is_exact) for key in ("items", "values") if key in node
    }
    if "fields" in node:
        # Defaults are dropped: decoding never uses them, and the registry accepts ones that fastavro rejects.
        node["fields"] = [
            {
                "name": item["name"],
                "type": _normalize_type(item["type"], exact_fields, item["name"].casefold() in exact_fields),
            }
            for item in node["fields"]
        ]
    return node
