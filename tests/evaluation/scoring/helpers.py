"""Feeds messages, in the shape of JSON events, to a scorer."""

from itertools import pairwise
from typing import NamedTuple

from streamgauge.evaluation.records import DataAlert, Evaluated, Scored, Start
from streamgauge.evaluation.scoring.scorer import Scorer
from streamgauge.serialization import from_bytes, to_bytes
from streamgauge_services.messages.events import create_block


class Row(NamedTuple):
    seq: int
    id: str | None
    label: str | None
    scores: list[float]
    predicted: int


def run_scorer(settings, messages, cuts=(), restart=False, finish=True):
    """Return the scorer and its records. With `restart`, it goes through a snapshot at every cut."""
    scorer, records, blobs = Scorer("s", settings), [], {}
    edges = sorted({0, len(messages), *(cut for cut in cuts if cut < len(messages))})
    for start, stop in pairwise(edges):
        for block in create_blocks(messages[start:stop]):
            records += scorer.process(block)
        if restart:
            scorer = restart_scorer(scorer, blobs)
        if scorer.has_deferred_work:
            records += scorer.process_deferred()
    records += scorer.finish() if finish else []
    while scorer.has_deferred_work:
        scorer = restart_scorer(scorer, blobs) if restart else scorer
        records += scorer.process_deferred()
    return scorer, records


def save_scorer(scorer, blobs):
    """Return the serialized snapshot, and update `blobs`, which maps names to bytes as the runtime does."""
    data, readers = to_bytes(scorer.snapshot()), scorer.joiner.list_blobs()
    for name in blobs.keys() - readers.keys():
        del blobs[name]
    blobs.update({name: to_bytes(read_blob()) for name, read_blob in readers.items() if name not in blobs})
    return data


def restart_scorer(scorer, blobs):
    restored = Scorer.from_state(from_bytes(save_scorer(scorer, blobs)))
    for data in blobs.values():
        restored.joiner.restore_blob(from_bytes(data))
    return restored


def create_blocks(messages):
    if (block := create_block(messages)) is not None:
        return [block]
    return create_blocks(messages[: len(messages) // 2]) + create_blocks(messages[len(messages) // 2 :])


def get_rows(records, kind=Evaluated, model=None):
    """One model's rows, whatever the blocks."""
    rows, classes = [], ()
    for record in records:
        if isinstance(record, Start):
            classes = record.classes
        elif isinstance(record, kind):
            scores = record.models.get(model or next(iter(record.models), None))
            for index, seq in enumerate(record.seq.tolist() if scores else []):
                label = None if kind is Scored else classes[record.labels[index]]
                id_ = record.ids and record.ids[index].as_py()
                rows.append(
                    Row(seq, id_, label, scores.probabilities[index].tolist(), scores.predicted[index])
                )
    return rows


def get_last_start(records):
    return [record for record in records if isinstance(record, Start)][-1]


def get_alerts(records, detector=None):
    return [r for r in records if isinstance(r, DataAlert) and detector in (None, r.detector)]
