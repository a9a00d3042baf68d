"""How a live stream's classes are inferred."""

from dataclasses import replace

import numpy as np
import pytest

from streamgauge.errors import SpecError
from streamgauge.evaluation.settings import Settings
from streamgauge.schema import class_discovery
from streamgauge.schema.labels import check_classes
from tests.evaluation.scoring.helpers import get_alerts, get_last_start, get_rows, run_scorer

NB = Settings(models=("nb",))


def create_messages(labels):
    return [{"features": {"x": float(index % 7)}, "label": label} for index, label in enumerate(labels)]


def create_late_messages(count, negative, positive):
    """A tenth are positive. Their labels come 10 events later, and the others' 2,000."""
    messages = []
    for index in range(count):
        label, delay = (negative, 2_000) if index % 10 else (positive, 10)
        messages += [
            (index, {"id": index, "features": {"x": 1.0}}),
            (index + delay, {"id": index, "label": label}),
        ]
    return [message for _, message in sorted(messages, key=lambda pair: pair[0])]


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        (["ok"] * 60 + ["fraud"] * 3 + ["ok"] * 60, {}, ("ok", "fraud")),
        (["b"] + ["a"] * 150 + ["b"] * 2, {}, ("a", "b")),
        (["a"] * 150 + ["b"], {}, ("a", "b")),
        ([1] * 120 + [0], {}, ("0", "1")),
        ([0, 1.0, "1", " +1", "0.0"], {}, ("0", "1")),
        (["No", "YES", "yes ", "yes"], {}, ("No", "YES")),
        ([False, True, True], {}, ("false", "true")),
        (["t"] * 120 + ["f"], {}, ("f", "t")),
        (["t", "f", "t"], {}, ("f", "t")),
        ([0, 1] * 60 + ["true", "No", "N", "y"], {}, ("0", "1")),
        (["<=50K"] * 99 + [">50K"] * 5 + ["<=50K.", ">50K."], {}, ("<=50K", ">50K")),
        (["a", "b", "b"], {"positive": "B"}, ("a", "B")),
        (["BENIGN", "DoS", "PortScan"], {"negative": "benign"}, ("benign", "not benign")),
        (list("abcab") * 30, {}, ("a", "c", "b")),
        (list(range(10)) * 12, {}, ("0", "1", *map(str, range(2, 10)))),
    ],
)
def test_the_positive_class_is_configured_or_conventional_or_rarer(labels, options, classes):
    _, records = run_scorer(replace(NB, **options), create_messages(labels))
    assert get_last_start(records).classes == classes
    assert len(get_rows(records)) == len(labels)


def test_fraud_is_positive_though_its_labels_come_first():
    _, records = run_scorer(NB, create_late_messages(3_000, "ok", "fraud"))
    assert (get_last_start(records).classes, get_alerts(records)) == (("ok", "fraud"), [])


def test_a_stream_is_held_with_an_alert_until_its_labels_show_the_rarer_class():
    messages = create_late_messages(6_000, "kept", "lost")
    scorer, records = run_scorer(NB, messages[:2_000], finish=False)
    (alert,) = get_alerts(records)
    assert "`positive`" in alert.message
    assert not get_rows(records)
    records = scorer.reconfigure(replace(NB, positive="lost"))
    assert [alert.kind for alert in get_alerts(records)] == ["recovered"]
    assert (get_last_start(records).classes, scorer.held_count) == (("", "lost"), 0)

    _, records = run_scorer(NB, messages, cuts=range(0, 12_000, 1_700), restart=True)
    assert get_last_start(records).classes == ("kept", "lost")
    assert [alert.kind for alert in get_alerts(records)] == ["data", "recovered"]
    assert len(get_rows(records)) == 6_000


def test_messages_past_the_hold_limit_are_rejected_and_counted(monkeypatch):
    monkeypatch.setattr(class_discovery, "MAX_HELD_MESSAGES", 1_500)
    scorer, _ = run_scorer(NB, create_late_messages(6_000, "kept", "lost")[:2_000], finish=False)
    assert (scorer.held_count, scorer.rejection_counts) == (1_500, {"hold_limit": 490})


@pytest.mark.parametrize("names", [("ok", "fraud"), ("kept", "lost"), (0, 1)])
@pytest.mark.parametrize("model", ["nb", "external:column=x"])
@pytest.mark.parametrize("index", [0, 30, 700])
@pytest.mark.parametrize("stray", ["unknown", "pending", "fruad", "test", ""])
def test_a_stray_label_changes_nothing_for_the_other_events(stray, index, model, names):
    rng, settings = np.random.default_rng(1), Settings(models=(model,))
    labels = (rng.random(800) < 0.1).astype(int)
    messages = [{"features": {"x": rng.normal(2 * y)}, "label": names[y]} for y in labels]
    _, expected = run_scorer(settings, messages)
    _, records = run_scorer(
        settings, [*messages[:index], {"features": {"x": 0.5}, "label": stray}, *messages[index:]]
    )
    assert get_last_start(records).classes == tuple(map(str, names))
    assert [row[2:] for row in get_rows(records)] == [row[2:] for row in get_rows(expected)]
    assert sum(records[-1].skipped.values()) == 1
    assert len(get_alerts(records, "unknown-label")) == bool(stray)


def test_a_full_width_spelling_is_the_same_class():
    labels = ["\N{FULLWIDTH LATIN SMALL LETTER O}\N{FULLWIDTH LATIN SMALL LETTER K}", *["ok"] * 110, "fraud"]
    _, records = run_scorer(NB, create_messages(["ok", *labels]))
    assert (get_last_start(records).classes, len(get_rows(records))) == (("ok", "fraud"), 113)


def test_a_third_class_is_added_once_it_recurs_unless_that_would_disable_an_external_model():
    messages = create_messages(["ok", "fraud"] * 60 + ["refund"] * 5)
    _, records = run_scorer(NB, messages)
    assert (get_last_start(records).classes[2:], records[-1].skipped) == (("refund",), {"unknown_label": 2})
    _, records = run_scorer(Settings(models=("nb", "external:column=x")), messages)
    assert (get_last_start(records).classes[2:], records[-1].skipped) == ((), {"unknown_label": 5})


def test_a_missing_label_leaves_the_event_waiting_for_its_real_one():
    messages = [
        {"id": "a", "features": {}, "label": "open"},
        {"id": "a", "label": "OPEN"},
        {"id": "a", "label": 1},
    ]
    _, records = run_scorer(replace(NB, missing_label=("open",)), messages)
    assert ([row.label for row in get_rows(records)], records[-1].skipped) == (["1"], {"missing_label": 1})


def test_classes_past_the_limit_are_rejected():
    _, records = run_scorer(Settings(models=("majority",)), create_messages(range(257)))
    assert (len(get_last_start(records).classes), records[-1].skipped) == (256, {"unknown_label": 1})


def test_a_tied_vote_does_not_depend_on_which_class_came_first():
    def get_winner(labels):
        settings = Settings(models=("majority",), positive="9")
        _, records = run_scorer(settings, create_messages([*labels, 9]))
        return get_last_start(records).classes[get_rows(records)[-1].predicted]

    assert get_winner([3, 2]) == get_winner([2, 3]) == "2"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": "a", "negative": "A"}, "different classes"),
        ({"negative": "a", "assume_negative": "b"}, "same class"),
        ({"classes": ("a", "b"), "positive": "c"}, "not in classes"),
        ({"positive": "a", "missing_label": ("a",)}, "which is a class"),
    ],
)
def test_contradictory_settings_are_refused(options, message):
    with pytest.raises(SpecError, match=message):
        check_classes(Settings(**options))
