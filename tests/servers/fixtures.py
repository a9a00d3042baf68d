"""The servers as a pytest plug-in. A test whose server is unavailable is skipped, except in CI."""

import os
import uuid
from contextlib import ExitStack

import pytest

from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from tests.servers.kafka import Broker, any_broker
from tests.servers.process import ServerUnavailableError
from tests.servers.prometheus import Prometheus, write_scrape_config


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _skip_if_unavailable())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _skip_if_unavailable())


def _skip_if_unavailable():
    try:
        return (yield)
    except ServerUnavailableError as error:
        if os.environ.get("CI", "").lower() in ("true", "1"):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def kafka():
    """The address of a broker that all tests share."""
    with any_broker() as address:
        yield address


@pytest.fixture
def kafka_prefix(kafka):
    """A prefix that no other test uses. Its topics are removed afterwards."""
    prefix = f"test-{uuid.uuid4().hex[:12]}"
    yield prefix
    with open_log(LogSettings(kafka=kafka, prefix=prefix)) as log:
        log.delete([])


@pytest.fixture
def start_broker(tmp_path_factory):
    """Starts a broker of the test's own, to restart or with given server properties."""
    with ExitStack() as stack:
        yield lambda settings=None, **options: stack.enter_context(
            Broker(tmp_path_factory.mktemp("kafka"), settings, **options)
        )


@pytest.fixture
def start_prometheus(tmp_path_factory):
    """Starts a Prometheus on a list of targets, or on a configuration file."""
    with ExitStack() as stack:

        def start(targets=(), config=None, flags=()):
            directory = tmp_path_factory.mktemp("prometheus")
            return stack.enter_context(
                Prometheus(directory, config or write_scrape_config(directory, list(targets)), flags)
            )

        yield start
