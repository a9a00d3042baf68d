"""A NumPy array of features that records which of its columns hold category codes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streamgauge.arrays import Floats


class FeatureMatrix(np.ndarray[Any, np.dtype[np.float64]]):
    """A two-dimensional array whose `categorical` attribute lists the columns that hold category codes.

    A learner that was created without `categorical=` reads the attribute from its first input. It is
    preserved by indexing rows or columns, copying, pickling, and splitting or concatenating rows.
    Arithmetic and `np.asarray` return a plain array.

    Examples
    --------
    >>> X = mark_categorical(np.zeros((4, 3)), [2])
    >>> X[:2].categorical, X[:, ::-1].categorical
    ((2,), (0,))
    """

    categorical: tuple[int, ...] = ()

    def __getitem__(self, key: Any) -> Any:
        result = np.ndarray.__getitem__(self, key)
        if type(result) is not FeatureMatrix:
            return result
        if type(key) is slice:  # the fast path of a loop over single events
            result.categorical = self.categorical
            return result
        if self.ndim == result.ndim == 2 and result.size and self.categorical:
            # Applying the same key to a matrix of flags handles every form of indexing.
            flags = np.broadcast_to(np.isin(np.arange(self.shape[1]), self.categorical), self.shape)
            return mark_categorical(result, np.flatnonzero(flags[key].all(axis=0)))
        return result.view(np.ndarray)

    def copy(self, order: Any = "C") -> Any:
        return mark_categorical(super().copy(order), self.categorical)

    def astype(self, *args: Any, **keywords: Any) -> Any:
        return mark_categorical(super().astype(*args, **keywords), self.categorical)

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def __reduce__(self) -> Any:
        return mark_categorical, (np.asarray(self), self.categorical)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Make arithmetic and reductions return plain arrays and scalars."""
        return array[()] if return_scalar else array.view(np.ndarray)

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        result = super().__array_function__(function, types, args, keywords)
        if function in (np.split, np.array_split, np.vsplit):
            return [self._mark_if_same_width(part) for part in result]
        return self._mark_if_same_width(result) if function in (np.concatenate, np.vstack) else result

    def _mark_if_same_width(self, array: Floats) -> Floats:
        return mark_categorical(array, self.categorical if array.shape[1:] == self.shape[1:] else ())


def mark_categorical(X: Floats, categorical: Iterable[int]) -> Floats:
    """Return a view of `X` that records its categorical columns; a plain array if there are none."""
    if not (columns := tuple(map(int, categorical))):
        return X.view(np.ndarray)
    matrix = X.view(FeatureMatrix)
    matrix.categorical = columns
    return matrix
