from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamgauge.alerting.pairwise_loss import MAX_PAIRS, compute_e_value, compute_loss_moments
from streamgauge.kernel import kernel


@kernel
def _run_round(minority, majority, is_minority_positive, moments, bet_fraction, inverse_null_loss):
    compute_loss_moments(minority, majority, is_minority_positive, moments)
    return compute_e_value(moments, len(minority), bet_fraction, inverse_null_loss)


def compute_round_e_value(minority, majority, is_minority_positive, bet_fraction, inverse_null_loss):
    return _run_round(
        np.array(minority, float),
        np.array(majority, float),
        is_minority_positive,
        np.zeros(MAX_PAIRS + 1),
        bet_fraction,
        inverse_null_loss,
    )


def compute_reference_e_value(minority, majority, is_minority_positive, bet_fraction, inverse_null_loss):
    losses = (1 + np.sign(np.subtract.outer(minority, majority)) * (-1 if is_minority_positive else 1)) / 2
    e_values = 1 - bet_fraction + bet_fraction * inverse_null_loss * losses
    return np.mean(
        [
            e_values[range(len(minority)), matching].prod()
            for matching in permutations(range(len(majority)), len(minority))
        ]
    )


@given(st.permutations(range(9)), st.integers(1, 4), st.booleans())
def test_e_value_equals_mean_over_all_matchings(scores, pair_count, is_minority_positive):
    arguments = scores[:pair_count], scores[pair_count:], is_minority_positive, 0.4, 5.0
    assert compute_round_e_value(*arguments) == pytest.approx(compute_reference_e_value(*arguments))


@given(st.lists(st.integers(0, 2), min_size=8, max_size=8), st.integers(1, 4), st.booleans())
def test_e_value_with_ties_is_a_lower_bound(scores, pair_count, is_minority_positive):
    arguments = scores[:pair_count], scores[pair_count:], is_minority_positive, 0.4, 5.0
    assert compute_round_e_value(*arguments) <= compute_reference_e_value(*arguments) + 1e-9


def test_e_value_has_expectation_one_under_the_null():
    positives, negatives = (1, 5, 6), (0, 2, 7)  # 4 of the 9 pairs are discordant
    rounds = product(product(positives, repeat=3), product(negatives, repeat=4))
    assert np.mean(
        [compute_round_e_value(minority, majority, True, 0.6, 9 / 4) for minority, majority in rounds]
    ) == pytest.approx(1)
