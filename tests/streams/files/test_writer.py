"""Output reads back unchanged, is safe in a spreadsheet, and is written atomically."""

import csv
import json
import resource
import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from streamgauge.errors import SpecError, StreamgaugeError
from streamgauge.schema.blocks import Feature, create_event_block
from streamgauge.schema.text import MISSING
from streamgauge.streams.files.writer import open_writer, write_file
from streamgauge.streams.source import StreamInfo
from tests.streams.files.helpers import create_temporary_directory, open_path, read_rows

SUFFIXES = ["csv", "arff", "parquet", "jsonl", "csv.gz"]
INFO = StreamInfo(name="a stream", features=(Feature("x, y"), Feature("=kind", True)), classes=("-1", "1"))

numbers = st.none() | st.floats(allow_nan=False, allow_infinity=False)
categories = st.none() | (
    st.text("ab'\",;\\ \t\n%{}?=+-@#é", min_size=1, max_size=6)
    .map(lambda text: unicodedata.normalize("NFC", text.strip()))
    .filter(lambda text: text not in MISSING)
)


def create_block(events):
    values, kinds, labels = zip(*events, strict=True)
    features = {"x, y": pa.array(values, pa.float64()), "=kind": pa.array(kinds, pa.string())}
    return create_event_block(features, pa.array(labels, pa.string()))


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(st.lists(st.tuples(numbers, categories, st.sampled_from(["-1", "1", None])), max_size=12))
def test_round_trip(suffix, generated_events):
    events = [*generated_events, (-0.0, "a", "-1"), (5e-324, "a", "1"), (None, None, None), (1e21, "b", "1")]
    with create_temporary_directory() as directory:
        path = directory / f"out.{suffix}"
        block = create_block(events)
        assert write_file(INFO, [block[:1], block[1:1], block[1:]], path) == len(events)
        source = open_path(path)
        assert (source.info.features, source.info.classes) == (INFO.features, INFO.classes)
        assert repr(read_rows(source)) == repr(events)


@pytest.mark.parametrize("suffix", ["arff", "parquet", "jsonl"])
def test_categories_that_look_like_numbers_stay_categories(tmp_path, suffix):
    events = [(0.5, "1", "1"), (1.5, "2", "-1"), (2.5, "NA", "1")]
    write_file(INFO, [create_block(events)], tmp_path / f"out.{suffix}")
    assert read_rows(open_path(tmp_path / f"out.{suffix}")) == events


def test_output_is_readable_by_other_libraries(tmp_path):
    block = create_block([(0.1, 'say "a"', "1"), (None, None, "-1")])
    for suffix in ("jsonl", "parquet"):
        write_file(INFO, [block], tmp_path / f"out.{suffix}")
    expected = [{"x, y": 0.1, "=kind": 'say "a"', "label": "1"}, {"x, y": None, "=kind": None, "label": "-1"}]
    assert [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()] == expected
    assert parquet.read_table(tmp_path / "out.parquet").to_pylist() == expected


def test_csv_escapes_formulas(tmp_path):
    cells = ["=1+1", "+a", "-a", "@a", "\t=a", " =a", "a;=b", "-1", "+1.5e3", "-1+1"]
    batch = pa.record_batch({"=name": cells, "seq": range(-10, 0)})
    with open_writer(tmp_path / "out.csv", batch.schema) as write:
        write(batch)
    with (tmp_path / "out.csv").open(newline="") as file:
        text, sequence = zip(*csv.reader(file), strict=True)
    assert text == ("'=name", "'=1+1", "'+a", "'-a", "'@a", "'\t=a", "' =a", "a;=b", "-1", "+1.5e3", "'-1+1")
    assert sequence[1] == "-10"


def test_small_batches_share_a_row_group(tmp_path):
    schema = pa.schema({"seq": pa.int64()})
    with open_writer(tmp_path / "out.parquet", schema) as write:
        for seq in range(5000):
            write(pa.record_batch([[seq]], schema=schema))
    file = parquet.ParquetFile(tmp_path / "out.parquet")
    assert (file.num_row_groups, file.read()["seq"].to_pylist()) == (2, list(range(5000)))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_failure_preserves_the_existing_file(tmp_path, suffix):
    def yield_then_interrupt():
        yield create_block([(1.0, "a", "1")])
        raise KeyboardInterrupt

    path = tmp_path / f"out.{suffix}"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_file(INFO, yield_then_interrupt(), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "must end in .csv"), ("no/a.csv", "no directory")])
def test_invalid_output_path(tmp_path, name, message):
    with pytest.raises(SpecError, match=message):
        write_file(INFO, [], tmp_path / name)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_full_disk_leaves_no_file(tmp_path, suffix):
    block = create_block([(row / 7, "a", "1") for row in range(2000)])
    write_file(INFO, [block], path := tmp_path / f"out.{suffix}")
    size, limits = path.stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    path.unlink()
    for limit in (100, size - 1):  # the last byte is written when the file is closed
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
        try:
            with pytest.raises(StreamgaugeError, match="cannot write"):
                write_file(INFO, [block], path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert not list(tmp_path.iterdir())
