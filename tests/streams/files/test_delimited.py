"""Delimited files in common dialects."""

import pytest

from streamgauge.errors import InputError
from tests.streams.files.helpers import open_path, read_rows, write_input

CLEAN = "amount,city,label\n1234.5,Köln,no\n-2.25,Oslo,yes\n,Oslo,no\n7,Köln,no\n"
ROWS = [(1234.5, "Köln", "no"), (-2.25, "Oslo", "yes"), (None, "Oslo", "no"), (7.0, "Köln", "no")]
SEMICOLONS = CLEAN.replace(",", ";")
EQUIVALENT_FILES = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "windows twice": CLEAN.replace("\n", "\r\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace("\n,", "\n?,").replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "quoted after a space": CLEAN.replace("Oslo", ' "Oslo"'),
    "single quotes": CLEAN.replace("Oslo", "'Oslo'"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency": CLEAN.replace("1234.5", "$1234.50").replace("-2.25", "($2.25)"),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308", 1),
    "title": "Sales report\n\n" + CLEAN,
    "title in a spreadsheet": "Sales report,,\nMade,2027,\n,,\n" + CLEAN,
    "two header rows": "Money,,Outcome\n" + CLEAN,
    "comments": "# made today\n# by hand\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "blank rows": CLEAN.replace("yes\n", "yes\n\n  \n,,\n , ,\n") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the data": CLEAN.replace("no\n", "no,\n").replace("yes\n", "yes,\n"),
    "repeated header": CLEAN.replace("yes\n", "yes\namount,city,label\n"),
    "repeated header in another style": CLEAN.replace("yes\n", 'yes\n\ufeff"Amount", CITY ,label,\r\n'),
    "repeated header with tabs": (CLEAN + "amount,city,label").replace(",", "\t"),
    "label spellings": CLEAN.replace("Oslo,no", "Oslo, NO "),
    **{
        f"missing as {word}": CLEAN.replace("\n,", f"\n{word},")
        for word in ("?", "NA", " n/a", "None", "-", "inf")
    },
}


@pytest.mark.parametrize("variant", EQUIVALENT_FILES)
def test_equivalent_files_give_the_same_events(tmp_path, variant):
    source = open_path(write_input(tmp_path, EQUIVALENT_FILES[variant]))
    assert source.info.features == (("amount", False), ("city", True))
    assert (source.info.label, source.info.classes, source.info.length) == ("label", ("no", "yes"), 4)
    assert read_rows(source) == ROWS


@pytest.mark.parametrize("preamble", ["", "Sales report\n", "# a comment\n\n"])
def test_no_header(tmp_path, preamble):
    source = open_path(write_input(tmp_path, preamble + CLEAN.partition("\n")[2]))
    assert [feature.name for feature in source.info.features] == ["column_1", "column_2"]
    assert read_rows(source) == ROWS


@pytest.mark.parametrize(
    ("text", "names", "length"),
    [
        ("red,big,a\nred,small,b\nblue,big,a\n", ["column_1", "column_2"], 3),
        ("red,a\nblue,b\nred,a\ngreen,c\nred,a\nred,a\n", ["column_1"], 6),
        ("colour,kind\nred,a\nColour,Kind\nred,b\n", ["colour"], 2),
        ("金额,类别\n1.5,0\n金额,类别\n2.5,1\n", ["金额"], 2),
        (",a,y\n0,0.25,1\n1,0.7,0\n,a,y\n2,0.5,0\n", ["a"], 3),
        (",a,y\n0,0.25,1\n1,0.7,0\n,a,y\n0,0.5,0\n", ["a"], 3),
        ("colour,size,kind\nred,small,b\nblue,big,a\n", ["colour", "size"], 2),
        ("0,1,2\n0.5,0.25,1\n0.1,0.7,0\n", ["0", "1"], 2),
        ("0,1,label\n0.5,0.25,a\n0.1,0.7,b\n", ["0", "1"], 2),
        ("0,1,2\n3,4,1\n7,7,2\n2,5,0\n", ["column_1", "column_2"], 4),
        ("2019,2020,outcome\n0.5,0.25,1\n0.1,0.7,0\n", ["2019", "2020"], 2),
        ("1.5,2,rare\n0.5,0.25,usual\n0.1,0.7,usual\n", ["column_1", "column_2"], 3),
        ("?,?,1\n0.5,0.25,1\n0.1,0.7,0\n", ["column_1", "column_2"], 3),
        ("?,?,rare\n0.5,0.25,a\n0.1,0.7,a\n", ["column_1", "column_2"], 3),
        ("colour,kind,\nred,a,\nred,b,\n", ["colour"], 2),
        (",,1\n0.5,0.25,1\n0.1,0.7,0\n", ["column_1", "column_2"], 3),
        ("# a,b,c\n0.5,0.25,1\n0.1,0.7,0\n", ["a", "b"], 2),
        ("a,a,,y\n0.5,0.25,3,1\n0.1,0.7,3,0\n", ["a", "a_2", "column_3"], 2),
        (",a,y\n0,0.25,1\n1,0.7,0\n", ["a"], 2),
        ('"a","y"\n"r1",0.25,1\n"r2",0.7,0\n', ["a"], 2),
        ("1,5;2,5;a\n0,5;3,5;b\n", ["column_1", "column_2"], 2),
        ("tags,x,y\na;b;c,1,0\nd;e;f,2,1\n", ["tags", "x"], 2),
    ],
)
def test_header_detection(tmp_path, text, names, length):
    info = open_path(write_input(tmp_path, text)).info
    assert ([feature.name for feature in info.features], info.length) == (names, length)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("a,b,label\n", "no rows of data"),
        (CLEAN + "1,Oslo\n", "line 6 has 2 values, but there are 3 columns"),
        (CLEAN + "\n\n1,Oslo,no,more\n", "line 8 has 4 values"),
        (CLEAN + "1O,Oslo,no\n", "line 6, column 'amount': '1O' is not a number"),
        (CLEAN + '1,"Os\nlo",no\nx,Oslo,no\n', "line 8, column 'amount'"),
        (CLEAN + '1,"Oslo,no\n2,Oslo,no\n3,"Oslo,no\n', "line 6 opens a quote"),
        (CLEAN + '1,Oslo,"n', "line 6 opens a quote"),
        (CLEAN + "5 k,Oslo,no\n", "line 6, column 'amount': '5 k'"),
        (CLEAN + "Total,,1\n", "line 6 looks like a row of totals"),
        (CLEAN + CLEAN + "1O,Oslo,no\n", "line 11, column 'amount': '1O'"),
        (CLEAN + "label,amount,city\nno,1,no\n", "line 6, column 'amount': 'label'"),
        (CLEAN.encode("latin-1"), "line 2 is not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("1.5x,2,0\n1.5,2,0\n2.5,3,1\n3.5,4,1\n", "line 1, column 'column_1': '1.5x'"),
        ("1.5\n1.5,2,0\n2.5,3,1\n3.5,4,1\n", "line 1 has 1 values"),
        ("a;y\n1,234;0\n5,678;1\n", "line 2, column 'a': '1,234' could have a decimal comma"),
        ("a,y\n1.5 kg,0\n2 kg,1\n300 g,1\n", "line 4, column 'a': '300 g'"),
        ("a,y\n" + "x" * 1001 + ",0\nb,1\nb,1\n", "line 2.*limit of 1,000 characters"),
        (("1," * 11_000 + "0\n") * 2, "limit is 10,000 features"),
        ("a,y\n1,0\n2,1\n" + "x" * (18 << 20), "longer than the limit of 16 MB"),
    ],
    ids=lambda value: ascii(value[-25:]),
)
def test_invalid_input_error_message(tmp_path, content, message):
    with pytest.raises(InputError, match=f"data.csv: .*{message}"):
        read_rows(open_path(write_input(tmp_path, content)))


def test_error_message_escapes_control_characters(tmp_path):
    path = write_input(tmp_path, "a,\x1b[2Jy\n1.5,0\n2.5,0\n", "\x1b[31m.csv")
    for name in (path, f"{path}x"):
        with pytest.raises(InputError, match=r"\\x1b\[31m") as error:
            open_path(name)
        assert str(error.value).isprintable()


def test_decimal_mark_is_inferred_from_other_columns(tmp_path):
    assert read_rows(open_path(write_input(tmp_path, "a;b;y\n1,234;0,5;0\n2;1;1\n")))[0] == (1.234, 0.5, "0")
    assert read_rows(open_path(write_input(tmp_path, "a;b;y\n1,234;0.5;0\n2;1;1\n")))[0] == (1234, 0.5, "0")
    assert read_rows(open_path(write_input(tmp_path, "a;b;y\n1.234;0,5;0\n2;1;1\n")))[0] == (1234, 0.5, "0")


def test_late_parse_error_is_raised_on_every_read(tmp_path):
    lines = [f"{row}.0625,{row % 2}\n" for row in range(100_000)]
    source = open_path(write_input(tmp_path, "x,y\n" + "".join(lines) + "oops,1\n"))
    for _ in range(2):
        with pytest.raises(InputError, match="line 100002, column 'x': 'oops' is not a number"):
            read_rows(source)


def test_type_inference_after_leading_missing_values(tmp_path):
    source = open_path(write_input(tmp_path, "x,late,y\n" + "1.03125,,0\n" * 120_000 + "2,word,1\n"))
    assert source.info.features == (("x", False), ("late", True))
    assert source.read(1).to_pylist()[0]["features"] == {"x": 1.03125, "late": None}


def test_numeric_column_after_leading_none_markers(tmp_path):
    source = open_path(write_input(tmp_path, "x,late,y\n" + "1.03125,None,0\n" * 120_000 + "2,0.5,1\n"))
    assert read_rows(source)[-2:] == [(1.03125, None, "0"), (2, 0.5, "1")]


def test_quoted_line_breaks_across_chunk_boundaries(tmp_path):
    note = "\n".join(["a line of text"] * 20)
    lines = [f'"{note}",{row}.5,{row % 2}\n' for row in range(8000)]
    actual_rows = read_rows(open_path(write_input(tmp_path, 'note,x,y\n5" disk,0.5,1\n' + "".join(lines))))
    assert actual_rows == [('5" disk', 0.5, "1"), *((note, row + 0.5, str(row % 2)) for row in range(8000))]
