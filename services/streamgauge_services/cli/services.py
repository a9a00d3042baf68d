"""`streamgauge generator`, `classifier`, `metrics` and `monitor`: the container entry points."""

from typing import Annotated

from typer import Option

from streamgauge_services.cli.options import ConfigFile
lazy from streamgauge_services.config.load import load
lazy from streamgauge_services.workers import run_service


def generator(
    config: ConfigFile = None,
    keep_alive: Annotated[bool, Option("--keep-alive", help="Stay up after the sources end.")] = False,
) -> None:
    """Service: replay the configured sources into the events topic."""
    run_service("generator", load(config), keep_alive)


def classifier(config: ConfigFile = None) -> None:
    """Service: test, then train, every model on every stream."""
    run_service("classifier", load(config))


def metrics(config: ConfigFile = None) -> None:
    """Service: measure predictions and raise alerts."""
    run_service("metrics", load(config))


def monitor(config: ConfigFile = None) -> None:
    """Watch a served model, from its scores and labels topics."""
    run_service("monitor", load(config))
