"""Builds prediction records directly, with no scorer."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from streamgauge.evaluation.records import End, Evaluated, Scores, Start
from streamgauge.evaluation.settings import Settings
from streamgauge.evaluation.stream_evaluator import StreamEvaluator
from streamgauge.evaluation.summary import Summary


def create_start(*models, classes=2, **fields):
    names = tuple("npqrs"[:classes])
    return Start(stream="s", features=(), classes=names, models=dict.fromkeys(models, 0), **fields)


def create_block(y, models, first_seq=0, segments=None, attributes=None, **fields):
    attributes = (attributes or {}) | ({} if segments is None else {"segment": segments})
    seq = first_seq + np.arange(len(y))
    return Evaluated(seq=seq, labels=np.array(y), models=models, attributes=attributes, **fields)


def create_external_scores(scores, threshold=0.5):
    scores = np.array(scores, float)
    return Scores(np.column_stack([1 - scores, scores]), (scores > threshold).astype(np.int64))


def create_labels(event_count, classes=2):
    return np.random.default_rng(0).integers(0, classes + 1, event_count) % classes


def simulate_scores(seed, y, classes=2, levels=40):
    weights = np.ceil(np.random.default_rng(seed).random((len(y), classes)) * levels)
    weights[np.arange(len(y)), y] += levels // 3
    return Scores(weights / weights.sum(axis=1, keepdims=True), weights.argmax(axis=1))


def simulate_stream(event_count, positive_rate, seed=0, shift=3.0):
    """Labels, and probabilities whose logits differ by `shift` between the classes."""
    rng = np.random.default_rng(seed)
    y = (rng.random(event_count) < positive_rate).astype(np.int64)
    return y, 1 / (1 + np.exp(3 - shift * y - rng.normal(size=event_count)))


def create_records(y, models, boundaries=(), attributes=None, **start_fields):
    """A `Start`, blocks that are split at `boundaries`, and an `End`."""
    records = [create_start(*models, **start_fields)]
    for start, stop in pairwise(sorted({0, *boundaries, len(y)})):
        scores = {
            name: Scores(table[start:stop], predicted[start:stop])
            for name, (table, predicted) in models.items()
        }
        columns = {key: pa.array(values[start:stop]) for key, values in (attributes or {}).items()}
        records.append(create_block(y[start:stop], scores, start, attributes=columns))
    return [*records, End(events=len(y))]


def summarize_records(records, observers=(), **settings):
    settings = Settings(**settings)
    evaluator, summary = StreamEvaluator("s", settings), Summary("s", settings.detectors)
    for record in records:
        windows, alerts, end = evaluator.process(record)
        for item in filter(None, (record, *windows, *alerts, end)):
            for observe in (summary.observe, *observers):
                observe(item)
    result = summary.compute_result()
    summary.close()
    return result
