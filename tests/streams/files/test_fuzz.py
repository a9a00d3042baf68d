"""Corrupt files raise InputError or are read completely, and the Arrow and reference parsers agree."""

import os
import random
from unittest.mock import patch

import pytest

from streamgauge.errors import InputError
from streamgauge.streams.files.formats import arff, delimited, json_columns
from tests.streams.files.helpers import open_path, read_events, write_input
from tests.streams.files.test_formats import FILES

ROUNDS = int(os.environ.get("STREAMGAUGE_FUZZ_ROUNDS", "250"))
TOKENS = [
    *(bytes([byte]) for byte in b",,;\t\n\n\r \"\"''\\{}[]:%#?@.-+e019a\0\xff"),
    *(
        b"",
        b"NA",
        b"nan",
        b"1e999",
        b"null",
        b"true",
        b"9" * 25,
        b"2027-01-02",
        b"1/2/27",
        b",,\n",
        b"\\ud800",
    ),
    *("é".encode(), "\N{NO-BREAK SPACE}".encode(), "\N{SUPERSCRIPT TWO}".encode(), b"{}", b'"label"', b"0x1"),
]
SAMPLES = {
    "a.csv": b'when,x,kind,y\n2027-01-02,1.5,"a, b",1\n13/01/2027 10:00,-2,c,0\n,,c,0\n2027-01-04,3,d,1\n',
    "b.csv": b"1798884000;1,5;a;1\n1798884001;2,5;b;0\n1798884002;;a;0\n1798884003;4;b;1\n",
    "a.arff": b"@relation r\n@attribute t date\n@attribute x real\n@attribute k {a,'b c'}\n"
    b"@attribute y {0,1}\n@data\n" + b"2027-01-02,1.5,a,1\n?,?,'b c',0\n" * 4,
    "b.arff": FILES["arff"],
    "a.libsvm": FILES["libsvm"],
    "a.jsonl": b'{"t":1,"x":1.5,"k":"a","u":{"v":true},"y":0}\n{"t":2,"x":2,"k":null,"y":1}\n' * 2,
    "b.jsonl": b'{"stream":"s","id":"a","time":"2027-01-02","features":{"t":1,"k":"a"},"columns":{"c":1}}\n'
    b'{"stream":"s","id":"a","label":1}\n{"stream":"s","features":{"t":2,"k":"b"},"label":0}\n',
    "a.json": b'[{"t":1,"x":[0.5,1],"k":"a","y":0},\n {"t":2,"x":[1,2],"k":"b\\"}","y":1}]',
    "a.parquet": FILES["parquet"],
}


def corrupt_bytes(content, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(content))
        content = content[:at] + rng.choice(TOKENS) + content[at + rng.choice((0, 0, 1, 1, 3, 8)) :]
    return content


def try_read(path, options):
    try:
        source = open_path(path, **options)
        blocks = read_events(source)
    except InputError:
        return None
    assert sum(event["features"] is not None for event in blocks) == source.info.length
    assert {event["label"] for event in blocks} - {None} == set(source.info.classes)
    return source.info, blocks


@pytest.mark.parametrize("name", SAMPLES)
def test_corrupt_files(tmp_path, name):
    rng = random.Random(name)
    results = []
    for _ in range(ROUNDS):
        content = corrupt_bytes(SAMPLES[name], rng)
        path = write_input(tmp_path, content, name)
        options = rng.choice([{}, {}, {"time": "1"}, {"columns": ("2",), "scores": ("2",)}])
        try:
            results.append(try_read(path, options))
            with (
                patch.object(delimited._DelimitedChunk, "_read_fast", return_value=None),
                patch.object(arff._ArffChunk, "_read_fast", return_value=None),
                patch.object(json_columns.JsonSchema, "parse_with_arrow", return_value=None),
            ):
                assert try_read(path, options) == results[-1]
        except Exception as error:
            error.add_note(f"with {options} on {content!r}")
            raise
    assert any(results)
    assert not all(results)
