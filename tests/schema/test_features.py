"""How a live stream's features are inferred and encoded."""

from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from streamgauge import learners
from streamgauge.errors import InputError
from streamgauge.evaluation.scoring.scorer import Scorer
from streamgauge.evaluation.settings import Settings
from streamgauge.schema import features
from streamgauge.schema.blocks import Feature, create_event_block
from streamgauge.serialization import to_bytes
from streamgauge_services.messages.events import create_block
from tests.evaluation.scoring.helpers import get_alerts, get_last_start, get_rows, run_scorer

NB = Settings(models=("nb",))


def create_messages(count, get_features, seed=0):
    """`get_features` takes the index and x ~ N(2y, 1)."""
    rng = np.random.default_rng(seed)
    y = rng.random(count) < 0.1
    x = rng.normal(2.0 * y).tolist()
    return [{"features": get_features(k, x[k]), "label": "fraud" if y[k] else "ok"} for k in range(count)]


def compute_auc(rows):
    return roc_auc_score([row.label == "fraud" for row in rows], [row.scores[1] for row in rows])


@pytest.mark.parametrize("marker", ["", "NA", "null", "?", None])
@pytest.mark.parametrize("gap", [1, 150])
def test_a_missing_value_marker_fixes_no_type(marker, gap):
    _, records = run_scorer(
        NB, create_messages(2_000, lambda k, x: {"x": marker if k < gap or k % 97 == 0 else x})
    )
    assert get_last_start(records).features == (Feature("x"),)
    assert len(get_rows(records)) == 2_000
    assert compute_auc(get_rows(records)[1_000:]) > 0.87


def test_numbers_sent_as_text_are_numeric_and_whole_ones_beside_real_numbers_are_codes():
    messages = create_messages(200, lambda k, x: {"x": f"{x:.3f}", "n": x, "zip": str(10_000 + k % 5)})
    assert get_last_start(run_scorer(NB, messages)[1]).features == (
        Feature("x"),
        Feature("n"),
        Feature("zip", True),
    )


def test_text_that_is_new_in_every_event_is_left_out():
    _, expected = run_scorer(NB, create_messages(12_000, lambda k, x: {"x": x}))
    _, records = run_scorer(NB, create_messages(12_000, lambda k, x: {"session": f"s{k}", "x": x}))
    assert get_rows(records) == get_rows(expected)
    (alert,) = get_alerts(records)
    assert alert.details["left_out"] == {"session": "ids or free text"}


def test_a_category_with_thousands_of_values_is_used_once_it_repeats():
    merchants = np.random.default_rng(1).integers(3_000, size=10_500)
    _, records = run_scorer(
        NB, create_messages(10_500, lambda k, x: {"x": x, "merchant": f"m{merchants[k]}"})
    )
    assert get_last_start(records).features == (Feature("x"), Feature("merchant", True))
    assert [alert.detector for alert in get_alerts(records)] == ["ignored-feature", "new-feature"]


def test_categories_past_the_limit_share_one_code(monkeypatch):
    monkeypatch.setattr(features, "MAX_CATEGORIES", 3)
    X, invalid_rows = features.FeatureEncoder([Feature("c", True)]).encode(
        {"c": pa.array(list("abcdaec"))}, 7
    )
    assert (X[:, 0].tolist(), invalid_rows) == ([0, 1, 2, 3, 0, 3, 2], {})


@pytest.mark.parametrize("model", ["nb", "oob"])
@pytest.mark.parametrize("first_index", [100, 3_000])
def test_a_feature_that_appears_later_is_used(model, first_index):
    messages = create_messages(
        6_000, lambda k, x: {"noise": k * 0.37 % 1} | ({"x": x} if k >= first_index else {})
    )
    _, records = run_scorer(Settings(models=(model,)), messages)
    assert get_last_start(records).features == (Feature("noise"), Feature("x"))
    assert compute_auc(get_rows(records)[first_index + 500 :]) > 0.87


def test_a_trained_model_goes_on_predicting_while_its_successor_learns():
    _, expected = run_scorer(NB, create_messages(5_200, lambda k, x: {"x": x}))
    _, records = run_scorer(
        NB, create_messages(5_200, lambda k, x: {"x": x} | ({"junk": k % 3} if k > 5_000 else {}))
    )
    assert len(get_last_start(records).features) == 2
    assert get_rows(records)[:5_140] == get_rows(expected)[:5_140]


def test_declared_features_are_scored_at_once_and_other_fields_are_reported():
    settings = Settings(models=("nb",), features={"x": "numeric"}, classes=("good", "bad"))
    messages = [{"features": {"x": 1.0, "other": 2.0}, "label": "bad"}] * 150
    _, records = run_scorer(settings, messages[:1], finish=False)
    assert get_rows(records) == [(0, None, "bad", [0.5, 0.5], 0)]
    scorer, records = run_scorer(settings, messages)
    assert get_alerts(records)[0].details["left_out"] == {"other": "not among the declared features"}
    assert scorer.schema.feature_discovery.ignored_count == 150


def test_categories_are_coded_by_first_appearance_whatever_their_dictionary_says():
    rng = np.random.default_rng(1)
    codes, y = np.r_[0, 1, 2, rng.integers(0, 3, 400)], rng.integers(0, 2, 403)
    column = pa.DictionaryArray.from_arrays(pa.array(3 - codes), ["unused", "z", "y", "x"])
    records = Scorer("s", NB).process(create_event_block({"c": column}, pa.array(y)))
    expected = learners.create("nb", categorical=[0]).test_then_train(codes[:, None], y)
    assert [row.scores for row in get_rows(records)] == expected.tolist()


def test_string_views_and_decimals_are_read():
    messages = create_messages(300, lambda k, x: {"x": round(x, 2), "c": "ab"[k % 2]})
    frame = pl.DataFrame([m | {"id": f"e{k}"} for k, m in enumerate(messages)])
    (block,) = frame.to_arrow(compat_level=pl.CompatLevel.newest()).to_batches()
    assert block["label"].type == pa.string_view()
    decimals = pa.array([Decimal(f"{m['features']['x']:.2f}") for m in messages])
    block = create_event_block(
        {"x": decimals, "c": block["features"].field("c")}, block["label"], ids=block["id"]
    )
    expected = get_rows(run_scorer(NB, messages)[1])
    assert [row._replace(id=None) for row in get_rows(Scorer("s", NB).process(block))] == expected


@pytest.mark.parametrize("index", [10, 200])
@pytest.mark.parametrize("bad", [{"x": "high", "c": "a"}, {"x": 1.0, "c": "c" * 1_001}])
def test_a_value_that_does_not_fit_rejects_its_row_alone(index, bad):
    messages = create_messages(300, lambda k, x: {"x": x, "c": "ab"[k % 2]})
    _, records = run_scorer(NB, [*messages[:index], {"features": bad, "label": "ok"}, *messages[index:]])
    assert get_rows(records) == get_rows(run_scorer(NB, messages)[1])
    assert records[-1].skipped == {"invalid_value": 1}
    assert [alert.seq for alert in get_alerts(records, "invalid-value")] == [index]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"features": {}, "label": "x" * 1_001}, "1,000 characters"),
        ({"features": {"c": "new"}, "id": "i" * 257}, "256 bytes"),
        ({"label": "third"}, "needs 'features', or else both 'id' and 'label'"),
        ({"id": "a"}, "needs 'features', or else both 'id' and 'label'"),
    ],
)
def test_a_refused_block_changes_nothing(bad, message):
    scorer, _ = run_scorer(NB, create_messages(10, lambda k, x: {"x": x}), finish=False)
    expected = to_bytes(scorer.snapshot())
    with pytest.raises(InputError, match=message):
        scorer.process(create_block([bad]))
    assert to_bytes(scorer.snapshot()) == expected


def test_fields_past_the_feature_limit_are_left_out():
    _, records = run_scorer(
        Settings(models=("majority",)), [{"features": {f"f{k}": 1.0 for k in range(10_001)}}]
    )
    assert len(get_last_start(records).features) == 10_000
    assert get_alerts(records)[0].details["left_out"] == {"f10000": "past the limit of 10,000 features"}


@given(seed=st.integers(0, 1000), cuts=st.lists(st.integers(1, 900), max_size=8), restart=st.booleans())
def test_neither_block_boundaries_nor_restarts_change_what_is_learnt(seed, cuts, restart):
    rng, messages = np.random.default_rng(seed), []
    labels, weights = ["a", "B", "b", "c", "pending", "d"], [0.6, 0.2, 0.18, 0.006, 0.01, 0.004]
    for index in range(700):
        values = {f"f{k}": rng.normal() for k in range(11) if rng.random() < 0.5**k}
        values |= {"c": f"c{rng.geometric(0.3)}", "f0": "oops" if rng.random() < 0.005 else rng.normal()}
        label, delay = str(rng.choice(labels, p=weights)), rng.integers(seed % 3 * 20 + 1)
        messages += [
            (index, {"id": index, "features": values}),
            (index + delay, {"id": index, "label": label}),
        ]
    messages = [message for _, message in sorted(messages, key=lambda pair: pair[0])]
    _, expected = run_scorer(NB, messages)
    _, records = run_scorer(NB, messages, cuts, restart)
    assert [(*row[:3], np.trim_zeros(row.scores, "b"), row.predicted) for row in get_rows(records)] == [
        (*row[:3], np.trim_zeros(row.scores, "b"), row.predicted) for row in get_rows(expected)
    ]
    assert get_last_start(records) == get_last_start(expected)
    assert get_alerts(records) == get_alerts(expected)
    assert records[-1] == expected[-1]
