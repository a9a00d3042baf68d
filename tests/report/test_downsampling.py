import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamgauge.report.downsampling import DownsampledSeries


@given(st.lists(st.none() | st.integers(-9, 9), min_size=1, max_size=200), st.integers(1, 9))
def test_a_downsampled_series_preserves_means(values, rows_per_point):
    series = DownsampledSeries(bin_count=8)
    for value in values:
        series.add_row([value])
    (means,), size = (
        series.compute_points(rows_per_point).means,
        -(-rows_per_point // series.stride) * series.stride,
    )
    groups = [
        [v for v in values[start : start + size] if v is not None] for start in range(0, len(values), size)
    ]
    assert len(means) <= 8
    assert means == pytest.approx([np.mean(group) if group else np.nan for group in groups], nan_ok=True)
