"""The stored form of the input that is queued while the label join releases many events in chunks."""

import numpy as np
import pyarrow as pa

from streamgauge.schema import ipc
from streamgauge.schema.batch import EncodedBatch
from streamgauge.schema.blocks import Feature
from streamgauge.schema.messages import Notice
from streamgauge.serialization import State

type BacklogItem = EncodedBatch | Notice


def encode_item(item: BacklogItem) -> State:
    if isinstance(item, Notice):
        return {"notice": [item.detector, item.message, item.details, item.kind]}
    return {
        "classes": item.classes,
        "features": [[feature.name, feature.categorical] for feature in item.features],
        "X": item.X,
        "labels": item.labels,
        "is_event": item.is_event,
        "external_scores": item.external_scores,
        "class_columns": sorted(item.class_columns),
        "ids": _encode_array(item.ids),
        "times": _encode_array(item.times),
        "clock": item.clock,
        "attributes": {key: _encode_array(column) for key, column in item.attributes.items()},
    }


def decode_item(state: State) -> BacklogItem:
    if "notice" in state:
        return Notice(*state["notice"])
    return EncodedBatch(
        classes=tuple(state["classes"]),
        features=tuple(Feature(*feature) for feature in state["features"]),
        X=state["X"],
        labels=state["labels"],
        is_event=state["is_event"],
        external_scores=state["external_scores"],
        class_columns=frozenset(state["class_columns"]),
        ids=_decode_array(state["ids"]),
        times=_decode_array(state["times"]),
        clock=state["clock"],
        attributes={key: _decode_array(data) for key, data in state["attributes"].items()},
    )


def _encode_array(array: pa.Array | None) -> np.ndarray | None:
    return None if array is None else np.frombuffer(ipc.to_bytes(pa.record_batch({"": array})), np.uint8)


def _decode_array(data: np.ndarray | None) -> pa.Array | None:
    return None if data is None else pa.ipc.open_stream(data.tobytes()).read_next_batch().column(0)
