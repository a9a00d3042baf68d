"""Page-Hinkley and CUSUM: cumulative sums of the deviations from the running mean."""

from streamgauge.arrays import Floats
from streamgauge.detectors.status import DRIFT, STABLE
from streamgauge.kernel import inline

_COUNT, _MEAN, _SUM, _MIN_SUM, SIZE = range(5)


@inline
def update(state: Floats, value: float, warm_up: float, delta: float, threshold: float, alpha: float) -> int:
    """With `alpha` = 1 (no fading), the sum minus its minimum is the CUSUM statistic."""
    state[_COUNT] += 1
    state[_MEAN] += (value - state[_MEAN]) / state[_COUNT]
    state[_SUM] = alpha * state[_SUM] + (value - state[_MEAN]) - delta
    state[_MIN_SUM] = min(state[_MIN_SUM], state[_SUM])
    return DRIFT if state[_COUNT] >= warm_up and state[_SUM] - state[_MIN_SUM] > threshold else STABLE
