"""The predictions topic: blocks of scores in Arrow, and JSON for the records around them."""

from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from streamgauge import serialization
from streamgauge.errors import InputError
from streamgauge.evaluation.records import (
    DataAlert,
    End,
    Evaluated,
    ModelDisabled,
    PredictionRecord,
    Scored,
    Scores,
    Start,
)
from streamgauge.profiling.profile import Profile
from streamgauge.schema import ipc
from streamgauge.schema.attributes import is_attribute_key
from streamgauge_services.messages.headers import ARRAYS, ARROW, JSON, create_headers, get_kind
from streamgauge_services.runtime.processor import OutputRecord
from streamgauge_services.runtime.records import ConsumerRecord

_JSON_KINDS = {Start: "start", ModelDisabled: "set-aside", DataAlert: "data-alert", End: "end"}
_ADAPTERS: dict[str, TypeAdapter[Any]] = {kind: TypeAdapter(record) for record, kind in _JSON_KINDS.items()}
_OPTIONAL = {"ids": "id", "times": "time"}
_SCORES, _PREDICTED = "scores:", "predicted:"


def encode(stream: str, record: PredictionRecord) -> OutputRecord:
    if isinstance(record, Scored | Evaluated):
        kind = "scored" if isinstance(record, Scored) else "evaluated"
        return OutputRecord(
            "predictions", stream, ipc.to_bytes(_encode_block(record)), create_headers(kind, ARROW)
        )
    if isinstance(record, Profile):
        return OutputRecord(
            "predictions", stream, serialization.to_bytes(record.arrays), create_headers("profile", ARRAYS)
        )
    kind = _JSON_KINDS[type(record)]
    return OutputRecord("predictions", stream, _ADAPTERS[kind].dump_json(record), create_headers(kind, JSON))


def decode(record: ConsumerRecord) -> tuple[str, PredictionRecord]:
    kind, value = get_kind(record.headers), record.value or b""
    try:
        stream = (record.key or b"").decode()
        if kind in ("scored", "evaluated"):
            return stream, _decode_block(ipc.from_bytes(value), evaluated=kind == "evaluated")
        if kind == "profile":
            return stream, Profile(arrays=serialization.from_bytes(value))
        return stream, _ADAPTERS[kind or ""].validate_json(value)
    except (KeyError, ValueError, TypeError, AttributeError, EOFError, pa.ArrowException) as error:
        raise InputError(f"not a classifier's record of kind {kind!r:.40}: {error!s:.200}") from None


def _encode_block(record: Scored | Evaluated) -> pa.RecordBatch:
    columns = {"seq": pa.array(record.seq)}
    if isinstance(record, Evaluated):
        columns["label"] = pa.array(record.labels.astype(np.int16))
        columns |= record.attributes
    for field, name in _OPTIONAL.items():
        if (column := getattr(record, field, None)) is not None:
            columns[name] = column
    for model, (probabilities, predicted) in record.models.items():
        flat = pa.array(probabilities.ravel())
        columns[_SCORES + model] = pa.FixedSizeListArray.from_arrays(flat, probabilities.shape[1])
        columns[_PREDICTED + model] = pa.array(predicted.astype(np.int16))
    return pa.record_batch(columns)


def _decode_block(block: pa.RecordBatch, evaluated: bool) -> Scored | Evaluated:
    names = block.schema.names
    models = {
        name.removeprefix(_SCORES): Scores(
            block[name].flatten().to_numpy().astype(np.float64).reshape(len(block), -1),
            block[_PREDICTED + name.removeprefix(_SCORES)].to_numpy().astype(np.int64),
        )
        for name in names
        if name.startswith(_SCORES)
    }
    optional_columns = {field: block[name] for field, name in _OPTIONAL.items() if name in names}
    seq = block["seq"].to_numpy().astype(np.int64)
    if evaluated:
        labels = block["label"].to_numpy().astype(np.int64)
        attributes = {name: block[name] for name in names if is_attribute_key(name)}
        return Evaluated(seq=seq, labels=labels, models=models, attributes=attributes, **optional_columns)
    return Scored(seq=seq, models=models, **optional_columns)
