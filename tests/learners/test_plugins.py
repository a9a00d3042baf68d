import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from river import linear_model, tree
from sklearn.linear_model import SGDClassifier

from streamgauge import learners
from streamgauge.errors import Refusal, SpecError
from streamgauge.learners.plugins.errors import PluginError
from streamgauge.learners.plugins.registry import LearnerRegistry
from streamgauge.learners.plugins.signing import KEY_VARIABLE, SnapshotError
from streamgauge.serialization import from_bytes, to_bytes

CONSTANT_SPEC = f"python:class={__name__}.ConstantModel"
KEY = "a key that is long enough"


class ConstantModel:
    """Returns constant scores."""

    def __init__(self, scores=(1, 3), Mode="plain", fail_after=None, seed=None, categorical=None):
        self.scores, self.mode, self.remaining_count = scores, Mode, fail_after
        self.seed, self.categorical = seed, categorical

    def predict(self, x):
        return self.scores

    def learn(self, x, y):
        x.fill(0)
        if self.remaining_count is not None:
            self.remaining_count -= 1
            if self.remaining_count < 0:
                raise KeyError("limit reached")


class CodeExecutingPickle:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture
def stream():
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(600, 2)), random.integers(3, size=600)])
    return X, (X[:, 0] + (X[:, 2] == 1) > 0.5).astype(int)


def test_constructor_receives_spec_keywords_and_declared_setup_values():
    model = learners.create(
        f"{CONSTANT_SPEC},scores=[1,2.5],mode=fast,fail_after=none", seed=9, categorical=[1]
    ).model
    assert vars(model) == {
        "scores": [1, 2.5],
        "mode": "fast",
        "remaining_count": None,
        "seed": 9,
        "categorical": (1,),
    }


def test_scores_are_normalized_over_known_classes():
    X = np.ones((4, 1))
    actual = learners.create(f"{CONSTANT_SPEC},scores=[1,3,4]").test_then_train(X, [0, 1, 2, 0])
    assert actual.tolist() == [[0.5, 0.5, 0], [0.25, 0.75, 0], [0.25, 0.75, 0], [0.125, 0.375, 0.5]]
    assert X.all()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("python", "needs an import path"),
        ("python:class=nowhere.Model", "cannot import 'nowhere.Model'"),
        ("mine.Model", "write python:class="),
        ("python:class=math.pie", "has no attribute 'pie'$"),
        ("python:class=math.pi", "not a class or a function"),
        ("python:class=fractions.Fraction", "no method 'predict'"),
        ("python:class=collections.OrderedDict", "collections.OrderedDict"),
        (f"{CONSTANT_SPEC},score=1", "did you mean 'scores'"),
        ("sklearn:class=sklearn.svm.SVC", "no method 'partial_fit'"),
        ("river:class=river.ensemble.BaggingClassifier", "cannot construct .* 'model'"),
    ],
)
def test_invalid_spec_raises_a_descriptive_error(spec, message):
    with pytest.raises(SpecError, match=message):
        learners.create(spec)


@pytest.mark.parametrize("row", [1, 2, 3, 5])
def test_exception_reports_its_line_and_the_preceding_predictions(row):
    X, y = np.ones((6, 1)), [0, 1, 2, 0, 3, 0]
    with pytest.raises(
        PluginError, match=r"KeyError: 'limit reached' \(.*test_plugins.py, line \d+"
    ) as exception_info:
        learners.create(f"{CONSTANT_SPEC},fail_after={row}").test_then_train(X, y)
    assert (
        exception_info.value.probabilities_before_failure.tolist()
        == learners.create(CONSTANT_SPEC).test_then_train(X, y)[:row].tolist()
    )


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ([-1, 1], "score for class 0 is -1"),
        ([np.nan, 1], "Missing features are NaN"),
        (np.float32(0.5), "not a score for each class"),
    ],
)
def test_invalid_scores_raise_refusal(scores, message):
    learner = learners.create(CONSTANT_SPEC)
    learner.model.scores = scores
    with pytest.raises(Refusal, match=message):
        learner.test_then_train(np.ones((2, 1)), [0, 1])


def test_import_error_reports_file_and_line(tmp_path, monkeypatch):
    (tmp_path / "unfinished.py").write_text("\nclass Model(:")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(SpecError, match=r"SyntaxError.*unfinished.py, line 2"):
        learners.create("python:class=unfinished.Model")


def test_an_entry_point_is_usable_by_name_but_cannot_shadow_a_built_in(tmp_path, monkeypatch):
    package = tmp_path / "mine-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(
        f"[streamgauge.learners]\nfixed = {__name__}:ConstantModel\nknn = {__name__}:ConstantModel\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    catalog = LearnerRegistry(learners.standalone.RECIPES)
    assert catalog.parse("fixed:mode=fast").build(learners.Setup()).model.mode == "fast"
    assert catalog.get_config_type("fixed").__doc__ == ConstantModel.__doc__
    assert catalog.parse("knn").k == 10
    with pytest.raises(SpecError, match="did you mean 'fixed'"):
        catalog.parse("fixd")


@pytest.mark.parametrize("key", ["", "short"])
def test_only_snapshots_require_a_signing_key(key, monkeypatch, stream):
    monkeypatch.setenv(KEY_VARIABLE, key)
    model = learners.create(CONSTANT_SPEC)
    assert model.test_then_train(*stream)[-1, 1] == 0.75
    with pytest.raises(SnapshotError, match=f"set {KEY_VARIABLE}"):
        model.snapshot()


@pytest.mark.parametrize("key", [KEY, "some other operator's key", ""])
def test_a_forged_snapshot_runs_no_code(key, monkeypatch, tmp_path):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    snapshot = learners.create(CONSTANT_SPEC).snapshot()
    snapshot["model"]["pickle"] = np.frombuffer(
        pickle.dumps(CodeExecutingPickle(tmp_path / "executed")), np.uint8
    )
    monkeypatch.setenv(KEY_VARIABLE, key)
    with pytest.raises(SnapshotError):
        learners.create(CONSTANT_SPEC).restore(from_bytes(to_bytes(snapshot)))
    assert not (tmp_path / "executed").exists()


def test_restore_requires_the_same_key_and_class(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    saved = to_bytes(learners.create(f"{CONSTANT_SPEC},mode=saved").snapshot())
    assert KEY.encode() not in saved
    model = learners.create(CONSTANT_SPEC)
    state = from_bytes(saved)
    state.pop("learner_metadata", None)  # so that only the signature identifies the class
    model.restore(state)
    assert model.model.mode == "saved"
    with pytest.raises(SnapshotError, match="not loaded"):
        learners.create("river:class=river.naive_bayes.GaussianNB").restore(state)
    monkeypatch.setenv(KEY_VARIABLE, KEY + "!")
    with pytest.raises(SnapshotError, match="not loaded"):
        model.restore(state)


def test_river_adapter_matches_direct_calls(stream):
    X, y = stream
    X[::9, 1] = np.nan
    reference, expected = tree.HoeffdingTreeClassifier(grace_period=50, nominal_attributes=[2]), []
    for x, label in zip(X.tolist(), y.tolist(), strict=True):
        features = {column: value for column, value in enumerate(x) if not np.isnan(value)}
        expected.append(reference.predict_proba_one(features).get(1, 0))
        reference.learn_one(features, label)
    model = learners.create("river:class=river.tree.HoeffdingTreeClassifier,grace_period=50", categorical=[2])
    np.testing.assert_allclose(model.test_then_train(X, y)[1:, 1], expected[1:])


def test_a_river_model_without_nominal_attributes_gets_categories_one_hot(stream):
    X, y = stream
    reference, expected = linear_model.LogisticRegression(), []
    for (a, b, category), label in zip(X.tolist(), y.tolist(), strict=True):
        features = {"a": a, "b": b, f"is {category}": 1.0}
        expected.append(reference.predict_proba_one(features)[True])
        reference.learn_one(features, label)
    model = learners.create("river:class=river.linear_model.LogisticRegression", categorical=[2])
    np.testing.assert_allclose(model.test_then_train(X, y)[:, 1], expected)
    with pytest.raises(Refusal, match="two classes"):
        model.learn(X[:1], [2])


def test_sklearn_adapter_matches_direct_calls(stream):
    X, y = stream
    inputs = np.column_stack([X[:, :2], np.eye(3)[X[:, 2].astype(int)]])
    reference, expected = SGDClassifier(loss="log_loss", alpha=0.1, random_state=4), [np.full((50, 2), 0.5)]
    for start in range(50, 600, 50):
        reference.partial_fit(inputs[start - 50 : start], y[start - 50 : start], classes=[0, 1])
        expected.append(reference.predict_proba(inputs[start : start + 50]))
    spec = "sklearn:class=sklearn.linear_model.SGDClassifier,loss=log_loss,alpha=0.1,batch=50"
    actual = learners.create(spec, seed=4, categorical=[2]).test_then_train(X, y)
    np.testing.assert_allclose(actual, np.concatenate(expected))


def test_river_and_sklearn_are_imported_only_on_use():
    script = (
        "import sys, streamgauge.learners as l; l.create('knn'); print({'river', 'sklearn'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_documentation_examples_run(tmp_path, monkeypatch):
    guide = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
    modules = re.findall(r"```python\n(# (\w+\.py)\n.*?)```", guide, re.DOTALL)
    for source, name in modules:
        (tmp_path / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    for source in re.findall(r"```python\n(.*?)```", guide, re.DOTALL):
        exec(source, {})
    specs = re.findall(r"(?:-m|conform) ((?:python|river|sklearn):\S+)", guide)
    assert len(modules) == 2
    assert len(specs) >= 4
    for spec in specs:
        assert learners.create(spec).test_then_train(np.eye(40), np.arange(40) % 2).shape == (40, 2)
