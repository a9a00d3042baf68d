"""The join of late labels: its memory with a million events waiting, and its speed."""

import time
import tracemalloc
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.harness import Table, Target, main
from benchmarks.samples import Sample, mixed
from streamgauge.evaluation.scoring.scorer import Scorer
from streamgauge.evaluation.settings import Settings
from streamgauge.schema.blocks import create_event_block

FEATURES, BLOCK = 20, 4_000
SETTINGS = Settings(models=("vfdt",))


def measure(quick: bool) -> list[Table]:
    pending = 100_000 if quick else 1_000_000
    sample = mixed(FEATURES, 2, 3 * pending, plain=True)
    table = Table(
        "Late labels",
        f"`vfdt` on {FEATURES} features, through the classifier's scorer, in CPU time. Each label is a "
        "message of its own, matched by a 16-character id, and comes in random order after its block. The "
        "steady rate is over the middle third of the stream; the whole stream also pays for first touching "
        "the memory. Memory is the scorer's peak on the heap; `benchmarks.pending` also measures the disk.",
        ["Labels", "Events a second, whole", "Steady", "Steady, against immediate labels", "Memory, MB"],
    )
    whole, immediate = _measure_rates(list(_generate_blocks(sample, None)), len(sample.y))
    table.add("with their events", whole, immediate, None, None)
    for waiting in (20_000, pending):
        blocks = list(_generate_blocks(sample, waiting // BLOCK))
        whole, steady = _measure_rates(blocks, len(sample.y))
        share = Target(steady / immediate, at_least=1 / 3, style="{:.2f}")
        memory = Target(_measure_peak_bytes(blocks[: waiting // BLOCK]) / 1e6, at_most=500, style="{:.0f}")
        table.add(f"{waiting:,} events late", whole, steady, share, memory)
    return [table]


def _generate_blocks(sample: Sample, blocks_late: int | None) -> Iterator[pa.RecordBatch]:
    random, due = np.random.default_rng(1), []
    for first in range(0, len(sample.y), BLOCK):
        rows = slice(first, first + BLOCK)
        features = {f"x{k}": pa.array(column.copy()) for k, column in enumerate(sample.X[rows].T)}
        labels = pa.array(["0", "1"]).take(sample.y[rows])
        ids = pc.cast(pa.array(np.arange(first, first + BLOCK) + 10**15), pa.string())
        yield create_event_block(
            features, labels if blocks_late is None else pa.nulls(BLOCK, pa.string()), ids=ids
        )
        if blocks_late is not None:
            order, all_labels = random.permutation(BLOCK), pa.repeat(True, BLOCK)
            due.append(create_event_block({}, labels.take(order), ids=ids.take(order), label_only=all_labels))
            if len(due) >= blocks_late:
                yield due.pop(0)
    yield from due


def _measure_rates(blocks: list[pa.RecordBatch], events: int) -> tuple[float, float]:
    """Over the whole stream, and over its middle third; the better of two runs."""
    rates = []
    for _ in range(2):
        scorer, marks = Scorer("s", SETTINGS), [(time.process_time(), 0)]
        for block in blocks:
            scorer.process(block)
            marks.append((time.process_time(), scorer.joiner.counters.events))
        assert scorer.joiner.counters.matched == events
        first, last = (next(mark for mark in marks if mark[1] > events * third / 3) for third in (1, 2))
        rates.append((events / (marks[-1][0] - marks[0][0]), (last[1] - first[1]) / (last[0] - first[0])))
    return max(rates)


def _measure_peak_bytes(blocks: list[pa.RecordBatch]) -> int:
    tracemalloc.start()
    scorer = Scorer("s", SETTINGS)
    for block in blocks:
        scorer.process(block)
    assert scorer.joiner.counters.pending == BLOCK * len(blocks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


if __name__ == "__main__":
    main(measure)
