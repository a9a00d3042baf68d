"""The adapter for a user's Python class."""

from dataclasses import dataclass
from typing import Any

from streamgauge.arrays import Floats
from streamgauge.learners.base import Learner, Setup
from streamgauge.learners.plugins.adapter import Adapter
from streamgauge.learners.plugins.config import PluginConfig


@dataclass(frozen=True, kw_only=True)
class PythonClassConfig(PluginConfig):
    """A Python class and its parameters: python:class=my.module.Model,rate=0.1

    It needs `predict(x)`, which returns a score for each class, and `learn(x, y)`. Its constructor receives
    `seed`, `classes` and `categorical` if it declares them.
    """

    def build(self, setup: Setup) -> Learner:
        model = self.create_model(
            ["predict", "learn"], seed=setup.seed, classes=setup.classes, categorical=setup.categorical
        )
        return _PythonClassAdapter(setup, self.path, model)


class _PythonClassAdapter(Adapter):
    def _predict_one(self, x: Floats) -> Any:
        return self.model.predict(x.copy())

    def _learn_one(self, x: Floats, label: int) -> None:
        self.model.learn(x.copy(), label)
