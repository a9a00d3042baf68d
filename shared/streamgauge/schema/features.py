"""Encodes a stream's features as a matrix: numbers as they are, and categories as codes."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from streamgauge.arrays import Bools, Floats
from streamgauge.limits import MAX_CATEGORIES, MAX_TEXT
from streamgauge.schema.blocks import Feature
from streamgauge.schema.cells import Kind
from streamgauge.schema.messages import get_validity, is_scalar
from streamgauge.schema.numbers import NumberFormat, parse_numbers
from streamgauge.schema.text import encode_dictionary, unquote_cell
from streamgauge.serialization import State

_FLOAT = pa.float64()


class FeatureEncoder:
    """A new feature takes the next column. Categories are coded in order of first appearance."""

    def __init__(self, declared: Iterable[Feature] = ()) -> None:
        self.features: tuple[Feature, ...] = ()
        self.columns: dict[str, NumberFormat | dict[str, int]] = {}
        self.add_features({name: None if categorical else NumberFormat() for name, categorical in declared})

    def add_features(self, formats: Mapping[str, NumberFormat | None]) -> None:
        """A feature with no number format is categorical."""
        self.columns |= {name: number_format or {} for name, number_format in formats.items()}
        self.features += tuple(Feature(name, formats[name] is None) for name in formats)

    def encode(self, fields: Mapping[str, pa.Array], row_count: int) -> tuple[Floats, dict[str, Bools]]:
        """Return `X`, and a mask of the invalid rows for each reason that there is."""
        X, invalid_rows = np.empty((row_count, len(self.columns))), {}
        for index, (name, encoding) in enumerate(self.columns.items()):
            cells, is_invalid = fields.get(name), None
            if cells is None:
                X[:, index] = np.nan
            elif isinstance(encoding, NumberFormat) and cells.type == _FLOAT:
                X[:, index] = cells.to_numpy(False)
            elif not is_scalar(cells):
                X[:, index], is_invalid = np.nan, get_validity(cells)
                reason = f"must hold numbers or text, not {cells.type}"
            elif isinstance(encoding, NumberFormat):
                values, is_invalid = parse_numbers(cells, encoding)
                X[:, index], reason = values.to_numpy(False), "is numeric, but has text that is not a number"
            else:
                X[:, index], is_invalid = _encode_categories(cells, encoding)
                reason = f"has a value longer than {MAX_TEXT:,} characters"
            if is_invalid is not None:
                invalid_rows[f"'{name}' {reason}"] = is_invalid
        if (is_infinite := np.isinf(X)).any():  # no learner can use it
            X[is_infinite] = np.nan
        return X, invalid_rows

    def snapshot(self) -> State:
        columns = self.columns.items()
        return {
            "categories": [[name, list(c) if isinstance(c, dict) else None] for name, c in columns],
            "formats": {name: [c.mark, c.unit] for name, c in columns if isinstance(c, NumberFormat)},
        }

    def restore(self, state: State) -> None:
        self.features = tuple(Feature(name, texts is not None) for name, texts in state["categories"])
        self.columns = {
            name: NumberFormat(*state["formats"][name])
            if texts is None
            else {text: code for code, text in enumerate(texts)}
            for name, texts in state["categories"]
        }


def _encode_categories(cells: pa.Array, codes: dict[str, int]) -> tuple[Floats, Bools | None]:
    """Past MAX_CATEGORIES, all new values share one code."""
    column = encode_dictionary(cells, Kind.STRING)
    texts, indices = column.values.to_pylist(), column.codes.to_numpy()
    lookup = np.array([np.nan if text is None else codes.get(text, -1) for text in texts], np.float64)
    if (lookup == -1).any():
        unseen, first_rows = np.unique(indices[lookup[indices] == -1], return_index=True)
        for index in unseen[first_rows.argsort()].tolist():
            if len(text := unquote_cell(texts[index], Kind.STRING)) <= MAX_TEXT:
                find_code = codes.setdefault if len(codes) < MAX_CATEGORIES else codes.get
                lookup[index] = find_code(text, len(codes))
        if (is_invalid := lookup[indices] == -1).any():
            return lookup[indices], is_invalid
    return lookup[indices], None
