import numpy as np
import pytest
from scipy import stats

from streamgauge.profiling.feature_drift import FeatureSampleHistory
from streamgauge.schema.blocks import Feature
from streamgauge.serialization import from_bytes, to_bytes

FEATURES = [Feature(f"c{index}", categorical=True) for index in range(5)]


def find_significant_features(rng, sample_count, changed_feature=None):
    row_count = 256 + 2 * sample_count
    values = rng.integers(20, size=(row_count, len(FEATURES))).astype(np.float32)
    if changed_feature is not None:
        values[256:, changed_feature] = 3
    history = FeatureSampleHistory(len(FEATURES))
    history.add_samples(0, np.arange(row_count), np.arange(row_count) % 2 == 1, values)
    return [
        change["feature"]
        for change in history.find_changed_features(FEATURES, 256, row_count)
        if change["clear"]
    ]


@pytest.mark.parametrize("sample_count", [6, 30])
def test_changed_category_is_significant_and_false_positives_are_rare(sample_count):
    rng = np.random.default_rng(1)
    assert sum(bool(find_significant_features(rng, sample_count)) for _ in range(200)) <= 10
    assert find_significant_features(rng, sample_count, changed_feature=2)[0] == "c2"


@pytest.mark.parametrize(
    ("missing_before", "missing_after", "size_after"), [(0, 3, 5), (5, 20, 34), (25, 2, 20), (0, 34, 34)]
)
def test_missing_fraction_z_matches_scipy_fisher_test(missing_before, missing_after, size_after):
    is_missing = np.r_[np.arange(30) < missing_before, np.arange(size_after) < missing_after]
    history, row_count = FeatureSampleHistory(1), len(is_missing)
    values = np.where(is_missing, np.nan, 1).astype(np.float32)[:, None]
    history.add_samples(0, np.arange(row_count), np.ones(row_count, bool), values)
    (change,) = history.find_changed_features([Feature("x")], 30, row_count)
    table = stats.contingency.crosstab(np.arange(row_count) < 30, is_missing).count
    p_value = min(stats.fisher_exact(table, side).pvalue for side in ("less", "greater"))
    assert (change["measure"], change["z"]) == ("missing share", round(stats.norm.isf(p_value), 2))


@pytest.mark.parametrize("should_restore", [False, True])
def test_history_is_retained_when_a_feature_is_appended(should_restore):
    rng, features = np.random.default_rng(0), [Feature("old"), Feature("new")]
    history, offsets, is_positive = FeatureSampleHistory(1), np.arange(60), np.arange(60) % 2 == 1
    history.add_samples(0, offsets, is_positive, rng.normal(0, 1, (60, 1)).astype(np.float32))
    if should_restore:
        state, history = to_bytes(history.snapshot(60)), FeatureSampleHistory(2)
        history.restore(from_bytes(state))
        assert not any(change["clear"] for change in history.find_changed_features(features, 30, 59))
    history.add_samples(60, offsets, is_positive, rng.normal(5, 1, (60, 2)).astype(np.float32))
    changes = {change["feature"]: change for change in history.find_changed_features(features, 60, 119)}
    assert (changes["old"]["measure"], changes["old"]["clear"]) == ("mean", True)
    assert [changes["new"][key] for key in ("measure", "before", "after")] == ["missing share", 1, 0]
