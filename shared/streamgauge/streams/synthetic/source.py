"""A generator as a source of events: Arrow blocks for the pipeline, or plain arrays for NumPy users."""

from functools import cache

import numpy as np
import pyarrow as pa

from streamgauge.arrays import Floats, Ints
from streamgauge.errors import InputError, suggest_name
from streamgauge.feature_matrix import mark_categorical
from streamgauge.schema.blocks import Feature, create_event_block
from streamgauge.schema.classes import order_classes
from streamgauge.serialization import State
from streamgauge.streams.source import Source, SourceOptions, StreamInfo
from streamgauge.streams.synthetic.generator import EventGenerator

_CHUNK_SIZE = 8192  # keeps a generator's working arrays in the CPU cache


class SyntheticSource(Source):
    def __init__(
        self, name: str, generator: EventGenerator, length: int | None, options: SourceOptions
    ) -> None:
        names = [column.name for column in generator.columns]
        if options.time is not None:
            raise InputError(f"'{name}' is generated, so it has no time column '{options.time}'")
        if options.label is not None and options.label.casefold() not in ("label", str(len(names) + 1)):
            raise InputError(f"'{name}' is generated, so its label is 'label', not '{options.label}'")
        numeric = {column.name.casefold() for column in generator.columns if not column.categories}
        if numeric_requests := [column for column in options.categorical if column.casefold() in numeric]:
            raise InputError(f"'{name}' is generated, so '{numeric_requests[0]}' cannot be made categorical")
        dropped = sorted({_find_column(column, names) for column in options.drop})
        self._extra_indices = {column: _find_column(column, names) for column in options.columns}
        excluded = {*dropped, *self._extra_indices.values()}
        self._feature_indices = {name: index for index, name in enumerate(names) if index not in excluded}
        if not self._feature_indices and not self._extra_indices:
            raise InputError(f"every feature of '{name}' is dropped")
        self._class_names = [str(number) for number in range(generator.classes)]
        classes = order_classes(dict.fromkeys(self._class_names, 1), options.positive)
        self._codes = np.array([classes.index(name) for name in self._class_names])
        self._generator = generator
        self._position = 0
        columns = [generator.columns[index] for index in self._feature_indices.values()]
        self._categorical = [index for index, column in enumerate(columns) if column.categories]
        self.info = StreamInfo(
            name=name,
            features=tuple(Feature(column.name, bool(column.categories)) for column in columns),
            classes=classes,
            length=length,
            drifts=tuple(drift for drift in generator.drifts if length is None or drift.start < length),
            drift_period=generator.drift_period,
            left_out=tuple((names[index], "dropped") for index in dropped),
        )

    def draw(self, count: int) -> tuple[Floats, Ints]:
        """Return the next events as features `X` and labels `y`. Categories and classes are codes.

        Parameters
        ----------
        count
            The number of events. Fewer are returned at the end of a finite stream.

        Examples
        --------
        >>> from streamgauge.streams.synthetic import open_spec
        >>> X, y = open_spec("stagger").draw(100)
        >>> X.shape, X.categorical
        ((100, 3), (0, 1, 2))
        """
        X, y = self._generate_arrays(count)
        if len(self._feature_indices) < X.shape[1]:
            X = X.take(list(self._feature_indices.values()), axis=1)
        return mark_categorical(X, self._categorical), self._codes.take(y)

    def read(self, limit: int) -> pa.RecordBatch | None:
        X, y = self._generate_arrays(limit)
        if not len(y):
            return None
        columns = self._generator.columns
        features, extras = (
            {name: _to_arrow(X[:, index], columns[index].categories) for name, index in indices.items()}
            for indices in (self._feature_indices, self._extra_indices)
        )
        return create_event_block(features, _to_arrow(y, tuple(self._class_names)), columns=extras)

    def _generate_arrays(self, count: int) -> tuple[Floats, Ints]:
        if count < 0:
            raise InputError(f"count must be at least 0, but got {count}")
        if self.info.length is not None:
            count = min(count, self.info.length - self._position)
        X, y = np.empty((count, len(self._generator.columns))), np.empty(count, np.int64)
        for start in range(0, count, _CHUNK_SIZE):
            stop = min(start + _CHUNK_SIZE, count)
            positions = np.arange(self._position + start, self._position + stop)
            self._generator.generate_events(positions, X[start:stop], y[start:stop])
        self._position += count
        return X, y

    def snapshot(self) -> State:
        return {"position": self._position, "generator": self._generator.snapshot()}

    def restore(self, state: State) -> None:
        self._position = state["position"]
        self._generator.restore(state["generator"])


def _find_column(column: str, names: list[str]) -> int:
    if column.casefold() in names:
        return names.index(column.casefold())
    if column.isdecimal() and 1 <= int(column) <= len(names):
        return int(column) - 1
    raise InputError(f"the stream has no feature '{column}': {suggest_name(column, names)}")


# `pa.array` is avoided below because its first call imports pandas wherever that is installed.
def _to_arrow(values: Floats | Ints, categories: tuple[str, ...]) -> pa.Array:
    dtype = np.min_scalar_type(-len(categories)) if categories else np.dtype(np.float64)
    buffers = [None, pa.py_buffer(values.astype(dtype))]
    array = pa.Array.from_buffers(pa.from_numpy_dtype(dtype), len(values), buffers)
    if not categories:
        return array
    return pa.DictionaryArray.from_arrays(array, _to_string_array(categories), safe=False)


@cache
def _to_string_array(values: tuple[str, ...]) -> pa.Array:
    offsets = np.cumsum([0, *map(len, values)], dtype=np.int32)
    data = "".join(values).encode("ascii")
    return pa.StringArray.from_buffers(len(values), pa.py_buffer(offsets), pa.py_buffer(data))
