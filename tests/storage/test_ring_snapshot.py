import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamgauge.serialization import from_bytes, to_bytes
from streamgauge.storage.ring_buffer import ColumnRingBuffer
from streamgauge.storage.ring_snapshot import RingSnapshotter
from tests.storage.limits import lower_storage_limits

OPERATIONS = ["append", "append", "expire", "mutate", "widen", "recreate", "snapshot", "restore"]


@given(seed=st.integers(0, 1000), operations=st.lists(st.sampled_from(OPERATIONS), min_size=10, max_size=40))
def test_buffer_equals_plain_arrays_across_snapshots(seed, operations):
    rng, positions, blobs = np.random.default_rng(seed), range(0), {}
    buffer, snapshotter = ColumnRingBuffer(), RingSnapshotter("mutable", "wide")
    expected = {name: np.zeros((0, 1)) for name in ("mutable", "wide", "recreated")}  # indexed by position
    for name in expected:
        buffer.get_column(name, 1, np.float64, np.nan)
    with lower_storage_limits(segment_bytes=300):
        for operation in [*operations, "restore"]:
            if operation == "append":
                buffer.reserve_capacity(positions, count := int(rng.integers(80)))
                slots = buffer.get_slots(range(positions.stop, positions.stop + count))
                for name, rows in expected.items():
                    expected[name] = np.vstack([rows, new_rows := rng.random((count, rows.shape[1]))])
                    buffer.write_rows(name, slots, new_rows)
                positions = range(positions.start, positions.stop + count)
            elif operation == "expire":
                positions = positions[rng.integers(120) :] or range(positions.stop, positions.stop)
                buffer.release_capacity(positions, 0)
            elif operation == "mutate" and positions:
                changed = rng.choice(positions, rng.integers(1, 8))
                expected["mutable"][changed] += 1
                buffer.write_rows("mutable", buffer.get_slots(changed), expected["mutable"][changed])
                snapshotter.mark_changed(buffer.get_positions(buffer.get_slots(changed), positions.start))
            elif operation == "widen":
                expected["wide"] = np.pad(expected["wide"], ((0, 0), (0, 1)), constant_values=np.nan)
                buffer.get_column("wide", expected["wide"].shape[1], np.float64)
            elif operation == "recreate":
                del buffer.columns["recreated"]
                buffer.get_column("recreated", 1, np.float64, np.nan)
                expected["recreated"][:] = np.nan
            elif operation in ("snapshot", "restore"):
                data = to_bytes(snapshotter.snapshot(buffer, positions))
                readers = snapshotter.list_blobs(buffer, 0)
                blobs = {name: blob for name, blob in blobs.items() if name in readers}
                blobs |= {name: to_bytes(read()) for name, read in readers.items() if name not in blobs}
                assert positions or not blobs
            if operation == "restore":
                snapshotter = RingSnapshotter("mutable", "wide")
                buffer = snapshotter.restore(from_bytes(data), positions)
                for blob in blobs.values():
                    snapshotter.restore_blob(buffer, from_bytes(blob))
            for name, rows in expected.items():
                actual = buffer.read_rows(name, buffer.get_slots(positions))
                np.testing.assert_array_equal(actual, rows[positions.start :])
