import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import metrics as sk

from streamgauge.errors import InputError
from streamgauge.metrics import PrequentialConfusion
from streamgauge.serialization import from_bytes, to_bytes


def generate_predictions(class_count, event_count=600):
    rng = np.random.default_rng(class_count)
    y = rng.integers(0, class_count, event_count)
    y[:200] %= 2
    return y, np.where(rng.random(event_count) < 0.7, y, rng.integers(0, 2, event_count))


@pytest.mark.parametrize("class_count", [2, 5])
def test_rates_match_scikit_learn(class_count):
    y, predicted = generate_predictions(class_count)
    rates = PrequentialConfusion(80).update(y, predicted)
    for end in range(20, len(y), 37):
        pair = y[max(0, end - 80) : end], predicted[max(0, end - 80) : end]
        present = np.unique(pair[0])
        recalls = sk.recall_score(*pair, labels=present, average=None)
        assert rates.recall[end - 1, present] == pytest.approx(recalls)
        assert rates.gmean[end - 1] == pytest.approx(recalls.prod() ** (1 / len(present)))
        assert rates.accuracy[end - 1] == pytest.approx(sk.accuracy_score(*pair))
        assert rates.kappa[end - 1] == pytest.approx(sk.cohen_kappa_score(*pair))
        assert rates.precision[end - 1] == pytest.approx(
            sk.precision_score(*pair, labels=[1], average="macro")
        )
        assert_array_equal(rates.counts[end - 1], np.bincount(pair[0], minlength=class_count))


def test_results_are_invariant_to_batching_and_restore():
    y, predicted = generate_predictions(4)
    unbatched, confusion = PrequentialConfusion(80).update(y, predicted), PrequentialConfusion(80)
    for start in range(0, len(y), 30):
        rates_batch = confusion.update(y[start : start + 30], predicted[start : start + 30])
        for actual, expected in zip(rates_batch, unbatched, strict=True):
            assert_array_equal(actual, expected[start:][tuple(map(slice, actual.shape))])
        saved, confusion = to_bytes(confusion.snapshot()), PrequentialConfusion(80)
        confusion.restore(from_bytes(saved))


@pytest.mark.parametrize("step", [1, -1])
def test_rates_are_invariant_to_class_order(step):
    rates = PrequentialConfusion().update([1, 1, 0, 0][::step], [1, 0, 0, 0][::step])
    assert (rates.recall[-1, 1], round(rates.gmean[-1], 4)) == (0.5, 0.7071)


def test_single_class_has_counts_but_no_gmean():
    rates = PrequentialConfusion(3).update([1, 0, 0, 0], [1, 0, 0, 0])
    assert np.isnan([rates.gmean[-1], rates.recall[-1, 1], rates.precision[-1], rates.kappa[-1]]).all()
    assert rates.counts[-1].tolist() == [3, 0]


@pytest.mark.parametrize("predicted", [[0], [0, -1], [0, 0.3]])
def test_invalid_predictions_raise(predicted):
    with pytest.raises(InputError):
        PrequentialConfusion().update([0, 1], predicted)
