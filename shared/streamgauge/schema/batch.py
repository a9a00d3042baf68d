"""Encoded messages, ready to be scored."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from streamgauge.arrays import Bools, Floats, Ints
from streamgauge.schema.attributes import Attributes
from streamgauge.schema.blocks import Feature

NO_LABEL = -1


@dataclass(frozen=True, kw_only=True)
class EncodedBatch:
    """Events and late labels in log order, all under the same classes and features."""

    classes: tuple[str, ...]
    features: tuple[Feature, ...]
    X: Floats
    labels: Ints
    is_event: Bools
    # By column: a score for each row, or a row of scores by class code. NaN where there is none.
    external_scores: dict[str, Floats] = field(default_factory=dict)
    class_columns: frozenset[str] = frozenset()  # those of `external_scores` that held class names
    ids: pa.Array | None = None
    times: pa.Array | None = None
    clock: Ints | None = None  # the watermark at each row; None if it follows `times`
    attributes: Attributes = field(default_factory=dict)

    @classmethod
    def create_empty(cls, classes: tuple[str, ...], features: tuple[Feature, ...]) -> EncodedBatch:
        X, labels, is_event = np.zeros((0, len(features))), np.zeros(0, np.int64), np.zeros(0, np.bool_)
        return cls(classes=classes, features=features, X=X, labels=labels, is_event=is_event)

    def __len__(self) -> int:
        return len(self.labels)

    def take_rows(self, rows: Ints) -> EncodedBatch:
        ids, times = (None if column is None else column.take(rows) for column in (self.ids, self.times))
        return replace(
            self,
            X=self.X[rows],
            labels=self.labels[rows],
            is_event=self.is_event[rows],
            external_scores={name: scores[rows] for name, scores in self.external_scores.items()},
            ids=ids,
            times=times,
            clock=None if self.clock is None else self.clock[rows],
            attributes={key: column.take(rows) for key, column in self.attributes.items()},
        )
