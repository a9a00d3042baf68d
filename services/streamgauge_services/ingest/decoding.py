"""Decodes the keys and values of one outside topic."""

from collections import Counter
from functools import cache, lru_cache
from typing import Any

from pydantic_core import from_json

from streamgauge.errors import InputError, SpecError
from streamgauge_services.config.ingest import IngestTopic
from streamgauge_services.ingest.numbers import CONNECT_DECIMAL, decode_connect_decimals
from streamgauge_services.runtime.records import ConsumerRecord
lazy from streamgauge_services.ingest import registry

_INTEGER_WIDTHS = (4, 8)  # Kafka's IntegerSerializer and LongSerializer
_MIN_INTEGER_KEY_COUNT = 10  # fewer could be corrupt keys in a topic of text keys
_MAX_SCHEMA_ID = 1 << 24


class RegistryCache(dict[tuple[str, frozenset[str]], "registry.RegistryDeserializer"]):
    """By URL and exact fields, so that streams share a registry's connection and schemas."""

    def __missing__(self, key: tuple[str, frozenset[str]]) -> registry.RegistryDeserializer:
        return self.setdefault(key, registry.RegistryDeserializer(*key))


class RecordDecoder:
    """Raises `InputError` for a bad record, and `SpecError` if the format of the keys is ambiguous."""

    def __init__(self, topic: IngestTopic, deserializer: registry.RegistryDeserializer | None) -> None:
        self._topic, self._registry = topic, deserializer
        self._integer_counts: Counter[int] = Counter()  # by key length
        self._text_counts: Counter[int] = Counter()
        self._has_key_subject = cache(lambda: self._get_registry().has_subject(f"{topic.topic}-key"))
        self._has_schema = lru_cache(10_000)(lambda prefix: self._get_registry().has_schema(prefix))

    def decode_value(self, record: ConsumerRecord) -> Any:
        if (data := record.value) is None:
            raise InputError("the record is a tombstone")
        if record.headers and (prefix := record.headers.get("__value_schema_id")):
            return self._get_registry().deserialize_record(prefix + data)
        if not data:
            raise InputError("the record is empty")
        # JSON never begins with the registry's magic bytes, 0 and 1.
        return _parse_json(data) if data[0] > 1 else self._get_registry().deserialize_record(data)

    def decode_key(self, record: ConsumerRecord, is_structured: bool) -> Any:
        """`is_structured` says that a path selects a field of the key, so that a text key is JSON."""
        key = record.key
        if key is not None and (prefix := record.headers.get("__key_schema_id")):
            return self._get_registry().deserialize_record(prefix + key)
        if not key:
            return None
        key_format: str = self._topic.key_format
        if key_format == "auto":
            key_format = self._detect_key_format(key, is_structured)
        if key_format == "registry":
            return self._get_registry().deserialize_record(key)
        if key_format == "integer":
            if len(key) not in _INTEGER_WIDTHS:
                raise InputError(f"an integer key must have 4 or 8 bytes, but this one has {len(key)}")
            return int.from_bytes(key, signed=True)
        return _parse_json(key) if is_structured else key.decode(errors="backslashreplace")

    def _detect_key_format(self, key: bytes, is_structured: bool) -> str:
        if is_structured or len(key) not in _INTEGER_WIDTHS:
            has_guid = key[0] == 1 and len(key) > 17 and self._registry
            return "registry" if has_guid or key[0] == 0 else "text"
        if len(key) == 8 and key[0] == 0 and self._registry and self._is_framed(key):
            return "registry"
        is_text = key.decode(errors="surrogateescape").isprintable()
        (self._text_counts if is_text else self._integer_counts)[len(key)] += 1
        text_count, integer_count = self._text_counts[len(key)], self._integer_counts[len(key)]
        if text_count and integer_count >= max(text_count, _MIN_INTEGER_KEY_COUNT):
            raise self._create_ambiguity_error("text")
        return "text" if is_text else "integer"

    def _is_framed(self, key: bytes) -> bool:
        """A schema id and a datum of 3 bytes have the same length as a Long."""
        if not 0 < int.from_bytes(key[:5]) < _MAX_SCHEMA_ID or not self._has_schema(key[:5]):
            return False
        if self._has_key_subject():
            return True
        try:
            self._get_registry().deserialize_record(key)
        except InputError:
            return False
        raise self._create_ambiguity_error("registry")

    def _create_ambiguity_error(self, alternative: str) -> SpecError:
        return SpecError(
            f"the format of the keys of {self._topic.topic} is ambiguous; "
            f"set that topic's key_format to 'integer' or '{alternative}'"
        )

    def _get_registry(self) -> registry.RegistryDeserializer:
        if not self._registry:
            raise InputError("the record is in a schema registry's format, but outside.registry is not set")
        return self._registry


def _parse_json(data: bytes) -> Any:
    try:
        value = from_json(data)
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}") from None
    if type(value) is dict and "schema" in value and CONNECT_DECIMAL.encode() in data:
        decode_connect_decimals(value["schema"], value.get("payload"))
    return value
