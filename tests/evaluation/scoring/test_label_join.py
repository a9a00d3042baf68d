from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamgauge import learners
from streamgauge.errors import InputError
from streamgauge.evaluation.records import Scored
from streamgauge.evaluation.settings import Settings
from streamgauge_services.messages.events import create_block
from tests.evaluation.scoring.helpers import get_alerts, get_rows, run_scorer

EPOCH = datetime(2027, 1, 1, tzinfo=UTC)
CUTS = st.lists(st.integers(1, 500), max_size=10)


def create_settings(**changes):
    return Settings(**{"models": ("nb",), "features": {"x": "numeric"}, "classes": ("0", "1")} | changes)


def create_event(id_, x=0.0, **fields):
    return {"id": id_, "features": {"x": x}, **fields}


def create_label(id_, value=1, **fields):
    return {"id": id_, "label": value, **fields}


def get_time(seconds):
    return EPOCH + timedelta(seconds=seconds)


def run_reference_join(messages, wait):
    """The rules of the documentation, on dicts and lists."""
    model, seq, entries, counts, evaluated = learners.create("nb"), 0, {}, Counter(), []

    def evaluate(id_, entry, y):
        evaluated.append((entry["seq"], id_, str(y), entry["scores"]))
        model.learn([[entry["x"]]], [y])
        counts["matched"] += 1

    for message in messages:
        id_, is_event = message["id"], "features" in message
        for old in [old for old, entry in entries.items() if entry["since"] + wait < seq - (not is_event)]:
            counts[{"waiting": "expired", "early": "unmatched_labels"}.get(entries.pop(old)["is"])] += 1
        entry = entries.get(id_)
        if not is_event and entry is None:
            entries[id_] = {"is": "early", "since": seq, "label": message["label"]}
        elif not is_event and entry["is"] == "waiting":
            evaluate(id_, entry, message["label"])
            entry["is"] = "done"
        elif not is_event:
            counts["duplicate_labels"] += 1
        elif entry and entry["is"] != "early":
            counts["duplicate_events"] += 1
        else:
            x = message["features"]["x"]
            new_entry = {"seq": seq, "x": x, "scores": model.predict_proba([[x]])[0].tolist()}
            if entry:
                evaluate(id_, new_entry, entry["label"])
                entry["is"] = "done"
                counts["early_labels"] += 1
            else:
                entries[id_] = new_entry | {"is": "waiting", "since": seq}
            seq += 1
    counts.update({"waiting": "pending", "early": "unmatched_labels"}.get(e["is"]) for e in entries.values())
    del counts[None]
    return evaluated, counts | Counter(events=seq)


def create_shuffled_messages(seed, count=200):
    rng, timed = np.random.default_rng(seed), []
    for index in range(count):
        y, id_ = int(rng.random() < 0.3), f"e{index}" * (1 + index // 70 * 3)
        x = rng.normal(y)
        timed += [(index + 9 * copy, create_event(id_, x)) for copy in range(1 + (rng.random() < 0.05))]
        timed += [
            (index + rng.normal(15, 15), create_label(id_, y)) for _ in range(rng.choice([0, 1, 1, 1, 2]))
        ]
    return [message for _, message in sorted(timed, key=lambda pair: pair[0])]


@given(seed=st.integers(0, 1000), wait=st.sampled_from([0, 5, 25, 1000]), cuts=CUTS, restart=st.booleans())
def test_the_join_agrees_with_a_reference_implementation(seed, wait, cuts, restart):
    messages = create_shuffled_messages(seed)
    expected, counts = run_reference_join(messages, wait)
    scorer, records = run_scorer(create_settings(wait=wait), messages, cuts, restart)
    assert [row[:4] for row in get_rows(records)] == expected
    counters = scorer.joiner.counters
    assert {key: getattr(counters, key) for key in counts} == counts
    assert counters.events == counters.matched + counters.pending + counters.expired


@given(seed=st.integers(0, 1000), cuts=CUTS, assume=st.sampled_from([None, "0"]))
def test_eviction_is_bounded_accounted_for_and_independent_of_blocks(seed, cuts, assume):
    settings = create_settings(wait=20, max_pending=21, assume_negative=assume)
    whole_scorer, expected = run_scorer(settings, create_shuffled_messages(seed))
    cut_scorer, records = run_scorer(settings, create_shuffled_messages(seed), cuts, restart=True)
    assert get_rows(records) == get_rows(expected)
    counters = cut_scorer.joiner.counters
    assert counters == whole_scorer.joiner.counters
    assert counters.evicted > 0
    assert counters.pending <= 22
    assert counters.events == sum(counters[1:6])


def test_an_unlabelled_event_is_scored_at_once_and_evaluated_with_that_score():
    messages = [
        create_event("a", 1.0),
        *(create_event(None, y + 0.1 * k, label=y) for k in range(9) for y in (0, 1)),
    ]
    scorer, records = run_scorer(create_settings(), messages, finish=False)
    assert get_rows(records, Scored) == [(0, "a", None, [0.5, 0.5], 0)]
    assert get_rows(scorer.process(create_block([create_label("a")])), Scored) == []
    _, records = run_scorer(create_settings(), [*messages, create_label("a")])
    assert get_rows(records)[-1] == (0, "a", "1", [0.5, 0.5], 0)


@pytest.mark.parametrize(("between", "matched"), [(3, 1), (4, 0)])
def test_a_label_just_inside_the_wait_is_matched(between, matched):
    scorer, _ = run_scorer(
        create_settings(wait=3),
        [create_event("a"), *(create_event(f"o{k}") for k in range(between)), create_label("a")],
    )
    assert scorer.joiner.counters.matched == matched


@pytest.mark.parametrize(("seconds", "matched"), [(3600, 1), (3601, 0)])
def test_a_wait_in_event_time(seconds, matched):
    later = [create_event(f"o{k}", time=get_time(seconds)) for k in range(10)]
    scorer, _ = run_scorer(
        create_settings(wait="1h"),
        [create_event("a", time=get_time(0)), create_label("a", time=get_time(seconds)), *later],
    )
    counters = scorer.joiner.counters
    assert (counters.matched, counters.unmatched_labels) == (matched, 1 - matched)
    assert counters.delay_milliseconds == matched * 3_600_000
    with pytest.raises(InputError, match="every event needs a time"):
        run_scorer(create_settings(wait="1h"), [create_event("a")])


def test_events_at_one_instant_are_all_kept_in_arrival_order():
    _, records = run_scorer(
        create_settings(label_delay="1s"), [create_event(id_, label=1, time=get_time(0)) for id_ in "cab"]
    )
    assert [row[1] for row in get_rows(records)] == ["c", "a", "b"]


def test_assumed_negatives_are_evaluated_in_event_order_so_early_positives_skew_nothing():
    messages = []
    for index in range(300):
        messages += [create_event(f"e{index}")] + [create_label(f"e{index}", "fraud")] * (index % 10 == 0)
    scorer, records = run_scorer(create_settings(classes=(), wait=100, assume_negative="ok"), messages)
    assert [row[:3:2] for row in get_rows(records)] == [(k, "ok" if k % 10 else "fraud") for k in range(199)]
    assert scorer.joiner.counters[1:5] == (20, 101, 0, 179)


def create_labelled_stream(labels, seed=0):
    x = np.random.default_rng(seed).normal(size=len(labels))
    return [
        create_event(None, x[k] + (k % 3 == 0), label=int(y), time=get_time(k)) for k, y in enumerate(labels)
    ]


@given(delay=st.integers(0, 120), cuts=CUTS, timed=st.booleans())
def test_a_delayed_label_is_learnt_just_after_the_event_so_many_later(delay, cuts, timed):
    y = (np.arange(100) % 3 == 0).astype(int)
    messages, model, expected = create_labelled_stream(y), learners.create("nb"), []
    X = np.array([[message["features"]["x"]] for message in messages])
    for index in range(100):
        expected.append(model.predict_proba(X[[index]])[0].tolist())
        if index >= delay:
            model.learn(X[[index - delay]], y[[index - delay]])
    _, records = run_scorer(create_settings(label_delay=f"{delay}s" if timed else delay), messages, cuts)
    assert [row[3] for row in get_rows(records)] == expected


@pytest.mark.parametrize("model", ["vfdt", "oob", "knn"])
def test_changing_a_label_never_alters_a_prediction_made_before_it_arrives(model):
    y = (np.arange(400) % 3 == 0).astype(int)
    settings = create_settings(models=(model,), label_delay=50)
    before, after = (
        [row[3] for row in get_rows(run_scorer(settings, create_labelled_stream(labels))[1])]
        for labels in (y, y ^ (np.arange(400) == 200))
    )
    assert before[:251] == after[:251]
    assert before[251:] != after[251:]


def test_a_model_added_later_starts_at_a_recorded_seq_and_skips_what_was_pending():
    scorer, records = run_scorer(create_settings(), [create_event("a"), create_event("b")], finish=False)
    records += scorer.reconfigure(create_settings(models=("nb", "vfdt")))
    assert records[-1].models == {"nb": 0, "vfdt": 2}
    records += scorer.process(create_block([create_event("c"), create_label("a"), create_label("c")]))
    assert [(row[1], row[4]) for row in get_rows(records, model="vfdt")] == [("a", -1), ("c", 0)]


@pytest.mark.parametrize("assume_negative", [None, "0"])
def test_ids_that_are_reused_after_their_label_are_new_events(assume_negative):
    messages = []
    for index in range(3_000):
        id_ = str(index % 100)
        messages += [create_event(id_, index % 2, time=get_time(index)), create_label(id_, index % 3 // 2)]
    _, records = run_scorer(create_settings(wait=500, assume_negative=assume_negative), messages)
    row_count = 2_499 if assume_negative else 3_000
    assert [row.label for row in get_rows(records)] == [str(index % 3 // 2) for index in range(row_count)]
    assert not get_alerts(records)


def test_only_a_redelivered_event_is_a_duplicate():
    first, retry = create_event("a", 1.0, time=get_time(0)), create_event("a", 1.0, time=get_time(1))
    messages = [first, retry, create_label("a"), first, create_event("b", 1.0), create_event("b", 2.0)]
    _, records = run_scorer(create_settings(), [*messages, create_label("b")])
    assert [row.seq for row in get_rows(records)] == [0, 2]
    assert records[-1].skipped == {"duplicate": 2, "pending": 1}
    assert [alert.detector for alert in get_alerts(records)] == ["id-reuse"]


@given(cuts=CUTS, restart=st.booleans())
def test_an_alert_says_that_no_label_matches_until_one_does(cuts, restart):
    messages = [m for k in range(200) for m in (create_event(f"pay-{k}"), create_label(str(k)))]
    settings = create_settings(assume_negative="0")
    _, records = run_scorer(settings, [*messages, create_label("pay-7")], cuts, restart)
    alerts = [(alert.detector, alert.kind, alert.seq) for alert in get_alerts(records)]
    assert alerts == [("label-match", "data", 101), ("label-match", "recovered", 200)]


def test_a_few_labels_that_all_expire_unmatched_raise_the_alert():
    messages = [m for k in range(12) for m in (create_event(f"pay-{k}"), create_label(str(k)))]
    assert len(get_alerts(run_scorer(create_settings(), messages)[1], "label-match")) == 1
    assert not get_alerts(run_scorer(create_settings(), [create_event("a"), create_label("a"), *messages])[1])
