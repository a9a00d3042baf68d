"""Opens a source in the way that the settings of its evaluation need."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

from streamgauge import streams
from streamgauge.errors import SpecError, suggest_name
from streamgauge.evaluation.scoring.models import get_score_columns
from streamgauge.evaluation.settings import Settings, parse_duration
from streamgauge.limits import MAX_TEXT
from streamgauge.schema.attributes import AMOUNT
from streamgauge.streams.source import Source, SourceOptions


def open_source(source: str, settings: Settings, options: SourceOptions | None = None) -> Source:
    """`options` gives what the settings do not: the label and time columns, the encoding and the order."""
    options = options or SourceOptions()
    if parse_duration(settings.label_delay, "label_delay").is_timed and not options.time:
        raise SpecError("a label delay that is a duration needs a time column: add --time COLUMN")
    attribute_columns = {name.casefold(): name for name in settings.attribute_columns.values()}
    excluded = {name.casefold(): name for name in settings.excluded_columns}
    extra_columns = (
        *get_score_columns(settings.models),
        *(name for key, name in attribute_columns.items() if key in excluded),
    )
    options = dataclasses.replace(
        options,
        positive=settings.positive,
        negative=settings.negative,
        assume_negative=settings.assume_negative,
        classes=settings.classes,
        missing_label=settings.missing_label,
        requires_positive=True,
        drop=tuple(name for name in settings.drop if name.casefold() not in attribute_columns),
        categorical=(
            *(name for name, kind in settings.features.items() if kind == "categorical"),
            *settings.version_columns,  # as numbers, 1.1 and 1.10 would be one version
        ),
        columns=extra_columns,
        scores=get_score_columns(settings.models),
        versions=settings.version_columns,
        seed=settings.seed,
    )
    opened = streams.open(source, options)
    names = [*extra_columns, *(feature.name for feature in opened.info.features)]
    for key, name in settings.attribute_columns.items():
        if name.casefold() not in map(str.casefold, names):
            purpose = "to use as the amount" if key == AMOUNT else "to segment by"
            raise SpecError(
                f"there is no feature '{name}' {purpose}: {suggest_name(name.casefold(), names)}\n"
                "To use a column that is not a feature, --drop it as well."
            )
    return opened


def disambiguate_names(sources: Sequence[Source], paths: Sequence[str]) -> None:
    """Name files that share a stem by their paths."""
    names = Counter(source.info.name for source in sources)
    for source, path in zip(sources, paths, strict=True):
        if names[source.info.name] > 1:
            source.info = dataclasses.replace(source.info, name=path[-MAX_TEXT:])
