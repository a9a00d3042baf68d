import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from streamgauge import detectors
from streamgauge.detectors import adwin, bank, kswin
from streamgauge.detectors.status import DRIFT, STABLE, WARNING
from streamgauge.errors import InputError, SpecError
from streamgauge.kernel import kernel
from streamgauge.serialization import from_bytes, to_bytes

NAMES = list(detectors.CATALOG.entries)


def generate_errors(*rates, segment_length=1000, seed=0):
    return (
        np.random.default_rng(seed).random(segment_length * len(rates)) < np.repeat(rates, segment_length)
    ).astype(float)


def find_drifts(spec, values):
    return np.flatnonzero(detectors.create(spec).update(values) == DRIFT)


@pytest.mark.parametrize("name", NAMES)
def test_step_change_gives_one_drift_and_status_resets(name):
    statuses = detectors.create(name).update(np.repeat([0.0, 1.0], 1000))
    (index,) = np.flatnonzero(statuses == DRIFT)[:1]
    assert 1000 <= index < 1400
    assert not statuses[1500:].any()
    assert (np.flatnonzero(statuses == DRIFT) < index + 10).all()


@pytest.mark.parametrize("name", NAMES)
def test_only_an_increase_is_a_drift(name):
    high_loss, low_loss = (np.tile(np.arange(10) >= 10 - tenths, 100) for tenths in (9, 1))
    assert 1000 <= find_drifts(name, np.r_[low_loss, high_loss])[0] < 1300
    assert not len(find_drifts(name, np.r_[high_loss, low_loss]))


@pytest.mark.parametrize("name", NAMES)
def test_two_sided_detector_detects_a_decrease(name):
    indices = find_drifts(f"{name}:direction=both", generate_errors(0.9, 0.1))
    assert ((indices >= 1000) & (indices < 1300)).any()


@pytest.mark.parametrize("name", ["ddm", "rddm"])
def test_first_error_after_error_free_prefix_is_not_a_drift(name):
    assert not len(find_drifts(name, np.arange(1000) == 500))


@pytest.mark.parametrize("name", NAMES)
@given(split=st.integers(0, 3000), both=st.booleans())
def test_results_are_invariant_to_nan_batching_and_restore(name, split, both):
    spec, values = (
        f"{name}:direction={'both' if both else 'rise'}",
        generate_errors(0.1, 0.6, 0.2, seed=split),
    )
    expected = detectors.create(spec).update(values)
    first, second = detectors.create(spec), detectors.create(spec)
    head = first.update(values[:split])
    assert not first.update([np.nan] * 3).any()
    second.restore(from_bytes(to_bytes(first.snapshot())))
    np.testing.assert_array_equal(np.r_[head, second.update(values[split:])], expected)


@kernel
def run_interleaved(detector_array, values, out):
    for row in range(len(values)):
        for slot in range(values.shape[1]):
            out[row, slot] = bank.step(detector_array, slot, values[row, slot])


@pytest.mark.parametrize("name", [name for name in NAMES if name != "kswin"])
def test_bank_slots_are_independent(name):
    values = np.column_stack([generate_errors(0.1, 0.6, 0.2, seed=seed) for seed in range(3)])
    out = np.zeros(values.shape, np.uint8)
    run_interleaved(detectors.CATALOG.parse(name).bank(3), values, out)
    np.testing.assert_array_equal(out.T, [detectors.create(name).update(column) for column in values.T])


@kernel
def run_coarse_adwin(window, values, out):
    for row in range(len(values)):
        out[row, 0] = adwin.step(window, values[row], 0.002)
        out[row, 1], out[row, 2] = adwin.estimate(window), adwin.width(window)


def test_coarse_adwin_covers_latest_values_and_agrees_with_exact_adwin():
    values = generate_errors(0.1, 0.5, 0.1, segment_length=3000)
    out = np.zeros((len(values), 3))
    run_coarse_adwin(np.zeros(adwin.SIZE), values, out)
    changes, estimates, widths = out.T
    sums, ends = np.r_[0, values.cumsum()], np.arange(1, len(values) + 1)
    np.testing.assert_allclose(estimates, (sums[ends] - sums[ends - widths.astype(int)]) / widths)
    assert abs(np.argmax(changes == adwin.ROSE) - find_drifts("adwin", values)[0]) <= 32
    assert 6000 < np.argmax(changes == adwin.FELL) < 6200
    assert widths[-1] < 3500


def test_full_adwin_drops_oldest_values():
    values = np.r_[np.tile([0.0, 1.0], 3_000_000), np.ones(200)]
    (index,) = find_drifts("adwin:clock=100", values)
    assert index > 6_000_000


@pytest.mark.parametrize(("sample_size", "alpha"), [(30, 0.005), (10, 0.05), (50, 1e-4)])
def test_kswin_matches_scipy_when_all_old_values_are_sampled(sample_size, alpha):
    assert kswin.compute_critical_gap(sample_size, alpha) <= sample_size
    for seed in range(4):
        values = np.random.default_rng(seed).normal(np.repeat([0, 2], 110)).round(1)
        tests = (
            ks_2samp(*values[end - 2 * sample_size : end].reshape(2, -1))
            for end in range(2 * sample_size, 221)
        )
        expected = (
            next(index for index, test in enumerate(tests) if test.pvalue <= alpha) + 2 * sample_size - 1
        )
        spec = f"kswin:direction=both,window={2 * sample_size},sample={sample_size},alpha={alpha}"
        assert find_drifts(spec, values)[0] == expected


def test_rddm_signals_drift_after_max_warning():
    statuses = detectors.create("rddm:drift=1000,max_warning=50").update(generate_errors(0.1, 0.5))
    first = np.argmax(statuses == DRIFT)
    assert statuses[first - 51 : first + 1].tolist() == [STABLE] + [WARNING] * 50 + [DRIFT]


def test_rddm_discards_old_values_after_max_concept():
    values = np.r_[np.tile(np.arange(10) == 0, 40_000), np.tile(np.arange(5) == 0, 4000)]
    spec_prefix = "rddm:warning=6,drift=6,max_concept="
    assert (
        400_000
        < find_drifts(spec_prefix + "40000", values)[0]
        < find_drifts(spec_prefix + "1e6", values)[0] - 2000
    )


@pytest.mark.parametrize(
    ("spec", "values", "message"),
    [
        ("ddm", [0, 2], "from 0 to 1, but value 1 is 2"),
        ("adwin", [np.inf], "value 0 is inf"),
        ("adwin", [[0, 1]], "shape"),
        ("adwin", ["high"], "must be numbers"),
    ],
)
def test_invalid_values_raise_and_leave_state_unchanged(spec, values, message):
    detector = detectors.create(spec)
    before = to_bytes(detector.snapshot())
    with pytest.raises(InputError, match=message):
        detector.update(values)
    assert to_bytes(detector.snapshot()) == before


@pytest.mark.parametrize(
    ("spec", "message"),
    [("adwn", "'adwin'"), ("adwin:delta=2", "between 0 and 1"), ("kswin:window=40", "twice sample")],
)
def test_invalid_spec_error_names_the_cause(spec, message):
    with pytest.raises(SpecError, match=message):
        detectors.create(spec)
