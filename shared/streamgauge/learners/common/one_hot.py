"""One-hot input layout: one input per numeric feature, and a fixed number per categorical feature."""

import numpy as np

from streamgauge.arrays import Bools, Ints
from streamgauge.kernel import inline


def compute_input_offsets(categorical: Bools, category_count: int) -> Ints:
    """Return the index of each feature's first input, followed by the total input count."""
    return np.concatenate([[0], np.cumsum(np.where(categorical, category_count, 1))])


@inline
def get_category_input(offsets: Ints, feature: int, code: float) -> int:
    """Return the input index of a category code. Codes wrap around, which bounds memory."""
    return int(offsets[feature] + int(min(abs(code), 2.0**53)) % (offsets[feature + 1] - offsets[feature]))
