"""The options that several commands share."""

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from streamgauge.evaluation.settings import Settings

Sources = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE",
        help="A file, - for standard input, or a spec such as 'sea:minority=0.05,drifts=[5000]'.",
    ),
]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The label's name or number. Default: the last.")]
Positive = Annotated[
    str | None, Option(metavar="VALUE", help="The positive class. Default: 1, true or yes, else the rarest.")
]
Negative = Annotated[
    str | None, Option(metavar="VALUE", help="The negative class; every other label counts as positive.")
]
Classes = Annotated[
    list[str] | None,
    Option("--class", metavar="VALUE", help="Declare a class; repeat it for each. Default: inferred."),
]
MissingLabel = Annotated[
    list[str] | None, Option(metavar="VALUE", help="A label that means 'not known yet'; may be repeated.")
]
Encoding = Annotated[str, Option(metavar="NAME", help="The text encoding of the file.")]
Shuffle = Annotated[bool, Option("--shuffle", help="Read the file's rows in a seeded random order.")]
KeepOrder = Annotated[bool, Option("--keep-order", help="Read the rows as they stand, even if sorted.")]
Time = Annotated[str | None, Option(metavar="COLUMN", help="The column of event times.")]
Drop = Annotated[list[str] | None, Option(metavar="COLUMN", help="A column to leave out; may be repeated.")]
Categorical = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="A column whose numbers are category codes; may be repeated."),
]
Events = Annotated[
    int | None, Option(min=1, metavar="N", help="Stop after N events. Default: all, or 100,000 if endless.")
]
Seed = Annotated[int, Option(metavar="N", help="Seeds the generators and the learners.")]
Rate = Annotated[float | None, Option(metavar="N", help="Replay at N events a second.")]
Speed = Annotated[float | None, Option(metavar="X", help="Replay X times faster than --time passed.")]
Loop = Annotated[bool, Option("--loop", help="Start a source again when it ends.")]
ConfigFile = Annotated[
    Path | None,
    Option(
        "--config",
        metavar="FILE",
        envvar="STREAMGAUGE_CONFIG",
        help="YAML; STREAMGAUGE_* variables override it.",
    ),
]
Kafka = Annotated[str | None, Option(metavar="HOST:PORT", help="The Kafka cluster.")]


@dataclass(frozen=True, kw_only=True)
class EvaluationOptions:
    """The options that `run` and `evaluate` share."""

    model: Annotated[
        list[str] | None,
        Option(
            "--model", "-m", metavar="SPEC", help="Such as oob:members=15; may be repeated. Default: auto."
        ),
    ] = None
    label: Label = None
    positive: Positive = None
    negative: Negative = None
    classes: Classes = None
    missing_label: MissingLabel = None
    drop: Drop = None
    categorical: Categorical = None
    time: Time = None
    encoding: Encoding = "utf-8"
    shuffle: Shuffle = False
    keep_order: KeepOrder = False
    events: Events = None
    window: Annotated[
        int | None, Option(metavar="N", help="Events in a window. Default: 1,000, more if a class is rare.")
    ] = None
    detector: Annotated[
        list[str] | None,
        Option(metavar="SPEC", help="Such as adwin, or none; may be repeated. Default: auc-drop."),
    ] = None
    seed: Seed = Settings.seed
    label_delay: Annotated[
        str, Option(metavar="N", help="Withhold each label for N events, or for a duration such as 6h.")
    ] = "0"
    wait: Annotated[
        str, Option(metavar="N", help="How long an event with no label waits for one: events, or a duration.")
    ] = str(Settings.wait)
    assume_negative: Annotated[
        str | None, Option(metavar="VALUE", help="The label of an event that gets none within the wait.")
    ] = None
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Also measure each segment of this column; may be repeated."),
    ] = None
    weight: Annotated[
        str | None, Option(metavar="COLUMN", help="Sample weights for the metrics; not used as a feature.")
    ] = None
    amount: Annotated[
        str | None, Option(metavar="COLUMN", help="Also measure the share of the positives' amount flagged.")
    ] = None
    fpr: Annotated[float, Option(metavar="RATE", help="The false positive rate of recall_at_fpr.")] = (
        Settings.fpr
    )
    top_fraction: Annotated[
        float, Option(metavar="SHARE", help="The share of the highest scores in precision_at_top.")
    ] = Settings.top_fraction
    champion: Annotated[
        str | None,
        Option(metavar="SPEC", help="The model that the others are compared with. Default: the first."),
    ] = None
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a self-contained report.")] = None
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Write every prediction, as .csv or .parquet.")
    ] = None
    json: Annotated[bool, Option("--json", help="Print one line of JSON for each source, and no more.")] = (
        False
    )

    def get_file_options(self) -> dict[str, Any]:
        """The keys that `SourceOptions` and `ReplayConfig` share."""
        return {key: getattr(self, key) for key in ("label", "time", "encoding", "shuffle", "keep_order")}

    def create_settings(self) -> Settings:
        detectors = self.detector or Settings.detectors
        return Settings(
            models=tuple(self.model or Settings.models),
            seed=self.seed,
            features=dict.fromkeys(self.categorical or (), "categorical"),
            classes=tuple(self.classes or ()),
            positive=self.positive,
            negative=self.negative,
            missing_label=tuple(self.missing_label or ()),
            drop=tuple(self.drop or ()),
            wait=self.wait,
            assume_negative=self.assume_negative,
            label_delay=self.label_delay,
            window=self.window,
            detectors=tuple(spec for spec in detectors if spec != "none"),
            champion=self.champion,
            by=tuple(self.by or ()),
            weight=self.weight,
            amount=self.amount,
            fpr=self.fpr,
            top_fraction=self.top_fraction,
        )


def with_evaluation_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `EvaluationOptions` in place of the command's parameter `options`."""
    shared_parameters = inspect.signature(EvaluationOptions).parameters
    first, *own_parameters = (
        p for p in inspect.signature(command).parameters.values() if p.name != "options"
    )
    parameters = [
        first,
        *shared_parameters.values(),
        *(p.replace(kind=p.KEYWORD_ONLY) for p in own_parameters),
    ]

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        options = EvaluationOptions(
            **{field.name: arguments.pop(field.name) for field in dataclasses.fields(EvaluationOptions)}
        )
        command(options=options, **arguments)

    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command
