"""What is made of columns: labels, features, ids, dates and times."""

from datetime import UTC, datetime

import pyarrow.parquet
import pytest

from streamgauge.errors import InputError
from tests.streams.files.helpers import open_path, read_events, read_rows, write_columns, write_input

CODED = [(5411, "a"), ("null", "b"), (7, "a")]


def open_labels(tmp_path, labels, **options):
    return open_path(write_columns(tmp_path, x=[0.5] * len(labels), y=labels), **options)


@pytest.mark.parametrize(
    ("labels", "classes", "read"),
    [
        (["1", "0", "1.0", "+1", "1.000e+00"], ("0", "1"), ["1", "0", "1", "1", "1"]),
        (
            ["FRAUD", "ok", " fraud", "fraud", "Ok", "ok", "ok"],
            ("ok", "fraud"),
            ["fraud", "ok", "fraud", "fraud", "ok", "ok", "ok"],
        ),
        (["yes", "?", "no", "", "yes", "None"], ("no", "yes"), ["yes", None, "no", None, "yes", None]),
        (["none", "leak", "none"], ("none", "leak"), ["none", "leak", "none"]),
        (["-", "+", "-"], ("-", "+"), ["-", "+", "-"]),
    ],
)
def test_labels(tmp_path, labels, classes, read):
    source = open_labels(tmp_path, labels)
    assert (source.info.classes, source.info.length) == (classes, len(labels))
    assert [label for _, label in read_rows(source)] == read


def test_the_positive_class_comes_from_the_whole_file_or_the_user(tmp_path):
    labels = ["a"] * 20_000 + ["b"] * 20_001
    assert open_labels(tmp_path, labels, keep_order=True).info.classes == ("b", "a")
    assert open_labels(tmp_path, labels, positive=" B", keep_order=True).info.classes == ("a", "b")


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a", "A"], {}, "only one value, 'a'.*--label"),
        (["", "?"], {}, "has no values.*--label"),
        ([row / 7 for row in range(10)], {}, "is continuous.*--label"),
        (list(range(300)) * 3, {}, "is continuous .more than 256"),
        ([f"t{row}" for row in range(50)], {}, "ids or free text"),
        (["0", "1"] * 20 + ["O"], {}, "line 42, column 'y': 'O' is not a label like the others"),
        (["fraud", "ok"], {"positive": "frud"}, "did you mean 'fraud'"),
        (["0", "1"], {"label": "yy"}, "no column 'yy': did you mean 'y'"),
        (["0", "1"], {"categorical": ("xx",)}, "no column 'xx': did you mean 'x'"),
        (["0", "1"], {"label": "3"}, "numbered from 1 to 2"),
        (["0", "1"], {"label": "y", "drop": ("y",)}, "cannot be dropped"),
        (["0", "1"], {"drop": ("x",)}, "no features: 'x' is left out"),
    ],
)
def test_unusable_labels(tmp_path, labels, options, message):
    with pytest.raises(InputError, match=message):
        open_labels(tmp_path, labels, **options)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("id", [7, 3, 9], "an id"),
        ("orderId", ["a1", "a2", "a3"], "an id"),
        ("txn_id", [101, 205, 307], "an id"),
        ("n", range(1, 31), "row numbers"),
        ("note", [f"text {row}" for row in range(60)], "ids or free text"),
        ("when", ["2027-01-02", "2027-01-03"], "dates or times"),
        ("when", ["2 Jan 2027 10:00", "3 Jan 2027 11:00"], "dates or times"),
        ("when", ["10:00:05", "10:00:09"], "dates or times"),
        ("timestamp", [1798884000, 1798884001], "dates or times"),
        ("date", [20270102, 20270103], "dates or times"),
        ("Timestamp", [46023.004, 46023.5], "dates or times"),
        ("Created", [46023, 46024], "dates or times"),
        ("paidAt", [46023, 46024], "dates or times"),
        ("salary", [46023, 46024], "numeric"),
        ("response_time", [46023, 46024], "numeric"),
        ("Transaction No", range(88_000, 88_090, 3), "an id"),
        ("Belegnr", range(4_100_030, 4_100_000, -1), "an id"),
        ("floor number", [*range(20), *range(20)], "numeric"),
        ("odometer", range(88_000, 88_090, 3), "numeric"),
        ("date", [0.0, 0.25], "numeric"),
        ("time", [12, 216], "numeric"),
        ("id_shop", [22, 15, 22, 15], "numeric"),
        ("paid", [100, 250, 75], "numeric"),
        ("term", ["36 months", "60 months"], "numeric"),
        ("blank", ["", ""], "numeric"),
        ("age", ["10-19", "20-29"], "categorical"),
        ("version", ["1.2.10", "1.3.11"], "categorical"),
        ("children", ["0", "1", "2", "3+"] * 5, "categorical"),
    ],
)
def test_what_a_column_is(tmp_path, name, values, expected):
    info = open_path(write_columns(tmp_path, **{name: values, "x": [0.5] * len(values)})).info
    kinds = {feature.name: "categorical" if feature.categorical else "numeric" for feature in info.features}
    assert kinds | dict(info.left_out) == {name: expected, "x": "numeric"}


def test_carried_columns_need_no_features(tmp_path):
    path = write_columns(tmp_path, Region=["EU", "US"], y=["a", "b"], score=[0.25, ""])
    source = open_path(path, columns=("score", " region"))
    assert (source.info.features, source.info.label) == ((), "y")
    assert read_events(source) == [
        {"features": {}, "label": "a", "columns": {"score": 0.25, " region": "EU"}},
        {"features": {}, "label": "b", "columns": {"score": None, " region": "US"}},
    ]


def test_columns_are_dropped_by_name_or_number(tmp_path):
    source = open_path(write_columns(tmp_path, a=[1, "oops"], b=[3, 4], c=[5, 6]), drop=(" A ", "3"))
    assert source.info.left_out == (("a", "dropped"), ("c", "dropped"))
    assert read_rows(source) == [(3, "0"), (4, "1")]


TIMES = [datetime(2027, 2, 1, 0, 30, tzinfo=UTC), datetime(2027, 3, 25, 15, 45, tzinfo=UTC)]


@pytest.mark.parametrize(
    "values",
    [
        *(
            [time.strftime(spelling) for time in TIMES]
            for spelling in (
                *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M:%S.000", "%Y-%m-%d %H:%M:%S UTC"),
                *("%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M", "%d-%b-%Y %H:%M"),
                *("%B %d, %Y %H:%M", "%a, %d %b %Y %H:%M:%S GMT"),
            )
        ),
        *([int(time.timestamp()) * unit for time in TIMES] for unit in (1, 10**3, 10**6, 10**9)),
        ["2027-02-01T02:00+01:30", "2027-03-25 15:45"],
        ["31/01/2027 19:30 -0500", "25/03/2027 15:45"],
        [46419 + 30 / 1440, 46471 + 945 / 1440],
    ],
    ids=lambda values: str(values[0]),
)
def test_times(tmp_path, values):
    source = open_path(write_columns(tmp_path, date=[*values, ""], x=[1, 2, 3]), time="date")
    assert [feature.name for feature in source.info.features] == ["x"]
    assert [event["time"] for event in read_events(source)] == [*TIMES, None]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Timestamp", datetime(2027, 2, 1, 12, tzinfo=UTC)),
        ("Datum", datetime(2027, 2, 1, 12, tzinfo=UTC)),
        ("time (s)", datetime.fromtimestamp(46419.5, UTC)),
        ("timestamp_seconds", datetime.fromtimestamp(46419.5, UTC)),
    ],
)
def test_the_name_tells_spreadsheet_days_from_seconds(tmp_path, name, expected):
    source = open_path(write_columns(tmp_path, **{name: [46419.5, 46420]}, x=[1, 2]), time=name)
    assert read_events(source)[0]["time"] == expected


def test_a_late_row_settles_the_order_of_day_and_month(tmp_path):
    dates = ["01/02/2027"] * 60_000
    for last, month in (("13/02/2027", 2), ("02/13/2027", 1)):
        source = open_path(write_columns(tmp_path, t=[*dates, last], x=[1] * 60_001), time="t")
        assert source.read(1)["time"][0].as_py().month == month


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/02/2027", "03/04/2027"], "'01/02/2027' could have the day or the month first"),
        (["13/02/2027", "02/13/2027"], "line 3, column 't'"),
        (["2027-02-01", "2027-02-30"], "line 3, column 't': '2027-02-30' is not a date"),
        (["2027-02-01", "soon"], "line 3, column 't': 'soon' is not a date"),
        (["46419.5", "46420"], "46419.5 could be a spreadsheet's day or a number of seconds"),
        (["", ""], "has no values"),
    ],
)
def test_unusable_times(tmp_path, values, message):
    with pytest.raises(InputError, match=message):
        open_path(write_columns(tmp_path, t=values, x=[1, 2]), time="t")


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("a.csv", "x;Code;y\n0,5;5411;a\n1,5;;b\n2,5;7;a\n", "code"),
        ("a.jsonl", "".join(f'{{"x": 0.5, "id": {c}, "y": "{y}"}}\n' for c, y in CODED), "id"),
        (
            "a.arff",
            "@relation r\n@attribute x real\n@attribute c real\n@attribute y {a,b}\n"
            "@data\n1,5411,a\n2,?,b\n3,7,a\n",
            "2",
        ),
        ("a.parquet", {"x": [1, 2, 3], "c": [5411.0, float("nan"), 7.0], "y": ["a", "b", "a"]}, "c"),
    ],
    ids=["csv", "jsonl", "arff", "parquet"],
)
def test_numbers_may_be_declared_categories(tmp_path, name, content, column):
    if isinstance(content, dict):
        pyarrow.parquet.write_table(pyarrow.table(content), tmp_path / name)
    else:
        write_input(tmp_path, content, name)
    source = open_path(tmp_path / name, categorical=(column,))
    assert [feature.categorical for feature in source.info.features] == [False, True]
    assert [code for _, code, _ in read_rows(source)] == ["5411", None, "7"]


@pytest.mark.parametrize("stray", ["fruad", "refund"])
def test_a_stray_label_does_not_become_the_positive_class(tmp_path, stray):
    labels = ["ok"] * 35 + ["fraud"] * 5 + [stray]
    with pytest.raises(
        InputError, match=r"line 42.*is not a label like the others.*--missing-label.*--class"
    ):
        open_labels(tmp_path, labels)
    assert open_labels(tmp_path, labels, missing_label=(stray,)).info.classes == ("ok", "fraud")
    classes = open_labels(tmp_path, labels, classes=("ok", "fraud", stray)).info.classes
    assert (classes[1], len(classes)) == ("fraud", 3)


@pytest.mark.parametrize(
    ("labels", "options", "classes", "codes"),
    [
        (["<=50K", ">50K.", "<=50K", ">50K", "<=50K.", ">50K", "<=50K"], {}, ("<=50K", ">50K"), "0101010"),
        (["t", "t", "f"], {}, ("f", "t"), "110"),
        (["0", "0", "1", "1", "false", "TRUE", "no"], {"positive": "true"}, ("0", "1"), "0011010"),
        (["BENIGN", "DoS", "Scan"], {"negative": "benign"}, ("BENIGN", "not BENIGN"), "011"),
        (
            ["BENIGN", "DoS", "Scan"],
            {"negative": "benign", "positive": "attack"},
            ("BENIGN", "attack"),
            "011",
        ),
        (["-1", "0", "1"], {"classes": ("-1", "0", "1")}, ("-1", "1", "0"), "021"),
    ],
)
def test_several_labels_may_be_one_class(tmp_path, labels, options, classes, codes):
    source = open_labels(tmp_path, labels, **options)
    assert source.info.classes == classes
    assert [label for _, label in read_rows(source)] == [classes[int(code)] for code in codes]


@pytest.mark.parametrize(
    ("labels", "options", "option"),
    [
        (["a", "b"] * 2, {"requires_positive": True}, "--positive"),
        (["fraud", "fraud", "ok"], {"requires_positive": True}, "--positive"),
        (["legit", "fraud", "pending"] * 9, {}, "--missing-label"),
        (["0", "1", "-1"] * 9, {}, "--missing-label"),
        (["", "fraud", "pending"] * 9, {"assume_negative": "ok"}, "--missing-label"),
        (["ok", "DoS", "Scan", "pending"] * 9, {"negative": "ok"}, "--missing-label"),
    ],
)
def test_ambiguous_labels_name_the_option(tmp_path, labels, options, option):
    with pytest.raises(InputError, match=option):
        open_labels(tmp_path, labels, **options)
