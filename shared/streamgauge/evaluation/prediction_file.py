"""Writes every evaluated prediction: a row for each event and model, in the order of evaluation."""

from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from streamgauge.evaluation.records import Evaluated
from streamgauge.schema.attributes import AMOUNT, WEIGHT, get_numeric_attributes
from streamgauge.streams.files.writer import open_writer
from streamgauge.streams.source import StreamInfo


class PredictionFile:
    """With several streams there is a `stream` column, and with over two classes a score for each."""

    def __init__(self, path: Path, infos: Sequence[StreamInfo], attribute_keys: Container[str] = ()) -> None:
        text, number = pa.string(), pa.float64()
        columns = {"stream": text} if len(infos) > 1 else {}
        columns |= {"seq": pa.int64(), "model": text, "label": text, "score": number, "predicted": text}
        columns |= {
            f"score_{name}": number for info in infos if len(info.classes) > 2 for name in info.classes
        }
        columns |= {key: number for key in (WEIGHT, AMOUNT) if key in attribute_keys}
        self.schema = pa.schema(columns)
        self.writer = open_writer(path, self.schema)

    def __enter__(self) -> Self:
        self._write_batch = self.writer.__enter__()
        return self

    def __exit__(self, *exception_info: Any) -> None:
        self.writer.__exit__(*exception_info)

    def observe(self, info: StreamInfo, item: object) -> None:
        if not isinstance(item, Evaluated) or not item.models:
            return
        predicted = np.stack([scores.predicted for scores in item.models.values()], axis=1)
        event_indexes, model_indexes = np.nonzero(predicted >= 0)
        scores = np.stack([scores.probabilities for scores in item.models.values()], axis=1)[
            event_indexes, model_indexes
        ]
        classes = pa.array(info.classes)
        columns = {
            "stream": pa.repeat(info.name, len(event_indexes)),
            "seq": item.seq[event_indexes],
            "model": pa.array(list(item.models)).take(model_indexes),
            "label": classes.take(item.labels[event_indexes]),
            "score": scores[:, 1],
            "predicted": classes.take(predicted[event_indexes, model_indexes]),
            **{f"score_{name}": scores[:, code] for code, name in enumerate(info.classes)},
        }
        numbers = {WEIGHT: np.ones(len(item.seq))} | get_numeric_attributes(item.attributes)
        for key in numbers.keys() & self.schema.names:
            columns[key] = pa.array(numbers[key][event_indexes], from_pandas=True)
        arrays = [columns.get(field.name, pa.nulls(len(event_indexes), field.type)) for field in self.schema]
        self._write_batch(pa.record_batch(arrays, schema=self.schema))
