from contextlib import ExitStack, closing

import pytest

from streamgauge.serialization import from_bytes, to_bytes
from streamgauge_services.config.load import load
from streamgauge_services.ingest.producer import IngestProducer
from streamgauge_services.ingest.reader import create_readers
from tests.ingest.helpers import OutsideTopics
from tests.ingest.registry_server import run_registry


@pytest.fixture
def registry():
    with run_registry() as server:
        yield server


@pytest.fixture
def topics(kafka, kafka_prefix):
    with closing(OutsideTopics(kafka, kafka_prefix)) as topics:
        yield topics


@pytest.fixture
def start_producer():
    """Returns a function from the `outside` list, snapshot parts and settings to an `IngestProducer`."""
    with ExitStack() as stack:

        def create_producer(outside, parts=None, **settings):
            config = load(None, {}, {"outside": outside, **settings})
            readers = create_readers(config.outside)
            for reader in set(readers.values()):
                stack.callback(reader.close)
            producer = IngestProducer(config.outside, readers, config.rules)
            producer.restore({name: from_bytes(to_bytes(state)) for name, state in (parts or {}).items()})
            return producer

        yield create_producer
