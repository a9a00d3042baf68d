"""Every public file has the shape that its README gives."""

from collections import Counter

import pyarrow as pa
import pytest

from streamgauge.errors import InputError
from tests.streams.files.helpers import open_path

FLARES = {"label": "x-class-flares", "drop": ("c-class-flares", "m-class-flares")}

# File: options, rows, numeric and categorical features, classes, some of their sizes, missing cells.
SHAPES = {
    "formats/australian_sparse.arff": ({"label": "Y"}, 85, 14, 0, 2, {"-1": 47, "1": 38}, 0),
    "formats/FilterTest.arff": ({"label": "2"}, 21, 2, 3, 3, {"r": 12, "b": 6, "g": 3}, 6),
    "formats/breast-cancer.arff": ({}, 286, 0, 9, 2, {"recurrence-events": 85}, 9),
    "formats/iris.arff": ({}, 150, 4, 0, 3, {"Iris-setosa": 50}, 0),
    "formats/labor.arff": ({}, 57, 8, 8, 2, {"good": 37, "bad": 20}, 326),
    "formats/moa_agrawal_abrupt.arff": ({}, 200, 6, 3, 2, {"groupA": 98, "groupB": 102}, 0),
    "formats/escaped_quotes.arff": ({}, 4, 0, 3, 2, {"0": 2, "1": 2}, 0),
    "formats/heart_scale.libsvm": ({}, 270, 13, 0, 2, {"-1": 150, "1": 120}, 0),
    "formats/horse-colic.csv": ({"label": "24"}, 300, 27, 0, 2, {"1": 191, "2": 109}, 1605),
    "formats/banknote_authentication.csv": ({}, 1372, 4, 0, 2, {"0": 762, "1": 610}, 0),
    "formats/breast-cancer.csv": ({}, 286, 0, 9, 2, {"recurrence-events": 85}, 9),
    "formats/churn-bigml-20.csv": ({}, 667, 16, 3, 2, {"False": 572, "True": 95}, 0),
    "streams/electricity.arff.gz": ({}, 45_312, 7, 1, 2, {"UP": 19_237}, 0),
    "streams/noaa_weather.csv.gz": ({}, 18_159, 8, 0, 2, {"1": 5698}, 0),
    "streams/pakdd2009.arff.gz": ({}, 50_000, 15, 13, 2, {"1": 9874}, 3),
    "streams/ozone_eighthr.csv.gz": ({}, 2534, 72, 0, 2, {"1": 160}, 14_937),
    "streams/chess.csv.gz": ({}, 503, 8, 0, 2, {"0": 198}, 0),
    "streams/luxembourg.csv.gz": ({}, 1901, 31, 0, 2, {"1": 924}, 0),
    "streams/occupancy.csv.gz": ({}, 20_560, 5, 0, 2, {"1": 4750}, 0),
    "streams/phishing.csv.gz": ({}, 1250, 9, 0, 2, {"1": 548}, 0),
    "streams/bananas.libsvm.gz": ({}, 5300, 2, 0, 2, {"1": 2376}, 0),
    "streams/solar_flare.csv.gz": (FLARES, 1066, 7, 3, 3, {"0": 1061}, 0),
    "streams/kddcup99_10pct.csv.gz": ({}, 494_021, 38, 3, 23, {"spy.": 2}, 0),
    "streams/shuttle.csv.gz": ({}, 49_097, 9, 0, 2, {"1": 3511}, 0),
    "streams/gmsc.arff.gz": ({}, 150_000, 10, 0, 2, {"1": 10_026}, 33_654),
}
SORTED_BY_LABEL = {"formats/iris.arff", "formats/banknote_authentication.csv"}
REJECTED = [
    ("formats/airline.arff", None, "'Date' holds dates.*--label"),
    ("formats/airline.arff", "passenger_numbers", "is continuous"),
    ("formats/australian_sparse.arff", None, "'X14' is continuous.*such as 'Y'"),
    ("formats/FilterTest.arff", None, "'DateAtt1' holds dates"),
    ("streams/trump_approval.csv.gz", None, "is continuous"),
    ("streams/trump_approval.csv.gz", "five_thirty_eight", "is continuous"),
]


@pytest.mark.parametrize("name", SHAPES)
def test_shape(data, name):
    options, length, numeric, categorical, classes, sizes, missing = SHAPES[name]
    source = open_path(data / name, keep_order=name in SORTED_BY_LABEL, **options)
    table = pa.Table.from_batches(source)
    kinds = Counter(feature.categorical for feature in source.info.features)
    labels = Counter(table["label"].cast(pa.string()).to_pylist())
    assert source.info.name == name.split("/")[1].split(".")[0]
    assert source.info.length == table.num_rows == length
    assert (kinds[False], kinds[True]) == (numeric, categorical)
    assert len(labels) == classes
    assert set(labels) == set(source.info.classes)
    assert {label: labels[label] for label in sizes} == sizes
    assert sum(column.null_count for column in table["features"].flatten()) == missing


@pytest.mark.parametrize(("name", "label", "message"), REJECTED)
def test_no_usable_label(data, name, label, message):
    with pytest.raises(InputError, match=message):
        open_path(data / name, label=label)


@pytest.mark.parametrize("name", sorted(SORTED_BY_LABEL))
def test_file_sorted_by_label_is_rejected(data, name):
    with pytest.raises(InputError, match="sorted by the label"):
        open_path(data / name)


def test_every_file_has_a_test_case(data):
    paths = [*data.glob("formats/*"), *data.glob("streams/*")]
    files = {str(path.relative_to(data)) for path in paths if path.suffix != ".md"}
    assert files == {*SHAPES, *(name for name, _, _ in REJECTED)}


def test_month_first_order_is_inferred_from_the_entire_column(data):
    times = open_path(data / "streams/ozone_eighthr.csv.gz", time="1").read(2)["time"]
    assert [str(time.date()) for time in times.to_pylist()] == ["1998-01-01", "1998-01-02"]
