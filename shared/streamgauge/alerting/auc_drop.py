"""The default rule: groups the alarms of each class's e-detector into incidents."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from streamgauge.alerting import e_detector
from streamgauge.alerting.base import AlertRule, AlertRuleConfig, PredictionBatch, RuleEvent
from streamgauge.alerting.e_detector import ALARM, COMPONENT_COUNT, E_DETECTOR, RECENT_SIZE, RECOVERY
from streamgauge.alerting.run_sample import RUN_SAMPLE, compute_run_auc, restore_samples, snapshot_samples
from streamgauge.metrics import batch_auc
from streamgauge.serialization import State
from streamgauge.spec import Range

# During an incident, an alarm opens a new one only after a stable period with these properties:
_MIN_STABLE_EVENTS = 500
_MIN_STABLE_RATIO = 4  # its length divided by the new alarm's detection delay
_MAX_STABLE_Z = 1.75  # the AUC's decrease during it, in standard errors

_MIN_RECOVERY_ROUNDS = 32  # after an alarm
_MAX_RECOVERY_DEFICIT = 0.03  # a recovery is rejected if the exact AUC is lower by more than this
_RETRY_ROUNDS = 64  # after a rejected recovery
_MIN_RECOVERY_TOLERANCE = 0.01
_MIN_EXACT_COUNT = 100  # examples per side, for an exact AUC to be more precise than the running estimate


@dataclass(frozen=True, kw_only=True)
class AucDropConfig(AlertRuleConfig):
    """The default: a sequential test for a fall in AUC, with a budget of false alerts per million events.

    A fall of `tolerance` or less is ignored. The test is an e-detector (Shin, Ramdas and Rinaldo,
    "E-detectors: a nonparametric framework for sequential change detection", 2023).
    """

    budget: Annotated[float, Range(1e-9, 1_000)] = 1.0
    tolerance: Annotated[float, Range(0, 0.25)] = 0.01

    def build(self, window: int) -> AlertRule:
        return AucDropRule(self)


class AucDropRule(AlertRule):
    def __init__(self, config: AucDropConfig) -> None:
        self._config = config
        self._detectors = np.zeros(2, E_DETECTOR)  # indexed by class code
        self._samples = np.zeros((2, COMPONENT_COUNT), RUN_SAMPLE)
        self._max_label = np.ones(1, np.int64)
        self._last_alarm_row = 0
        self._incident: State | None = None

    @property
    def open(self) -> bool:
        return self._incident is not None

    def update(self, batch: PredictionBatch) -> list[RuleEvent]:
        self._reserve_classes(batch.scores.shape[1])
        budget, tolerance = self._config.budget / 1e6, float(self._config.tolerance)
        arguments = (self._detectors, self._samples, self._max_label, budget, tolerance, *batch[:5])
        events, index = [], -1
        while (index := e_detector.update_e_detectors(*arguments, index + 1)) >= 0:
            statuses, row = self._detectors["status"].copy(), batch.first_row + index
            self._detectors["status"] = 0
            for code in np.flatnonzero(statuses == ALARM).tolist():
                events += self._handle_alarm(code, row, int(batch.seq[index]), batch.classes)
            for code in np.flatnonzero(statuses == RECOVERY).tolist():
                events += self._handle_recovery(code, row)
        return events

    def _reserve_classes(self, class_count: int) -> None:
        if (new_count := class_count - len(self._detectors)) > 0:
            self._detectors = np.concatenate([self._detectors, np.zeros(new_count, E_DETECTOR)])
            self._samples = np.concatenate(
                [self._samples, np.zeros((new_count, COMPONENT_COUNT), RUN_SAMPLE)]
            )

    def _handle_alarm(self, code: int, row: int, seq: int, classes: tuple[str, ...]) -> list[RuleEvent]:
        components = self._detectors["components"][code].copy()
        self._detectors["components"][code] = 0
        index = components["run_e_value"].argmax()
        best, sample = components[index], self._samples[code, index]
        run, run_length = best["run"], int(best["run"]["events"])
        estimate_before, estimate_after = 1 - best["loss_before"], 1 - run["loss"] / run["weight"]
        before = self._compute_recent_auc(code, run_length, RECENT_SIZE, estimate_before)
        after = round(float(compute_run_auc(sample, self._detectors[code], run_length, estimate_after)), 4)
        # If labels are autocorrelated, rounds mostly cover class transitions, which can worsen on their own.
        if before - after <= max((estimate_before - estimate_after) / 3, self._config.tolerance):
            return []
        self._detectors["history"][code] = 0
        self._detectors["min_recovery_round"][code] = _MIN_RECOVERY_ROUNDS
        is_new = not self.open or self._follows_stable_period(best, row)
        self._last_alarm_row, recovery_losses = row, self._detectors["recovery_loss"]
        if is_new:
            recovery_losses[:] = 0
        tolerance = max(self._config.tolerance, _MIN_RECOVERY_TOLERANCE)
        recovery_losses[code] = recovery_losses[code] or best["max_null_loss"] + tolerance
        if not is_new:
            return []
        subject = "AUC" if self._max_label[0] == 1 else f"AUC of class {classes[code]!r}"
        self._incident = {"code": code, "subject": subject, "alert_seq": seq, "auc_before": before}
        fraction_before, fraction_after = float(best["fraction_before"]), float(run["positives"] / run_length)
        details = {
            "began": int(best["start_seq"]),
            "class": classes[code],
            "auc_before": before,
            "auc_after": after,
            "class_share_before": round(fraction_before, 6),
            "class_share_after": round(fraction_after, 6),
        }
        message = (
            f"{subject} fell from {before:.2f} to {after:.2f} since about event {best['start_seq']:,}; "
            f"share of {classes[code]!r} {fraction_before:.1%} to {fraction_after:.1%}"
        )
        return [RuleEvent(row, "drift", message, details, int(best["start_row"]))]

    def _follows_stable_period(self, component: np.void, row: int) -> bool:
        """Return whether the AUC was stable after the last alarm, so that this is a separate decrease."""
        stable_length, delay = component["start_row"] - self._last_alarm_row, row - component["start_row"]
        is_long = stable_length >= max(_MIN_STABLE_RATIO * delay, _MIN_STABLE_EVENTS)
        return bool(is_long and component["excess_z_before"] < _MAX_STABLE_Z)

    def _handle_recovery(self, code: int, row: int) -> list[RuleEvent]:
        incident, recovery_losses = self._incident, self._detectors["recovery_loss"]
        if incident is None or np.count_nonzero(recovery_losses) > 1 or not recovery_losses[code]:
            recovery_losses[code] = 0
            return []
        histories = self._detectors["history"]
        baseline = histories["baseline"][incident["code"]]
        estimate = 1 - baseline["loss"] / baseline["weight"]
        auc = self._compute_recent_auc(incident["code"], 0, int(baseline["events"]), estimate)
        if auc < min(incident["auc_before"], estimate) - _MAX_RECOVERY_DEFICIT:
            self._detectors["min_recovery_round"][code] = histories["round_count"][code] + _RETRY_ROUNDS
            return []
        self._incident, recovery_losses[code] = None, 0
        message = (
            f"{incident['subject']} is back at {auc:.2f}; it was {incident['auc_before']:.2f} "
            f"before the alert at event {incident['alert_seq']:,}"
        )
        details = {"alert_seq": incident["alert_seq"], "auc_before": incident["auc_before"], "auc_after": auc}
        return [RuleEvent(row, "recovered", message, details)]

    def _compute_recent_auc(self, code: int, min_age: int, max_age: int, estimate: float) -> float:
        """Return the exact AUC of the recent events in an age range; `estimate` if a side has too few."""
        detector = self._detectors[code]
        ages = np.arange(min_age, min(max_age, RECENT_SIZE, detector["event_count"]))
        slots = (detector["event_count"] - 1 - ages) % RECENT_SIZE
        sides = detector["recent_sides"][slots]
        if _MIN_EXACT_COUNT <= sides.sum() <= len(sides) - _MIN_EXACT_COUNT:
            estimate = batch_auc(sides, detector["recent_scores"][slots])
        return round(float(estimate), 4)

    def snapshot(self) -> State:
        max_label = int(self._max_label[0])
        codes = slice(int(max_label == 1), max_label + 1)
        return {
            "tracks": self._detectors[codes].copy(),
            "samples": snapshot_samples(self._samples[codes]),
            "highest": max_label,
            "last_alarm": self._last_alarm_row,
            "incident": self._incident,
        }

    def restore(self, state: State) -> None:
        max_label = self._max_label[0] = state["highest"]
        self._detectors = np.zeros(max_label + 1, E_DETECTOR)
        self._samples = np.zeros((max_label + 1, COMPONENT_COUNT), RUN_SAMPLE)
        self._detectors[-len(state["tracks"]) :] = state["tracks"]  # NumPy assigns fields by position
        if "samples" in state:  # format 1 has none
            restore_samples(self._samples[-len(state["tracks"]) :], state["samples"])
        self._last_alarm_row, self._incident = state["last_alarm"], state["incident"]
