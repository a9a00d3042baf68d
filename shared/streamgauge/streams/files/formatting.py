"""Formats columns as CSV, ARFF or JSON text that reads back as the same values."""

import json
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from streamgauge.schema.text import FORMULA_START, cast_to_text

PLAIN_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_FORMULA = re.compile(rf"['\s]*?{FORMULA_START}")
_ARFF_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r", "\t": r"\t"})


class CellFormat(NamedTuple):
    quote_text: Callable[[str], str]
    missing: str

    def format_lines(
        self, columns: Sequence[pa.Array], prefixes: Sequence[str] = (), end: str = "\n"
    ) -> pa.Buffer:
        """One line per row. Each cell follows its column's prefix, which defaults to a comma."""
        prefixes = prefixes or ["", *"," * (len(columns) - 1)]
        parts = [
            part
            for text, cells in zip(prefixes, columns, strict=True)
            for part in (text, self._format_cells(cells))
        ]
        lines = pc.binary_join_element_wise(*parts, end, "")
        return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]

    def _format_cells(self, cells: pa.Array) -> pa.Array:
        text = cast_to_text(cells)
        if pa.types.is_floating(cells.type):
            text = pc.if_else(pc.equal(text, "-0"), "-0.0", text)  # an integer zero has no sign
        elif not pa.types.is_integer(cells.type):
            encoded = text.dictionary_encode()
            quoted = [self.quote_text(value) for value in encoded.dictionary.to_pylist()]
            text = pa.array(quoted, pa.string()).take(encoded.indices)
        return text.fill_null(self.missing)


def _quote_csv(text: str) -> str:
    if PLAIN_NUMBER.fullmatch(text):
        return text
    formula = _FORMULA.match(text)
    if text.endswith("'") and (formula or text.startswith("'")):
        text = f"'{text}'"
    elif formula:
        text = f"'{text}"  # spreadsheets then do not evaluate it
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;|\t\r\n]', text) else text


def _quote_arff(text: str) -> str:
    return text if re.fullmatch(r"[\w.+-]+", text) else f"'{text.translate(_ARFF_ESCAPES)}'"


CSV = CellFormat(_quote_csv, "")
ARFF = CellFormat(_quote_arff, "?")
JSON = CellFormat(lambda text: json.dumps(text, ensure_ascii=False), "null")
