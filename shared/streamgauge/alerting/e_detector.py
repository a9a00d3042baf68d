"""A sequential test, for each class, that its one-vs-rest AUC has decreased.

It is a mixture of three Shiryaev-Roberts e-detectors (Shin, Ramdas and Rinaldo, 2023). In each round a
component adds its part of the false-alarm budget to its statistic, and multiplies that by the round's
e-value. An alarm is raised when the statistics sum to 1. Without a change an e-value has expectation at
most 1, so the budget bounds the alarm rate. See docs/alerts.md.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamgauge.alerting import baseline as bl
from streamgauge.alerting import pairwise_loss
from streamgauge.alerting.baseline import Record, RoundSums
from streamgauge.alerting.pairwise_loss import MAX_PAIRS, MAX_SIDE_SIZE, MIN_ROUND_SIZE, compute_e_value
from streamgauge.alerting.run_sample import update_sample
from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import inline, kernel, routine

ALARM, RECOVERY = 1, 2
RECENT_SIZE = 2048  # the latest events, kept for exact AUCs; a power of two
_SAMPLING_PERIOD = RECENT_SIZE // 2

# A large bet fraction detects a large decrease quickly; a small one detects a small decrease.
_BET_FRACTIONS = (0.7, 0.35, 0.1)
_MIXTURE_WEIGHTS = (0.85, 0.12, 0.03)
_MARGINS = (0.0, 0.005, 0.015)  # added to the tolerance, because a learner's AUC fluctuates this much

COMPONENT_COUNT = len(_BET_FRACTIONS)

# A component's run is the sequence of rounds, ending now, with the largest product of e-values.
# The start of the run estimates the change point.
_COMPONENT = np.dtype(
    [
        ("statistic", np.float64),
        ("run_e_value", np.float64),
        ("start_row", np.int64),
        ("start_seq", np.int64),
        ("loss_before", np.float64),
        ("max_null_loss", np.float64),  # limits how far a degradation raises its own baseline
        ("fraction_before", np.float64),  # of positives
        ("excess_z_before", np.float64),  # the history's excess_loss, in standard errors
        ("run", bl.SUMS),
    ]
)
# The state of one class's test. Its examples are the positives (side 1), and all others the negatives.
E_DETECTOR = np.dtype(
    [
        ("event_count", np.int64),
        ("recent_scores", np.float64, RECENT_SIZE),
        ("recent_sides", np.uint8, RECENT_SIZE),
        ("round_counts", np.int64, 2),
        ("round_scores", np.float64, (2, MAX_SIDE_SIZE)),
        ("round_start_row", np.int64),
        ("round_start_seq", np.int64),
        ("moments", np.float64, MAX_PAIRS + 1),
        ("history", bl.HISTORY),  # since the last alarm
        ("dispersion", bl.DISPERSION),
        ("components", _COMPONENT, COMPONENT_COUNT),
        ("recovery_loss", np.float64),  # 0 unless the class is in an incident
        ("min_recovery_round", np.int64),
        ("status", np.int64),
    ]
)


@kernel
def update_e_detectors(
    detectors: NDArray[np.void],
    samples: NDArray[np.void],
    max_label: Ints,
    budget: float,
    tolerance: float,
    first_row: int,
    seq: Ints,
    labels: Ints,
    scores: Floats,
    predicted: Ints,
    start: int,
) -> int:
    """Process rows from `start`. Return the first that sets a detector's `status`, or -1.

    `samples` has a `RUN_SAMPLE` per class and component. While `max_label[0]` is 1, only class 1 is tested.
    """
    for row in range(start, len(labels)):
        if predicted[row] < 0:
            continue
        label, status = labels[row], 0
        max_label[0] = max(max_label[0], min(label, len(detectors) - 1))
        first_code = 1 if max_label[0] == 1 else 0
        for code in range(first_code, max_label[0] + 1):
            detector: Record = detectors[code]
            counts, side = detector["round_counts"], int(label == code)
            if counts[0] + counts[1] == 0:
                detector["round_start_row"], detector["round_start_seq"] = first_row + row, seq[row]
            score = scores[row, code] if code < scores.shape[1] else 0.0
            slot = detector["event_count"] & (RECENT_SIZE - 1)
            if slot & (_SAMPLING_PERIOD - 1) == 0:
                _update_samples(detector, samples[code])
            detector["recent_scores"][slot], detector["recent_sides"][slot] = score, side
            detector["round_scores"][side, counts[side] & (MAX_SIDE_SIZE - 1)] = score
            detector["event_count"] += 1
            counts[side] += 1
            if counts[0] + counts[1] >= MIN_ROUND_SIZE and counts[0] > 0 and counts[1] > 0:
                _close_round(detector, budget / (max_label[0] + 1 - first_code), tolerance)
                status |= detector["status"]
        if status:
            return row
    return -1


@routine
def _update_samples(detector: Record, samples: NDArray[np.void]) -> None:
    """Sample the events of each run that the ring will overwrite in the next `_SAMPLING_PERIOD` events."""
    round_start = detector["event_count"] - detector["round_counts"][0] - detector["round_counts"][1]
    for index in range(COMPONENT_COUNT):
        component = detector["components"][index]
        run_length = int(component["run"]["events"]) if component["run_e_value"] > 1 else 0
        update_sample(samples[index], detector, round_start - run_length, RECENT_SIZE - _SAMPLING_PERIOD)


@routine
def _close_round(detector: Record, budget: float, tolerance: float) -> None:
    counts, scores = detector["round_counts"], detector["round_scores"]
    moments, history = detector["moments"], detector["history"]
    positive_count, event_count = counts[1], counts[0] + counts[1]
    minority = int(counts[1] <= counts[0])
    pair_count, majority_count = counts[minority], min(counts[1 - minority], MAX_SIDE_SIZE)
    counts[0] = counts[1] = 0
    sides = scores[minority, :pair_count], scores[1 - minority, :majority_count]
    pairwise_loss.compute_loss_moments(sides[0], sides[1], minority == 1, moments)
    loss, weight = moments[1] / pair_count, pair_count * majority_count / (pair_count + majority_count)
    if pair_count > 1:
        variance = max(loss * loss - moments[2] * 2 / (pair_count * (pair_count - 1)), 0.0)
    else:
        variance = (loss - bl.compute_mean_loss(history["recent"][bl.CURRENT])) ** 2
    latest = (weight, weight * loss, weight * weight * variance, float(positive_count), float(event_count))
    statistic = _update_components(detector, latest, pair_count, budget * event_count, tolerance)
    bl.update_history(history, detector["dispersion"], latest)
    if statistic >= 1:
        detector["status"] = ALARM
    elif detector["recovery_loss"] > 0 and history["round_count"] >= detector["min_recovery_round"]:
        sums = history["baseline"]
        if sums["loss"] + math.sqrt(sums["variance"]) < detector["recovery_loss"] * sums["weight"]:
            detector["status"] = RECOVERY


@inline
def _update_components(
    detector: Record, latest: RoundSums, pair_count: int, round_budget: float, tolerance: float
) -> float:
    """Return the sum of the updated statistics. The null loss depends on earlier rounds only."""
    history, excess_dispersion = detector["history"], detector["dispersion"]["excess"]
    baseline, current = history["baseline"], history["recent"][bl.CURRENT]
    # One discordant pair is added, so that a short or perfect history does not underestimate the loss.
    expected_loss = (baseline["loss"] + 1.0) / (baseline["weight"] + 1.0)
    std, total = math.sqrt(baseline["variance"] + 1.0), 0.0
    for index in range(COMPONENT_COUNT):
        component = detector["components"][index]
        if component["run_e_value"] <= 1:
            component["run_e_value"] = 1.0
            component["start_row"] = detector["round_start_row"]
            component["start_seq"] = detector["round_start_seq"]
            component["loss_before"] = bl.compute_mean_loss(baseline)
            component["max_null_loss"] = expected_loss + std / (baseline["weight"] + 1.0)
            component["excess_z_before"] = history["excess_loss"] / std
            component["fraction_before"] = current["positives"] / max(current["events"], 1.0)
            bl.update_sums(component["run"], 0.0, latest)
        else:
            bl.update_sums(component["run"], 1.0, latest)
        null_loss = min(min(expected_loss, component["max_null_loss"]) + tolerance + _MARGINS[index], 1.0)
        bet_fraction = _BET_FRACTIONS[index] * latest[0] / pair_count
        e_value = compute_e_value(detector["moments"], pair_count, bet_fraction, 1.0 / null_loss)
        if excess_dispersion > 0:
            e_value **= 1.0 / (1.0 + excess_dispersion)
        component["run_e_value"] *= e_value
        component["statistic"] = (component["statistic"] + _MIXTURE_WEIGHTS[index] * round_budget) * e_value
        total += component["statistic"]
    return total
