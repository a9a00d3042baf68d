"""External models' columns, and models that fail."""

import numpy as np
import pyarrow as pa
import pytest

from streamgauge.evaluation.records import ModelDisabled
from streamgauge.evaluation.scoring.scorer import Scorer
from streamgauge.evaluation.settings import Settings
from streamgauge.schema.blocks import Feature, create_event_block
from tests.evaluation.scoring.helpers import get_last_start, get_rows, run_scorer

LARGEST = np.finfo(float).max


def create_messages(labels):
    return [{"features": {"x": float(index % 7)}, "label": label} for index, label in enumerate(labels)]


def score_column(scores, classes=("ok", "fraud"), model="external"):
    scorer = Scorer("s", Settings(models=(model,), classes=classes))
    block = create_event_block({}, pa.repeat(classes[0], len(scores)), columns={"score": scores})
    return scorer.process(block) + scorer.finish()


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        (pa.array([np.inf, -np.inf, np.nan, None]), [(LARGEST, 1), (-LARGEST, 0), (0, -1), (0, -1)]),
        (pa.array(["inf", "73.10%", "0.2", "n/a"]), [(LARGEST, 1), (0.731, 1), (0.2, 0), (0, -1)]),
        (pa.array([0.7, 0.69], pa.float32()), [(0.7, 1), (0.69, 0)]),
        (pa.array([[0.8, 0.2], [0.1, 0.9], [0.9], None]), [(0.8, 1), (0.1, 0), (0.9, 1), (0, -1)]),
        (pa.array(["Fraud", "ok", None]), [(1, 1), (0, 0), (0, -1)]),
    ],
    ids=["infinite", "text", "float32", "list in the order fraud, ok", "class"],
)
def test_score_columns(scores, expected):
    rows = get_rows(score_column(scores, model="external:threshold=0.7"))
    assert [(row.scores[1], row.predicted) for row in rows] == expected


def test_a_column_of_classes_is_declared_as_such():
    assert get_last_start(score_column(pa.array(["ok"]))).class_only_models == ("external",)
    assert get_last_start(score_column(pa.array([0.0]))).class_only_models == ()


def test_probabilities_of_many_classes_are_in_numeric_order():
    records = score_column(pa.array([[0.1, 0.2, 0.7], [0.5, 0.5]]), classes=("10", "2", "9"))
    assert get_last_start(records).classes == ("10", "2", "9")
    assert [row[3:] for row in get_rows(records)] == [([0.7, 0.1, 0.2], 0)]
    assert records[-1].skipped == {"invalid_value": 1}


def test_one_score_for_three_classes_names_the_remedies():
    (failure,) = (r for r in score_column(pa.array([0.1]), ("a", "b", "c")) if isinstance(r, ModelDisabled))
    assert "--negative" in failure.reason


def test_a_binary_learner_is_disabled_at_a_third_class_and_the_others_continue():
    _, records = run_scorer(
        Settings(models=("esos-elm", "nb")), create_messages([0, 1] * 60 + [2] + [0, 1] * 5)
    )
    assert [(r.model, r.seq) for r in records if isinstance(r, ModelDisabled)] == [("esos-elm", 120)]
    assert [len(get_rows(records, model=model)) for model in ("esos-elm", "nb")] == [120, 131]


def test_an_external_score_is_no_feature_and_a_missing_one_is_no_prediction():
    messages = [{"features": {"x": 1.0, "risk": risk}, "label": 1} for risk in (700.0, None, 20.0)]
    _, records = run_scorer(Settings(models=("external:column=risk,threshold=700", "nb")), messages)
    assert get_last_start(records).features == (Feature("x"),)
    assert [(row.scores[1], row.predicted) for row in get_rows(records)] == [(700, 1), (0, -1), (20, 0)]


@pytest.mark.parametrize("cuts", [(), (110, 140, 141, 170)])
def test_a_plug_in_that_fails_is_disabled_at_that_event(cuts, tmp_path, monkeypatch):
    (tmp_path / "fragile.py").write_text(
        "class Model:\n"
        "    def predict_proba_one(self, x):\n"
        "        return {1: 1 / (x[0] + 1)}\n"
        "    def learn_one(self, x, y):\n"
        "        pass\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    messages = create_messages([0, 1] * 100)
    messages[150] = {"features": {"x": -1.0}, "label": 0}
    model = "river:class=fragile.Model"
    _, records = run_scorer(Settings(models=(model, "nb")), messages, cuts)
    (failure,) = (record for record in records if isinstance(record, ModelDisabled))
    assert (failure.seq, "ZeroDivisionError" in failure.reason) == (150, True)
    assert [row.seq for row in get_rows(records, model=model) if row.predicted >= 0] == list(range(150))
    assert len(get_rows(records, model="nb")) == 200
