"""Cuts blocks of predictions so that each chunk, and its profile, fits in one Kafka record."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from streamgauge.evaluation.records import Evaluated, Scored, Scores
from streamgauge.limits import MAX_ID
from streamgauge.schema.blocks import BLOCK_VALUES

RECORD_BYTES = 800_000


def split_predictions[T: (Scored, Evaluated)](block: T, feature_count: int) -> Iterator[tuple[slice, T]]:
    attributes = block.attributes if isinstance(block, Evaluated) else {}
    text_count = (block.ids is not None) + sum(column.type == pa.string() for column in attributes.values())
    score_bytes = sum(8 * scores.probabilities.shape[1] + 2 for scores in block.models.values())
    row_bytes = 24 + 8 * len(attributes) + text_count * (MAX_ID + 4) + score_bytes
    step = max(1, min(RECORD_BYTES // row_bytes, BLOCK_VALUES // (feature_count + 1)))
    if len(block.seq) <= step:
        yield slice(None), block
        return
    for start in range(0, len(block.seq), step):
        rows = slice(start, start + step)
        yield rows, slice_block(block, rows)


def slice_block[T: (Scored, Evaluated)](block: T, rows: slice) -> T:
    columns: dict[str, Any] = {
        name: column[rows]
        for name, column in vars(block).items()
        if name not in ("models", "attributes") and column is not None
    }
    if isinstance(block, Evaluated):
        columns["attributes"] = {key: column[rows] for key, column in block.attributes.items()}
    models = {name: Scores(s.probabilities[rows], s.predicted[rows]) for name, s in block.models.items()}
    return type(block)(**columns, models=models)
