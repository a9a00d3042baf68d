import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.servers.fixtures"]

# Seeded, and with no deadline because the first example may compile a kernel.
settings.register_profile(
    "streamgauge",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("streamgauge")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, with `streams/` and `formats/` in it."""
    folder = os.environ.get("STREAMGAUGE_DATA")
    if not folder:
        pytest.skip("STREAMGAUGE_DATA does not name a folder of public data sets")
    return Path(folder)
