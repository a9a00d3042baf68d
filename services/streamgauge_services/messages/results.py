"""The metrics and alerts topics, which are always JSON."""

from typing import Any

from pydantic_core import to_json

from streamgauge_services.messages.headers import JSON, create_headers
from streamgauge_services.runtime.processor import OutputRecord, Topic


def encode_json(topic: Topic, stream: str, kind: str, value: Any) -> OutputRecord:
    return OutputRecord(topic, stream, to_json(value, inf_nan_mode="null"), create_headers(kind, JSON))
