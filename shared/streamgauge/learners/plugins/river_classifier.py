"""The adapter for River classifiers."""

from dataclasses import dataclass
from typing import Any

from streamgauge.arrays import Floats
from streamgauge.learners.base import Learner, Setup
from streamgauge.learners.plugins.adapter import Adapter
from streamgauge.learners.plugins.config import PluginConfig

_KEYS_PER_CATEGORICAL = 256


@dataclass(frozen=True, kw_only=True)
class RiverConfig(PluginConfig):
    """A River classifier, with its parameters: river:class=river.tree.HoeffdingTreeClassifier

    Features are keyed by column index, and missing ones are omitted. Categories are passed as codes
    to a class that takes `nominal_attributes`, and one-hot to any other.
    """

    def build(self, setup: Setup) -> Learner:
        model = self.create_model(["learn_one"], seed=setup.seed, nominal_attributes=list(setup.categorical))
        adapter_type = _RiverAdapter if getattr(model, "_multiclass", True) else _BinaryRiverAdapter
        return adapter_type(setup, self.path, model)


class _RiverAdapter(Adapter):
    def __init__(self, setup: Setup, path: str, model: Any) -> None:
        self.one_hot_columns = () if getattr(model, "nominal_attributes", None) else setup.categorical
        super().__init__(setup, path, model)

    def _predict_one(self, x: Floats) -> Any:
        try:
            return self.model.predict_proba_one(self._encode_features(x))
        except NotImplementedError:
            label = self.model.predict_one(self._encode_features(x))
            return {} if label is None else {label: 1.0}

    def _learn_one(self, x: Floats, label: int) -> None:
        self.model.learn_one(self._encode_features(x), label)

    def _encode_features(self, x: Floats) -> dict[int, float]:
        # Integer keys, because the order of a set of strings differs between processes.
        features = {column: value for column, value in enumerate(x.tolist()) if value == value}
        for column in self.one_hot_columns:
            if column in features:
                code = int(features.pop(column)) % _KEYS_PER_CATEGORICAL
                features[len(x) + column * _KEYS_PER_CATEGORICAL + code] = 1.0
        return features


class _BinaryRiverAdapter(_RiverAdapter):
    binary_only = True
