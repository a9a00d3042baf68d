"""One reader for each file format. Each yields raw columns, without the notion of labels or features."""

import copy
import pkgutil
import re
from collections.abc import Sequence

from streamgauge.errors import InputError
from streamgauge.streams.files.byte_source import ENCODING_ADVICE, ByteSource, prefix_errors
from streamgauge.streams.files.formats.json_array import convert_to_lines
from streamgauge.streams.files.formats.multipart import MultipartTable
from streamgauge.streams.files.table import Table
lazy from streamgauge.streams.files.formats.workbook import convert_to_csv

# None: several formats use the suffix.
SUFFIXES = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), "delimited"),
    ".arff": "arff",
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".libsvm", ".svm", ".svmlight"), "libsvm"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".txt", ".data", ".dat"), None),
}
_PARQUET_SIGNATURE = rb"PAR1[\x00-\x1f]"
_WORKBOOK_SIGNATURE = rb"PK\x03\x04|\xd0\xcf\x11\xe0"
_MULTILINE_JSON = rb"\s*+(?:\[|\{[ \t]*+[\r\n])"
_SIGNATURES = {
    "arff": rb"(?i)(?:\s*+%.*+)*+\s*+@(?:relation|attribute)",
    "jsonl": rb'\s*+(?:\[\s*+)?\{\s*+["}]',
    "libsvm": rb"(?:\s*+(?:#.*+|[^\s,;]++[ \t\r]*+\n))*+"
    rb"\s*+[^\s,;]++(?:[ \t]++\w++:[^\s,;:]++)++[ \t]*+(?:[#\r\n]|\Z)",
}


def open_table(sources: Sequence[ByteSource], sheet_name: str | None = None) -> Table:
    """Open a file, or the parts of a directory, as one table."""
    formats = []
    for source in sources:
        with prefix_errors(source.part_name):
            formats.append(_detect_format(source, sheet_name))
    parts = list(filter(None, formats))
    if not parts:
        raise InputError("it is empty")
    name, first = parts[0]
    if other := next((source for other_name, source in parts if other_name != name), None):
        raise InputError(
            f"{first.part_name} and {other.part_name} have different formats: select files with a quoted glob"
        )
    table_type, tables = pkgutil.resolve_name(f"{__name__}.{name}:{name.title()}Table"), list[Table]()
    # These formats have no header, so their columns are the union over all parts.
    template = table_type([source for _, source in parts]) if name in ("jsonl", "libsvm") else None
    for _, source in parts:
        with prefix_errors(source.part_name):
            tables.append(copy.copy(template) if template else table_type(source))
            tables[-1].source = source
    return MultipartTable(tables) if first.part_name else tables[0]


def _detect_format(source: ByteSource, sheet_name: str | None) -> tuple[str, ByteSource] | None:
    """The reader's name and its input, by the suffix or else the first bytes. None for an empty file."""
    head = source.read_head(decode=False)
    name = SUFFIXES.get(source.suffix)
    if re.match(_WORKBOOK_SIGNATURE, head):
        return "delimited", source.derive_source(convert_to_csv(source, sheet_name), "line")
    if head.strip() and (name == "parquet" or (not name and re.match(_PARQUET_SIGNATURE, head))):
        return "parquet", source
    head = source.read_head(decode=True)
    if not head.strip():
        return None
    if b"\0" in head:
        raise InputError(f"it contains a NUL character, so it is binary or not UTF-8 text: {ENCODING_ADVICE}")
    if name in (None, "workbook"):  # some programs export delimited text as .xls
        name = next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, head)), None)
    if name == "jsonl" and re.match(_MULTILINE_JSON, head):
        return name, source.derive_source(convert_to_lines(source), "record")
    return name or "delimited", source
