"""The `streamgauge` command. Heavy imports are lazy, to keep start-up short."""

import gc
import logging
import os
import signal
import sys
from typing import Annotated
lazy from importlib.metadata import version

import typer

from streamgauge.errors import StreamgaugeError
from streamgauge_services.cli import (
    catalog,
    check,
    evaluate,
    generate,
    replay,
    reproduce,
    run,
    services,
    tail,
)
from streamgauge_services.cli.view.text import EscapingFormatter, escape_lines

app = typer.Typer(
    help="Evaluate classifiers live on imbalanced, drifting data streams. Start with 'streamgauge demo'.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (run.demo, run.run, evaluate.evaluate, generate.generate, replay.replay, services.monitor):
    app.command()(command)
app.command("list")(catalog.list_components)
app.add_typer(reproduce.app, name="reproduce")
for command in (
    catalog.conform,
    services.generator,
    services.classifier,
    services.metrics,
    tail.tail,
    check.check,
):
    app.command()(command)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(version("streamgauge"))
        raise typer.Exit


@app.callback()
def _declare_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # The matrices here are small, and idle BLAS threads would spin on the cores that kernels need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and batches of JSON make many objects and few cycles; the default collects far too often.
    gc.set_threshold(200_000)
    # Once it has freed a block this large, glibc reuses memory, rather than map fresh pages for every batch.
    bytes(30 << 20)
    sys.path.append("")  # last, so that a plug-in in the working directory is found but shadows nothing
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if logging.lastResort:  # it prints the warnings of commands that configure no logging
        logging.lastResort.setFormatter(EscapingFormatter())
    try:
        app()
    except StreamgaugeError as error:
        sys.exit(escape_lines(f"Error: {error}"))
    except OSError as error:
        prefix = "" if error.filename is None else f"{error.filename}: "
        sys.exit(escape_lines(f"Error: {prefix}{error.strerror or error}"))
    finally:
        gc.freeze()  # skips the garbage collection at exit
