import numpy as np
import pytest
from scipy import stats

from streamgauge.report.ranking import run_friedman_test


# The critical values are from Table 5a of Demšar (2006).
@pytest.mark.parametrize(("model_count", "critical_value"), [(3, 2.343), (4, 2.569), (7, 2.949), (10, 3.164)])
def test_friedman_matches_scipy_and_nemenyi_the_published_table(model_count, critical_value):
    noise = np.random.default_rng(model_count).random((15, model_count))
    values = (noise + np.linspace(0, 0.4, model_count)).round(1)
    result, expected = run_friedman_test(values), stats.friedmanchisquare(*values.T)
    assert (result.statistic, result.p_value) == pytest.approx((expected.statistic, expected.pvalue))
    standard_error = np.sqrt(model_count * (model_count + 1) / (6 * 15))
    assert result.critical_difference / standard_error == pytest.approx(critical_value, abs=0.001)


def test_two_models_get_the_sign_test_and_equal_models_no_difference():
    result = run_friedman_test(np.array([[1.0, 0.0]] * 9 + [[0.0, 1.0]]))
    assert result.mean_ranks.tolist() == [1.1, 1.9]
    assert result.p_value == pytest.approx(stats.chi2.sf(6.4, 1))
    assert run_friedman_test(np.ones((5, 3))).p_value == 1
