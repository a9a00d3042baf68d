"""Relates the columns that a stream's settings read to the paths that its scores section maps."""

from collections.abc import Collection, Iterable, Iterator

from streamgauge.evaluation.scoring import models
from streamgauge.evaluation.settings import Settings
from streamgauge_services.config.ingest import IngestConfig, ScoresTopic


def get_required_columns(settings: Settings) -> dict[str, str]:
    """The setting that reads each column, by column name."""
    columns = dict.fromkeys(settings.by, "by")
    for key, name in (("weight", settings.weight), ("amount", settings.amount)):
        if name:
            columns[name] = key
    model_columns = (*models.get_score_columns(settings.models), *models.get_version_columns(settings.models))
    return columns | dict.fromkeys(model_columns, "models")


def describe_unmapped_columns(
    scores: ScoresTopic, settings: Settings, sampled_names: Collection[str] | None = None
) -> Iterator[str]:
    """If `features` is the path of an object, only `sampled_names` can show that a column is not in it."""
    feature_names = sampled_names if isinstance(scores.features, str) else scores.features
    if feature_names is None:
        return
    mapped_names = _normalize_names([*scores.columns, *feature_names])
    for name, key in get_required_columns(settings).items():
        if not _normalize_names([name]) <= mapped_names:
            yield f"'{key}' reads the column '{name}', which is not mapped; add it to scores.columns"


def select_exact_fields(config: IngestConfig, settings: Settings) -> frozenset[str]:
    """The case-folded names of the fields whose 32-bit floats are compared or shown, not only learnt."""
    scores = config.scores
    paths = [*scores.columns.values(), *scores.where, *config.labels.paths]
    required_features = _normalize_names(get_required_columns(settings)) - _normalize_names(scores.columns)
    if not isinstance(scores.features, str):
        paths += [
            path for name, path in scores.features.items() if _normalize_names([name]) <= required_features
        ]
    elif required_features:
        paths += [scores.features, *required_features]
    return _normalize_names(step for path in paths for step in path.split("."))


def _normalize_names(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name.strip().casefold() for name in names)
