"""The external sort equals Python's stable sort, whatever the run size and wherever it is resumed."""

from unittest.mock import patch

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamgauge.errors import InputError, StreamgaugeError
from streamgauge.schema.blocks import TIME, Feature, create_event_block
from streamgauge.serialization import from_bytes, to_bytes
from streamgauge.streams.ordering import reordered_source
from streamgauge.streams.ordering.reordered_source import ReorderedSource
from streamgauge.streams.source import Source, StreamInfo


class BlockSource(Source):
    """Its only feature is the row index."""

    def __init__(self, row_count, times=None, block_rows=7):
        self.info = StreamInfo(name="s", features=(Feature("x"),), classes=("a", "b"), length=row_count)
        labels = pa.array(["ab"[row % 2] for row in range(row_count)]).dictionary_encode()
        features = {"x": pa.array(range(row_count), pa.float64())}
        self.block = create_event_block(features, labels, times=times and pa.array(times, TIME))
        self.row, self.block_rows = 0, block_rows

    def read(self, limit):
        block = self.block[self.row : self.row + min(limit, self.block_rows)]
        self.row += len(block)
        return block or None

    def snapshot(self):
        return {"row": self.row}

    def restore(self, state):
        self.row = state["row"]


def read_indices(blocks):
    return [int(event["features"]["x"]) for block in blocks for event in block.to_pylist()]


@given(
    st.lists(st.none() | st.integers(-5, 20), min_size=1, max_size=120),
    st.sampled_from([1, 600, 1 << 20]),
    st.integers(1, 9),
    st.integers(1, 130),
)
def test_sort_by_time_is_stable_and_resumable(times, run_bytes, candidate_count, limit):
    keys = [-99]
    for time in times:
        keys.append(keys[-1] if time is None else time)
    with patch.multiple(reordered_source, RUN_BYTES=run_bytes, _SPLITTER_CANDIDATES=candidate_count):
        source, resumed = (ReorderedSource(BlockSource(len(times), times)) for _ in range(2))
        first_block = source.read(limit)
        resumed.restore(from_bytes(to_bytes(source.snapshot())))
        expected = sorted(range(len(times)), key=keys[1:].__getitem__)
        assert read_indices([first_block, *resumed]) == read_indices([first_block, *source]) == expected


def test_shuffle_depends_only_on_the_seed():
    expected = read_indices(ReorderedSource(BlockSource(500), 1))
    assert sorted(expected) == list(range(500))
    assert 90 < sum(index < 250 for index in expected[:250]) < 160
    assert read_indices(ReorderedSource(BlockSource(500), -2)) != expected
    with patch.multiple(reordered_source, RUN_BYTES=900, _SPLITTER_CANDIDATES=8):
        assert read_indices(ReorderedSource(BlockSource(500, block_rows=31), 1)) == expected


def test_shuffle_with_times_permutes_only_equal_times():
    indices = read_indices(ReorderedSource(BlockSource(60, [2] * 30 + [1] * 30), 1))
    assert sorted(indices[:30]) == list(range(30, 60)) != indices[:30]


@pytest.mark.parametrize("times", [[0] * 4000, list(range(4000, 0, -1))], ids=["equal", "descending"])
def test_merged_range_is_bounded_by_the_run_size(times):
    with patch.multiple(reordered_source, RUN_BYTES=1, _SPLITTER_CANDIDATES=50):
        sizes = [len(block) for block in ReorderedSource(BlockSource(4000, times, block_rows=200))]
    assert (sum(sizes), max(sizes) <= 400) == (4000, True)


def test_cursor_of_another_order_is_rejected():
    source = ReorderedSource(BlockSource(5), 1)
    for cursor in ({"row": 2}, ReorderedSource(BlockSource(5), 2).snapshot()):
        with pytest.raises(InputError, match="row order"):
            source.restore(cursor)


def test_read_can_be_retried_after_a_temporary_file_error():
    source = ReorderedSource(BlockSource(3, [3, 2, 1]))
    with patch("mmap.mmap", side_effect=OSError("full")), pytest.raises(StreamgaugeError, match="TMPDIR"):
        source.read(1)
    assert read_indices(source) == [2, 1, 0]
