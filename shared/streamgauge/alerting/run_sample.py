"""A bounded sample of the scores since an estimated change point, from which an alert reports the AUC.

Each side has a reservoir: all its scores up to `RESERVOIR_SIZE`, then a uniform random sample of that size.
Scores are copied from the e-detector's ring of recent events, so a run that ends early costs nothing.
"""

import numpy as np
from numpy.typing import NDArray

from streamgauge.alerting.baseline import Record
from streamgauge.arrays import Bools, Ints
from streamgauge.kernel import kernel
from streamgauge.metrics import batch_auc
from streamgauge.rng import draw_integer
from streamgauge.serialization import State

RESERVOIR_SIZE = 4096

# It covers the detector's events from index `start` to `end`, of which `counts` are on each side.
_HEADER = [("start", np.int64), ("end", np.int64), ("counts", np.int64, 2), ("rng", np.uint64, (1,))]
RUN_SAMPLE = np.dtype([("header", _HEADER), ("scores", np.float64, (2, RESERVOIR_SIZE))])


@kernel
def update_sample(sample: Record, detector: Record, start: int, max_lag: int) -> None:
    """Make `sample` cover the events from index `start`, except at most the latest `max_lag`."""
    header, end, ring_size = sample["header"], detector["event_count"], len(detector["recent_scores"])
    counts = header["counts"]
    if header["start"] != start:
        header["start"] = header["end"] = start
        counts[0] = counts[1] = 0
    # The lag exceeds the ring only for a run that was restored from a snapshot without samples.
    if max_lag < end - header["end"] <= ring_size:
        for index in range(header["end"], end):
            slot = np.uint64(index & (ring_size - 1))
            side = detector["recent_sides"][slot]
            target = counts[side]
            counts[side] += 1
            if target >= RESERVOIR_SIZE:
                target = draw_integer(header["rng"], target + 1)
            if target < RESERVOIR_SIZE:
                sample["scores"][side, target] = detector["recent_scores"][slot]
        header["end"] = end


def compute_run_auc(sample: np.void, detector: np.void, run_length: int, estimate: float) -> float:
    """Return the AUC of the latest `run_length` events, or `estimate` if the sample does not cover them."""
    update_sample(sample, detector, detector["event_count"] - run_length, 0)
    if sample["header"]["end"] < detector["event_count"]:
        return estimate
    mask = _get_filled_mask(sample["header"])
    return batch_auc(mask.nonzero()[0], sample["scores"][mask])


def snapshot_samples(samples: NDArray[np.void]) -> State:
    headers = samples["header"].copy()
    return {"headers": headers, "scores": samples["scores"][_get_filled_mask(headers)]}


def restore_samples(samples: NDArray[np.void], state: State) -> None:
    samples["header"] = state["headers"]
    samples["scores"][_get_filled_mask(samples["header"])] = state["scores"]


def _get_filled_mask(headers: Record) -> Bools:
    counts: Ints = headers["counts"]
    return counts[..., None] > np.arange(RESERVOIR_SIZE)
