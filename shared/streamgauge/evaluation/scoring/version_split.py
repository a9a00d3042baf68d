"""Turns the label join's output into the blocks of the evaluated models: one model for each version."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import pyarrow as pa

from streamgauge.evaluation.model_names import VERSION_SEPARATOR
from streamgauge.evaluation.records import DataAlert, Evaluated, Scores, Start
from streamgauge.evaluation.scoring.chunking import slice_block, split_predictions
from streamgauge.evaluation.scoring.model_set import ModelSet
from streamgauge.evaluation.scoring.versions import (
    MAX_VERSIONS,
    MISSING_VERSION,
    OVERFLOW_VERSION,
    VersionTracker,
)
from streamgauge.evaluation.windowing.results import format_timestamp
from streamgauge.schema.attributes import VERSION_PREFIX, get_version_key


def split_versions(
    block: Evaluated, models: ModelSet, create_start: Callable[[], Start]
) -> Iterator[Evaluated | Start | DataAlert]:
    """`block` has the keys of `ModelSet.run`. A `Start` precedes each row at which the versions change."""
    scores, trackers, versions = models.rename_scores(block.models), {}, {}
    for name, model in models.external_models.items():
        scores[name] = model.reclassify_scores(scores[name], block.seq)
        if column := model.config.version_column:
            values = block.attributes.get(get_version_key(column), pa.nulls(len(block.seq), pa.string()))
            trackers[name], versions[name] = model.versions, values.fill_null(MISSING_VERSION)
    attributes = {
        key: column for key, column in block.attributes.items() if not key.startswith(VERSION_PREFIX)
    }
    block = replace(block, models=scores, attributes=attributes)
    if not trackers:
        yield block
        return
    start = 0
    while start < len(block.seq):
        previous_names, alerts = list(models.start_seqs), []
        for name, tracker in trackers.items():
            was_overflowing = tracker.is_overflowing
            tracker.update_versions(versions[name][start].as_py())
            if tracker.is_overflowing and not was_overflowing:
                alerts.append(_create_overflow_alert(name, block, start))
        if list(models.start_seqs) != previous_names:
            yield create_start()
        yield from alerts
        row_count = min(
            tracker.count_stable_rows(versions[name][start:]) for name, tracker in trackers.items()
        )
        rows = slice(start, start + row_count)
        chunk = _expand_models(slice_block(block, rows), trackers, {k: v[rows] for k, v in versions.items()})
        yield from (part for _, part in split_predictions(chunk, 0))
        start = rows.stop


def _expand_models(
    block: Evaluated, trackers: dict[str, VersionTracker], versions: dict[str, pa.Array]
) -> Evaluated:
    models: dict[str, Scores] = {}
    for name, scores in block.models.items():
        if name in trackers:
            for version, version_scores in trackers[name].split_scores(versions[name], scores).items():
                models[name + VERSION_SEPARATOR + version] = version_scores
        else:
            models[name] = scores
    return replace(block, models=models)


def _create_overflow_alert(name: str, block: Evaluated, row: int) -> DataAlert:
    return DataAlert(
        detector="version-limit",
        seq=block.seq.item(row),
        time=None if block.times is None else format_timestamp(block.times[row].value),
        message=(
            f"the version_column of '{name}' has more than {MAX_VERSIONS} values in use: events with further "
            f"values are counted as unscored, under '{name}{VERSION_SEPARATOR}{OVERFLOW_VERSION}'"
        ),
        details={"model": name},
    )
