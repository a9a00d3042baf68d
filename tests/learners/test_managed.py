"""Column names, feature types and the spec check, which `learners.create` adds to every learner."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from streamgauge import learners, streams
from streamgauge.errors import InputError
from streamgauge.learners.base import BOTH
from streamgauge.learners.plugins.signing import KEY_VARIABLE
from streamgauge.serialization import from_bytes, to_bytes

RIVER_BAYES = "river:class=river.naive_bayes.GaussianNB"
RIVER_TREE = "river:class=river.tree.HoeffdingTreeClassifier"
TABLE_TYPES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]
AMOUNT, AGE = np.random.default_rng(0).normal([[50], [40]], 10, (2, 300))
PLAIN, LABELS = np.column_stack([AMOUNT, AGE]), AMOUNT > 55


@pytest.fixture(autouse=True)
def snapshot_key(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "a key for these tests")


def train_model(spec, X, y=LABELS, **options):
    model = learners.create(spec, **options)
    model.learn(X, y)
    return model


def restore_copy(model, spec, **options):
    restored = learners.create(spec, **options)
    restored.restore(from_bytes(to_bytes(model.snapshot())))
    return restored


@pytest.mark.parametrize("spec", ["nb", "nb:retrain=ddm", RIVER_BAYES])
@pytest.mark.parametrize("create_table", TABLE_TYPES)
def test_table_columns_are_matched_by_name(spec, create_table):
    model = train_model(spec, create_table({"amount": AMOUNT, "age": AGE}))
    expected = train_model(spec, PLAIN).predict_proba(PLAIN)
    reordered = create_table({"age": AGE, "amount": AMOUNT})
    np.testing.assert_array_equal(model.predict_proba(reordered), expected)
    np.testing.assert_array_equal(restore_copy(model, spec).predict_proba(reordered), expected)
    np.testing.assert_array_equal(model.predict_proba(PLAIN), expected)


def test_categorical_indices_refer_to_the_first_table():
    frame = pd.DataFrame({"amount": AMOUNT, "country": np.arange(300) % 3, "age": AGE})
    expected = train_model("nb", frame.to_numpy(), categorical=[1]).test_then_train(frame.to_numpy(), LABELS)
    model = train_model("nb", frame, categorical=[1])
    np.testing.assert_array_equal(
        model.test_then_train(frame[["country", "age", "amount"]], LABELS), expected
    )


def test_names_are_recorded_from_the_first_table_even_after_an_array():
    model, frame = train_model("nb", PLAIN), pd.DataFrame(PLAIN)
    expected = model.predict_proba(frame)
    np.testing.assert_array_equal(model.predict_proba(frame[[1, 0]]), expected)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["amount"], r"first table: missing \['age'\]$"),
        (["amount", "age", "note"], r"first table: unexpected \['note'\]$"),
        (["Amount", "age"], r"missing \['amount'\]; unexpected \['Amount'\]"),
        (["age", "amount", "age"], r"duplicated \['age'\]"),
    ],
)
def test_different_columns_are_reported_and_change_no_state(columns, message):
    frame = pd.DataFrame({"amount": AMOUNT, "age": AGE, "Amount": AMOUNT, "note": "text"})
    model = train_model("nb", frame[["amount", "age"]])
    before = to_bytes(model.snapshot())
    with pytest.raises(InputError, match=message):
        model.learn(frame[columns], LABELS)
    assert to_bytes(model.snapshot()) == before


def test_rejected_first_input_records_neither_names_nor_types():
    model, (X, y) = learners.create("nb"), streams.open("random-tree").draw(10)
    before = to_bytes(model.snapshot())
    for rows in (pd.DataFrame({"note": ["text"] * 10}), X):
        with pytest.raises(InputError):
            model.learn(rows, y - 5)
    assert to_bytes(model.snapshot()) == before


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("oob", "uob"),
        ("oob", "oob:members=5"),
        ("oob:decay=0.5", "oob:decay=0.6"),
        ("nb", "nb:retrain=ddm"),
        ("nb:retrain=ddm", "nb:retrain=adwin"),
        ("oob:retrain=ddm", "uob:retrain=ddm"),
        (RIVER_TREE, RIVER_BAYES),
        (RIVER_TREE, f"{RIVER_TREE},grace_period=10"),
    ],
)
def test_restore_rejects_another_spec(source, target):
    snapshot, model = train_model(source, PLAIN).snapshot(), train_model(target, PLAIN[::-1])
    expected = model.predict_proba(PLAIN)
    with pytest.raises(InputError) as caught:
        model.restore(snapshot)
    assert str(caught.value) == f"the snapshot is of learner '{source}', but this learner is '{target}'"
    np.testing.assert_array_equal(model.predict_proba(PLAIN), expected)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("oob", "OOB:members=15,retrain=none"),
        ("oob:members=3,decay=0.5", "oob: decay=5e-1, members=3"),
        (f"{RIVER_BAYES},plugin_timeout=20", RIVER_BAYES),
    ],
)
def test_restore_accepts_an_equivalent_spec(source, target):
    model = train_model(source, PLAIN)
    restored = restore_copy(model, target, seed=9)
    np.testing.assert_array_equal(restored.predict_proba(PLAIN), model.predict_proba(PLAIN))


@pytest.fixture(scope="module")
def drawn():
    """Features, labels and the indices of the categorical columns."""
    source = streams.open("random-tree")
    indices = [index for index, feature in enumerate(source.info.features) if feature.categorical]
    return *source.draw(20_000), indices


def test_drawn_array_preserves_feature_types(drawn):
    X, y, indices = drawn
    scores = learners.create("vfdt").test_then_train(X, y)
    declared = learners.create("vfdt", categorical=indices).test_then_train(np.asarray(X), y)
    numeric = learners.create("vfdt", categorical=[]).test_then_train(X, y)
    np.testing.assert_array_equal(scores, declared)
    np.testing.assert_array_equal(numeric, learners.create("vfdt").test_then_train(np.asarray(X), y))
    assert roc_auc_score(y, scores[:, 1]) > roc_auc_score(y, numeric[:, 1]) + 0.1
    np.testing.assert_array_equal(
        learners.create("vfdt").process(X, y, np.full(len(y), BOTH, "u1")), declared
    )


@pytest.mark.parametrize("spec", ["vfdt", "knn", "nb:retrain=adwin", RIVER_TREE])
@pytest.mark.parametrize("split", [0, 100])
def test_feature_types_survive_slicing_and_restore(spec, split, drawn):
    X, y, indices = drawn
    y = np.where(np.arange(len(y)) < 600, y, 1 - y)  # the drift makes `retrain` build a new model
    expected = learners.create(spec, categorical=indices).test_then_train(np.asarray(X[:1200]), y[:1200])
    model = train_model(spec, X[:split], y[:split]) if split else learners.create(spec)
    rows = np.asarray(X[split:1200]) if split else X[:1200]
    np.testing.assert_array_equal(
        restore_copy(model, spec).test_then_train(rows, y[split:1200]), expected[split:]
    )


@pytest.mark.parametrize("spec", ["nb", RIVER_BAYES])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_learner_can_be_copied(spec, clone):
    model = train_model(spec, PLAIN)
    np.testing.assert_array_equal(clone(model).predict_proba(PLAIN), model.predict_proba(PLAIN))
