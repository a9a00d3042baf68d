import copy
import pickle

import numpy as np
import pytest
from sklearn.model_selection import train_test_split

from streamgauge.feature_matrix import mark_categorical

PLAIN = np.column_stack([np.linspace(0.1, 0.9, 4), np.arange(4), np.linspace(1.1, 1.9, 4), np.ones(4)])


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        (lambda X: X[:2], (1, 3)),
        (lambda X: X[1:][::2], (1, 3)),
        (lambda X: X[[3, 0]], (1, 3)),
        (lambda X: X[X[:, 0] > 0.3], (1, 3)),
        (lambda X: X[:, 1:], (0, 2)),
        (lambda X: X[..., [3, 0, 1]], (0, 2)),
        (lambda X: X[np.ix_([0, 1], [2, 1])], (1,)),
        (lambda X: X[:, [0, 2]], ()),
        (lambda X: X[2, None], (1, 3)),
        (lambda X: X[:, 1], ()),
        (lambda X: X[1, 1], ()),
        (lambda X: X.copy(), (1, 3)),
        (lambda X: X.astype(np.float32), (1, 3)),
        (copy.copy, (1, 3)),
        (copy.deepcopy, (1, 3)),
        (lambda X: pickle.loads(pickle.dumps(X, protocol=5)), (1, 3)),
        (lambda X: np.concatenate([X, X[:1]]), (1, 3)),
        (lambda X: np.vstack([X, X]), (1, 3)),
        (lambda X: train_test_split(X, random_state=0)[0], (1, 3)),
        (lambda X: np.concatenate([X, X], axis=1), ()),
        (lambda X: X.T[:2], ()),
        (lambda X: np.array_split(X, 3)[1], (1, 3)),
        (lambda X: np.split(X, 2, axis=1)[1], ()),
        (lambda X: X / 3, ()),
        (lambda X: X.copy().__isub__(0.5), ()),
        (lambda X: X.mean(), ()),
    ],
)
def test_operations_match_numpy_and_track_categorical_columns(operation, expected):
    result = operation(mark_categorical(PLAIN, [1, 3]))
    np.testing.assert_array_equal(result, operation(PLAIN), strict=True)
    assert getattr(result, "categorical", ()) == expected


def test_reductions_return_scalars_and_numeric_matrices_stay_plain():
    assert type(mark_categorical(PLAIN, [1]).sum()) is np.float64
    assert type(mark_categorical(PLAIN, [])) is np.ndarray
