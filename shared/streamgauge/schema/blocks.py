"""The Arrow layout of a block of events."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

BLOCK_VALUES = 1 << 18
TIME = pa.timestamp("us", "UTC")
NO_TIME = np.iinfo(np.int64).min


class Feature(NamedTuple):
    name: str
    categorical: bool = False


def format_time(microseconds: int) -> str | None:
    return None if microseconds == NO_TIME else f"{np.datetime64(microseconds, 'us')}Z"


def create_event_block(
    features: Mapping[str, pa.Array],
    labels: pa.Array,
    *,
    ids: pa.Array | None = None,
    times: pa.Array | None = None,
    columns: Mapping[str, pa.Array] | None = None,
    label_only: pa.Array | None = None,
) -> pa.RecordBatch:
    """Many events in the shape of one JSON event.

    A numeric feature is float64. Categorical features, labels and ids are strings, plain or in a
    dictionary. Null is missing. Times have the type `TIME`. Where `label_only` is true the features are
    null as a whole: that row is the late label of the event with its id.
    """
    columns_by_name = {
        "features": _create_struct(features, len(labels), label_only),
        "label": labels,
        "id": ids,
        "time": times,
        "columns": _create_struct(columns, len(labels), None) if columns else None,
    }
    return pa.record_batch({name: column for name, column in columns_by_name.items() if column is not None})


def _create_struct(fields: Mapping[str, pa.Array], row_count: int, is_null: pa.Array | None) -> pa.Array:
    if fields:
        return pa.StructArray.from_arrays(list(fields.values()), names=list(fields), mask=is_null)
    mask = pa.repeat(False, row_count) if is_null is None else is_null
    return pa.array([{}]).take(
        pa.array(np.zeros(row_count, np.int8), mask=mask.to_numpy(zero_copy_only=False))
    )
