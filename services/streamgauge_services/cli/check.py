"""`streamgauge check`."""

from itertools import chain
from typing import Annotated

from typer import Exit, Option

from streamgauge_services.cli.options import ConfigFile, Kafka
lazy from streamgauge_services.config.load import load
lazy from streamgauge_services.ingest.preflight import check_streams
lazy from streamgauge_services.runtime.log_factory import run_preflight
lazy from streamgauge_services.workers import SERVICES


def check(
    kafka: Kafka = None,
    prefix: Annotated[
        str | None, Option(metavar="NAME", help="Topic name prefix. Default: streamgauge.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Test the connection, topics, permissions and a monitor's field paths."""
    configuration = load(config, overrides={"kafka": kafka, "prefix": prefix})
    results = run_preflight(configuration.log, SERVICES)
    if configuration.outside:
        results = chain(results, check_streams(configuration.outside, configuration.rules))
    all_passed = True
    for subject, passed, text in results:
        for line in text.splitlines():
            print(f"{'ok ' if passed else 'FIX'}  {subject}: {line}", flush=True)
        all_passed &= passed
    raise Exit(0 if all_passed else 1)
