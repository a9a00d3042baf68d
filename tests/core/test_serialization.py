import io
from typing import NamedTuple

import numpy as np
import pytest

from streamgauge.serialization import from_bytes, from_state, to_bytes, to_state


class Inner(NamedTuple):
    values: np.ndarray


class Outer(NamedTuple):
    inner: Inner
    rate: float


def test_a_kernel_state_comes_back_equal_and_writable():
    state = Outer(Inner(np.arange(6.0).reshape(2, 3)), 0.1)
    back = from_state(Outer(Inner(np.zeros(0)), 0.0), from_bytes(to_bytes(to_state(state))))
    assert back.rate == 0.1
    np.testing.assert_array_equal(back.inner.values, state.inner.values)
    assert back.inner.values.flags.writeable


def test_objects_are_neither_written_nor_read():
    with pytest.raises(TypeError, match="cannot hold a set"):
        to_bytes({"a": set()})
    pickled = io.BytesIO()
    np.save(pickled, np.array([object()]), allow_pickle=True)
    with pytest.raises(ValueError, match="allow_pickle"):
        from_bytes(b'{"a": {"\\u0000array": true}}\n' + pickled.getvalue())
