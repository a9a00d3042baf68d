"""Deserializes Protobuf records into dictionaries, with message classes built from the registry's schemas."""

import base64
import io
from collections.abc import Callable
from datetime import UTC
from functools import cache
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory  # type: ignore[import-untyped]

from streamgauge_services.ingest.numbers import decode_decimal, shorten_float32

_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "google.protobuf.Timestamp": lambda message: message.ToDatetime(UTC),
    "google.protobuf.Struct": json_format.MessageToDict,
    "google.protobuf.Value": json_format.MessageToDict,
    "confluent.type.Decimal": lambda message: decode_decimal(message.value, message.scale),
}


def create_protobuf_deserializer(schema: Schema, client: SchemaRegistryClient) -> Callable[[bytes], Any]:
    """`schema` must be in the registry's `serialized` format."""
    pool, file_name = descriptor_pool.DescriptorPool(), "<writer schema>"
    _add_file(pool, file_name, schema, client)

    @cache
    def get_deserializer(first_index: int, *nested_indexes: int) -> Any:
        descriptor = list(pool.FindFileByName(file_name).message_types_by_name.values())[first_index]
        for index in nested_indexes:
            descriptor = descriptor.nested_types[index]
        return ProtobufDeserializer(message_factory.GetMessageClass(descriptor))

    def deserialize_message(data: bytes) -> Any:
        schema_id = SchemaId("PROTOBUF")
        schema_id.from_bytes(io.BytesIO(data))
        return _convert_message(get_deserializer(*schema_id.message_indexes or ())(data))

    return deserialize_message


def _add_file(pool: Any, name: str, schema: Schema | None, client: SchemaRegistryClient) -> None:
    """Adds a file after its imports. An import without a `schema` is a well-known file."""
    if schema:
        data = base64.b64decode(schema.schema_str or "")
    else:
        data = descriptor_pool.Default().FindFileByName(name).serialized_pb
    file = descriptor_pb2.FileDescriptorProto.FromString(data)
    file.name = name
    references = {reference.name: reference for reference in (schema and schema.references) or ()}
    for dependency in file.dependency:
        try:
            pool.FindFileByName(dependency)
        except KeyError:
            reference: Any = references.get(dependency)
            version = reference and client.get_version(
                reference.subject, reference.version, True, "serialized"
            )
            _add_file(pool, dependency, version.schema if version else None, client)
    pool.Add(file)


def _convert_message(message: Any) -> Any:
    """An unset field is None if it has presence, and otherwise its default value, such as 0.0."""
    descriptor = message.DESCRIPTOR
    if converter := _CONVERTERS.get(descriptor.full_name):
        return converter(message)
    values = {field.name: _convert_field(message, field) for field in descriptor.fields}
    return values["value"] if descriptor.file.name == "google/protobuf/wrappers.proto" else values


def _convert_field(message: Any, field: Any) -> Any:
    if field.has_presence and not field.has_default_value and not message.HasField(field.name):
        return None
    value = getattr(message, field.name)
    if not field.is_repeated:
        return _convert_value(value, field)
    if field.message_type and field.message_type.GetOptions().map_entry:
        return {str(key): _convert_value(value[key], field.message_type.fields[1]) for key in value}
    return [_convert_value(item, field) for item in value]


def _convert_value(value: Any, field: Any) -> Any:
    if field.message_type:
        return _convert_message(value)
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    return shorten_float32(value) if field.type == field.TYPE_FLOAT else value
