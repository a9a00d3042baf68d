"""For each learner that a peer has: MOA's command line and River's model, with the same settings."""

from collections.abc import Callable
from typing import Any, NamedTuple

from river import dummy, ensemble, forest, linear_model, naive_bayes, neighbors, preprocessing, tree


class Peers(NamedTuple):
    moa: str | None
    river: Callable[[list[str]], Any] | None = None  # takes the names of the categorical features


def _create_tree(nominal: list[str]) -> Any:
    return tree.HoeffdingTreeClassifier(max_share_to_split=1.0, nominal_attributes=nominal or None)


def _create_knn(nominal: list[str]) -> Any:
    return neighbors.KNNClassifier(10, engine=neighbors.LazySearch(window_size=1000), weighted=False)


_BAGGING = Peers(
    "meta.OzaBag -s 15", lambda nominal: ensemble.BaggingClassifier(_create_tree(nominal), 15, seed=1)
)

EQUIVALENTS = {
    "majority": Peers("functions.MajorityClass", lambda nominal: dummy.PriorClassifier()),
    "no-change": Peers("functions.NoChange", lambda nominal: dummy.NoChangeClassifier()),
    "logistic": Peers(
        None, lambda nominal: preprocessing.StandardScaler() | linear_model.LogisticRegression()
    ),
    "knn": Peers("lazy.kNN", _create_knn),
    "nb": Peers("bayes.NaiveBayes", lambda nominal: naive_bayes.GaussianNB()),
    "vfdt": Peers("trees.HoeffdingTree", _create_tree),
    "hat": Peers(
        "trees.HoeffdingAdaptiveTree",
        lambda nominal: tree.HoeffdingAdaptiveTreeClassifier(nominal_attributes=nominal or None, seed=1),
    ),
    "ob": _BAGGING,
    "boosting": Peers(
        "meta.OzaBoost", lambda nominal: ensemble.AdaBoostClassifier(_create_tree(nominal), 10, seed=1)
    ),
    "adwin-bagging": Peers(
        "meta.OzaBagAdwin", lambda nominal: ensemble.ADWINBaggingClassifier(_create_tree(nominal), 10, seed=1)
    ),
    "leveraging-bagging": Peers(
        "meta.LeveragingBag",
        lambda nominal: ensemble.LeveragingBaggingClassifier(_create_tree(nominal), 10, seed=1),
    ),
    "asht-bagging": Peers("meta.OzaBagASHT"),
    "arf": Peers(
        "meta.AdaptiveRandomForest -s 10",
        lambda nominal: forest.ARFClassifier(
            10, max_features=0.6, nominal_attributes=nominal or None, seed=1
        ),
    ),
    "dwm": Peers("meta.DynamicWeightedMajority"),
    "weighted-majority": Peers("meta.WeightedMajorityAlgorithm"),
    "awe": Peers("meta.AccuracyWeightedEnsemble"),
    "aue2": Peers("meta.AccuracyUpdatedEnsemble"),
    "oaue": Peers("meta.OnlineAccuracyUpdatedEnsemble"),
    "learn-nse": Peers("meta.LearnNSE"),
}

# Neither peer has the resampling forms of bagging, so their speed is compared with plain bagging.
SPEED_EQUIVALENTS = EQUIVALENTS | {"oob": _BAGGING}
