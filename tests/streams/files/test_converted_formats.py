"""JSON arrays, workbooks and text in other encodings."""

import json
import zipfile
from datetime import UTC, datetime
from unittest.mock import Mock

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamgauge.errors import InputError
from streamgauge.streams.files.formats.json_array import convert_to_lines
from tests.streams.files.helpers import open_path, read_events, read_rows, write_input
from tests.streams.files.test_delimited import CLEAN, ROWS
from tests.streams.files.test_formats import FILES

HEADER = ["amount", "city", "label"]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]

json_text = st.text('ab{}[],"\\\n é', max_size=5)
json_objects = st.dictionaries(json_text, json_text | st.just([{"}": [1]}, {}]), max_size=3)


@given(st.lists(json_objects, max_size=5), st.sampled_from([None, 1]), st.integers(1, 9))
def test_json_array_is_split_into_records_at_any_block_size(records, indent, block_bytes):
    data = json.dumps(records, indent=indent, ensure_ascii=False).encode()
    blocks = [data[start : start + block_bytes] for start in range(0, len(data), block_bytes)]
    lines = b"".join(convert_to_lines(Mock(iter_bytes=lambda: blocks))).splitlines()
    assert [json.loads(line) for line in lines] == records


@pytest.mark.parametrize("name", ["a.json", "a"])
@pytest.mark.parametrize(
    "text",
    [json.dumps(RECORDS), json.dumps(RECORDS, indent=2), "\n".join(json.dumps(r, indent=2) for r in RECORDS)],
    ids=["array", "indented array", "indented objects"],
)
def test_json_records(tmp_path, text, name):
    assert read_rows(open_path(write_input(tmp_path, text, name))) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(RECORDS)[:-1], "truncated.*after record 4"),
        (json.dumps(RECORDS)[:-9], "truncated.*after record 3"),
        (json.dumps([*RECORDS, None]), "record 5 is not a JSON object"),
        ("[[1, 2], [3, 4]]", "record 1 is not a JSON object"),
        ('[{"a": 1}, {"a" 2}]', "record 2 must hold one complete JSON object"),
        (json.dumps(RECORDS).replace("7.0", '"x"'), "record 4, column 'amount'"),
        (json.dumps({"data": RECORDS}, indent=1), "a single JSON object"),
        ("[]", "no rows of data"),
    ],
)
def test_invalid_json_array(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_rows(open_path(write_input(tmp_path, text, "a.json")))


def write_workbook(path, hidden=(), **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


@pytest.mark.parametrize("name", ["a.xlsx", "a"])
@pytest.mark.parametrize(
    "rows",
    [
        [HEADER, *ROWS],
        [["Sales report"], [], ["Made", 2027], HEADER, *ROWS[:2], [], *ROWS[2:]],
        [[], [], *([None, None, *row] for row in (HEADER, *ROWS))],
        [HEADER, *ROWS[:2], HEADER, *ROWS[2:]],
    ],
    ids=["plain", "title and empty rows", "offset", "repeated header"],
)
def test_workbook(tmp_path, rows, name):
    path = write_workbook(tmp_path / name, ["old"], notes=[["Read me"]] * 9, old=rows, data=rows)
    source = open_path(path)
    assert (source.info.name, source.info.label, read_rows(source)) == ("a", "label", ROWS)


def test_workbook_cell_types(tmp_path):
    times = [datetime(2027, 1, 2), datetime(2027, 1, 2, 3, 4, 5)]
    rows = [
        ["at", "x", "note", "y"],
        [times[0], 0.1 + 0.7, "a\nb", True],
        [times[1], "#DIV/0!", "c, d", False],
    ]
    assert read_events(open_path(write_workbook(tmp_path / "a.xlsx", data=rows), time="at")) == [
        {"features": {"x": 0.1 + 0.7, "note": "a b"}, "label": "True", "time": times[0].replace(tzinfo=UTC)},
        {"features": {"x": None, "note": "c, d"}, "label": "False", "time": times[1].replace(tzinfo=UTC)},
    ]


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", May=[HEADER, *ROWS], June=[[], HEADER, *ROWS, ["x", "", "no"]])
    assert read_rows(open_path(f"{path}#May")) == ROWS
    errors = {
        "": r"\['May', 'June'\].*'#May'",
        "#Mai": "did you mean 'May'",
        "#June": "line 7, column 'amount'",
    }
    for sheet, message in errors.items():
        with pytest.raises(InputError, match=message):
            read_rows(open_path(f"{path}{sheet}"))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "cp1252", "utf-8-sig"])
@pytest.mark.parametrize("text", [CLEAN, json.dumps(RECORDS, ensure_ascii=False)], ids=["csv", "json"])
def test_encoding_option(tmp_path, text, encoding):
    path = write_input(tmp_path, text.encode(encoding), "a.txt")
    assert read_rows(open_path(path, encoding=encoding)) == ROWS
    if encoding != "utf-8-sig":
        with pytest.raises(InputError, match=r"not UTF-8.*--encoding"):
            open_path(path)


@pytest.mark.parametrize("encoding", ["utf-16", "ascii", "klingon", "hex"])
def test_wrong_encoding_option(tmp_path, encoding):
    with pytest.raises(InputError, match="--encoding"):
        open_path(write_input(tmp_path, CLEAN), encoding=encoding)


def test_encoding_does_not_apply_to_binary_formats(tmp_path):
    assert open_path(write_input(tmp_path, FILES["parquet"], "a"), encoding="utf-16").info.length == 3
    assert read_rows(open_path(write_workbook(tmp_path / "b", s=[HEADER, *ROWS]), encoding="utf-16")) == ROWS


def test_opendocument_spreadsheet(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, line.split(',')))}</table:table-row>"
        for line in CLEAN.splitlines()
    )
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="s">{rows}</table:table>')
    assert read_rows(open_path(path)) == ROWS
