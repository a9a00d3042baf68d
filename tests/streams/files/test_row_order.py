"""Files are sorted by `time`, and those in a misleading order are rejected."""

import json
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

from streamgauge.errors import InputError, SpecError
from tests.streams.files.helpers import open_path, read_events, read_rows, write_columns, write_input

RNG = np.random.default_rng(5)
ROW_COUNT = 3000
LABELS = (RNG.random(ROW_COUNT) < 0.1).astype(int)
SCORES = (0.3 * LABELS + 0.7 * RNG.random(ROW_COUNT)).round(4)
TIMES = [datetime(2027, 1, 1) + timedelta(minutes=20 * row) for row in range(ROW_COUNT)]
TIME_FORMATS = {
    "epoch": lambda time: int((time - datetime(1970, 1, 1)).total_seconds()),
    "iso": datetime.isoformat,
    "month first": lambda time: f"{time:%m/%d/%Y %H:%M}",
    "day first": lambda time: f"{time:%d/%m/%Y %H:%M}",
}
SCORE_OPTIONS = {"columns": ("score",), "scores": ("score",)}


def write_rows(directory, order, **columns):
    columns = {"score": SCORES} | columns | {"y": columns.get("y", LABELS)}
    return write_columns(directory, **{name: np.array(cells)[order] for name, cells in columns.items()})


def displace_rows(order, fraction):
    order, rows = order.copy(), RNG.choice(len(order), int(fraction * len(order)), replace=False)
    order[rows] = order[np.roll(rows, 1)]
    return order


def sort_within_parts(values, part_count):
    parts = np.array_split(np.arange(len(values)), part_count)
    return np.concatenate([part[np.argsort(values[part], kind="stable")] for part in parts])


IDENTITY = np.arange(ROW_COUNT)
UNORDERED = {
    "newest first": IDENTITY[::-1],
    "by label": sort_within_parts(LABELS, 1),
    "by score": sort_within_parts(SCORES, 1),
    "swapped parts": np.roll(IDENTITY, 1000),
    "one swap": np.array([*IDENTITY[:-2], *IDENTITY[:-3:-1]]),
}


@pytest.mark.parametrize("time_format", TIME_FORMATS)
@pytest.mark.parametrize("order", UNORDERED)
def test_time_option_sorts_the_rows(tmp_path, order, time_format):
    times = [*map(TIME_FORMATS[time_format], TIMES)]
    source = open_path(write_rows(tmp_path, IDENTITY, at=times), time="at", **SCORE_OPTIONS)
    assert source.snapshot().keys() == {"row", "content"}
    expected = pa.Table.from_batches(source)
    source = open_path(write_rows(tmp_path, UNORDERED[order], at=times), time="at", **SCORE_OPTIONS)
    assert pa.Table.from_batches(source).equals(expected)


def test_disorder_between_chunks_is_detected(tmp_path):
    write_input(tmp_path, "t,x,y\n3,0.3,0\n4,0.4,1\n", "a.csv")
    write_input(tmp_path, "t,x,y\n1,0.1,0\n2,0.2,1\n", "b.csv")
    assert [row[0] for row in read_rows(open_path(tmp_path, time="t"))] == [0.1, 0.2, 0.3, 0.4]


@pytest.mark.parametrize("drop", [(), ("created_at",)])
@pytest.mark.parametrize("time_format", [*TIME_FORMATS, "days"])
def test_descending_dates_are_rejected_without_the_time_option(tmp_path, time_format, drop):
    times = [*map(TIME_FORMATS.get(time_format, datetime.date), TIMES)]
    path = write_rows(tmp_path, displace_rows(IDENTITY[::-1], 0.02), created_at=times)
    with pytest.raises(InputError, match=r"'created_at' runs backwards.*--time.*--keep-order"):
        open_path(path, drop=drop)
    assert open_path(path, keep_order=True).info.length == ROW_COUNT


def test_descending_dates_beside_ascending_ones_are_accepted(tmp_path):
    path = write_rows(tmp_path, IDENTITY, created=TIMES, expires=TIMES[::-1], time_left=IDENTITY[::-1])
    assert open_path(path).info.length == ROW_COUNT


def test_keep_order_resumes_a_cursor_in_the_order_of_the_file(tmp_path):
    path = write_rows(tmp_path, IDENTITY[::-1], at=TIMES)
    source = open_path(path, time="at", keep_order=True)
    source.read(5)
    cursor = source.snapshot()
    assert cursor.keys() == {"row", "content"}
    assert read_events(source)[0]["time"].replace(tzinfo=None) == TIMES[-6]
    sorted_source = open_path(path, time="at")
    for target, other_cursor in ((sorted_source, cursor), (source, sorted_source.snapshot())):
        with pytest.raises(InputError, match="row order"):
            target.restore(other_cursor)


def test_log_with_late_labels_keeps_its_order(tmp_path):
    events = [{"id": row, "time": 1.8e9 - row, "features": {"x": row / 2}} for row in range(40)]
    events += [{"id": row, "label": row // 20} for row in range(40)]
    path = write_input(tmp_path, "\n".join(map(json.dumps, events)), "a.jsonl")
    assert [event["id"] for event in read_events(open_path(path, time="time"))] == [*map(str, range(40))] * 2
    with pytest.raises(InputError, match="late labels"):
        open_path(path, shuffle=True)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(("part_count", "displaced"), [(1, 0), (1, 0.05), (2, 0.01), (6, 0)])
@pytest.mark.parametrize(("role", "values"), [("label", LABELS), ("score", SCORES)])
def test_sorted_file_is_rejected(tmp_path, role, values, part_count, displaced, direction):
    path = write_rows(tmp_path, displace_rows(sort_within_parts(direction * values, part_count), displaced))
    with pytest.raises(InputError, match=f"sorted by the {role} column.*--shuffle.*--keep-order"):
        open_path(path, **SCORE_OPTIONS)
    original, shuffled = read_rows(open_path(path, keep_order=True)), read_rows(open_path(path, shuffle=True))
    assert original != shuffled
    assert sorted(original) == sorted(shuffled)


@pytest.mark.parametrize(
    "format_score",
    [
        lambda score: f"{100 * score:.2f}%",
        lambda score: str(score).replace(".", ","),
        lambda score: f"[{1 - score:.4f}, {score}]",
        lambda score: int(score > 0.5),
    ],
    ids=["percent", "decimal comma", "list", "predicted class"],
)
def test_sorted_scores_are_detected_in_every_notation(tmp_path, format_score):
    scores = RNG.random(ROW_COUNT).round(4)
    path = write_rows(tmp_path, np.argsort(scores), score=[*map(format_score, scores)])
    with pytest.raises(InputError, match="sorted by the score"):
        open_path(path, **SCORE_OPTIONS)


def test_sorted_labels_of_a_very_rare_class_are_detected_across_chunks_and_spellings(tmp_path):
    labels = ["ok", "OK", ""] * 100_000 + ["fraud"] * 12
    parquet.write_table(pa.table({"x": np.zeros(len(labels)), "y": labels}), tmp_path / "a.parquet")
    with pytest.raises(InputError, match="sorted by the label"):
        open_path(tmp_path / "a.parquet")


def test_sorted_labels_are_detected_if_negatives_are_unlabelled(tmp_path):
    labels = np.where(LABELS, "fraud", "")
    assert open_path(write_rows(tmp_path, IDENTITY, y=labels), assume_negative="ok").info.length == ROW_COUNT
    with pytest.raises(InputError, match="sorted by the label"):
        open_path(write_rows(tmp_path, UNORDERED["by label"], y=labels), assume_negative="ok")


def test_recent_rows_may_await_their_labels(tmp_path):
    path = write_rows(tmp_path, IDENTITY, y=np.where(IDENTITY < 2000, LABELS.astype(str), "pending"))
    assert open_path(path, missing_label=("pending",)).info.length == ROW_COUNT


def test_labels_sorted_within_equal_times_are_rejected(tmp_path):
    days = np.repeat(["2027-01-01", "2027-01-02"], ROW_COUNT // 2)
    path = write_rows(tmp_path, UNORDERED["by label"], day=days)
    with pytest.raises(InputError, match="sorted by the label"):
        open_path(path, time="day")
    assert open_path(path, time="day", shuffle=True).info.length == ROW_COUNT


@pytest.mark.parametrize(
    "columns",
    [
        {"y": np.repeat(np.arange(120) % 2, 25)},
        {"y": RNG.random(ROW_COUNT) < np.where(IDENTITY < 1500, 0.1, 0.8)},
        {"y": RNG.random(ROW_COUNT) < np.where(IDENTITY < 2800, 0.001, 0.3)},
        {"score": SCORES + (IDENTITY > 1500)},
        {"score": SCORES * (IDENTITY < 1500)},
    ],
    ids=["bursts", "prior drift", "outbreak", "rescaled score", "score outage"],
)
def test_drift_is_not_mistaken_for_sorting(tmp_path, columns):
    assert open_path(write_rows(tmp_path, IDENTITY, **columns), **SCORE_OPTIONS).info.length == ROW_COUNT


def test_long_label_runs_in_time_order_are_accepted(tmp_path):
    path = write_rows(tmp_path, IDENTITY, at=TIMES, y=IDENTITY > 2000)
    assert open_path(path, time="at").info.length == ROW_COUNT


def test_sampling_does_not_alias_with_alternating_labels(tmp_path):
    rows = np.arange(300_000)
    csv.write_csv(pa.table({"x": rows % 7, "y": (rows + (rows > 150_000)) % 2}), tmp_path / "a.csv")
    assert open_path(tmp_path / "a.csv").info.length == 300_000


def test_shuffle_and_keep_order_are_exclusive(tmp_path):
    with pytest.raises(SpecError, match="not both"):
        open_path(write_rows(tmp_path, IDENTITY), shuffle=True, keep_order=True)


@pytest.mark.parametrize("options", [{"time": "at"}, {"shuffle": True}])
def test_reordered_file_resumes_from_its_cursor_unless_it_changed(tmp_path, options):
    source = open_path(path := write_rows(tmp_path, IDENTITY[::-1], at=TIMES), **options)
    source.read(1234)
    resumed = open_path(path, **options)
    resumed.restore(cursor := source.snapshot())
    assert read_events(resumed) == read_events(source) != []
    with pytest.raises(InputError, match="has changed"):
        open_path(write_rows(tmp_path, IDENTITY[:0:-1], at=TIMES), **options).restore(cursor)


@pytest.mark.parametrize("invalid_cell", ["#DIV/0!", "-", "\uff10.\uff15"])
def test_one_invalid_score_does_not_change_the_order_check(tmp_path, invalid_cell):
    scores = [invalid_cell, *map(str, SCORES[1:])]
    source = open_path(write_rows(tmp_path, IDENTITY, score=scores), **SCORE_OPTIONS)
    assert len(pa.Table.from_batches(source)) == ROW_COUNT
    with pytest.raises(InputError, match="sorted by the score column"):
        open_path(write_rows(tmp_path, UNORDERED["by score"], score=scores), **SCORE_OPTIONS)
