"""Weights, amounts and segmentations, from JSON events through both services."""

import dataclasses

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from streamgauge.errors import SpecError
from streamgauge.evaluation.records import DataAlert, Evaluated
from streamgauge.evaluation.settings import Settings
from streamgauge.metrics.ranking_metrics import METRIC_NAMES
from streamgauge_services.classifier.step import ClassifierStep
from streamgauge_services.config.load import load
from streamgauge_services.messages import predictions
from streamgauge_services.metrics.step import MetricsStep
from streamgauge_services.observability.series import SERIES
from tests.evaluation.oracles import compute_amount_recall, compute_expected_metrics, compute_reliability
from tests.evaluation.prediction_records import create_external_scores, simulate_stream, summarize_records
from tests.evaluation.scoring.helpers import get_alerts, get_last_start, run_scorer
from tests.services.helpers import (
    collect_samples,
    create_rules,
    decode_predictions,
    filter_topic,
    parse_json_records,
    to_consumer_records,
    transfer_state,
)

EVENT_COUNT, WINDOW = 300, 150
OPERATING_POINTS = {"fpr": 0.1, "top_fraction": 0.15}
OPTIONS = OPERATING_POINTS | {
    "models": ("external",),
    "classes": ("0", "1"),
    "features": {"x": "numeric"},
    "window": WINDOW,
    "weight": "w",
    "amount": "value",
    "by": ("country", "sales channel"),
}


def simulate_columns(seed=0, decimals=2):
    rng, (y, scores) = np.random.default_rng(seed), simulate_stream(EVENT_COUNT, 0.35, seed, shift=2.5)
    return y, {
        "score": scores.round(decimals),
        "w": rng.lognormal(0, 2, EVENT_COUNT) * (rng.random(EVENT_COUNT) > 0.1),
        "value": np.where(rng.random(EVENT_COUNT) < 0.1, np.nan, rng.normal(80, 60, EVENT_COUNT)),
        "country": rng.choice(["de", "fr"], EVENT_COUNT),
        "sales channel": rng.choice(["web", "app", "store"], EVENT_COUNT),
    }


def create_messages(y, columns, delays=None):
    """The messages in log order, and the order in which their events get a label."""
    delays, messages = np.zeros(len(y)) if delays is None else delays, []
    for row, label in enumerate(y.tolist()):
        values = {name: column[row].item() for name, column in columns.items() if column[row] == column[row]}
        event = {"stream": "s", "id": f"e{row}", "features": {"x": row}, "columns": values}
        messages.append((row, event if delays[row] else event | {"label": label}))
        if delays[row]:
            messages.append((row + delays[row], {"stream": "s", "id": f"e{row}", "label": label}))
    messages = [message for _, message in sorted(messages, key=lambda pair: pair[0])]
    return messages, np.array([int(message["id"][1:]) for message in messages if "label" in message])


def run_services(batches, **changes):
    """Both services restart between batches. Returns the predictions, the results and the metrics step."""
    rules, outputs, results = create_rules(**OPTIONS | changes), [], []
    classifier, metrics = ClassifierStep(rules, 0, 1), MetricsStep(rules, 0, 1)
    for batch in batches:
        classifier = transfer_state(classifier, ClassifierStep(rules, 0, 1))
        metrics = transfer_state(metrics, MetricsStep(rules, 0, 1))
        new_outputs = classifier.finish_recovery() + classifier.process(to_consumer_records(batch))
        results += metrics.process(to_consumer_records(filter_topic("predictions", new_outputs)))
        outputs += new_outputs
    return outputs, parse_json_records("metrics", results), metrics


def check_metrics(actual, y, columns, rows, previous_label=0):
    scores, weights, amounts = (columns[name][rows] for name in ("score", "w", "value"))
    probabilities, predicted = create_external_scores(scores)
    expected = compute_expected_metrics(
        y[rows], probabilities, predicted, previous_label, weights, **OPERATING_POINTS
    )
    expected["amount_recall"] = compute_amount_recall(y[rows], predicted, weights, amounts)
    expected["missing_amount_count"] = np.isnan(amounts[y[rows] == 1]).sum()
    assert {name: actual[name] for name in expected} == pytest.approx(expected, abs=1e-9)
    bins = compute_reliability(y[rows], scores, weights)
    assert actual["reliability"] == [pytest.approx(row, abs=1e-9) for row in bins]


@settings(max_examples=12)
@given(
    seed=st.integers(0, 1000),
    decimals=st.sampled_from([1, 2, 12]),
    max_delay=st.sampled_from([0, 3, 200]),
    cuts=st.lists(st.integers(1, 2 * EVENT_COUNT), max_size=6),
)
def test_results_match_scikit_learn_for_any_delays_blocks_and_restarts(seed, decimals, max_delay, cuts):
    y, columns = simulate_columns(seed, decimals)
    columns["score"][columns["score"] == 0.5] = 0.6
    delays = np.random.default_rng(seed).integers(0, max_delay + 1, EVENT_COUNT)
    messages, order = create_messages(y, columns, delays)
    batches = [list(batch) for batch in np.split(np.array(messages), sorted(cuts)) if len(batch)]
    results = run_services(batches)[1]
    assert results == run_services([messages])[1]
    for result, rows, previous_label in zip(
        results, order.reshape(-1, WINDOW), (0, y[order[WINDOW - 1]]), strict=True
    ):
        check_metrics(result, y, columns, rows, previous_label)
        assert (result["events"], result["counts"]["1"]) == (WINDOW, y[rows].sum())
        for column, segments in {"country": result["segments"], **result["other_segments"]}.items():
            assert segments.keys() == set(columns[column])
            for name, segment in segments.items():
                subset = rows[columns[column][rows] == name]
                scores, weights, amounts = (columns[key][subset] for key in ("score", "w", "value"))
                expected = [
                    roc_auc_score(y[subset], scores, sample_weight=weights),
                    compute_amount_recall(y[subset], scores > 0.5, weights, amounts),
                ]
                assert [segment["auc"], segment["amount_recall"]] == pytest.approx(expected, abs=1e-9)
    records, items = run_scorer(Settings(**OPTIONS), messages, cuts, restart=True)[1], []
    summary = summarize_records(records, [items.append], **OPTIONS | {"window": EVENT_COUNT})
    overall, (window,) = summary["models"][0]["overall"], [i for i in items if type(i) is dict and "auc" in i]
    check_metrics(overall, y, columns, order)
    assert [overall[name] for name in METRIC_NAMES] == pytest.approx([window[n] for n in METRIC_NAMES])


def test_series_have_the_label_by_only_with_several_segmentations():
    messages = create_messages(*simulate_columns())[0]
    _, results, metrics = run_services([messages])
    samples, result = collect_samples(metrics), results[-1]
    assert {key[0] for key in samples} <= SERIES.keys()
    for name in ("flag_rate", "amount_recall", "recall_at_fpr", "precision_at_top", "calibration_error"):
        assert samples[name, "external", "s"] == result[name]
    first_bin = result["reliability"][0]
    gap = samples["calibration_gap", "external", "0.0-0.1", "s"]
    assert gap == first_bin["positive_rate"] - first_bin["mean_score"]
    web = result["other_segments"]["sales channel"]["web"]
    assert samples["segment_auc", "sales channel", "external", "web", "s"] == web["auc"]
    assert samples["segment_auc", "country", "external", "de", "s"] == result["segments"]["de"]["auc"]
    samples = collect_samples(run_services([messages], by="country", amount=None)[2])
    assert samples["segment_auc", "external", "de", "s"] == result["segments"]["de"]["auc"]
    assert not [key for key in samples if "amount" in key[0]]


@pytest.mark.parametrize("weight", [None, -1, "inf", "NaN", "heavy", 1e31, 1e-31])
def test_an_event_with_an_invalid_weight_is_dead_lettered(weight):
    messages = create_messages(*simulate_columns())[0]
    messages[7]["columns"]["w"] = weight
    outputs = run_services([messages])[0]
    (letter,) = parse_json_records("dead-letters", outputs)
    assert letter["offset"] == 7
    records = decode_predictions(outputs)
    assert "'w' is the weight" in get_alerts(records, "invalid-value")[0].message
    assert sum(len(r.labels) for r in records if isinstance(r, Evaluated)) == EVENT_COUNT - 1


def test_the_weight_is_not_a_feature_and_the_amount_is_one_unless_dropped():
    messages = [
        {"stream": "s", "features": {"x": k % 7, "w": 1 + k % 3, "value": k % 11}, "label": k % 2}
        for k in range(120)
    ]
    for drop, expected in (((), ["x", "value"]), (("value",), ["x"])):
        records = run_scorer(Settings(models=("nb",), weight="w", amount="value", drop=drop), messages)[1]
        assert [feature.name for feature in get_last_start(records).features] == expected
        amounts = [record.attributes["amount"] for record in records if isinstance(record, Evaluated)]
        assert pa.concat_arrays(amounts).to_pylist() == [k % 11 for k in range(120)]


def test_events_pending_when_weight_is_set_have_weight_one_and_raise_an_alert():
    y, columns = simulate_columns()
    messages, order = create_messages(y, columns, np.full(EVENT_COUNT, 1000))
    options = OPTIONS | {"window": EVENT_COUNT}
    old, metrics = ClassifierStep(create_rules(**options | {"weight": None}), 0, 1), create_rules(**options)
    outputs = old.process(to_consumer_records(messages[:100]))
    new = transfer_state(old, ClassifierStep(metrics, 0, 1))
    outputs += new.finish_recovery() + new.process(to_consumer_records(messages[100:]))
    (alert,) = [record for record in decode_predictions(outputs) if isinstance(record, DataAlert)]
    assert (alert.detector, alert.details) == ("weight-change", {"count": 100})
    (result,) = parse_json_records(
        "metrics", MetricsStep(metrics, 0, 1).process(to_consumer_records(outputs))
    )
    columns["w"][:100] = 1
    check_metrics(result, y, columns, order)


@pytest.mark.parametrize(("key", "value"), [("weight", -1.0), ("amount", "1"), ("segment2", 1.0)])
def test_a_prediction_record_with_an_invalid_attribute_is_dead_lettered(key, value):
    outputs = run_services([create_messages(*simulate_columns())[0]])[0]
    block = decode_predictions(outputs)[-1]
    block = dataclasses.replace(block, attributes={key: pa.repeat(value, len(block.labels))})
    records = to_consumer_records([outputs[0], predictions.encode("s", block)])
    results = MetricsStep(create_rules(), 0, 1).process(records)
    assert [letter["offset"] for letter in parse_json_records("dead-letters", results)] == [1]


def test_configuration_keys_load_and_by_may_be_a_string(tmp_path):
    (path := tmp_path / "config.yml").write_text(
        "by: country\nweight: w\namount: v\nfpr: 0.001\ntop_fraction: 0.05\nstreams: {s: {by: [a, b]}}"
    )
    config = load(path, {})
    assert config.settings == Settings(by=("country",), weight="w", amount="v", fpr=0.001, top_fraction=0.05)
    assert config.streams["s"].by == ("a", "b")
    assert [Settings.from_state({"by": by}).by for by in ("country", None)] == [("country",), ()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fpr": float("nan")}, "fpr must be"),
        ({"top_fraction": 0}, "top_fraction must be"),
        ({"by": ("a", "a")}, "given twice"),
        ({"by": ("a", "b"), "max_segments": 201}, "between 1 and 200"),
    ],
)
def test_invalid_settings_are_refused(options, message):
    with pytest.raises(SpecError, match=message):
        Settings(**options)
