"""Deserializes the schema registry's wire format: a schema id or GUID, then Avro, JSON or Protobuf."""

import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any
from urllib.parse import unquote
from uuid import UUID

import attrs
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from pydantic_core import from_json

from streamgauge.errors import InputError, SpecError
from streamgauge_services.ingest.avro import create_avro_deserializer, normalize_avro_schema
from streamgauge_services.ingest.protobuf import create_protobuf_deserializer
from streamgauge_services.runtime.log import LogError, RetriableLogError

_URL = re.compile(r"(https?://)(?:(.*)@)?(.+)", re.IGNORECASE)
# An unknown subject, version or schema. Any other 404 means that the URL is wrong.
_UNKNOWN_SCHEMA_CODES = (40401, 40402, 40403)
_SLOW_FAILURE_SECONDS = 1.0
_BACKOFF_FACTOR = 5
_NO_SUBJECT = {"subject.name.strategy": lambda context, record_name: None}


class UnknownSchemaError(InputError):
    """The registry has no such schema or subject."""


class _RegistryClient(SchemaRegistryClient):
    """Normalizes Avro schemas, and raises a `LogError` for every failure that is not the record's fault."""

    def __init__(self, url: str, exact_fields: frozenset[str]) -> None:
        if not (match := _URL.fullmatch(url)):
            raise SpecError("outside.registry must be an http or https URL")
        self._exact_fields = exact_fields
        # The HTTP client logs its URLs, so the credentials are passed apart.
        self._url = match[1].lower() + match[3]
        user, _, password = unquote(match[2] or "").partition(":")
        trust_store = ssl.get_default_verify_paths()
        super().__init__(
            {
                "url": self._url,
                "basic.auth.user.info": f"{user}:{password}",
                "ssl.ca.location": trust_store.cafile or trust_store.capath,
                "timeout": 10,
                "max.retries": 0,  # the runner retries, from the last commit
            }
        )

    @contextmanager
    def _translate_errors(self, description: str, is_optional_endpoint: bool = False) -> Iterator[None]:
        try:
            yield
        except SchemaRegistryError as error:
            status = error.http_status_code
            if status == 404 and (is_optional_endpoint or error.error_code in _UNKNOWN_SCHEMA_CODES):
                raise UnknownSchemaError(f"the schema registry has no {description}") from None
            error_type = RetriableLogError if status == 408 or status >= 429 else LogError
            raise error_type(f"the schema registry at {self._url} returned HTTP {status}") from None
        except Exception as error:
            raise RetriableLogError(f"cannot read the schema registry at {self._url}: {error!r}") from None

    def get_schema(self, schema_id: int, *args: Any, **kwargs: Any) -> Schema:
        with self._translate_errors(f"schema with id {schema_id}"):
            schema = super().get_schema(schema_id, *args, **kwargs)
        return normalize_avro_schema(schema, self._exact_fields)

    def get_schema_by_guid(self, guid: str, fmt: str | None = None) -> Schema:
        with self._translate_errors(f"schema with GUID {guid}", is_optional_endpoint=True):
            schema = super().get_schema_by_guid(guid, fmt)
        return normalize_avro_schema(schema, self._exact_fields)

    def get_version(self, subject_name: str, *args: Any, **kwargs: Any) -> Any:
        with self._translate_errors(f"such version of the subject {subject_name!r}"):
            version = super().get_version(subject_name, *args, **kwargs)
        return attrs.evolve(version, schema=normalize_avro_schema(version.schema, self._exact_fields))


class RegistryDeserializer:
    """Chooses the deserializer by the writer's schema. Raises `LogError` if the registry is unavailable."""

    def __init__(self, url: str, exact_fields: frozenset[str]) -> None:
        self._client = _RegistryClient(url, exact_fields)
        # A client's cache ignores the requested format.
        self._protobuf_client = _RegistryClient(url, exact_fields)
        self._get_deserializer = lru_cache(1_000)(self._load_deserializer)
        self._backoff: tuple[float, str] = 0.0, ""  # its end time, and the error message

    def deserialize_record(self, data: bytes) -> Any:
        try:
            return self._get_deserializer(data[: 17 if data[0] else 5])(data)
        except LogError, InputError:
            raise
        except Exception as error:  # on corrupt input, the parsers raise most built-in exception types
            raise InputError(f"the record does not match its schema: {error!r:.200}") from None

    def has_schema(self, prefix: bytes) -> bool:
        with suppress(UnknownSchemaError):
            return bool(_fetch_schema(self._client, prefix))
        return False

    def has_subject(self, subject: str) -> bool:
        with suppress(UnknownSchemaError):
            return bool(self._client.get_version(subject))
        return False

    def _load_deserializer(self, prefix: bytes) -> Any:
        """A request blocks every stream, so after a timeout further ones fail at once for a while."""
        if (start_time := time.monotonic()) < self._backoff[0]:
            raise RetriableLogError(self._backoff[1])
        try:
            return self._create_deserializer(prefix)
        except RetriableLogError as error:
            if (seconds := time.monotonic() - start_time) > _SLOW_FAILURE_SECONDS:
                self._backoff = time.monotonic() + _BACKOFF_FACTOR * seconds, str(error)
            raise

    def _create_deserializer(self, prefix: bytes) -> Any:
        schema = _fetch_schema(self._client, prefix)
        if schema.schema_type == "PROTOBUF":
            schema = _fetch_schema(self._protobuf_client, prefix, "serialized")
            return create_protobuf_deserializer(schema, self._protobuf_client)
        if schema.schema_type == "JSON":
            settings = {"validate": False, **_NO_SUBJECT}
            return JSONDeserializer(None, None, self._client, settings, json_decode=from_json)
        return create_avro_deserializer(schema, self._client)


def _fetch_schema(client: SchemaRegistryClient, prefix: bytes, schema_format: str | None = None) -> Schema:
    if prefix[0] == 1:
        return client.get_schema_by_guid(str(UUID(bytes=prefix[1:])), schema_format)
    if prefix[0] or len(prefix) < 5 or (schema_id := int.from_bytes(prefix[1:], signed=True)) <= 0:
        raise UnknownSchemaError(f"the prefix {prefix.hex()} is not a schema id")
    return client.get_schema(schema_id, None, schema_format)
