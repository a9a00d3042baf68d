"""Online classifiers, created from specs such as `oob:members=15`."""

from collections.abc import Iterable

from streamgauge.learners import auto, chunk, online, standalone
from streamgauge.learners.base import Learner, LearnerRecipe, Setup
from streamgauge.learners.managed import ManagedLearner
from streamgauge.learners.plugins.registry import LearnerRegistry

__all__ = ["BUILT_IN", "CATALOG", "Learner", "LearnerRecipe", "Setup", "create"]

BUILT_IN = auto.RECIPES | standalone.RECIPES | online.RECIPES | chunk.RECIPES
CATALOG = LearnerRegistry(BUILT_IN)


def create(spec: str, seed: int = 1, classes: int = 2, categorical: Iterable[int] | None = None) -> Learner:
    """Create an untrained learner.

    Parameters
    ----------
    spec : str
        The learner's name and parameters, such as `oob:members=15`.
    seed : int
        The seed of its random numbers.
    classes : int
        The initial class count. It grows when a higher label is learned.
    categorical : iterable of int, optional
        The columns of `X` that hold category codes. By default, those that the first `X` declares: an array
        from a stream's `draw` declares them, and any other input has none.

    Examples
    --------
    >>> model = create("nb", categorical=[1])
    >>> model.learn([[0.5, 0], [0.7, 0], [2.5, 1], [2.9, 1]], [0, 0, 1, 1])
    >>> model.predict_proba([[2.6, 1]]).argmax(axis=1).tolist()
    [1]
    """
    setup = Setup(seed, classes, () if categorical is None else tuple(categorical))
    return ManagedLearner(CATALOG, spec, setup, infer_types=categorical is None)
