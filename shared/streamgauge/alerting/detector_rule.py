"""An alert rule that runs a change detector on a signal."""

from dataclasses import dataclass

import numpy as np

from streamgauge import detectors
from streamgauge.alerting.base import AlertRule, AlertRuleConfig, PredictionBatch, RuleEvent
from streamgauge.alerting.signals import SIGNALS, WindowedSignal
from streamgauge.detectors.configs import DetectorConfig
from streamgauge.detectors.status import DRIFT
from streamgauge.errors import SpecError, suggest_name
from streamgauge.serialization import State
from streamgauge.spec import build_config, get_parameter_types, split_spec

# Overlapping windows are autocorrelated, so their cumulative sum needs a larger delta and threshold (Gama,
# Sebastiao and Rodrigues, 2013). A fading factor alpha < 1 would cancel the effect of that delta over time.
_WINDOWED_DEFAULTS = {
    "cusum": {"delta": "0.1", "threshold": "100"},
    "page-hinkley": {"delta": "0.1", "threshold": "100", "alpha": "1"},
}


@dataclass(frozen=True)
class DetectorRuleConfig(AlertRuleConfig):
    windowed = True

    detector: DetectorConfig
    signal: str

    @property
    def uses_ranking(self) -> bool:
        return self.signal == "auc"

    @classmethod
    def parse(cls, spec: str) -> DetectorRuleConfig:
        name, parameters = split_spec(spec)
        config_type = detectors.CATALOG.get_config_type(name)
        keys = [*get_parameter_types(config_type), "signal"]
        for key in parameters:
            if key and key not in keys:
                raise SpecError(f"{name} has no parameter '{key}': {suggest_name(key, keys)}")
        signal = parameters.pop("signal", "auc" if name == "page-hinkley" else "error").lower()
        if signal not in SIGNALS:
            raise SpecError(f"{name}: unknown signal '{signal}': {suggest_name(signal, SIGNALS)}")
        if issubclass(SIGNALS[signal], WindowedSignal):
            parameters = _WINDOWED_DEFAULTS.get(name, {}) | parameters
        return cls(build_config(name, config_type, parameters), signal)

    def build(self, window: int) -> AlertRule:
        return DetectorRule(self, window)


class DetectorRule(AlertRule):
    """Alarms belong to one incident until a whole window passes without any."""

    def __init__(self, config: DetectorRuleConfig, window: int) -> None:
        self._config = config
        self._signal = SIGNALS[config.signal](window)
        self._detector = config.detector.build()
        self._event_count = self._open_until = 0

    @property
    def open(self) -> bool:
        return self._event_count < self._open_until

    def update(self, batch: PredictionBatch) -> list[RuleEvent]:
        rows = np.flatnonzero(batch.predicted >= 0)
        columns = batch.labels, batch.scores, batch.predicted
        if len(rows) < len(batch.labels):
            columns = batch.labels[rows], batch.scores[rows], batch.predicted[rows]
        statuses = self._detector.update(self._signal.compute_losses(*columns))
        events = []
        for alarm in np.flatnonzero(statuses == DRIFT).tolist():
            if self._event_count + alarm >= self._open_until:
                verb = "rose" if self._config.detector.direction == "rise" else "changed"
                message, details = f"{self._signal.title} {verb}", {"signal": self._config.signal}
                events.append(RuleEvent(batch.first_row + int(rows[alarm]), "drift", message, details))
            self._open_until = self._event_count + alarm + 1 + self._signal.window
        self._event_count += len(rows)
        return events

    def snapshot(self) -> State:
        return {
            "seen": self._event_count,
            "open_until": self._open_until,
            "signal": self._signal.snapshot(),
            "detector": self._detector.snapshot(),
        }

    def restore(self, state: State) -> None:
        self._event_count, self._open_until = state["seen"], state["open_until"]
        self._signal.restore(state["signal"])
        self._detector.restore(state["detector"])
