"""`streamgauge tail`."""

from pathlib import Path
from typing import Annotated
lazy import json
lazy from threading import Event

from typer import Argument, Option

from streamgauge_services.cli.options import ConfigFile, Kafka
lazy from streamgauge.errors import SpecError, suggest_name
lazy from streamgauge_services.config.load import load
lazy from streamgauge_services.messages.display import decode_for_display
lazy from streamgauge_services.runtime.log import TOPICS
lazy from streamgauge_services.runtime.log_factory import open_log


def tail(
    topic: Annotated[
        str, Argument(help="events, predictions, metrics, alerts, state, blobs or dead-letters.")
    ],
    stream: Annotated[str | None, Option(metavar="NAME", help="Only this stream.")] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Wait for more, until Ctrl-C.")] = False,
    new: Annotated[bool, Option("--new", help="Skip what is already there, and follow.")] = False,
    kafka: Kafka = None,
    prefix: Annotated[str | None, Option(metavar="NAME", help="Of the topics. Default: streamgauge.")] = None,
    state: Annotated[Path | None, Option(metavar="DIR", help="The directory of an embedded log.")] = None,
    config: ConfigFile = None,
) -> None:
    """Print a topic's committed records as lines of JSON."""
    topic_name = next((name for name in TOPICS if name == topic), None)
    if topic_name is None:
        raise SpecError(f"unknown topic '{topic}': {suggest_name(topic, TOPICS)}")
    log_settings = load(config, overrides={"kafka": kafka, "prefix": prefix, "folder": state}).log
    if log_settings.folder and not log_settings.folder.is_dir():
        raise SpecError(f"there is no directory '{log_settings.folder}'")
    with open_log(log_settings) as log:
        for record in log.read(topic_name, from_end=new, until=Event() if follow or new else None):
            for line in decode_for_display(topic_name, record):
                if stream in (None, line.get("stream")):
                    print(json.dumps(line, default=str), flush=follow or new)
