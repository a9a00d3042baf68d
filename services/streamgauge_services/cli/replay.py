"""`streamgauge replay`."""

from typing import Annotated

from typer import Argument, Option

from streamgauge_services.cli import options as shared
lazy from streamgauge_services.cli.outputs import print_stderr
lazy from streamgauge_services.cli.view.source_summary import describe_source
lazy from streamgauge_services.config.load import load
lazy from streamgauge_services.config.sources import ReplayConfig
lazy from streamgauge_services.config.validation import validate_model
lazy from streamgauge_services.generator.replay import open_replay
lazy from streamgauge_services.workers import replay_source


def replay(
    source: Annotated[str, Argument(metavar="SOURCE", help="A file or a spec.")],
    name: Annotated[
        str | None, Option(metavar="NAME", help="The stream's name. Default: the file's.")
    ] = None,
    label: shared.Label = None,
    positive: shared.Positive = None,
    negative: shared.Negative = None,
    classes: shared.Classes = None,
    missing_label: shared.MissingLabel = None,
    drop: shared.Drop = None,
    categorical: shared.Categorical = None,
    time: shared.Time = None,
    encoding: shared.Encoding = "utf-8",
    shuffle: shared.Shuffle = False,
    keep_order: shared.KeepOrder = False,
    events: Annotated[int | None, Option(min=1, metavar="N", help="Stop after N events.")] = None,
    rate: shared.Rate = None,
    speed: shared.Speed = None,
    loop: shared.Loop = False,
    kafka: shared.Kafka = None,
    config: shared.ConfigFile = None,
) -> None:
    """Send one more stream to services that are already running.

    If it is stopped, the same command continues from there.
    """
    overrides: dict[str, object] = {
        "kafka": kafka,
        "positive": positive,
        "negative": negative,
        "classes": classes,
        "drop": drop,
    }
    overrides |= {"missing_label": missing_label, "features": dict.fromkeys(categorical or (), "categorical")}
    loaded = load(config, overrides={key: value or None for key, value in overrides.items()})
    values = {"source": source, "name": name, "label": label, "time": time, "encoding": encoding}
    order = {"shuffle": shuffle, "keep_order": keep_order}
    pacing = {"events": events, "rate": rate, "speed": speed, "loop": loop}
    opened = open_replay(validate_model(ReplayConfig, values | order | pacing), loaded.rules)
    print_stderr(describe_source(opened.source))
    event_count = replay_source(opened, loaded)
    print_stderr(
        f"All {event_count:,} events of '{opened.name}' are in the log. "
        "To send them again, give another --name."
    )
