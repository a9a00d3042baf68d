import numpy as np
import pytest
from river import drift
from river.drift import binary

from streamgauge import detectors

RIVER_DETECTORS = {
    "adwin:direction=both": drift.ADWIN,
    "adwin:direction=both,delta=0.1,clock=7": lambda: drift.ADWIN(delta=0.1, clock=7),
    "page-hinkley": lambda: drift.PageHinkley(mode="up"),
    "page-hinkley:direction=both": drift.PageHinkley,
    "cusum:threshold=20": lambda: drift.PageHinkley(mode="up", alpha=1, threshold=20),
    "ddm": binary.DDM,
    "eddm": binary.EDDM,
    "fhddm": binary.FHDDM,
    "hddm-a": binary.HDDMA,
    "hddm-a:direction=both": lambda: binary.HDDMA(two_sided_test=True),
    "hddm-w": binary.HDDMW,
    "hddm-w:direction=both": lambda: binary.HDDMW(two_sided_test=True),
}


def generate_errors(seed):
    rng = np.random.default_rng(seed)
    rates = np.repeat(rng.uniform(0.03, 0.8, 4), rng.integers(200, 900, 4))
    errors = (rng.random(len(rates)) < rates).astype(float)
    errors[:2] = 1, 0  # River's DDM signals a drift at the first error after an error-free prefix
    return errors


def iter_river_statuses(detector, values):
    for value in values.tolist():
        detector.update(1 - value if isinstance(detector, binary.FHDDM) else value)  # it reads 1 as correct
        yield 2 if detector.drift_detected else int(getattr(detector, "warning_detected", False))


def assert_equal_until_first_alarm(spec, streams):
    alarm_count = 0
    for values in streams:
        expected = np.fromiter(iter_river_statuses(RIVER_DETECTORS[spec](), values), int)
        end = np.argmax(expected == 2) + 1 if 2 in expected else len(values)
        actual = detectors.create(spec).update(values)
        if spec == "eddm":  # River's warning persists after an error that sets a new maximum distance
            actual, expected = actual & 2, expected & 2
        np.testing.assert_array_equal(actual[:end], expected[:end])
        alarm_count += 2 in expected
    assert alarm_count >= len(streams) // 2


@pytest.mark.parametrize("spec", RIVER_DETECTORS)
def test_statuses_match_river_on_binary_errors(spec):
    assert_equal_until_first_alarm(spec, [generate_errors(seed) for seed in range(60)])


@pytest.mark.parametrize(
    "spec", [spec for spec in RIVER_DETECTORS if spec.startswith(("adwin", "page", "cusum"))]
)
def test_statuses_match_river_on_real_values(spec):
    rng = np.random.default_rng(1)
    streams = [rng.normal(np.repeat(rng.normal(1e4, 0.4, 4), 700), rng.uniform(0.1, 1)) for _ in range(30)]
    assert_equal_until_first_alarm(spec, streams)
