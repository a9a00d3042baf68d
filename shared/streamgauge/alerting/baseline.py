"""Running estimates from one class's past rounds: its mean loss (1 - AUC), and the overdispersion."""

import math
from typing import Any

import numpy as np

from streamgauge.kernel import inline

type Record = Any  # one element of a structured array
type RoundSums = tuple[float, float, float, float, float]  # in the order of SUMS

_DECAYS = (1 - 1 / 16, 1 - 1 / 64, 1 - 1 / 256, 1 - 1 / 1024)  # per round
CURRENT = 1  # the index of the decay that estimates current values
_IMPROVEMENT_Z = 2.5
_SELECTION_BIAS_Z = 0.7
_BATCH_SIZE = 8  # rounds
_BATCH_DECAY = 1 - 1 / 256
_RATIO_ERROR = 2.5  # divided by sqrt(batch count), about one standard error of the variance ratio
_MIN_VARIANCE = 0.003  # less variation, as of a nearly perfect model, cannot cause an alarm

# Weighted sums over rounds. A round's weight is inverse to the variance that its class counts imply.
SUMS = np.dtype([(name, np.float64) for name in ("weight", "loss", "variance", "positives", "events")])
HISTORY = np.dtype(
    [
        ("round_count", np.int64),
        ("baseline", SUMS),
        ("excess_loss", np.float64),  # the cumulative loss above the baseline
        ("recent", SUMS, len(_DECAYS)),
        ("batch", SUMS),
        ("previous_batch", SUMS),
    ]
)
# The variance between batches, observed and as expected of independent events. `excess` is their ratio
# minus 1, or 0 if that is not significant.
DISPERSION = np.dtype([(name, np.float64) for name in ("batch_count", "observed", "expected", "excess")])


@inline
def update_history(history: Record, dispersion: Record, latest: RoundSums) -> None:
    if history["round_count"]:
        weight, loss = latest[:2]
        history["excess_loss"] += loss - weight * compute_mean_loss(history["baseline"])
    history["round_count"] += 1
    update_sums(history["baseline"], 1.0, latest)
    for index in range(len(_DECAYS)):
        update_sums(history["recent"][index], _DECAYS[index], latest)
        _replace_baseline_if_improved(history, history["recent"][index], 1.0 + dispersion["excess"])
    update_sums(history["batch"], 1.0, latest)
    if history["round_count"] % _BATCH_SIZE == 0:
        if history["round_count"] > _BATCH_SIZE:
            _update_dispersion(dispersion, history["batch"], history["previous_batch"])
        update_sums(history["previous_batch"], 0.0, _get_values(history["batch"]))
        update_sums(history["batch"], 0.0, (0.0, 0.0, 0.0, 0.0, 0.0))


@inline
def update_sums(sums: Record, decay: float, values: RoundSums) -> None:
    sums["weight"] = decay * sums["weight"] + values[0]
    sums["loss"] = decay * sums["loss"] + values[1]
    sums["variance"] = decay * sums["variance"] + values[2]
    sums["positives"] = decay * sums["positives"] + values[3]
    sums["events"] = decay * sums["events"] + values[4]


@inline
def compute_mean_loss(sums: Record) -> float:
    return float(sums["loss"] / sums["weight"]) if sums["weight"] > 0 else 0.5


@inline
def _get_values(sums: Record) -> RoundSums:
    return sums["weight"], sums["loss"], sums["variance"], sums["positives"], sums["events"]


@inline
def _replace_baseline_if_improved(history: Record, recent: Record, variance_inflation: float) -> None:
    """Make a significantly lower `recent` loss the baseline, with a correction for selection bias."""
    baseline = history["baseline"]
    improvement = compute_mean_loss(baseline) - compute_mean_loss(recent)
    squared_error = variance_inflation * baseline["variance"] / (baseline["weight"] * recent["weight"])
    if improvement > 0 and improvement * improvement > _IMPROVEMENT_Z**2 * squared_error:
        update_sums(baseline, 0.0, _get_values(recent))
        baseline["loss"] += _SELECTION_BIAS_Z * math.sqrt(squared_error) * recent["weight"]
        history["excess_loss"] = 0.0


@inline
def _update_dispersion(dispersion: Record, batch: Record, previous: Record) -> None:
    """Use differences of successive batches, which a trend inflates far less than their variance."""
    expected = batch["variance"] / batch["weight"] ** 2 + previous["variance"] / previous["weight"] ** 2
    expected = max(expected, _MIN_VARIANCE * (1 / batch["weight"] + 1 / previous["weight"]))
    dispersion["batch_count"] = dispersion["batch_count"] * _BATCH_DECAY + 1.0
    dispersion["expected"] = dispersion["expected"] * _BATCH_DECAY + expected
    # Differences are clipped at 3 standard deviations, so that one change point is not read as dependence.
    typical = max(dispersion["observed"], dispersion["expected"]) / dispersion["batch_count"]
    observed = min((compute_mean_loss(batch) - compute_mean_loss(previous)) ** 2, 9 * max(typical, expected))
    dispersion["observed"] = dispersion["observed"] * _BATCH_DECAY + observed
    excess = dispersion["observed"] / dispersion["expected"] - 1.0
    error = _RATIO_ERROR / math.sqrt(dispersion["batch_count"])
    dispersion["excess"] = excess - error * error / excess if excess > error else 0.0
