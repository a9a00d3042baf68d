import dataclasses

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from streamgauge.evaluation.records import DataAlert, End, Evaluated
from streamgauge_services.classifier.step import ClassifierStep
from streamgauge_services.messages import events as wire
from streamgauge_services.messages import predictions
from streamgauge_services.metrics.step import MetricsStep
from streamgauge_services.observability.series import SERIES
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.snapshots import SnapshotStore
from tests.compatibility.fixtures import read_fixture
from tests.evaluation.oracles import compute_gmean
from tests.evaluation.prediction_records import (
    create_block,
    create_external_scores,
    create_records,
    create_start,
    simulate_stream,
)
from tests.evaluation.scoring.helpers import get_rows
from tests.services.helpers import (
    collect_samples,
    create_events,
    create_rules,
    decode_predictions,
    parse_json_records,
    to_consumer_records,
    transfer_state,
)


def classify_events(messages, batch=40, **changes):
    step, records = ClassifierStep(create_rules(**changes), 0, 1), to_consumer_records(messages)
    return [out for at in range(0, len(records), batch) for out in step.process(records[at : at + batch])]


def test_series_use_the_sliding_window_and_the_topic_has_one_result_per_window():
    outputs, step = (
        classify_events(create_events(230), models=("nb", "vfdt"), by="c"),
        MetricsStep(create_rules(), 0, 1),
    )
    results = parse_json_records("metrics", step.process(to_consumer_records(outputs)))
    assert [result["seq"] for result in results if result["model"] == "nb"] == [49, 99, 149, 199]
    window, samples = get_rows(decode_predictions(outputs))[-50:], collect_samples(step)
    expected = roc_auc_score([row[2] for row in window], [row[3][1] for row in window])
    assert samples["auc", "nb", "s"] == pytest.approx(expected, abs=1e-12)
    assert samples["events_total", "nb", "s"] == 230
    assert samples["window_events", "1", "nb", "s"] == 12
    assert samples["segment_events", "nb", "a", "s"] == 25
    assert ("auc_difference", "nb", "vfdt", "s") in samples
    assert {key[0] for key in samples} <= SERIES.keys()


def test_an_undefined_value_has_no_series_but_the_class_counts_do():
    step = MetricsStep(create_rules(), 0, 1)
    step.process(to_consumer_records(classify_events([event | {"label": 0} for event in create_events(120)])))
    samples = collect_samples(step)
    assert not {"auc", "gmean"} & {key[0] for key in samples}
    assert samples["window_events", "0", "nb", "s"] == 50


def test_a_restart_changes_no_result():
    records = to_consumer_records(classify_events([*create_events(500), wire.encode_end("s")]))
    first = MetricsStep(create_rules(), 0, 1)
    before = first.process(records[:7])
    second = transfer_state(first, MetricsStep(create_rules(), 0, 1))
    assert before + second.finish_recovery() + second.process(records[7:]) == MetricsStep(
        create_rules(), 0, 1
    ).process(records)


def test_a_new_window_size_starts_empty():
    outputs = classify_events(create_events(400), batch=200)
    boundary = (
        next(
            index
            for index, record in enumerate(decode_predictions(outputs))
            if isinstance(record, Evaluated) and record.seq[-1] == 199
        )
        + 1
    )
    first = MetricsStep(create_rules(), 0, 1)
    first.process(to_consumer_records(outputs[:boundary]))
    second = transfer_state(first, MetricsStep(create_rules(window=80), 0, 1))
    second.finish_recovery()
    results = parse_json_records("metrics", second.process(to_consumer_records(outputs[boundary:])))
    assert [(result["seq"], result["events"]) for result in results] == [(279, 80), (359, 80)]


def test_an_invalid_record_is_dead_lettered():
    outputs = classify_events(create_events(200), batch=200)
    block = decode_predictions(outputs)[-1]
    forged = predictions.encode("s", dataclasses.replace(block, labels=block.labels + 7))
    results = MetricsStep(create_rules(), 0, 1).process(
        to_consumer_records([outputs[-1], b"junk", outputs[0], forged, *outputs[1:]])
    )
    assert [letter["offset"] for letter in parse_json_records("dead-letters", results)] == [0, 1, 3]
    assert len(parse_json_records("metrics", results)) == 4


def test_segments_reset_when_by_changes():
    old, metrics = ClassifierStep(create_rules(by="x"), 0, 1), MetricsStep(create_rules(max_segments=2), 0, 1)
    metrics.process(to_consumer_records(old.process(to_consumer_records(create_events(120)))))
    new = transfer_state(old, ClassifierStep(create_rules(by="c"), 0, 1))
    metrics = transfer_state(metrics, MetricsStep(create_rules(max_segments=2), 0, 1))
    (result,) = parse_json_records(
        "metrics",
        metrics.process(
            to_consumer_records(new.finish_recovery() + new.process(to_consumer_records(create_events(30))))
        ),
    )
    assert {name: s["events"] for name, s in result["segments"].items()} == {"(none)": 20, "a": 15, "b": 15}


def process_records(step, records):
    return step.process(to_consumer_records([predictions.encode("s", record) for record in records]))


def test_the_default_sliding_window_holds_enough_rare_positives():
    (y, scores), step = simulate_stream(500_000, 0.001), MetricsStep(create_rules(window=None), 0, 1)
    process_records(
        step, create_records(y, {"m": create_external_scores(scores)}, range(0, len(y), 30_000))[:-1]
    )
    samples = collect_samples(step)
    size = samples["window_events", "n", "m", "s"] + samples["window_events", "p", "m", "s"]
    assert size > 70_000
    assert samples["gmean", "m", "s"] == pytest.approx(compute_gmean(y[-size:], scores[-size:] > 0.5))
    assert samples["pr_auc", "m", "s"] == pytest.approx(average_precision_score(y[-size:], scores[-size:]))


def test_a_data_alert_reaches_the_topic_the_log_and_prometheus_once(caplog):
    alert = DataAlert(detector="label-match", seq=7, time="2027-01-01T00:00:00Z", message="no label matches")
    step = MetricsStep(create_rules(), 0, 1)
    process_records(step, [create_start("m")])
    replaying = transfer_state(step, MetricsStep(create_rules(), 0, 1))
    (published,) = parse_json_records("alerts", process_records(step, [alert]))
    process_records(replaying, [alert])
    assert (published["model"], published["kind"], published["time"]) == (None, "data", alert.time)
    assert [(record.message, record.stream) for record in caplog.records] == [("no label matches", "s")]
    assert collect_samples(step)["data_alerts_total", "label-match", "s"] == 1
    assert "data_alerts_total" in SERIES


def test_the_end_record_follows_the_trailing_window_and_counts_excluded_events():
    (y, scores), step = simulate_stream(103, 0.3), MetricsStep(create_rules(), 0, 1)
    models = {"m": create_external_scores(scores)}
    models["m"].predicted[:4] = -1
    records = [*create_records(y, models)[:-1], End(events=110, skipped={"expired": 7})]
    *windows, end = parse_json_records("metrics", process_records(step, records))
    assert [window["events"] for window in windows] == [46, 50, 3]
    assert (end["evaluated"], end["skipped"], end["unscored"]) == (103, {"expired": 7}, {"m": 4})
    assert collect_samples(step)["unscored_events_total", "m", "s"] == 4


def test_inverted_scores_with_no_threshold_are_logged_once_and_have_no_threshold_series(caplog):
    (y, scores), step = simulate_stream(600, 0.2), MetricsStep(create_rules(window=None), 0, 1)
    for record in create_records(y, {"external": create_external_scores(-900 * scores)}, [300])[:-1]:
        process_records(step, [record])
        names = {key[0] for key in collect_samples(step)}
    assert "auc" in names and not names & {"gmean", "recall", "precision", "accuracy", "f1", "kappa"}
    threshold_message, inversion_message = caplog.messages
    assert "'threshold' key" in threshold_message and "--positive" in inversion_message


@pytest.mark.parametrize("window", [1000, None])
def test_a_format_1_snapshot_resumes_with_its_window_and_incidents(window, tmp_path):
    (tmp_path / "log.sqlite").write_bytes(read_fixture("monitor/log.sqlite"))
    with open_log(LogSettings(folder=tmp_path)) as log:
        snapshot = SnapshotStore(log, "metrics", 0).load()
    stored = snapshot.parts["payments"]["measurement"]
    written_count = stored["gauge"]["ring"]["written"]
    assert written_count > 1000 and written_count % 1000
    step = MetricsStep(create_rules(models=("external", "nb"), window=window), 0, 1)
    step.restore(snapshot.parts)
    step.finish_recovery()
    samples = collect_samples(step)
    ring, incident_count = stored["gauge"]["ring"], stored["alerting"]["watches"]["external"]["auc-drop"][0]
    assert samples["auc", "external", "payments"] == pytest.approx(
        roc_auc_score(ring["labels"], ring["models"][0][1][:, 1])
    )
    assert samples["incident_open", "auc-drop", "external", "payments"] == incident_count == 1

    # The window that was open closes on the stored events and new ones.
    open_size = written_count % 1000
    y, scores = simulate_stream(1000 - open_size, 0.2)
    block = create_block(y, dict.fromkeys(("external", "nb"), create_external_scores(scores)), written_count)
    result, _ = parse_json_records(
        "metrics", step.process(to_consumer_records([predictions.encode("payments", block)]))
    )
    expected = roc_auc_score(
        np.r_[ring["labels"][:open_size], y], np.r_[ring["models"][0][1][:open_size, 1], scores]
    )
    assert (result["events"], result["auc"]) == (1000, pytest.approx(expected))
