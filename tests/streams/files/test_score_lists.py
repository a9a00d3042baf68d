"""A score column may list the probability of each class."""

import json

import pyarrow as pa
import pytest

from streamgauge.errors import InputError
from tests.streams.files.helpers import open_path, write_input
from tests.streams.files.test_formats import encode_parquet

LISTS = [[0.3, 0.7], None, [1.0, 0.0], [0.0, 1.0]]
VECTORS = [
    {"type": 1, "size": None, "indices": None, "values": [0.3, 0.7]},
    None,
    {"type": 0, "size": 2, "indices": [0], "values": [1.0]},
    {"type": 0, "size": 2, "indices": [1], "values": [1.0]},
]
LABELS = [1, 0, 0, 1]


def encode_json(values, separator="\n"):
    return separator.join(json.dumps({"y": y, "p": p}) for y, p in zip(LABELS, values, strict=True))


FILES = {
    "list.parquet": encode_parquet(y=LABELS, p=LISTS),
    "large.parquet": encode_parquet(y=LABELS, p=pa.array(LISTS, pa.large_list(pa.float64()))),
    "float32.parquet": encode_parquet(y=LABELS, p=pa.array(LISTS, pa.list_(pa.float32()))),
    "vector.parquet": encode_parquet(y=LABELS, p=VECTORS),
    "list.jsonl": encode_json(LISTS),
    "blank-lines.jsonl": encode_json(LISTS, "\n\n"),
    "vector.jsonl": encode_json(VECTORS),
    "list.csv": 'y,p\n1,"[0.3, 0.7]"\n0,\n0,[1. 0.]\n1,"[0e0,1]"\n',
}


def read_scores(path):
    source = open_path(path, columns=("p",), scores=("p",))
    assert (source.info.label, source.info.features) == ("y", ())
    return pa.Table.from_batches(source)["columns"].flatten()[0]


@pytest.mark.parametrize("name", FILES)
def test_lists_are_read_as_float64(tmp_path, name):
    scores = read_scores(write_input(tmp_path, FILES[name], name))
    assert (scores.type, scores.to_pylist()) == (pa.list_(pa.float64()), LISTS)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", encode_json([*LISTS[:3], ["a", "b"]]), "line 4, column 'p'.*not a list of numbers"),
        ("a.csv", FILES["list.csv"] + "0,0.5\n", "line 6, column 'p': '0.5' is not a list"),
        ("a.parquet", encode_parquet(y=LABELS, p=[["a"]] * 4), "numbers or lists of numbers"),
        ("a.parquet", encode_parquet(y=LABELS, p=[[[1]]] * 4), "numbers or lists of numbers"),
        ("a.parquet", encode_parquet(y=LABELS, p=[b"a"] * 4), "numbers or lists of numbers"),
        ("a.jsonl", encode_json([*VECTORS[:3], VECTORS[3] | {"indices": [2]}]), "line 4.*sparse vector"),
    ],
    ids=range(6),
)
def test_invalid_lists(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_scores(write_input(tmp_path, content, name))
