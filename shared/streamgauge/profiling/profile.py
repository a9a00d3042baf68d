"""The record that carries feature samples to the metrics service."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

type FeatureValues = NDArray[np.float32]


@dataclass(frozen=True, kw_only=True)
class Profile:
    """Feature samples and difficulty counts. It directly precedes the `Evaluated` block that it covers."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
