"""The loss sequences that a detector rule can read. Each has one value per row, NaN where it is undefined."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from streamgauge.arrays import Floats, Ints
from streamgauge.kernel import kernel
from streamgauge.limits import MAX_CLASSES
from streamgauge.metrics import PrequentialAUC, PrequentialConfusion
from streamgauge.serialization import State

# Per class. A block is incomplete without the class until the event index `required_until`.
_COUNTERS = np.dtype([(name, np.int64) for name in ("events", "errors", "required_until")])


class Signal(ABC):
    title: ClassVar[str]

    def __init__(self, window: int) -> None:
        self.window = window
        self._event_count = 0

    @abstractmethod
    def compute_losses(self, labels: Ints, scores: Floats, predicted: Ints) -> Floats: ...

    def snapshot(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        self._event_count = state.get("seen", 0)


class ErrorSignal(Signal):
    title = "the error rate"

    def compute_losses(self, labels: Ints, scores: Floats, predicted: Ints) -> Floats:
        return np.not_equal(labels, predicted).astype(np.float64)


class BalancedErrorSignal(Signal):
    """The mean of the classes' error rates, over each block that has every class of the window.

    Blocks are disjoint, so the values are independent, and their mean does not depend on the class ratio.
    """

    title = "the balanced error"

    def __init__(self, window: int) -> None:
        super().__init__(window)
        self._class_count = 2
        self._counters = np.zeros(MAX_CLASSES, _COUNTERS)

    def compute_losses(self, labels: Ints, scores: Floats, predicted: Ints) -> Floats:
        self._class_count = max(self._class_count, int(labels.max(initial=0)) + 1)
        out = np.full(len(labels), np.nan)
        counters = self._counters[: self._class_count]
        _compute_balanced_errors(counters, self._event_count, self.window, labels, predicted, out)
        self._event_count += len(labels)
        return out

    def snapshot(self) -> State:
        counters = self._counters[: self._class_count, None].view(np.int64)
        return {"seen": self._event_count, "tally": counters.copy()}

    def restore(self, state: State) -> None:
        self._event_count, self._class_count = state["seen"], len(state["tally"])
        self._counters[: self._class_count] = state["tally"].view(_COUNTERS)[:, 0]


class WindowedSignal[M: (PrequentialAUC, PrequentialConfusion)](Signal):
    """One minus a sliding-window metric. It is undefined until the window is full."""

    metric_type: type[M]

    def __init__(self, window: int) -> None:
        super().__init__(window)
        self.metric: M = self.metric_type(window)

    @abstractmethod
    def _compute_metric(self, labels: Ints, scores: Floats, predicted: Ints) -> Floats: ...

    def compute_losses(self, labels: Ints, scores: Floats, predicted: Ints) -> Floats:
        losses = 1.0 - self._compute_metric(labels, scores, predicted)
        losses[: max(self.window - 1 - self._event_count, 0)] = np.nan
        self._event_count += len(labels)
        return losses

    def snapshot(self) -> State:
        return {"seen": self._event_count, "metric": self.metric.snapshot()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.metric.restore(state["metric"])


class AucSignal(WindowedSignal[PrequentialAUC]):
    title = "1 - AUC"
    metric_type = PrequentialAUC

    def _compute_metric(self, labels: Ints, scores: Floats, predicted: Ints) -> Floats:
        return self.metric.update(labels, scores)


class GmeanSignal(WindowedSignal[PrequentialConfusion]):
    title = "1 - G-mean"
    metric_type = PrequentialConfusion

    def _compute_metric(self, labels: Ints, scores: Floats, predicted: Ints) -> Floats:
        return self.metric.update(labels, predicted).gmean


SIGNALS: dict[str, type[Signal]] = {
    "error": ErrorSignal,
    "balanced-error": BalancedErrorSignal,
    "auc": AucSignal,
    "gmean": GmeanSignal,
}


@kernel
def _compute_balanced_errors(
    counters: NDArray[np.void], start: int, window: int, labels: Ints, predicted: Ints, out: Floats
) -> None:
    for row in range(len(labels)):
        label, now = labels[row], start + row
        counters[label]["events"] += 1
        counters[label]["errors"] += predicted[row] != label
        counters[label]["required_until"] = now + window
        class_count, is_incomplete, rate_sum = 0, False, 0.0
        for code in range(len(counters)):
            if counters[code]["events"]:
                class_count += 1
                rate_sum += counters[code]["errors"] / counters[code]["events"]
            elif now < counters[code]["required_until"]:
                is_incomplete = True
                break
        if class_count > 1 and not is_incomplete:
            out[row] = rate_sum / class_count
            for code in range(len(counters)):
                counters[code]["events"] = counters[code]["errors"] = 0
