"""Checks that apply only to detectors."""

from contextlib import suppress

import numpy as np

from streamgauge.conformance.harness import EVENT_COUNT, DetectorHarness, require, require_equal
from streamgauge.detectors.status import DRIFT, STABLE
from streamgauge.errors import InputError


def check_missing_values(harness: DetectorHarness) -> None:
    values = np.full(2 * EVENT_COUNT, np.nan)
    values[1::2] = harness.create_sample()[0]
    actual = harness.process(harness.create(), (values,))
    require_equal(actual[1::2], harness.expected, "with NaN between the values")
    require(DRIFT not in actual[::2], "a NaN raised an alarm")


def check_infinite_values(harness: DetectorHarness) -> None:
    """Infinite values may be rejected or skipped, but must not change the state."""
    model = harness.create()
    with suppress(InputError):
        harness.process(model, (np.array([np.inf, -np.inf]),))
    require_equal(harness.process(model, harness.create_sample()), harness.expected, "after infinite values")


def check_constant_loss(harness: DetectorHarness) -> None:
    for loss in (0.0, 1.0):
        actual = harness.process(harness.create(), (np.full(EVENT_COUNT, loss),))
        require((actual == STABLE).all(), f"a constant loss of {loss} raised a warning or an alarm")


def check_rise_detection(harness: DetectorHarness) -> None:
    errors = np.arange(EVENT_COUNT) % 10 == 0
    errors[EVENT_COUNT // 2 :] ^= True
    actual = harness.process(harness.create(), (errors.astype(np.float64),))
    require(DRIFT in actual[EVENT_COUNT // 2 :], "errors rising from 10% to 90% raised no alarm")


CHECKS = {
    "missing values are skipped": check_missing_values,
    "infinite values are safe": check_infinite_values,
    "a constant loss is no drift": check_constant_loss,
    "a rise is found": check_rise_detection,
}
