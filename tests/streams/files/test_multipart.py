"""A directory or a glob pattern is one stream."""

import pytest

from streamgauge import streams
from streamgauge.errors import InputError
from tests.streams.files.helpers import open_path, read_events, read_rows, write_input
from tests.streams.files.test_formats import encode_parquet

ROWS = [(1.5, 0.0, "1"), (2.5, 7.0, "0"), (3.5, 8.0, "0")]
PARTS = {
    "csv": ("a,b,label\n1.5,0,1\n", "LABEL;b;a\n0;7;2.5\n0;8;3.5\n"),
    "tsv": ("a\tb\tlabel\n1.5\t0\t1\n", "2.5\t7\t0\n3.5\t8\t0\n"),
    "libsvm": ("1 0:1.5\n", "0 0:2.5 1:7\n0 0:3.5 1:8\n"),
    "json": ('{"a":1.5,"b":0,"label":1}', '[{"label":0,"b":7,"a":2.5},{"label":0,"b":8,"a":3.5}]'),
    "parquet": (encode_parquet(a=[1.5], b=[0], y=[1]), encode_parquet(y=[0, 0], b=[7.0, 8], a=[2.5, 3.5])),
}


def write_parts(directory, parts):
    for name, content in parts.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        write_input(directory, content, name)
    return directory


@pytest.mark.parametrize(("pattern", "name"), [("", "sales"), ("*", "sales"), ("day-*", "day")])
@pytest.mark.parametrize("suffix", PARTS)
def test_parts_are_read_in_natural_order_and_matched_by_name(tmp_path, suffix, pattern, name):
    parts = {f"day-2.{suffix}": PARTS[suffix][0], f"day-10.{suffix}": PARTS[suffix][1], f"day-3.{suffix}": ""}
    parts |= dict.fromkeys(["_SUCCESS", "day-2.crc", ".DS_Store", "_temporary/0/day-4.csv"], "not data")
    source = open_path(write_parts(tmp_path / "sales", parts) / pattern)
    assert (source.info.name, source.info.length, read_rows(source)) == (name, 3, ROWS)


def test_part_with_only_a_header(tmp_path):
    write_parts(tmp_path, {"0.csv": "a,b,label\n", "1.csv": PARTS["csv"][0], "2.csv": PARTS["csv"][1]})
    assert read_rows(open_path(tmp_path)) == ROWS


def test_json_key_may_be_absent_from_a_part(tmp_path):
    write_parts(tmp_path, {"1.json": '{"a":1.5,"label":1}', "2.json": '{"a":2.5,"b":7,"label":0}'})
    assert read_rows(open_path(tmp_path)) == [(1.5, None, "1"), (2.5, 7, "0")]


def test_partition_directories_become_columns(tmp_path):
    first, second = PARTS["parquet"]
    parts = {
        "day=2027-01-02/city=New%20York/0.parquet": first,
        "day=2027-01-01/city=__HIVE_DEFAULT_PARTITION__/0.parquet": second,
    }
    events = read_events(open_path(write_parts(tmp_path, parts), time="day", label="y"))
    assert [(event["time"].day, event["features"]["city"], event["label"]) for event in events] == [
        (1, None, "0"),
        (1, None, "0"),
        (2, "New York", "1"),
    ]


@pytest.mark.parametrize(("key", "label"), [("shop", "b"), ("label", "label")])
def test_partition_is_the_default_label_only_if_it_is_named_so(tmp_path, key, label):
    write_parts(tmp_path, {f"{key}=x/0.csv": "a,b\n1.5,0\n", f"{key}=y/0.csv": "a,b\n2.5,1\n"})
    assert open_path(tmp_path).info.label == label


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"2.csv": "a,c,label\n1,2,0\n"}, r"2.csv: .* of 1.csv \(missing: \['b'\]; extra: \['c'\]\)"),
        ({"2.csv": "a,b,label\n2.5,2,0\n3.5,2,0\n4.5,2\n"}, "2.csv: line 4 has 2 values"),
        ({"2.csv": "a,b,label\n2.5,2,0\n3.5,2,0\nx,2,0\n"}, "2.csv: line 4, column 'a'"),
        ({"2.parquet": PARTS["parquet"][0]}, "1.csv and 2.parquet have different formats"),
        ({"_delta_log/0.json": "{}"}, "Delta Lake"),
        ({"1.csv": ""}, "there is no file with data"),
        (
            {"1.csv": "", "2.pq": PARTS["parquet"][0], "3.pq": encode_parquet(a=["x"], b=[1], y=[0])},
            "3.pq: column 'a' has the type string, but number",
        ),
    ],
)
def test_invalid_parts(tmp_path, parts, message):
    with pytest.raises(InputError, match=message):
        read_rows(open_path(write_parts(tmp_path, {"1.csv": PARTS["csv"][0]} | parts)))


def test_cursor_covers_every_part(tmp_path):
    write_parts(tmp_path, dict(zip(["1.csv", "2.csv"], PARTS["csv"], strict=True)))
    source, resumed = open_path(tmp_path), open_path(tmp_path)
    source.read(1)
    resumed.restore(cursor := source.snapshot())
    assert read_rows(resumed) == ROWS[1:]
    write_input(tmp_path, PARTS["csv"][1].replace("8", "9"), "2.csv")
    with pytest.raises(InputError, match="has changed"):
        open_path(tmp_path).restore(cursor)


def test_generator_name_takes_precedence_over_a_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("sea", "sales"):
        write_parts(tmp_path / name, {"1.csv": "a,y\n1.5,0\n2.5,1\n"})
    assert [streams.open(name).info.length for name in ("sea", "./sea", "sales", "sal*")] == [None, 2, 2, 2]
