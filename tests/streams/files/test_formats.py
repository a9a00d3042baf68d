"""ARFF, libsvm, JSON Lines and Parquet; compression, standard input and the cursor."""

import bz2
import gc
import gzip
import io
import json
import lzma
import os
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from streamgauge import streams
from streamgauge.errors import InputError
from streamgauge.serialization import from_bytes, to_bytes
from streamgauge.streams.files.writer import write_file
from tests.streams.files.helpers import open_path, read_events, read_rows, write_input

ARFF = "@relation r\n@attribute x numeric\n@attribute class {p,q}\n@data\n"
ROWS = [(1.5, 0.0, "1"), (0.0, -2.0, "0"), (None, 3.0, "0")]


def encode_parquet(**columns):
    file = io.BytesIO()
    parquet.write_table(pa.table(columns), file)
    return file.getvalue()


def encode_zip(*contents):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"file{number}", content)
    return file.getvalue()


FILES = {
    "csv": b"a,b,label\n1.5,0,1\n0,-2,0\n,3,0\n",
    "arff": b"% note\n@RELATION r\n@attribute a real\n@attribute b integer\n@attribute y {0,1}\n@DATA\n"
    b"{0 1.5, 2 1}\n% note\n0 , -2 ,'0' % note\n{0 ?,1 3}",
    "libsvm": b"# note\n+1 qid:4 1:1.5\n\n0 2:-2 # note\n0.0 2:3  1:nan \n",
    "jsonl": b'{"a":1.5,"label":1,"b":0}\n\n{"label":"0","b":-2,"a":0}\n{"b":3,"label":0.0}',
    "parquet": encode_parquet(a=[1.5, 0, float("nan")], b=[0, -2, 3], label=[1, 0, 0]),
}
COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": encode_zip,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "lz4": lambda content: pa.compress(content, "lz4", asbytes=True),
}


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("suffix", FILES)
def test_every_format_and_compression_gives_the_same_events(tmp_path, suffix, compression):
    source = open_path(
        write_input(
            tmp_path, COMPRESSORS[compression](FILES[suffix]), f"sales.v2.{suffix.upper()}.{compression}"
        )
    )
    assert (source.info.name, source.info.classes, source.info.length) == ("sales.v2", ("0", "1"), 3)
    assert read_rows(source) == ROWS


@pytest.mark.parametrize("compress_bytes", [bytes, gzip.compress])
@pytest.mark.parametrize("suffix", FILES)
def test_standard_input_format_is_detected_from_content(tmp_path, monkeypatch, suffix, compress_bytes):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(compress_bytes(FILES[suffix]))))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    source = open_path("-")
    assert (source.info.name, read_rows(source)) == ("stdin", ROWS)
    source = None
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_arff_trailing_commas(tmp_path):
    source = open_path(write_input(tmp_path, ARFF + "\n1.5,p,\n?,p\n2,q\n", "a.arff"))
    assert read_rows(source) == [(1.5, "p"), (None, "p"), (2, "q")]


def test_arff_quoting_and_declared_kinds(tmp_path):
    text = r"""@relation r
@attribute 'the day' {1, 2,
   3}
@attribute "note" string
@attribute seen date "yyyy-MM-dd"
@attribute class{NA,'a, b'}
@data
1,'it\'s 5%',2027-01-02,NA
3	"?"	?	'a, b'
"""
    source = open_path(write_input(tmp_path, text, "a.arff"))
    assert source.info.features == (("the day", True), ("note", True))
    assert source.info.left_out == (("seen", "dates or times"),)
    assert read_rows(source) == [("1", "it's 5%", "NA"), ("3", "?", "a, b")]


def test_libsvm_zero_based_indices(tmp_path):
    source = open_path(write_input(tmp_path, "1 2:5\n-1\n-1 0:7\n", "a.libsvm"))
    assert read_rows(source) == [(0, 0, 5, "1"), (0, 0, 0, "-1"), (7, 0, 0, "-1")]


def test_json_late_and_nested_keys(tmp_path):
    early = '{"x": 1, "zip": "01234", "kind": "a"}\n' * 30_000
    late = '{"x": 2.5, "user": {"new": true}, "tags": [1], "kind": "b"}\n'
    source = open_path(write_input(tmp_path, early + late, "a.jsonl"))
    assert source.info.features == (("x", False), ("zip", True), ("user.new", True))
    assert source.info.left_out == (("tags", "lists or binary data"),)
    assert read_rows(source)[-2:] == [(1, "01234", None, "a"), (2.5, None, "true", "b")]


def test_json_numbers_exported_as_strings(tmp_path):
    text = '{"a": "1.5", "b": "7", "label": "x"}\n{"a": "2", "b": "8", "label": "y"}\n'
    assert read_rows(open_path(write_input(tmp_path, text, "a.jsonl"))) == [(1.5, 7, "x"), (2, 8, "y")]


def test_json_events_with_late_labels(tmp_path):
    lines = [
        {"id": 17, "time": "2027-01-02T10:00:00Z", "features": {"x": 12.5}, "columns": {"score": 0.9}},
        {"id": 17, "label": "fraud"},
        {"features": {"x": 3}, "label": "ok"},
    ]
    text = "".join(json.dumps({"stream": "pay"} | line) + "\n" for line in lines)
    source = open_path(write_input(tmp_path, text, "a.jsonl"), columns=("score",))
    assert (source.info.features, source.info.length) == ((("x", False),), 2)
    nulls = {"time": None, "columns": {"score": None}}
    assert read_events(source) == [
        {**lines[0], "id": "17", "time": datetime(2027, 1, 2, 10, tzinfo=UTC), "label": None},
        {**nulls, "id": "17", "features": None, "label": "fraud"},
        {**nulls, "id": None, **lines[2]},
    ]


def test_parquet_types(tmp_path):
    content = encode_parquet(
        price=[Decimal("0.10"), None],
        code=pa.array(["1", None]).dictionary_encode(),
        user=[{"age": 30}, None],
        day=[date(2027, 1, 2), None],
        at=pa.array([0, 1500], pa.timestamp("ms", "Asia/Tokyo")),
        tags=[[1], []],
        delay=pa.array([3, None], pa.duration("s")),
        fraud=[True, False],
        __index_level_0__=[5, 9],
    )
    source = open_path(write_input(tmp_path, content, "a.parquet"), time="at")
    assert [name for name, _ in source.info.left_out] == ["day", "at", "tags", "__index_level_0__"]
    actual_rows = read_events(source)
    assert [event["features"] for event in actual_rows] == [
        {"price": 0.1, "code": "1", "user.age": 30, "delay": 3},
        {"price": None, "code": None, "user.age": None, "delay": None},
    ]
    assert [(event["label"], event["time"].timestamp()) for event in actual_rows] == [
        ("true", 0),
        ("false", 1.5),
    ]


EVENT = '{"stream": "a", "features": {"x": 1}, "label": 0}\n'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.arff", ARFF + "1,p\n2,q\n3,r\n", "line 7: 'r' is not a declared value of 'class'"),
        ("a.arff", ARFF + "1,p\nx,q\n", "line 6, column 'x': 'x' is not a number"),
        ("a.arff", ARFF + "1,p\n2\n", "line 6 has 1 values"),
        ("a.arff", ARFF + "1,p\n2,'q\n", "line 6 has a quote that is not closed"),
        ("a.arff", ARFF + "\\'" * 100_000 + "%,p\n2,q\n", "line 5, column 'x'"),
        ("a.arff", ARFF + "1,p\n{2 q}\n", "line 6: a sparse row"),
        ("a.arff", ARFF + "1,p,{3}\n", "line 5 gives its row a weight"),
        ("a.arff", ARFF.replace("numeric", "relational"), "line 2: the type"),
        ("a.arff", ARFF.replace("@data", ""), "no @data line"),
        ("a.libsvm", "1 1:2\n0 1:2 x\n", "line 2: expected index:value, not 'x'"),
        ("a.libsvm", "1 1:2\n\n0 1:x\n", "line 3: 'x' is not a number"),
        ("a.libsvm", "1 1:2\n0 1:2 1:3\n", "line 2 has a duplicate index"),
        ("a.libsvm", "1 1:2\n1:2\n", "line 2 does not start with a label"),
        ("a.libsvm", "1 1:2\n0 9999999999:2\n", "the limit is 10,000"),
        ("a.jsonl", '{"x": 1, "y": 0}\n{"x": 1,\n', "line 2 must hold one complete JSON object"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0" * 200, "cannot be read as a workbook"),
        ("a.jsonl", '{"x": 1, "x": 2}\n', "a key appears twice"),
        ("a.jsonl", '{"x":' * 100_000, "nested too deeply"),
        ("a.jsonl", '{"x": 1.5, "y": 0}\n{"x": 2, "y": 1}\n{"x": "a", "y": 1}\n', "line 3, column 'x'"),
        ("a.jsonl", EVENT + EVENT.replace('"a"', '"b"'), "several streams"),
        ("a.jsonl", EVENT + '{"stream": "a", "label": 1}\n', "line 2 needs 'features'"),
        ("a.jsonl", EVENT + '{"features": 3, "label": 1}\n', "line 2: 'features' must be an object"),
        ("a.parquet", FILES["parquet"][:-20], "cannot be read as Parquet"),
        ("a.csv.gz", gzip.compress(FILES["csv"])[:-9], "cannot be read"),
        ("a.zip", encode_zip("a", "b"), "holds 2 files"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_invalid_input_error_message(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_rows(open_path(write_input(tmp_path, content, name)))


def test_restored_cursor_resumes(tmp_path):
    path = write_input(tmp_path, "x,y\n" + "".join(f"{row}.03125,{row % 2}\n" for row in range(200_000)))
    source, resumed = open_path(path), open_path(path)
    position = 0
    for limit in (1, 7, 100_000, 50_000, 100_000):
        snapshot = to_bytes(source.snapshot())
        assert len(snapshot) < 100
        resumed.restore(from_bytes(snapshot))
        block = source.read(limit)
        assert block["features"][0]["x"].as_py() == position + 0.03125
        assert resumed.read(limit).equals(block)
        position += block.num_rows
    assert position + sum(block.num_rows for block in source) == 200_000
    resumed.restore(source.snapshot())
    assert resumed.read(1) is None


def test_changed_file_is_rejected(tmp_path):
    source = open_path(write_input(tmp_path, FILES["csv"]))
    snapshot = source.snapshot()
    with pytest.raises(InputError, match="has changed since"):
        open_path(write_input(tmp_path, FILES["csv"].replace(b"-2", b"-3"))).restore(snapshot)
    write_input(tmp_path, FILES["csv"] + b"4,4,2\n")
    with pytest.raises(InputError, match="changed while it was being read"):
        source.read(10)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_non_utf8_file_name(tmp_path, suffix):
    source = streams.open("sea:events=50")
    write_file(source.info, source, tmp_path / f"a{suffix}")
    expected = read_rows(open_path(tmp_path / f"a{suffix}"))
    renamed = open_path((tmp_path / f"a{suffix}").rename(tmp_path / (os.fsdecode(b"M\xe4rz") + suffix)))
    assert (renamed.info.name, read_rows(renamed)) == ("M\N{REPLACEMENT CHARACTER}rz", expected)
