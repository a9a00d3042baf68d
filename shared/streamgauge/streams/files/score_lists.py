"""Score columns that list the class probabilities: Arrow or JSON lists, `[0.9, 0.1]`, or Spark ML vectors."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamgauge.limits import MAX_CLASSES
from streamgauge.schema.cells import CellParseError, Kind, format_cell
from streamgauge.schema.text import cast_to_text, mask_missing
from streamgauge.streams.files.table import AS_LIST, RowChunk, Table

_NUMBER = r"(?:[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity)|nan)"
_LIST = rf"(?i)^\[\s*(?:{_NUMBER}(?:[\s,]+{_NUMBER})*)?\s*\]$"
_VECTOR_FIELDS = ("type", "size", "indices")


def merge_vector_columns(table: Table, score_names: Iterable[str]) -> None:
    """Give the flattened field `NAME.values` of a Spark vector the name `NAME`, and exclude its siblings."""
    table.columns = columns = list(table.columns)
    indices = {column.name.casefold(): index for index, column in enumerate(columns)}
    for name in score_names:
        key = name.casefold()
        if key not in indices and {f"{key}.values", f"{key}.type"} <= indices.keys():
            columns[indices[f"{key}.values"]] = columns[indices[f"{key}.values"]]._replace(name=name)
            for field in _VECTOR_FIELDS:
                if (index := indices.get(f"{key}.{field}")) is not None:
                    columns[index] = columns[index]._replace(name=f"{name}.{field}", is_auxiliary=True)


def is_score_list(kind: Kind, first_rows: pa.Array) -> bool:
    return kind is Kind.NESTED or bool(pc.starts_with(first_rows, "[").true_count)


def read_score_lists(table: Table, chunk: RowChunk, index: int) -> pa.Array:
    """The column as list<float64>."""
    names = [column.name for column in table.columns]
    size_name, indices_name = f"{names[index]}.size", f"{names[index]}.indices"
    if size_name not in names or indices_name not in names:
        return _parse_lists(chunk.read({index: AS_LIST})[index])
    selection = {index: AS_LIST, names.index(indices_name): AS_LIST, names.index(size_name): None}
    values, indices, sizes = chunk.read(selection).values()
    return _expand_sparse_vectors(_parse_lists(values), _parse_lists(indices), sizes)


def _parse_lists(cells: pa.Array) -> pa.Array:
    if not pa.types.is_list(cells.type):
        text = pc.replace_substring(mask_missing(cast_to_text(cells), Kind.UNTYPED), "null", "nan")
        if (row := pc.index(pc.match_substring_regex(text, _LIST), False).as_py()) >= 0:
            raise CellParseError(row, f"{format_cell(text[row])} is not a list of numbers")
        items = pc.utf8_trim(pc.replace_substring(text, ",", " "), "[] \t\r\n")
        cells = pc.utf8_split_whitespace(pc.if_else(pc.equal(items, ""), None, items))
    if cells.type.value_type == pa.float32():
        cells = cells.cast(pa.list_(pa.string()))  # the shortest decimal, so that a 32-bit 0.7 is 0.7
    return cells.cast(pa.list_(pa.float64()), safe=False)


def _expand_sparse_vectors(values: pa.Array, indices: pa.Array, sizes: pa.Array) -> pa.Array:
    """A dense vector has no `indices` and no size."""
    is_sparse = sizes.is_valid().to_numpy(False)
    if not is_sparse.any():
        return values
    value_counts, index_counts = (
        cells.value_lengths().fill_null(0).to_numpy() for cells in (values, indices)
    )
    lengths = np.where(is_sparse, sizes.cast(pa.float64()).fill_null(0), value_counts).astype(np.int64)
    rows = np.repeat(np.arange(len(values)), value_counts)
    positions = np.arange(len(rows)) - (np.cumsum(value_counts) - value_counts)[rows]
    is_valid = (index_counts == value_counts * is_sparse) & (lengths >= 0) & (lengths <= MAX_CLASSES)
    if is_valid.all():
        positions[is_sparse[rows]] = indices.flatten().fill_null(-1).to_numpy()
        is_valid[rows[(positions < 0) | (positions >= lengths[rows])]] = False
    if not is_valid.all():
        raise CellParseError(int(is_valid.argmin()), "the size and indices of this sparse vector are invalid")
    offsets = np.append(0, np.cumsum(lengths))
    dense = np.zeros(offsets[-1])
    dense[offsets[rows] + positions] = values.flatten().to_numpy(False)
    return pa.ListArray.from_arrays(offsets, dense, mask=pa.array(lengths == 0))
