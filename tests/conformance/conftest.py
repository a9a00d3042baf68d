import pytest

from streamgauge import conformance


@pytest.fixture(scope="session")
def get_failures():
    """A function that returns a spec's failure messages by check name."""
    with conformance.Suite() as suite:
        yield lambda spec: {name: failure for name, failure in suite.check(spec) if failure}
