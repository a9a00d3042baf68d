"""The label join gives the same results from files, blobs and chunked releases as from memory."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamgauge import streams
from streamgauge.evaluation.api import evaluate
from streamgauge.evaluation.records import End, Evaluated, Scored
from streamgauge.evaluation.settings import Settings
from streamgauge_services.messages.events import create_block
from tests.evaluation.scoring.helpers import get_alerts, get_rows, restart_scorer, run_scorer, save_scorer
from tests.evaluation.scoring.test_label_join import (
    create_event,
    create_label,
    create_settings,
    create_shuffled_messages,
    get_time,
    run_reference_join,
)
from tests.storage.limits import lower_storage_limits

CUTS = st.lists(st.integers(1, 500), min_size=3, max_size=15)


@given(seed=st.integers(0, 1000), wait=st.sampled_from([25, 100, 1000]), cuts=CUTS)
def test_join_from_blobs_agrees_with_reference(seed, wait, cuts):
    messages = create_shuffled_messages(seed)
    expected, counts = run_reference_join(messages, wait)
    with lower_storage_limits():
        scorer, records = run_scorer(create_settings(wait=wait), messages, cuts, restart=True)
    assert [row[:4] for row in get_rows(records)] == expected
    assert {key: getattr(scorer.joiner.counters, key) for key in counts} == counts


@pytest.mark.parametrize("changes", [{"wait": "1h", "assume_negative": "0"}, {"label_delay": "1h"}])
@pytest.mark.parametrize("restart", [False, True])
def test_gap_and_end_release_in_chunks_with_identical_results(changes, restart):
    messages = []
    for index in range(330):
        fields = {"time": get_time(index + 200_000 * (index // 150)), "group": "ab"[index % 2]}
        messages += [create_event(f"e{index}", index % 5, **fields)]
        messages += [create_label(f"e{index - 3}")] * (index % 5 == 2)
    settings = create_settings(**changes, by=("group",))
    _, expected = run_scorer(settings, messages)
    with lower_storage_limits():
        _, records = run_scorer(settings, messages, range(0, len(messages), 4), restart)
    assert len(get_rows(expected)) >= 55
    for kind in (Scored, Evaluated):
        assert get_rows(records, kind) == get_rows(expected, kind)
    assert get_alerts(records) == get_alerts(expected)
    assert [record for record in records if isinstance(record, End)] == [records[-1]] == [expected[-1]]
    assert max(len(record.seq) for record in records if isinstance(record, Evaluated)) < 50


def test_evaluate_drains_deferred_releases():
    settings = Settings(models=("nb",), label_delay=2_000)
    expected = evaluate(streams.open("sea:events=3000"), settings)
    with lower_storage_limits(release_rows=300):
        assert evaluate(streams.open("sea:events=3000"), settings)["models"] == expected["models"]


def test_snapshot_writes_changes_only_and_shrinks():
    blobs, events = {}, [create_event(f"e{index}", index) for index in range(2_000)]
    with lower_storage_limits(segment_bytes=5_000):
        scorer, _ = run_scorer(create_settings(wait=2_100), events, finish=False)
        save_scorer(scorer, blobs)
        previous = dict(blobs)
        scorer.process(create_block([create_event("new"), *(create_label(f"e{k}") for k in (99, 999, 1899))]))
        save_scorer(scorer, blobs)
        assert sum(len(blobs[name]) for name in blobs.keys() - previous) < sum(map(len, blobs.values())) / 50

        scorer.process(create_block([create_label(event["id"]) for event in events]))
        save_scorer(scorer, blobs)
        assert {name.partition("/")[0] for name in previous} == {"rows", "transient"}
        assert {name.partition("/")[0] for name in blobs} == {"rows", "delta"}

        scorer = restart_scorer(scorer, blobs)
        for _ in range(220):
            scorer.process(create_block([create_event(None, label=0)] * 10))
        save_scorer(scorer, blobs)
    assert (blobs, scorer.joiner.entry_count, scorer.joiner._buffer.capacity) == ({}, 0, 64)


def test_challenger_learns_pending_features_that_were_stored_for_the_profiler():
    events = [create_event(f"e{index}", index % 2 + index / 64, score=0.5) for index in range(40)]
    later = [*(create_label(f"e{index}", index % 2) for index in range(40)), create_event("new", 0.1)]
    scores = []
    for models, dtype in ((("external",), np.float32), (("external", "vfdt"), np.float64)):
        with lower_storage_limits():
            scorer, _ = run_scorer(create_settings(models=models), events, finish=False)
            assert scorer.snapshot()["pending"]["ring"]["X"].dtype == dtype
            scorer = restart_scorer(scorer, {})
            scorer.reconfigure(create_settings(models=("external", "nb")))
            scores.append(get_rows(scorer.process(create_block(later)), Scored, "nb")[0].scores)
    assert scores[0] == scores[1]
    assert scores[0][0] > 0.9
