"""`streamgauge generate`."""

from pathlib import Path
from typing import Annotated

import typer

from streamgauge_services.cli.options import (
    Categorical,
    Classes,
    Drop,
    Encoding,
    Events,
    Label,
    MissingLabel,
    Positive,
    Seed,
)


def generate(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A spec, or a file to convert.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .csv, .arff, .parquet or .jsonl file.")
    ],
    events: Events = None,
    seed: Seed = 1,
    label: Label = None,
    positive: Positive = None,
    classes: Classes = None,
    missing_label: MissingLabel = None,
    drop: Drop = None,
    categorical: Categorical = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Write a stream to a file: the features, then `label`."""
    from streamgauge import streams
    from streamgauge.streams.files.writer import write_file
    from streamgauge.streams.wrappers import limit_source
    from streamgauge_services.cli.outputs import print_stderr
    from streamgauge_services.cli.view.source_summary import describe_source
    from streamgauge_services.compile_notice import announce_compiling

    announce_compiling(print_stderr)
    options = streams.SourceOptions(
        label=label,
        positive=positive,
        classes=tuple(classes or ()),
        missing_label=tuple(missing_label or ()),
        drop=tuple(drop or ()),
        categorical=tuple(categorical or ()),
        encoding=encoding,
        seed=seed,
        keep_order=True,
    )
    stream = limit_source(streams.open(source, options), events)
    print_stderr(describe_source(stream))
    print_stderr(f"Wrote {write_file(stream.info, stream, output):,} events to {output}")
