"""A conforming plug-in, and a learner and a detector with a selectable fault."""

import os
from dataclasses import dataclass

import numpy as np

from streamgauge import detectors, learners
from streamgauge.errors import Refusal
from streamgauge.learners.base import LEARN, SCORE, Learner, LearnerRecipe


class Centroids:
    def __init__(self, rate=0.01):
        self.rate = rate
        self.centres = {}

    def predict(self, x):
        return {y: 1 / (1 + np.nansum((x - centre) ** 2)) for y, centre in self.centres.items()}

    def learn(self, x, y):
        centre = self.centres.setdefault(y, np.zeros(len(x)))
        centre += self.rate * np.nan_to_num(x - centre)


class BinaryCentroids(Centroids):
    def __init__(self, raises_refusal):
        super().__init__()
        self.error = Refusal if raises_refusal else IndexError

    def learn(self, x, y):
        if y > 1:
            raise self.error("two classes only")
        super().learn(x, y)


@dataclass(frozen=True, kw_only=True)
class FaultyConfig(LearnerRecipe):
    fault: str

    def build(self, setup):
        return FaultyLearner(self.fault, learners.CATALOG.parse("logistic").build(setup))


class FaultyLearner(Learner):
    def __init__(self, fault, delegate):
        self.fault, self.delegate = fault, delegate
        self.history = np.zeros(0)
        self.previous_X = np.zeros((1, 4))

    def process(self, X, y, actions):
        fault, is_learnt = self.fault, actions & LEARN > 0
        if fault == "vague-refusal" and (y > 1).any():
            raise Refusal("no")
        if fault == "learns-when-scoring" and not is_learnt.any() and self.delegate.state is not None:
            actions = actions | LEARN
        if fault == "reads-label":
            actions = np.where(actions == SCORE, SCORE | LEARN, actions).astype(np.uint8)
        out = self.delegate.process(X, y, actions)
        if fault == "aliases":
            out = np.where(np.all(self.previous_X == 1), 0.5, out)
            self.previous_X = X
        if fault == "alters":
            X[np.isnan(X)] = 0
        if fault == "leaks":
            self.history = np.append(self.history, y)
        if fault == "ignores-third" and out.shape[1] == 3:
            out[:] = 0.5, 0.5, 0
        invalid_rows = {
            "missing": np.isnan(X).all(axis=1),
            "infinite": np.isinf(X).any(axis=1),
            "constant": (X == 1).all(axis=1),
            "category": X[:, 3] > 100,
            "one-class": np.full(len(y), len(y) > 2000 and not y[:2000].any()),
        }
        out[invalid_rows.get(fault, slice(0))] = np.nan
        bias = {
            "unseeded": np.random.default_rng().random(),
            "per-block": 1 / (2 + len(X)),
            "per-process": 1 / os.getpid(),
            "biased": 0.1,
        }.get(fault, 0)
        out *= 1 - bias
        out[actions & SCORE > 0, 0] += bias
        return out * 0.9 if fault == "unnormalised" else out

    def snapshot(self):
        state = self.delegate.snapshot() | {"log": self.history}
        if self.fault == "shared-snapshot" and state["state"]:
            state["state"]["weights"] = self.delegate.state.weights
        return state

    def restore(self, state):
        if self.fault == "exits":
            os._exit(1)
        if self.fault != "skips-restore":
            self.delegate.restore(state)


@dataclass(frozen=True, kw_only=True)
class FaultyDetectorConfig:
    fault: str

    def build(self, seed):
        detector = detectors.create("page-hinkley")
        delegate = detector.update
        detector.update = {
            "missing": lambda values: delegate(np.nan_to_num(values)),
            "infinite": lambda values: delegate(np.clip(values, -1e6, 1e6)),
            "false-alarms": lambda values: np.maximum(delegate(values), values == 1),
            "inverted": lambda values: delegate(1 - values),
        }[self.fault]
        return detector
