"""Third-party learners: a user's Python class, River classifiers and scikit-learn estimators."""

ADAPTER_CONFIGS: dict[str, str] = {
    "python": f"{__name__}.python_class:PythonClassConfig",
    "river": f"{__name__}.river_classifier:RiverConfig",
    "sklearn": f"{__name__}.sklearn_estimator:SklearnConfig",
}
