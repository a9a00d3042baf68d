"""Which metrics an external model's scores support, and the warnings about such scores."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from streamgauge.errors import SpecError
from streamgauge.evaluation.model_changes import ModelChanges
from streamgauge.evaluation.records import Evaluated, PredictionRecord, Start
from streamgauge.metrics.event_sums import find_out_of_range_row
from streamgauge.metrics.ranking_metrics import METRIC_NAMES, RATE_NAMES
from streamgauge.serialization import State
from streamgauge.spec import split_spec

THRESHOLD_METRICS = frozenset(RATE_NAMES)
RANKING_METRICS = frozenset(METRIC_NAMES) - THRESHOLD_METRICS
MISSING_THRESHOLD_WARNING = (
    "its scores are outside [0, 1] and it has no 'threshold' key, so G-mean, recall, precision and the other "
    "threshold metrics are undefined; set one, as in external:threshold=0"
)
INVERTED_SCORE_WARNING = (
    "its AUC is significantly below 0.5, so the score may belong to the other class; "
    "if it does, name that class with --positive (the 'positive' key)"
)


class ScoreTypes:
    """A predicted class cannot be ranked, and the default threshold applies only to probabilities."""

    def __init__(self) -> None:
        self.class_only_models: set[str] = set()
        # By model with the default threshold, the position of its first score outside [0, 1].
        self.out_of_range_positions: dict[str, int] = {}
        self._default_threshold_models: list[str] = []
        # By model that was given its missing threshold later, the position from which that applies.
        self._threshold_positions: dict[str, int] = {}

    def process(self, record: PredictionRecord, position: int) -> None:
        """`position` is the number of evaluated events before `record`."""
        if isinstance(record, Start):
            self._process_start(record, position)
        elif isinstance(record, Evaluated):
            for model in self._default_threshold_models:
                if model in record.models and model not in self.out_of_range_positions:
                    row = find_out_of_range_row(*record.models[model])
                    if row >= 0:
                        self.out_of_range_positions[model] = position + row

    def apply_model_changes(self, changes: ModelChanges) -> None:
        self.class_only_models = set(changes.map_names(self.class_only_models))
        self.out_of_range_positions = changes.map_keys(self.out_of_range_positions)
        self._threshold_positions = changes.map_keys(self._threshold_positions)

    def get_undefined_metrics(self, model: str, positions: range) -> frozenset[str]:
        """The metrics that are undefined on the evaluated events at `positions`."""
        if model in self.class_only_models:
            return RANKING_METRICS
        is_out_of_range = self.out_of_range_positions.get(model, positions.stop) < positions.stop
        precedes_threshold = positions.start < self._threshold_positions.get(model, 0)
        return THRESHOLD_METRICS if is_out_of_range or precedes_threshold else frozenset()

    def _process_start(self, start: Start, position: int) -> None:
        self._default_threshold_models = []
        for model in start.models:
            if start.get_parent(model) in start.class_only_models:
                self.class_only_models.add(model)
            if not _has_default_threshold(start.get_spec(model)):
                if self.out_of_range_positions.pop(model, None) is not None:
                    self._threshold_positions[model] = position
            elif len(start.classes) == 2:  # with more, the prediction is the highest score, on any scale
                self._default_threshold_models.append(model)

    def snapshot(self) -> State:
        return {
            "class_only": sorted(self.class_only_models),
            "out_of_range": dict(self.out_of_range_positions),
            "default_threshold": list(self._default_threshold_models),
            "threshold_positions": dict(self._threshold_positions),
        }

    def restore(self, state: State) -> None:
        self.class_only_models = set(state["class_only"])
        self.out_of_range_positions = dict(state["out_of_range"])
        self._default_threshold_models = list(state["default_threshold"])
        self._threshold_positions = dict(state["threshold_positions"])


def is_score_inverted(spec: str, metrics: Mapping[str, Any]) -> bool:
    """Whether an external model's AUC is below 0.5 by twice its 95% margin, which chance does not explain."""
    auc, upper_bound = metrics["auc"], metrics["auc_high"]
    return auc is not None and auc + 2 * (upper_bound - auc) < 0.5 and _parse_external_keys(spec) is not None


def _has_default_threshold(spec: str) -> bool:
    keys = _parse_external_keys(spec)
    return keys is not None and "threshold" not in keys


def _parse_external_keys(spec: str) -> dict[str, str] | None:
    with suppress(SpecError):  # a record on the predictions topic may give a model any spec
        name, keys = split_spec(spec)
        if name == "external":
            return keys
    return None
