"""Loaded once by the fork server, so that a service starts with its libraries and kernels in memory."""

from streamgauge_services.config.load import load
from tests.faults.outputs import run_reference_pipeline
from tests.faults.service import EVALUATION

run_reference_pipeline(
    load(None, {}, EVALUATION | {"sources": [{"source": "sea:drifts=[2000]", "events": 5000}]})
)
