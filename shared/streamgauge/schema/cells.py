"""Raw columns before type inference, and errors in their cells."""

from enum import Enum, auto
from typing import NamedTuple

import pyarrow as pa
from pyarrow import types


class Kind(Enum):
    """What the format itself says of a column."""

    UNTYPED = auto()
    NUMBER = auto()
    CATEGORY = auto()
    STRING = auto()
    TIME = auto()
    ID = auto()
    NESTED = auto()


def get_kind(arrow_type: pa.DataType) -> Kind:
    if types.is_dictionary(arrow_type) or types.is_boolean(arrow_type):
        return Kind.CATEGORY
    if types.is_integer(arrow_type) or types.is_floating(arrow_type) or types.is_decimal(arrow_type):
        return Kind.NUMBER
    if types.is_temporal(arrow_type):
        return Kind.TIME
    if arrow_type in (pa.string(), pa.large_string(), pa.string_view()):
        return Kind.STRING
    return Kind.UNTYPED if types.is_null(arrow_type) else Kind.NESTED


class Column(NamedTuple):
    name: str
    kind: Kind = Kind.UNTYPED
    is_auxiliary: bool = False  # the format says that it is no feature


class CellParseError(Exception):
    """A fault at a row of an array. Whoever knows where the array came from turns it into an InputError."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def format_cell(text: object) -> str:
    """A cell for a message: quoted, short and on one line."""
    cell = str(text)
    return repr(cell if len(cell) <= 60 else cell[:57] + "...")
