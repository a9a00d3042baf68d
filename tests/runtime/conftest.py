import pytest

from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings


@pytest.fixture
def kafka_settings(kafka, kafka_prefix):
    return LogSettings(kafka=kafka, prefix=kafka_prefix, partitions=2)


@pytest.fixture(params=["embedded", "kafka"])
def settings(request, tmp_path):
    if request.param == "kafka":
        return request.getfixturevalue("kafka_settings")
    return LogSettings(folder=tmp_path / "log", partitions=2)


@pytest.fixture
def log(settings):
    with open_log(settings) as log:
        log.prepare()
        yield log
