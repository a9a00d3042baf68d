import pytest

from streamgauge import detectors
from streamgauge.conformance import common_checks, detector_checks, learner_checks

SNAPSHOT_CHECK = "a snapshot continues in a new process"
THIRD_CLASS_CHECK = "a third class is learnt or refused clearly"
LEARNER_FAULTS = {
    "unseeded": "same seed, same result",
    "per-block": "block size changes nothing",
    "alters": "inputs are not altered or aliased",
    "aliases": "inputs are not altered or aliased",
    "exits": SNAPSHOT_CHECK,
    "skips-restore": SNAPSHOT_CHECK,
    "per-process": SNAPSHOT_CHECK,
    "shared-snapshot": SNAPSHOT_CHECK,
    "leaks": "memory levels off",
    "learns-when-scoring": "scoring changes no state",
    "reads-label": "scoring then learning equals doing both",
    "unnormalised": "probabilities sum to 1",
    "biased": "a cold model is uniform",
    "missing": "missing values are safe",
    "infinite": "infinite values are safe",
    "constant": "constant features are safe",
    "category": "new categories are safe",
    "one-class": "one class at first is safe",
    "vague-refusal": THIRD_CLASS_CHECK,
    "ignores-third": THIRD_CLASS_CHECK,
}
DETECTOR_FAULTS = {
    "missing": "missing values are skipped",
    "infinite": "infinite values are safe",
    "false-alarms": "a constant loss is no drift",
    "inverted": "a rise is found",
}
FAULTY_SPEC = "python:class=tests.conformance.faulty_learners.FaultyConfig,fault="


def test_learner_without_a_fault_passes(get_failures):
    assert get_failures(FAULTY_SPEC + "none") == {}


@pytest.mark.parametrize("fault", LEARNER_FAULTS)
def test_faulty_learner_fails_its_check(fault, get_failures):
    assert LEARNER_FAULTS[fault] in get_failures(FAULTY_SPEC + fault)


@pytest.mark.parametrize("fault", DETECTOR_FAULTS)
def test_faulty_detector_fails_its_check(fault, get_failures, monkeypatch):
    monkeypatch.setitem(
        detectors.CATALOG.entries, "faulty", "tests.conformance.faulty_learners:FaultyDetectorConfig"
    )
    assert DETECTOR_FAULTS[fault] in get_failures(f"faulty:fault={fault}")


@pytest.mark.parametrize(("raises_refusal", "expected_failures"), [(True, []), (False, [THIRD_CLASS_CHECK])])
def test_third_class_check_accepts_only_a_refusal(raises_refusal, expected_failures, get_failures):
    assert (
        list(
            get_failures(
                f"python:class=tests.conformance.faulty_learners.BinaryCentroids,raises_refusal={raises_refusal}"
            )
        )
        == expected_failures
    )


def test_every_check_is_covered_by_a_fault():
    assert set(LEARNER_FAULTS.values()) == {*common_checks.CHECKS, *learner_checks.CHECKS}
    assert set(DETECTOR_FAULTS.values()) == set(detector_checks.CHECKS)
