"""Creates the clients of one cluster, and translates their errors into actionable messages."""

import logging
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message

from streamgauge.errors import SpecError
from streamgauge_services.runtime.kafka import msk
from streamgauge_services.runtime.kafka.properties import ClientProperties, load_client_properties
from streamgauge_services.runtime.log import LogError, ProducerRecord, RetriableLogError
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.records import ConsumerRecord, Records, create_int64_array

REQUEST_SECONDS = 10.0
MAX_MESSAGE_BYTES = 1_040_000  # the largest record with its framing
_TIMESTAMP_SAMPLE_COUNT = 32  # timestamps are slow to read, and only feed the latency histogram
_NO_HEADERS: Mapping[str, bytes] = {}
_ORIGIN_HEADER = "streamgauge-origin"  # not the record's timestamp, since an old one triggers retention early

_REQUIRED_PERMISSIONS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "Read, Write, DescribeConfigs and Create on the topics",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "Read on groups prefixed {}.",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: "Write on transactional ids prefixed {}.",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "IdempotentWrite on the cluster",
}
_PERMANENT_ERROR_HINTS = {
    KafkaError.MSG_SIZE_TOO_LARGE: f"raise the topic's max.message.bytes to {MAX_MESSAGE_BYTES}",
    KafkaError.UNSUPPORTED_VERSION: "the client property group.protocol=consumer requires Kafka 4",
    KafkaError._UNSUPPORTED_FEATURE: "the client property group.protocol=consumer requires Kafka 4",
    KafkaError.INVALID_TRANSACTION_TIMEOUT: "lower the client property transaction.timeout.ms",
    KafkaError.INVALID_REPLICATION_FACTOR: "set replication to at most the number of brokers",
    KafkaError.INVALID_SESSION_TIMEOUT: "set the client property session.timeout.ms in the broker's range",
    KafkaError.POLICY_VIOLATION: "create it manually, or change partitions, replication or topic_config",
    KafkaError.INVALID_CONFIG: "create it manually, or change topic_config",
    KafkaError.INVALID_PARTITIONS: "change partitions",
    KafkaError.INVALID_REQUEST: "the broker does not support this request",
    KafkaError.TOPIC_EXCEPTION: "change prefix or topics",
    KafkaError.INVALID_RECORD: "the broker's validation refuses these records",
}
_KERBEROS_HINT = (
    "GSSAPI is the default sasl.mechanism, so set another, or for Kerberos build confluent-kafka from source "
    "as in docs/kafka.md"
)
_HANDSHAKE_HINTS = {
    KafkaError._AUTHENTICATION: "check sasl.mechanism, the user name and the password",
    KafkaError._SSL: "check security.protocol, the trust store, and that the certificate names this host",
}

_logger = logging.getLogger(__name__)
# librdkafka would write plain text to standard error. It logs only fatal errors, and what `debug` asks for.
_client_logger = logging.getLogger("librdkafka")
_client_logger.addHandler(logging.NullHandler())
_client_logger.setLevel(logging.DEBUG)


class Cluster:
    def __init__(self, properties: ClientProperties, prefix: str) -> None:
        self.properties = properties
        self.last_error: KafkaError | None = None
        self._prefix = prefix
        is_iam = properties.get("sasl.mechanism") == msk.MECHANISM
        self._auth_config = msk.create_oauth_config(properties) if is_iam else {}
        self._error_log_time = 0.0

    @classmethod
    def from_settings(cls, settings: LogSettings) -> Cluster:
        properties = load_client_properties(settings.client_file, settings.client)
        if settings.kafka:
            properties["bootstrap.servers"] = settings.kafka
        if not properties.get("bootstrap.servers"):
            raise SpecError("no log is configured: set kafka (HOST:PORT) or folder")
        return cls(properties, settings.prefix)

    def create_client[Client](
        self,
        client_class: Callable[[dict[str, Any]], Client],
        defaults: Mapping[str, object],
        required: Mapping[str, object],
    ) -> Client:
        """The user's properties override `defaults`, but not `required`. A value of None unsets a key."""
        shared = {"client.id": self._prefix, "log_level": 0, "reconnect.backoff.max.ms": 2000}
        config = {**shared, **defaults, **self.properties, **self._auth_config, **required}
        config |= {"allow.auto.create.topics": False, "error_cb": self._on_error, "logger": _client_logger}
        try:
            return client_class({key: value for key, value in config.items() if value is not None})
        except KafkaException as error:
            cause = self.properties.redact_secrets(error.args[0].str())
            hint = f"; {_KERBEROS_HINT}" if "mechanism GSSAPI" in cause else ""
            raise SpecError(f"client properties: {cause}{hint}") from None

    @contextmanager
    def translate_errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            raise self.translate_error(action, error.args[0]) from None

    def translate_error(self, action: str, error: KafkaError) -> LogError:
        message = f"cannot {action}: {self.properties.redact_secrets(error.str())}"
        if permissions := _REQUIRED_PERMISSIONS.get(error.code()):
            return LogError(f"{message}; grant this user {permissions.format(self._prefix)}")
        if hint := (_PERMANENT_ERROR_HINTS | _HANDSHAKE_HINTS).get(error.code()):
            return LogError(f"{message}; {hint}")
        return RetriableLogError(message)

    def is_handshake_rejected(self) -> bool:
        """Return whether the last connection error was a failed TLS or SASL handshake."""
        return self.last_error is not None and self.last_error.code() in _HANDSHAKE_HINTS

    def _on_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.last_error = error
            if time.monotonic() - self._error_log_time > 5:
                self._error_log_time = time.monotonic()
                _logger.info("connection error", extra={"cause": self.properties.redact_secrets(error.str())})


def retry_call(call: Callable[[], object], retriable_codes: Container[int], interval: float) -> None:
    deadline = time.monotonic() + 2 * REQUEST_SECONDS
    while True:
        try:
            call()
            return
        except KafkaException as error:
            if error.args[0].code() not in retriable_codes or time.monotonic() > deadline:
                raise
            time.sleep(interval)


def encode_headers(record: ProducerRecord) -> list[tuple[str, str | bytes | None]]:
    origin = {} if record.origin_time is None else {_ORIGIN_HEADER: b"%d" % record.origin_time}
    return list({**record.headers, **origin}.items())


def to_consumer_record(message: Message) -> ConsumerRecord:
    timestamp = message.timestamp()[1]
    headers: dict[str, Any] = {}
    try:
        pairs: Any = message.headers()
    except (
        UnicodeDecodeError,
        SystemError,
    ):  # a header's name is not UTF-8, so the record is not from this pipeline
        pairs = None
    if pairs:
        headers = {name: value or b"" for name, value in pairs}
        origin = headers.pop(_ORIGIN_HEADER, b"")
        if origin.isdigit() and len(origin) < 16:
            timestamp = int(origin)
    if timestamp <= 0:
        timestamp = time.time_ns() // 1_000_000
    return ConsumerRecord(message.offset() or 0, message.key(), message.value(), headers, timestamp)


def to_records(messages: Sequence[Message]) -> Records:
    """Records without headers are converted with no per-record Python call, and share sampled timestamps."""
    stride = 1 + len(messages) // _TIMESTAMP_SAMPLE_COUNT
    timestamps = np.repeat([message.timestamp()[1] for message in messages[::stride]], stride)[
        : len(messages)
    ]
    with suppress(UnicodeDecodeError, SystemError):
        if timestamps.min() > 0 and not any(map(Message.headers, messages)):
            return Records(
                create_int64_array(list(map(Message.offset, messages))),
                list(map(Message.key, messages)),
                list(map(Message.value, messages)),
                [_NO_HEADERS] * len(messages),
                create_int64_array(timestamps.tobytes()),
            )
    return Records.from_iterable(map(to_consumer_record, messages))
