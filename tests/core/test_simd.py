"""Each vector operation against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from streamgauge import simd
from streamgauge.kernel import kernel
from streamgauge.simd import LANES, load, store


def generate_vectors(**bounds):
    return arrays(np.float64, LANES, elements=st.floats(**bounds), fill=st.nothing())


@kernel
def apply_elementwise(left, right, scalar, out):
    a, b = load(left, 0), load(right, 0)
    accumulator = a
    accumulator += b
    accumulator *= scalar
    arithmetic = (a + b, a - b, a * b, a / b, scalar - a, a / scalar, accumulator, simd.broadcast(scalar))
    others = (simd.minimum(a, b), simd.maximum(a, b), simd.sqrt(a), simd.where(a < b, a, scalar))
    for index, result in enumerate(arithmetic + others):
        store(out, index * LANES, result)


@kernel
def apply_comparisons(left, right, out, counts):
    a, b = load(left, 0), load(right, 0)
    for index, mask in enumerate((a < b, a > b, a >= b, a == b, (a > 0.0) & (b > 0.0))):
        store(out, index * LANES, simd.where(mask, 1.0, 0.0))
        counts[index] = simd.count_true(mask)


@kernel
def apply_log(values, out):
    store(out, 0, simd.log(load(values, 0)))


@kernel
def apply_sum(values):
    return simd.sum_lanes(load(values, 0))


@kernel
def swap_lane(values, offset, index, value):
    vector = load(values, offset)
    store(values, offset, simd.replace_lane(vector, index, value))
    return simd.get_lane(vector, index)


@given(generate_vectors(), generate_vectors(), st.floats())
def test_elementwise_operations_equal_numpy(a, b, scalar):
    actual = np.zeros((12, LANES))
    apply_elementwise(a, b, scalar, actual)
    with np.errstate(all="ignore"):
        expected = [a + b, a - b, a * b, a / b, scalar - a, a / scalar, (a + b) * scalar, [scalar] * LANES]
        # NaN in the first argument is ignored, and NaN in the second propagates.
        expected += [np.where(np.isnan(a), b, function(a, b)) for function in (np.minimum, np.maximum)]
        expected += [np.sqrt(a), np.where(a < b, a, scalar)]
    np.testing.assert_array_equal(actual, expected)


@given(arrays(np.float64, (2, LANES), elements=st.sampled_from([-1, -0.0, 0, 2, np.inf, np.nan])))
def test_comparisons_equal_numpy(operands):
    a, b = operands
    masks, counts = np.zeros((5, LANES)), np.zeros(5, np.int64)
    apply_comparisons(a, b, masks, counts)
    expected = np.array([a < b, a > b, a >= b, a == b, (a > 0) & (b > 0)])
    np.testing.assert_array_equal(masks, expected)
    np.testing.assert_array_equal(counts, expected.sum(axis=1))


def test_log_is_within_its_documented_error():
    values = np.concatenate([np.geomspace(1e-307, 1e308, 4000), np.linspace(0.5, 2, 4000)]).reshape(-1, LANES)
    actual = np.zeros_like(values)
    for row, out in zip(values, actual, strict=True):
        apply_log(row, out)
    np.testing.assert_allclose(actual, np.log(values), rtol=0, atol=1e-9)


def test_log_of_zero_is_finite():
    actual = np.zeros(LANES)
    apply_log(np.zeros(LANES), actual)
    np.testing.assert_allclose(actual, -709, atol=1)


@given(generate_vectors(min_value=-1e100, max_value=1e100))
def test_sum_adds_in_a_fixed_order(values):
    halves = values[:4] + values[4:]
    quarters = halves[:2] + halves[2:]
    assert apply_sum(values) == quarters[0] + quarters[1]


@pytest.mark.parametrize("index", range(LANES))
def test_lane_access_at_an_unaligned_offset(index):
    values, expected = np.arange(20.0), np.arange(20.0)
    expected[3 + index] = -1
    assert swap_lane(values, 3, index, -1.0) == 3 + index
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize("shape", [(1,), (3, 5), (100, 3, 16)])
def test_aligned_zeros_start_on_a_cache_line_inside_a_larger_buffer(shape):
    array = simd.create_aligned_zeros(*shape)
    np.testing.assert_array_equal(array, np.zeros(shape), strict=True)
    offset = (array.ctypes.data - array.base.ctypes.data) // array.itemsize
    assert array.ctypes.data % 64 == 0
    assert 1 <= offset < array.base.size - array.size


def test_round_up_to_vector():
    assert [simd.round_up_to_vector(length) for length in (0, 1, 8, 9)] == [0, 8, 8, 16]
