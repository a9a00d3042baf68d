import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamgauge.serialization import from_bytes, to_bytes
from streamgauge_services.ingest import merger as merger_module
from streamgauge_services.ingest.merger import EventTimeMerger, PartitionKey

KEYS = [PartitionKey(False, 0), PartitionKey(False, 1), PartitionKey(True, 0)]
SECOND, DAY = 10**6, 86_400 * 10**6
LATENESS = 10 * SECOND
SEEDS, CRASH_PROBABILITIES = st.integers(0, 10**6), st.sampled_from([0, 0.05])


def create_merger(snapshot=None):
    merger = EventTimeMerger(LATENESS)
    if snapshot:
        merger.restore(from_bytes(snapshot))
    for key in KEYS:
        merger.add_partition(key)
    return merger


def merge_backlog(partitions, rng, crash_probability=0):
    """Reads the partitions at uneven rates, with crashes. An event is its (time, key, offset)."""
    merger, snapshot, output, max_buffered = create_merger(), None, [], 0
    while True:
        positions = {key: position or 0 for key, position in merger.get_positions().items()}
        lagging = [key for key in KEYS if positions[key] < len(partitions[key])]
        for key in set(lagging) - merger.select_paused_partitions(lagging):
            times = partitions[key][positions[key] :][: rng.integers(30 if key.is_labels else 6)]
            for offset, time in enumerate(times, positions[key]):
                merger.add_record(key, offset, time, (time, key, offset))
        max_buffered = max(max_buffered, merger.buffered_count)
        events = merger.release_events(lagging, idle_time=LATENESS)
        if rng.random() < crash_probability:
            merger = create_merger(snapshot)
            continue
        output, snapshot = output + events, to_bytes(merger.snapshot())
        if not lagging and not merger.buffered_count:
            return output, max_buffered


def create_partitions(rng, disorder=0, interval=SECOND, count=300):
    return {
        key: (np.arange(count) * interval + rng.integers(0, disorder + 1, count)).tolist() for key in KEYS
    }


def sort_records(partitions):
    return sorted((time, key, offset) for key in KEYS for offset, time in enumerate(partitions[key]))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(SEEDS, st.sampled_from([0, LATENESS, 6 * LATENESS, 50 * DAY]), st.booleans(), CRASH_PROBABILITIES)
def test_each_record_is_released_once_and_in_order_within_the_lateness(
    seed, disorder, has_gap, crash_probability
):
    rng = np.random.default_rng(seed)
    partitions = create_partitions(rng, disorder)
    for times in partitions.values():
        times[150:] = [time + 3 * DAY * has_gap for time in times[150:]]
    output, _ = merge_backlog(partitions, rng, crash_probability)
    assert (output if disorder <= LATENESS else sorted(output)) == sort_records(partitions)


@pytest.mark.parametrize("disorder", [6 * LATENESS, 50 * DAY])
def test_a_backlog_shuffled_beyond_the_lateness_is_sorted(disorder):
    rng = np.random.default_rng(0)
    partitions = create_partitions(rng, disorder, count=1_000)
    assert merge_backlog(partitions, rng)[0] == sort_records(partitions)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    SEEDS,
    st.sampled_from([30 * DAY, 90 * DAY, 3_650 * DAY, -30 * DAY, -20_000 * DAY]),
    st.sampled_from([SECOND, DAY // 24]),
    st.sampled_from(KEYS),
    st.integers(0, 290),
    CRASH_PROBABILITIES,
)
def test_a_misdated_record_in_a_backlog_reorders_nothing(
    seed, shift, interval, key, offset, crash_probability
):
    rng = np.random.default_rng(seed)
    partitions = create_partitions(rng, interval=interval)
    partitions[key][offset] += shift
    misdated = partitions[key][offset], key, offset
    output, _ = merge_backlog(partitions, rng, crash_probability)
    assert sorted(output) == sort_records(partitions)
    assert [event for event in output if event != misdated] == [e for e in sorted(output) if e != misdated]
    if shift > 0 or (offset > 10 and not crash_probability):  # the past is judged from preceding records
        assert [event[2] for event in output if event[1] == key] == list(range(300))


@pytest.mark.parametrize("shift", [30 * DAY, 3_650 * DAY, -3_650 * DAY])
@pytest.mark.parametrize("key", KEYS[1:], ids=["busy partition", "idle partition"])
def test_a_misdated_live_record_is_released_promptly_and_releases_nothing_early(shift, key):
    merger, output, offsets = create_merger(), [], dict.fromkeys(KEYS, 0)
    for index in range(400):
        # The second partition arrives 5 seconds late.
        records = [(KEYS[0], index * SECOND), (KEYS[1], (index - 5) * SECOND + 1)]
        for record_key, time in records + [(key, index * SECOND + shift)] * (index == 100):
            merger.add_record(record_key, offsets[record_key], time, (time, index))
            offsets[record_key] += 1
            output += [(*event, index) for event in merger.release_events([], idle_time=0)]
    (misdated,) = (event for event in output if abs(event[0]) > DAY)
    output.remove(misdated)
    assert misdated[2] < 130
    assert output == sorted(output) and len(output) > 750
    assert all(release_index * SECOND - time >= LATENESS for time, _, release_index in output)


def test_ordering_resumes_after_a_misdated_record_is_released_by_an_idle_stream():
    merger = create_merger()
    merger.add_record(KEYS[0], 0, 90 * DAY, b"misdated")
    assert merger.release_events([], idle_time=LATENESS) == [b"misdated"]
    merger.add_record(KEYS[0], 1, 2, b"second")
    assert merger.release_events([], idle_time=0) == []
    merger.add_record(KEYS[1], 0, 1, b"first")
    assert merger.release_events([], idle_time=LATENESS) == [b"first", b"second"]


@pytest.mark.parametrize("shift", [0, 90 * DAY, -90 * DAY])
def test_a_fast_partition_is_paused(monkeypatch, shift):
    monkeypatch.setattr(merger_module, "PAUSE_RECORD_COUNT", 20)
    rng = np.random.default_rng(1)
    partitions = create_partitions(rng, count=2_000)
    partitions[KEYS[0]][500] += shift
    output, max_buffered = merge_backlog(partitions, rng)
    assert sorted(output) == sort_records(partitions)
    assert max_buffered < 300


def test_the_byte_limit_releases_the_oldest_records():
    merger = create_merger()
    for offset in range(4):
        merger.add_record(KEYS[0], offset, offset, bytes([offset]) * 10_000)
    assert [event[0] for event in merger.release_events([KEYS[2]], 0, max_bytes=25_000)] == [0, 1]


def test_an_idle_stream_is_held_only_for_the_lateness():
    merger = create_merger()
    merger.add_record(KEYS[0], 0, 500, b"event")
    assert merger.release_events([KEYS[2]], idle_time=DAY) == []
    assert merger.release_events([], idle_time=LATENESS - 1) == []
    assert merger.release_events([], idle_time=LATENESS) == [b"event"]
