"""The value that a service passes to the Prometheus collector."""

from collections.abc import Mapping
from typing import NamedTuple


class MetricSample(NamedTuple):
    """One Prometheus value. The name, without `streamgauge_`, is declared in `series.py`."""

    name: str
    labels: Mapping[str, str]
    value: float
