"""Reads committed records with no consumer group."""

import time
from collections.abc import Callable, Iterator
from threading import Event

from confluent_kafka import Consumer, KafkaError, TopicPartition

from streamgauge_services.runtime.kafka.cluster import Cluster, to_consumer_record
from streamgauge_services.runtime.log import (
    HANGING_TRANSACTION_HINT,
    OPEN_TRANSACTION_SECONDS,
    OffsetRange,
    RetriableLogError,
)
from streamgauge_services.runtime.records import ConsumerRecord

CONSUMER_DEFAULTS: dict[str, object] = {
    "fetch.wait.max.ms": 50,  # also the latency of a seek and of an EOF event
    "fetch.queue.backoff.ms": 30,  # librdkafka spins through the last millisecond of each such pause
    "fetch.error.backoff.ms": 50,
    "max.partition.fetch.bytes": 4 << 20,
    "fetch.max.bytes": 16 << 20,
    "queued.max.messages.kbytes": 32 << 10,
}
CONSUMER_REQUIRED: dict[str, object] = {
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.partition.eof": True,
}


def read(
    cluster: Cluster,
    group: str,
    topic: str,
    positions: dict[int, int],
    get_ranges: Callable[[], list[OffsetRange]],
    until: Event | None,
) -> Iterator[ConsumerRecord]:
    """Read up to the high watermark, because committed records can follow an open transaction."""
    ranges = get_ranges() if until is None else None

    def is_finished() -> bool:
        return ranges is not None and all(
            position >= ranges[index].end for index, position in positions.items()
        )

    if is_finished():
        return
    defaults = CONSUMER_DEFAULTS | {"fetch.wait.max.ms": 50 if until else 10}
    required = {"group.id": group, "auto.offset.reset": "earliest", "group.protocol": "classic"}
    with cluster.create_client(Consumer, defaults, CONSUMER_REQUIRED | required) as consumer:
        consumer.assign([TopicPartition(topic, index, position) for index, position in positions.items()])
        last_message_time = time.monotonic()
        while not is_finished():
            if (message := consumer.poll(0.02)) is not None:
                error = message.error()
                if error is not None and error.code() != KafkaError._PARTITION_EOF:
                    raise cluster.translate_error(f"read topic {topic}", error)
                positions[message.partition() or 0] = (message.offset() or 0) + (error is None)
                if error is None:
                    yield to_consumer_record(message)
                last_message_time = time.monotonic()
            if ranges is None and until is not None and until.is_set():
                ranges, last_message_time = get_ranges(), time.monotonic()
            if ranges is not None and time.monotonic() - last_message_time > OPEN_TRANSACTION_SECONDS:
                raise RetriableLogError(
                    f"cannot read topic {topic} to its end: a broker is down, or a transaction is open; "
                    f"{HANGING_TRANSACTION_HINT}"
                )
