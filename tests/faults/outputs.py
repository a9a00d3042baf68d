"""Reads all outputs of a pipeline, and compares them with those of another."""

import json
from collections import Counter, defaultdict

import numpy as np

from streamgauge.evaluation.records import Evaluated, Scored
from streamgauge_services import pipeline
from streamgauge_services.generator.replay import open_replay
from streamgauge_services.messages import predictions
from streamgauge_services.observability.prometheus import MetricsCollector
from streamgauge_services.observability.series import SERIES
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.processor import OutputRecord
from streamgauge_services.workers import create_classifier_worker, create_metrics_worker
from tests.runtime.fake_services import run_until_drained

_IDENTITY = ("kind", "detector", "seq")


def read_outputs(log):
    """By kind, stream and model: each record's identity and content, in log order, for any block size."""
    chunks = defaultdict(list)
    for record in log.read("predictions"):
        stream, block = predictions.decode(record)
        if isinstance(block, Evaluated | Scored):
            labels = block.labels if isinstance(block, Evaluated) else np.zeros(len(block.seq))
            kind = "predictions" if isinstance(block, Evaluated) else "unlabelled predictions"
            for model, (probabilities, predicted) in block.models.items():
                rows = np.column_stack([labels, predicted, probabilities])
                chunks[kind, stream, model].append((block.seq, rows.view(f"V{rows[0].nbytes}").ravel()))
    for topic, kind in (
        ("metrics", "window results"),
        ("alerts", "alerts"),
        ("dead-letters", "dead letters"),
    ):
        for record in log.read(topic):
            item = json.loads(record.value)
            if item.get("kind") != "end":
                identity = json.dumps([item.get(field) for field in _IDENTITY])
                chunks[kind, item["stream"], item.get("model")].append(([identity], [record.value]))
    return {key: tuple(map(np.concatenate, zip(*parts, strict=True))) for key, parts in chunks.items()}


def run_reference_pipeline(config):
    """Return the outputs of a fault-free run of `config.sources` on a temporary log."""
    sources = [open_replay(source, config.rules) for source in config.sources]
    with pipeline.open_run_log(LogSettings(), is_persistent=False, keep_predictions=True) as log:
        pipeline.run(log, sources, config.settings, keep_predictions=True)
        return read_outputs(log)


def rerun_streams(source_log, rules, streams):
    """Return the outputs of a fault-free run on the records that `source_log` holds for `streams`."""
    with pipeline.open_run_log(LogSettings(), is_persistent=False, keep_predictions=True) as log:
        log.prepare()
        for record in source_log.read("events"):
            if (stream := record.key.decode()) in streams:
                log.write([OutputRecord("events", stream, record.value, record.headers)])
        for create_worker in (create_classifier_worker, create_metrics_worker):
            run_until_drained(create_worker(log, rules, MetricsCollector(SERIES)))
        return read_outputs(log)


def count_differences(actual, expected):
    """By kind, the records expected, lost, duplicated, and differing: changed, reordered or unexpected."""
    counts_by_kind = defaultdict(Counter)
    for key in sorted(actual.keys() | expected.keys(), key=str):
        empty = [array[:0] for array in actual.get(key) or expected[key]]
        (ids, contents), (expected_ids, expected_contents) = actual.get(key, empty), expected.get(key, empty)
        _, indexes, expected_indexes = np.intersect1d(ids, expected_ids, return_indices=True)
        distinct = len(np.unique(ids))
        changed = np.count_nonzero(contents[indexes] != expected_contents[expected_indexes])
        reordered = np.count_nonzero(np.diff(indexes[np.argsort(expected_indexes)]) < 0)
        counts_by_kind[key[0]].update(
            expected=len(expected_ids),
            lost=len(expected_ids) - len(indexes),
            duplicated=len(ids) - distinct,
            differing=int(changed + reordered) + distinct - len(indexes),
        )
    return dict(counts_by_kind)


def find_mismatches(actual, expected):
    return {
        (kind, category): count
        for kind, counts in count_differences(actual, expected).items()
        for category, count in counts.items()
        if count and category != "expected"
    }
