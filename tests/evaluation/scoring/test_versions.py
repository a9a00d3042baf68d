"""`external:version_column`: each version is evaluated as a model of its own."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console
from sklearn.metrics import roc_auc_score

from streamgauge.errors import InputError
from streamgauge.evaluation import api, model_names
from streamgauge.evaluation.records import OTHER_VERSION, DataAlert, Evaluated, Start
from streamgauge.evaluation.scoring import versions
from streamgauge.evaluation.scoring.scorer import Scorer
from streamgauge.evaluation.settings import Settings
from streamgauge.evaluation.source_factory import open_source
from streamgauge.evaluation.stream_evaluator import StreamEvaluator
from streamgauge.report import Recorder
from streamgauge.schema.blocks import create_event_block
from streamgauge.serialization import from_bytes, to_bytes
from streamgauge_services.cli.view.live import LiveView
from tests.cli.commands import run_json_command
from tests.evaluation.prediction_records import simulate_stream
from tests.evaluation.scoring.services import Services, create_late_messages
from tests.services.helpers import decode_predictions

SPEC = "external:name=prod,version_column=model version"
EVENT_COUNT = 10_000
LABELS, CHALLENGER_SCORES = simulate_stream(EVENT_COUNT, 0.1, shift=1.0)
_rng = np.random.default_rng(5)
IS_CANARY = (np.arange(EVENT_COUNT) >= 4_000) & (_rng.random(EVENT_COUNT) < 0.4)
VERSIONS = np.where(IS_CANARY, "1.10", "1.1")
SCORES = 1 / (1 + np.exp(3 - 2 * LABELS - _rng.normal(size=EVENT_COUNT))) * np.where(IS_CANARY, 1_000, 1)
COLUMNS = {"score": SCORES, "model version": VERSIONS, "challenger": CHALLENGER_SCORES}


def compute_auc(mask, scores=SCORES):
    return roc_auc_score(LABELS[mask], scores[mask])


def write_file(directory, **columns):
    pyarrow.csv.write_csv(pa.table(COLUMNS | columns | {"label": LABELS}), path := directory / "scores.csv")
    return str(path)


def evaluate_file(path, observers=(), **options):
    options = Settings(**{"models": (SPEC,), "window": 1_000} | options)
    return api.evaluate(open_source(path, options), options, observers)


def create_block(values):
    labels, scores = simulate_stream(len(values), 0.3)
    columns = {"score": pa.array(scores), "model version": pa.array(values, pa.string())}
    return create_event_block({}, pa.array(labels.astype(str)), columns=columns)


def score_versions(values, boundaries=()):
    scorer, records, block = (
        Scorer("s", Settings(models=(SPEC,), classes=("0", "1"))),
        [],
        create_block(values),
    )
    for start, stop in pairwise(sorted({0, len(values), *(min(b, len(values)) for b in boundaries)})):
        records += scorer.process(block[start:stop])
        scorer = Scorer.from_state(from_bytes(to_bytes(scorer.snapshot())))
    return records + scorer.finish()


def list_row_models(records):
    """For each evaluated row, the model that it belongs to and all the running models."""
    rows = []
    for block in (record for record in records if isinstance(record, Evaluated)):
        names, is_own = list(block.models), [s.predicted != OTHER_VERSION for s in block.models.values()]
        assert (np.sum(is_own, axis=0) == 1).all()
        rows += [(names[index], names) for index in np.argmax(is_own, axis=0)]
    return rows


def test_a_canary_on_another_scale_is_measured_apart_and_raises_no_alert(tmp_path):
    path = write_file(tmp_path)
    (pooled,) = evaluate_file(path, models=("external:name=prod",))["models"]
    assert pooled["alerts"][0]["kind"] == "drift"

    arguments = path, "-m", SPEC, "--label-delay", 300, "--window", 1_000
    outputs = "--predictions", tmp_path / "out.csv", "--report", tmp_path / "report.html"
    (result,) = run_json_command("evaluate", *arguments, *outputs)
    assert run_json_command("run", *arguments) == [result]
    assert [model["name"] for model in result["models"]] == ["prod@1.1", "prod@1.10"]
    for model, mask in zip(result["models"], (~IS_CANARY, IS_CANARY), strict=True):
        assert (model["alerts"], model["unscored"], model["overall"]["event_count"]) == ([], 0, mask.sum())
        assert model["overall"]["auc"] == pytest.approx(compute_auc(mask), abs=1e-12)
    # Only the canary's scores need a threshold.
    assert [model["recall"] is None for model in result["models"]] == [False, True]
    assert [warning.split(":")[0] for warning in result["warnings"]] == ["prod@1.10"]
    assert pyarrow.csv.read_csv(tmp_path / "out.csv")["model"].to_pylist() == [f"prod@{v}" for v in VERSIONS]
    assert "prod@1.10" in (tmp_path / "report.html").read_text()


def test_the_services_give_each_version_its_windows_and_series():
    messages, specs = (
        create_late_messages(LABELS, COLUMNS, 900),
        (SPEC, "external:column=challenger,name=new"),
    )
    whole, interrupted = Services(models=specs), Services(models=specs)
    whole.send_messages(messages)
    for index, (start, stop) in enumerate(pairwise([0, 1, 777, 7_103, 8_900, 8_903, 15_001, len(messages)])):
        interrupted.send_messages(messages[start:stop])
        interrupted.restart_steps(crash=index % 2 == 1)
    assert interrupted.windows == whole.windows
    assert interrupted.alerts == whole.alerts == []

    assert len(whole.windows) == 10 + 6 + 10
    for window in whole.windows:
        in_window = np.arange(EVENT_COUNT) // 1_000 == window["seq"] // 1_000
        if window["model"] == "new":
            shared = in_window & ~IS_CANARY
            difference = compute_auc(shared, CHALLENGER_SCORES) - compute_auc(shared)
            assert (window["champion"], window["auc_difference"]) == ("prod@1.1", pytest.approx(difference))
        else:
            mask = in_window & (window["model"].removeprefix("prod@") == VERSIONS)
            assert (window["events"], window["auc_difference"]) == (mask.sum(), None)
            assert window["auc"] == pytest.approx(compute_auc(mask), abs=1e-12)
    counts = {"prod@1.1": (~IS_CANARY).sum(), "prod@1.10": IS_CANARY.sum(), "new": EVENT_COUNT}
    assert interrupted.get_series("events_total") == counts
    assert interrupted.get_series("unscored_events_total") == dict.fromkeys(counts, 0)
    assert interrupted.get_series("auc").keys() == counts.keys()


@pytest.mark.parametrize("new_name", ["prod", "renamed"])
def test_only_the_version_that_degrades_has_an_incident_and_a_change_of_settings_keeps_it(new_name):
    scores = np.where(IS_CANARY & (np.arange(EVENT_COUNT) > 7_000), 1_000 - SCORES, SCORES)
    messages = create_late_messages(LABELS, COLUMNS | {"score": scores}, 500)
    services = Services(models=(f"{SPEC},threshold=0.5",))
    services.send_messages(messages[:18_000])
    threshold = 0.2 if new_name == "prod" else 0.5
    services.restart_steps(crash=True, models=(f"{SPEC.replace('prod', new_name)},threshold={threshold}",))
    services.send_messages(messages[18_000:])
    assert [(alert["model"], alert["kind"]) for alert in services.alerts] == [("prod@1.10", "drift")]
    assert services.get_series("incident_open") == {f"{new_name}@1.1": 0, f"{new_name}@1.10": 1}
    assert sum(window["events"] for window in services.windows) == EVENT_COUNT


@pytest.mark.parametrize(("champion", "canary_is_champion"), [("new", False), ("prod@1.10", True)])
def test_a_comparison_uses_the_shared_events(tmp_path, champion, canary_is_champion):
    specs = SPEC, "external:column=challenger,name=new"
    result = evaluate_file(write_file(tmp_path), models=specs, champion=champion, window=EVENT_COUNT)
    differences = [compute_auc(m) - compute_auc(m, CHALLENGER_SCORES) for m in (~IS_CANARY, IS_CANARY)]
    expected = [None, None, -differences[1]] if canary_is_champion else [*differences, None]
    assert [model["auc_difference"] for model in result["models"]] == pytest.approx(expected)


def test_a_missing_version_is_a_model_and_a_missing_score_is_unscored(tmp_path):
    index = np.arange(EVENT_COUNT)
    columns = {
        "model version": pa.array(VERSIONS, mask=index % 10 == 9),
        "score": pa.array(SCORES, mask=index == 3),
    }
    result = evaluate_file(write_file(tmp_path, **columns))
    unscored = {model["name"]: model["unscored"] for model in result["models"]}
    assert unscored == {"prod@1.1": 1, "prod@(none)": 0, "prod@1.10": 0}
    assert result["models"][1]["overall"]["event_count"] == 1_000


def test_successive_versions_on_rising_scales_are_not_taken_for_a_sorted_file(tmp_path):
    weeks = np.arange(EVENT_COUNT) // 2_000
    path = write_file(tmp_path, **{"model version": weeks, "score": CHALLENGER_SCORES + weeks})
    assert len(evaluate_file(path)["models"]) == 5
    with pytest.raises(InputError, match="sorted by the score column"):
        evaluate_file(write_file(tmp_path, **{"model version": weeks, "score": np.sort(SCORES)}))


def test_the_report_and_the_live_view_cover_every_version(tmp_path):
    info = open_source(path := write_file(tmp_path), Settings(models=(SPEC,))).info
    items, recorder, view = [], Recorder(info), LiveView({info.name: info}, ["prod"])
    evaluate_file(path, [items.append, recorder.observe])
    assert recorder.class_series.compute_total().sums[1:].tolist() == np.bincount(LABELS).tolist()
    for item in items:
        if isinstance(item, dict):
            view.observe(item)
    (console := Console(record=True, width=100)).print(view)
    aucs = [compute_auc(mask & (np.arange(EVENT_COUNT) >= 9_000)) for mask in (~IS_CANARY, IS_CANARY)]
    assert "prod@1.1 {:.3f}   prod@1.10 {:.3f}".format(*aucs) in console.export_text()


def test_the_version_column_is_not_a_feature(tmp_path):
    records, services = [], Services(models=(SPEC, "nb"))
    evaluate_file(write_file(tmp_path), [records.append], models=(SPEC, "nb"))
    services.send_messages(
        {"features": {"x": k, "Model Version": k % 2, "score": 0.1}, "label": k % 2} for k in range(300)
    )
    file_start, live_start = (
        [record for record in items if isinstance(record, Start)][-1]
        for items in (records, decode_predictions(services.predictions))
    )
    assert [feature.name for feature in file_start.features] == ["challenger"]
    assert [feature.name for feature in live_start.features] == ["x"]
    assert list(live_start.models) == ["prod@0", "prod@1", "nb"]


def test_a_new_version_every_week_works_for_years_with_bounded_state():
    values = [f"week-{week}" for week in range(260) for _ in range(100)]
    records, evaluator, sizes = score_versions(values), StreamEvaluator("s", Settings(window=1_000)), []
    assert [model for model, _ in list_row_models(records)] == [f"prod@{value}" for value in values]
    event_count = 0
    for record in records:
        windows, alerts, _ = evaluator.process(record)
        assert not alerts
        event_count += sum(window["events"] for window in windows)
        if windows:
            sizes.append(len(to_bytes(evaluator.snapshot())))
    assert event_count == len(values)
    assert max(sizes[15:]) < 1.1 * max(sizes[:15])


def test_an_idle_version_is_retired_and_may_return_within_one_window():
    records = score_versions(["a"] * 50 + ["b"] * 110_000 + ["a"] * 50)
    assert [list(r.models) for r in records if isinstance(r, Start)][1:] == [
        ["prod@a"],
        ["prod@a", "prod@b"],
        ["prod@b"],
        ["prod@b", "prod@a"],
    ]
    evaluator = StreamEvaluator("s", Settings(window=200_000))
    windows = [window for record in records for window in evaluator.process(record).windows]
    assert {window["model"]: window["events"] for window in windows} == {"prod@a": 100, "prod@b": 110_000}


def test_values_past_the_limit_are_counted_and_reported(tmp_path):
    result = evaluate_file(write_file(tmp_path, **{"model version": np.arange(EVENT_COUNT)}))
    assert [model["name"] for model in result["models"]] == [f"prod@{v}" for v in (*range(20), "(other)")]
    assert (result["models"][-1]["unscored"], result["models"][-1]["windows"]) == (EVENT_COUNT - 20, 0)
    assert [(alert["detector"], alert["seq"]) for alert in result["alerts"]] == [("version-limit", 20)]


def test_a_summary_refuses_too_many_versions(tmp_path, monkeypatch):
    monkeypatch.setattr(model_names, "MAX_SUMMARY_MODELS", 30)
    with pytest.raises(InputError, match="at most 30 models"):
        evaluate_file(write_file(tmp_path, **{"model version": np.arange(EVENT_COUNT) // 100}))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    runs=st.lists(
        st.tuples(st.sampled_from([*"abcdef", None]), st.integers(1, 30)), min_size=10, max_size=25
    ),
    boundaries=st.lists(st.integers(0, 300), max_size=6),
)
def test_versions_depend_on_neither_block_boundaries_nor_restarts(runs, boundaries):
    values = [value for value, count in runs for _ in range(count)]
    limits = {"MAX_VERSIONS": 3, "RETIREMENT_AGE": 50, "MIN_REPLACEMENT_AGE": 15, "_RETIREMENT_INTERVAL": 20}
    with pytest.MonkeyPatch.context() as patch:
        for name, limit in limits.items():
            patch.setattr(versions, name, limit)
        whole, split = score_versions(values), score_versions(values, boundaries)
    rows = list_row_models(whole)
    assert list_row_models(split) == rows
    assert [r for r in split if isinstance(r, DataAlert)] == [r for r in whole if isinstance(r, DataAlert)]
    for value, (model, running) in zip(values, rows, strict=True):
        assert len({*running} - {"prod@(other)"}) <= 3
        assert model == f"prod@{value or '(none)'}" or (model == "prod@(other)" and len(running) == 4)
