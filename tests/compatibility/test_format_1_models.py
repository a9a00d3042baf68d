"""Snapshots that the first release wrote continue exactly as they did there."""

import numpy as np
import pytest

from streamgauge import detectors, learners
from streamgauge.serialization import from_bytes
from tests.compatibility.fixtures import read_fixture
from tests.compatibility.inputs import (
    DETECTOR_SPLIT,
    LEARNER_SPLIT,
    SNAPSHOT_KEY,
    create_detector_input,
    create_learner_input,
)

LEARNERS, DETECTORS = from_bytes(read_fixture("learners")), from_bytes(read_fixture("detectors"))


@pytest.mark.parametrize("spec", LEARNERS)
def test_learner_resumes(spec, monkeypatch):
    monkeypatch.setenv("STREAMGAUGE_SNAPSHOT_KEY", SNAPSHOT_KEY)
    X, y = create_learner_input()
    learner = learners.create(spec, seed=2, categorical=[2])
    learner.restore(LEARNERS[spec]["snapshot"])
    scores = learner.test_then_train(X[LEARNER_SPLIT:], y[LEARNER_SPLIT:])[::10, 1]
    # The tolerance allows for another processor's rounding.
    np.testing.assert_allclose(scores, LEARNERS[spec]["expected"], atol=1e-6)


@pytest.mark.parametrize("spec", DETECTORS)
def test_detector_resumes(spec):
    detector = detectors.create(spec)
    detector.restore(DETECTORS[spec]["snapshot"])
    statuses = detector.update(create_detector_input()[DETECTOR_SPLIT:])
    np.testing.assert_array_equal(statuses, DETECTORS[spec]["expected"])
