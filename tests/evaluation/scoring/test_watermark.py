"""One record cannot move a stream's event-time clock."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamgauge.evaluation.settings import Settings
from tests.evaluation.scoring.helpers import get_alerts, get_rows, run_scorer

SETTINGS = Settings(models=("external:column=x",), wait="6d", assume_negative="ok")


def get_time(days):
    return datetime(2027, 1, 1, tzinfo=UTC) + timedelta(days=float(days))


def create_chargebacks(days, stamp_with_event_time=False):
    """An event at each time. Every tenth gets a label up to 5 days later."""
    rng, messages = np.random.default_rng(1), []
    for index, day in enumerate(days):
        messages.append((day, {"id": index, "time": get_time(day), "features": {"x": rng.random()}}))
        if index % 10 == 0 and (label_day := day + rng.uniform(0, 5)) < days[-1]:
            time = get_time(day if stamp_with_event_time else label_day)
            messages.append((label_day, {"id": index, "time": time, "label": "fraud"}))
    return [message for _, message in sorted(messages, key=lambda pair: pair[0])]


@given(
    step=st.sampled_from([0.03, 0.2]),
    days_ahead=st.sampled_from([30, 90, 3_650]),
    is_label=st.booleans(),
    index=st.sampled_from([0, 1, 150, 400, 10_000]),
    copy_count=st.sampled_from([1, 3]),
    cuts=st.lists(st.integers(1, 450), max_size=6),
)
def test_a_misdated_record_is_rejected_and_the_rest_is_unchanged(
    step, days_ahead, is_label, index, copy_count, cuts
):
    messages = create_chargebacks(np.arange(400) * step)
    bad = {"id": "bad", "time": get_time(400 * step + days_ahead)}
    bad |= {"label": "fraud"} if is_label else {"features": {"x": 0.5}}
    _, expected = run_scorer(SETTINGS, messages)
    _, records = run_scorer(
        SETTINGS, messages[:index] + [bad] * copy_count + messages[index:], cuts, restart=True
    )
    assert get_rows(records) == get_rows(expected)
    assert records[-1].skipped == expected[-1].skipped | {"misdated": copy_count}
    assert [alert.detector for alert in get_alerts(records)] == ["event-time"]


def test_a_record_less_than_the_wait_ahead_is_kept_but_ends_no_wait():
    messages = create_chargebacks(np.arange(600) * 0.03)
    early = {"id": "early", "time": get_time(14), "features": {"x": 0.5}}
    _, records = run_scorer(SETTINGS, [*messages[:320], early, *messages[320:]])
    expected = get_rows(run_scorer(SETTINGS, messages)[1])
    assert [row[1:] for row in get_rows(records) if row.id != "early"] == [row[1:] for row in expected]
    assert len(get_rows(records)) == len(expected) + 1


@pytest.mark.parametrize("stamp_with_event_time", [False, True])
@pytest.mark.parametrize(("gap_days", "alert_count"), [(2, 0), (40, 1)])
def test_a_real_gap_is_accepted(gap_days, alert_count, stamp_with_event_time):
    days = np.arange(600) * 0.03 + gap_days * (np.arange(600) >= 300)
    _, records = run_scorer(SETTINGS, create_chargebacks(days, stamp_with_event_time))
    expected = [(k, "ok" if k % 10 else "fraud") for k in range(600) if days[k] + 6 + 1e-9 < days[-1]]
    assert [(row.seq, row.label) for row in get_rows(records)] == expected
    assert len(get_alerts(records)) == alert_count


def test_a_stream_whose_every_step_exceeds_the_wait_loses_nothing():
    messages = [{"id": k, "time": get_time(10 * k), "features": {"x": 0.5}} for k in range(40)]
    _, records = run_scorer(SETTINGS, messages, cuts=range(40))
    assert (len(get_rows(records)), records[-1].skipped, get_alerts(records)) == (39, {"pending": 1}, [])


def test_sparse_labels_are_applied_at_once_and_a_run_of_them_moves_the_clock():
    events = [{"id": k, "time": get_time(k / 1_000), "features": {"x": 0.5}} for k in range(491)]
    labels = [{"id": k, "time": get_time(1 + k / 5), "label": "fraud"} for k in range(12)]
    scorer, _ = run_scorer(SETTINGS, events + labels[:3], finish=False)
    assert (scorer.joiner.counters.late_labels, scorer.held_count) == (3, 0)
    assert scorer.joiner.clock == get_time(0.49).timestamp() * 1e6
    scorer, _ = run_scorer(SETTINGS, events + labels, finish=False)
    assert scorer.joiner.clock == get_time(1).timestamp() * 1e6
