import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamgauge.errors import InputError
from streamgauge.schema import ipc
from streamgauge.schema.ipc_size import read_decoded_size
from streamgauge.schema.messages import MessageBlock

CODECS = [None, "lz4", "zstd"]
MIXED = pa.record_batch(
    {
        "x": np.arange(5000.0),
        "text": ["a", None, "ccc", "dd"] * 1250,
        "coded": pa.array([f"category {k % 700}" for k in range(5000)]).dictionary_encode(),
    }
)


def encode_stream(block, codec):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, block.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
        writer.write_batch(block)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize("codec", CODECS)
def test_the_size_in_the_headers_is_the_size_that_arrow_reads(codec):
    data = encode_stream(MIXED, codec)
    assert ipc.from_bytes(data).equals(MIXED)
    assert read_decoded_size(data) == pytest.approx(MIXED.nbytes, abs=64)


@pytest.mark.parametrize(
    "column",
    [
        lambda: pa.repeat("a" * 100, 700_000),
        lambda: pa.DictionaryArray.from_arrays([0], ["a" * (ipc.MAX_BYTES + 1)]),
    ],
)
def test_a_small_record_that_unpacks_past_the_limit_is_refused_unread(column):
    data = encode_stream(pa.record_batch({"x": column()}), "zstd")
    pool, counting = pa.default_memory_pool(), pa.proxy_memory_pool(pa.default_memory_pool())
    pa.set_memory_pool(counting)
    try:
        with pytest.raises(InputError, match="64 MiB"):
            ipc.from_bytes(data)
    finally:
        pa.set_memory_pool(pool)
    assert counting.max_memory() < 1 << 20


@settings(max_examples=300)
@given(st.sampled_from(CODECS), st.lists(st.tuples(st.integers(0, 1200), st.integers(0, 255)), max_size=3))
def test_a_damaged_stream_is_read_within_the_limit_or_refused(codec, damage):
    data = bytearray(encode_stream(MIXED[:20], codec))
    for index, byte in damage:
        data[index % len(data)] = byte
    try:
        block = ipc.from_bytes(bytes(data))
    except InputError:
        assert damage
    else:
        assert block.get_total_buffer_size() <= ipc.MAX_BYTES


def test_a_dictionary_is_never_spelt_out_for_each_row():
    column = pa.DictionaryArray.from_arrays(np.arange(100_000, dtype=np.int8) % 2, [None, "a" * 100_000])
    for name, message in (("id", "256 bytes"), ("label", "1,000 characters")):
        with pytest.raises(InputError, match=message):
            MessageBlock(pa.record_batch({"features": pa.nulls(len(column)), name: column}))


def test_overlapping_string_views_are_refused_before_they_are_copied():
    view = pa.array(["a" * 100_000], pa.string_view())
    buffers = [None, pa.py_buffer(view.buffers()[1].to_pybytes()[:16] * 1_000), view.buffers()[2]]
    column = pa.Array.from_buffers(pa.string_view(), 1_000, buffers)
    with pytest.raises(InputError, match="64 MiB of text"):
        MessageBlock(pa.record_batch({"features": pa.StructArray.from_arrays([column], ["c"])}))
