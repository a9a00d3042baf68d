"""A classified stream's Prometheus values."""

from collections.abc import Iterator

from streamgauge.evaluation.scoring.label_join.joiner import JoinCounters
from streamgauge_services.classifier.stream import ClassifiedStream
from streamgauge_services.observability.samples import MetricSample


def collect_stream_metrics(stream: ClassifiedStream) -> Iterator[MetricSample]:
    labels = {"stream": stream.name}
    yield MetricSample("dead_letters_total", labels, stream.rejected_count)
    if counters := stream.scorer.joiner.counters if stream.scorer else stream.final_counters:
        yield from _collect_join_metrics(counters, labels)
    if scorer := stream.scorer:
        yield MetricSample("held_events", labels, scorer.held_count)
        yield MetricSample("ignored_values_total", labels, scorer.schema.feature_discovery.ignored_count)
        yield MetricSample("models_set_aside", labels, len(scorer.models.disabled))
        skipped = scorer.count_skipped()
        for reason in skipped.keys() - {"pending"}:
            yield MetricSample("skipped_records_total", labels | {"reason": reason}, skipped[reason])


def _collect_join_metrics(counters: JoinCounters, labels: dict[str, str]) -> Iterator[MetricSample]:
    yield MetricSample("accepted_events_total", labels, counters.events)
    yield MetricSample("pending_events", labels, counters.pending)
    yield MetricSample("waiting_labels", labels, counters.waiting_labels)
    event_outcomes = {
        "matched": counters.matched,
        "expired": counters.expired,
        "assumed": counters.assumed,
        "evicted": counters.evicted,
        "duplicate": counters.duplicate_events,
    }
    label_outcomes = {
        "late": counters.late_labels,
        "early": counters.early_labels,
        "duplicate": counters.duplicate_labels,
        "unmatched": counters.unmatched_labels,
    }
    for name, outcomes in (("joined_events_total", event_outcomes), ("joined_labels_total", label_outcomes)):
        yield from (
            MetricSample(name, labels | {"outcome": outcome}, count) for outcome, count in outcomes.items()
        )
    if resolved_count := counters.events - counters.pending:
        yield MetricSample("label_coverage_ratio", labels, counters.matched / resolved_count)
    yield MetricSample("label_delay_events_total", labels, counters.delay_events)
    yield MetricSample("label_delay_seconds_total", labels, counters.delay_milliseconds / 1_000)
    yield MetricSample("timed_labels_total", labels, counters.timed_labels)
