"""One table gives the same feature types and results through every interface."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import csv, parquet

from streamgauge.evaluation.scoring.scorer import Scorer
from streamgauge.evaluation.source_factory import open_source
from streamgauge.schema import ipc
from streamgauge.schema.blocks import create_event_block
from streamgauge.streams import SourceOptions
from streamgauge_services.classifier.step import ClassifierStep
from streamgauge_services.messages import events
from streamgauge_services.messages.headers import ARROW
from streamgauge_services.runtime.processor import OutputRecord
from tests.evaluation.scoring.helpers import get_alerts, get_last_start, get_rows
from tests.services.helpers import create_rules, decode_predictions, to_consumer_records

ROW_COUNT = 400
RULES = create_rules(models=("oob:members=3",))
COLUMNS = {
    "amount": lambda rng, y: rng.normal(2 * y).round(3).tolist(),
    "count": lambda rng, y: rng.poisson(2 + y).tolist(),
    "Country": lambda rng, y: rng.choice(["DE", "FR", "Côte d'Ivoire", "a, b"], len(y)).tolist(),
    "is_new": lambda rng, y: (rng.random(len(y)) < 0.2 + 0.5 * y).tolist(),
    "session": lambda rng, y: [f"s{value:x}" for value in rng.integers(2**60, size=len(y))],
    "order_id": lambda rng, y: (5_000 + 3 * np.arange(len(y))).tolist(),
    "created": lambda rng, y: [f"2027-01-{1 + k // 20:02} 10:{k % 20:02}" for k in range(len(y))],
    "late": lambda rng, y: [None] * 150 + rng.normal(y[150:]).round(3).tolist(),
}
LABELS = [(0, 1), (False, True), ("ok", "fraud"), ("kept", "lost"), ("f", "t"), ("No", "Yes")]


def create_table(names, labels, null_rate, seed):
    rng = np.random.default_rng(seed)
    y = (rng.random(ROW_COUNT) < 0.2).astype(int)
    columns = {name: COLUMNS[name](rng, y) for name in names}
    arrays = {
        name: pa.array(values, mask=rng.random(ROW_COUNT) < null_rate) for name, values in columns.items()
    }
    return pa.table(arrays | {"label": [labels[code] for code in y]})


def score_file(table, suffix):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, f"s.{suffix}")
        if suffix == "jsonl":
            path.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
        else:
            (csv.write_csv if suffix == "csv" else parquet.write_table)(table, path)
        source = open_source(str(path), RULES.default, SourceOptions())
        scorer = Scorer("s", RULES.default, source.info)
        return [record for block in source for record in scorer.process(block)] + scorer.finish()


def score_log(items):
    step, records = ClassifierStep(RULES, 0, 1), to_consumer_records([*items, events.encode_end("s")])
    return decode_predictions(step.process(records[:130]) + step.process(records[130:]))


def score_json(table):
    rows = table.to_pylist()
    return score_log([{"stream": "s", "label": row.pop("label"), "features": row} for row in rows])


def score_arrow(table):
    blocks = [
        create_event_block({name: batch[name] for name in table.column_names[:-1]}, batch["label"])
        for batch in table.to_batches(70)
    ]
    return score_log([OutputRecord("events", "s", ipc.to_bytes(b), {"content-type": ARROW}) for b in blocks])


@given(
    names=st.lists(st.sampled_from(list(COLUMNS)), unique=True).flatmap(
        lambda names: st.permutations(sorted({*names, "amount"}))
    ),
    labels=st.sampled_from(LABELS),
    null_rate=st.sampled_from([0, 0.1]),
    seed=st.integers(0, 1_000),
)
def test_every_interface_agrees_or_names_the_difference(names, labels, null_rate, seed):
    table = create_table(names, labels, null_rate, seed)
    expected = score_file(table, "parquet")
    start = get_last_start(expected)
    assert {feature.name for feature in start.features} == set(names) - {"session", "order_id", "created"}
    assert start.classes[1].lower() == str(labels[1]).lower()
    for records in (score_file(table, "csv"), score_file(table, "jsonl")):
        assert (get_last_start(records), get_rows(records)) == (start, get_rows(expected))
    for records in (score_json(table), score_arrow(table)):
        assert set(get_last_start(records).features) == set(start.features)
        assert get_last_start(records).classes == start.classes
        if "late" in names:  # a live stream cannot know of it from the start
            assert [alert.details["features"] for alert in get_alerts(records, "new-feature")] == [["late"]]
        else:
            assert get_rows(records) == get_rows(expected)
