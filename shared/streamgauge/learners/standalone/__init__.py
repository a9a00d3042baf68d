"""Learners that use no tree."""

RECIPES: dict[str, str] = {
    "majority": f"{__name__}.baselines:MajorityConfig",
    "no-change": f"{__name__}.baselines:NoChangeConfig",
    "logistic": f"{__name__}.logistic:LogisticConfig",
    "knn": f"{__name__}.knn:NearestNeighboursConfig",
    "esos-elm": f"{__name__}.esos_elm:EsosElmConfig",
}
