"""Writes to Kafka, with or without transactions."""

from collections.abc import Callable, Mapping, Sequence
from queue import Empty, SimpleQueue
from threading import Thread

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from streamgauge_services.runtime.kafka.cluster import (
    MAX_MESSAGE_BYTES,
    REQUEST_SECONDS,
    Cluster,
    encode_headers,
)
from streamgauge_services.runtime.log import TOPICS, FencedError, PartitionOffsets, ProducerRecord
from streamgauge_services.runtime.log_settings import LogSettings

_DEFAULTS = {
    "linger.ms": 5,
    "retry.backoff.ms": 10,
    "queue.buffering.max.kbytes": 64 << 10,
    # With more, librdkafka spins while blocks are queued. A broker serves a connection serially anyway.
    "max.in.flight.requests.per.connection": 1,
}
_REQUIRED = {"enable.idempotence": True, "acks": "all", "message.max.bytes": MAX_MESSAGE_BYTES}
# A dead worker's open transaction blocks readers until its successor starts, or for this long.
_TRANSACTION_TIMEOUT_MS = 30_000
_FENCING_CODES = {KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH}


class KafkaWriter:
    def __init__(
        self,
        cluster: Cluster,
        settings: LogSettings,
        service: str,
        worker_name: str | None = None,
        on_commit: Callable[[Sequence[ProducerRecord]], None] = lambda _: None,
    ) -> None:
        self._on_commit = on_commit
        self._cluster = cluster
        self._settings = settings
        self._service = service
        self._is_standalone = worker_name is None
        self._transactional_id = settings.get_group_name(service) + (
            "" if worker_name is None else f".{worker_name}"
        )
        self._producer: Producer | None = None
        # Every call has a deadline, after which the producer is replaced.
        self._timeout = _TRANSACTION_TIMEOUT_MS / 1000
        if (timeout_ms := cluster.properties.get("transaction.timeout.ms", "")).isdecimal():
            self._timeout = int(timeout_ms) / 1000

    def init_transactions(self) -> None:
        if self._producer is not None:
            return
        defaults = _DEFAULTS | {
            "transaction.timeout.ms": _TRANSACTION_TIMEOUT_MS,
            "metadata.recovery.strategy": "none",
        }
        required = _REQUIRED | {
            "transactional.id": self._transactional_id,
            "delivery.report.only.error": True,
        }
        producer = self._cluster.create_client(Producer, defaults, required)
        with self._cluster.translate_errors(f"start transactions as {self._transactional_id}"):
            # With an open connection, the coordinator lookup does not wait for a 500 ms timer.
            # The first response closes the bootstrap connection, and the second opens a persistent one.
            for _ in range(2):
                producer.list_topics(self._settings.get_topic_name("state"), timeout=REQUEST_SECONDS)
            producer.init_transactions(REQUEST_SECONDS)
        self._producer = producer

    def commit(self, records: Sequence[ProducerRecord], offsets: Mapping[int, PartitionOffsets]) -> None:
        producer = self._producer
        assert producer is not None, "init_transactions must precede commit"
        try:
            producer.begin_transaction()
            _produce_records(producer, self._settings, records)
            self._send_offsets(producer, offsets)
            producer.commit_transaction(self._timeout)
        except KafkaException as failure:
            error = self._abort_transaction(producer, failure.args[0])
            # A group member may reinitialize, since the group decides ownership. A standalone writer may not.
            if self._is_standalone and error.code() in _FENCING_CODES:
                raise FencedError(
                    f"another {self._service} has taken over with the prefix {self._settings.prefix}, "
                    "or this one stalled for longer than transaction.timeout.ms"
                ) from None
            raise self._cluster.translate_error("commit", error) from None
        self._on_commit(records)

    def close(self) -> None:
        self._discard_producer()

    def _discard_producer(self) -> None:
        if self._producer is not None:
            self._producer.purge(blocking=False)
        self._producer = None

    def _send_offsets(self, producer: Producer, offsets: Mapping[int, PartitionOffsets]) -> None:
        """A plain writer has no input."""

    def _abort_transaction(self, producer: Producer, error: KafkaError) -> KafkaError:
        """Abort the transaction, or leave that to the next producer. Return the root cause."""
        if error.txn_requires_abort():
            try:
                producer.abort_transaction(REQUEST_SECONDS)
            except KafkaException as failure:
                error = failure.args[0] if failure.args[0].fatal() else error
            else:
                return error
        self._discard_producer()
        return error


def call_with_timeout(call: Callable[[], object], timeout: float) -> None:
    """Run `call` on a daemon thread, which is abandoned after `timeout` seconds."""
    outcome: SimpleQueue[Exception | None] = SimpleQueue()

    def run_call() -> None:
        try:
            call()
            outcome.put(None)
        except Exception as error:
            outcome.put(error)

    Thread(target=run_call, daemon=True).start()
    try:
        error = outcome.get(timeout=timeout)
    except Empty:
        error = KafkaException(KafkaError(KafkaError._TIMED_OUT, "the coordinator did not respond"))
    if error:
        raise error


def append_records(cluster: Cluster, settings: LogSettings, records: Sequence[ProducerRecord]) -> None:
    errors: list[KafkaError | None] = []

    def on_delivery(error: KafkaError | None, _: Message) -> None:
        errors.append(error)

    required = _REQUIRED | {"transactional.id": None, "on_delivery": on_delivery}
    producer = cluster.create_client(Producer, _DEFAULTS | {"message.timeout.ms": 60_000}, required)
    with cluster.translate_errors("write"):
        producer.list_topics(settings.get_topic_name("events"), timeout=REQUEST_SECONDS)
        _produce_records(producer, settings, records)
        producer.flush()
        if error := next(filter(None, errors), None):
            raise KafkaException(error)


def _produce_records(producer: Producer, settings: LogSettings, records: Sequence[ProducerRecord]) -> None:
    names = {topic: settings.get_topic_name(topic) for topic in TOPICS}
    for record in records:
        topic, headers = names[record.topic], encode_headers(record)
        while True:
            try:
                producer.produce(topic, record.value, record.key, record.partition, headers=headers)
                break
            except BufferError:
                producer.poll(0.01)
