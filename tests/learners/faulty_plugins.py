"""Plug-ins that raise, hang or run slowly in a given method."""

import os
import sys
import threading
import time
from dataclasses import dataclass

import numpy as np

from streamgauge.learners import Learner, LearnerRecipe

TRIGGER_VALUE = 99.0


def inject_fault(fault):
    match fault:
        case "missing-file":
            raise FileNotFoundError("weights.bin")
        case "memory":
            raise MemoryError
        case "exit":
            sys.exit(3)
        case "block":
            threading.Event().wait()
        case "loop":
            while True:
                pass
        case "slow":
            time.sleep(0.02)


class FaultyModel:
    """Scores by the first feature. Injects `fault` in `method` once it has learnt `after` examples."""

    def __init__(self, fault="", method="learn", after=0):
        self.fault, self.method, self.after, self.example_count = fault, method, after, 0
        self.enter_method("construct")

    def enter_method(self, method):
        if method == self.method and self.example_count >= self.after:
            inject_fault(self.fault)

    def predict(self, x):
        self.enter_method("predict")
        return [1, abs(x[0])]

    def learn(self, x, y):
        self.enter_method("learn")
        if x[0] == TRIGGER_VALUE:
            os.write(1, b"triggered\n")
            self.enter_method("trigger")
        self.example_count += 1

    def __getstate__(self):
        self.enter_method("snapshot")
        return vars(self)

    def __setstate__(self, state):
        vars(self).update(state)
        self.enter_method("restore")


@dataclass(frozen=True, kw_only=True)
class FaultyBlockConfig(LearnerRecipe):
    fault: str = ""
    after: int = 0

    def build(self, setup):
        return FaultyBlockLearner(self)


class FaultyBlockLearner(Learner):
    """Injects the fault for each row from index `after` on."""

    classes = 2

    def __init__(self, config):
        self.config, self.row_count = config, 0

    def process(self, X, y, actions):
        self.row_count += len(X)
        for _ in range(min(len(X), self.row_count - self.config.after)):
            inject_fault(self.config.fault)
        return np.full((len(X), 2), 0.5)

    def snapshot(self):
        return {"row_count": {self.row_count} if self.config.fault == "unserializable" else self.row_count}

    def restore(self, state):
        self.row_count = state["row_count"]
