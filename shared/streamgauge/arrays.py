"""The array types that kernels take. Each must be writable and C-contiguous, or it compiles anew."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.uint8]
Bools = NDArray[np.bool_]


def pad_columns[T: np.generic](rows: NDArray[T], width: int) -> NDArray[T]:
    """Append zero columns up to `width`. Score arrays gain a column with each new class."""
    return rows if rows.shape[1] >= width else np.pad(rows, ((0, 0), (0, width - rows.shape[1])))
