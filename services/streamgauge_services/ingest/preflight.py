"""Checks the configured paths against a sample of the outside records, without writing anything."""

import json
import re
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice

from streamgauge.errors import InputError, SpecError
from streamgauge.evaluation.settings import Settings, parse_duration
from streamgauge.schema.classes import get_class_key
from streamgauge_services.config.ingest import IngestConfig, IngestTopic
from streamgauge_services.config.streams import StreamRules
from streamgauge_services.ingest.columns import describe_unmapped_columns
from streamgauge_services.ingest.decoding import RegistryCache
from streamgauge_services.ingest.mapping import EVENT_SEPARATOR, RecordMapper, create_mappers
from streamgauge_services.ingest.offsets import TopicOffsets
from streamgauge_services.ingest.reader import Subscription, TopicReader, create_readers
from streamgauge_services.runtime.log import LogError
from streamgauge_services.runtime.preflight import CheckResult
from streamgauge_services.runtime.records import ConsumerRecord

MIN_SAMPLE_SIZE = 2_000  # records of each topic
MAX_SAMPLE_SIZE = 200_000  # while no ids have matched
_TIMEOUT_SECONDS = 15
_CONCURRENT_STREAM_COUNT = 4
_MIN_EVIDENCE_COUNT = 10
_DAY = 86_400_000_000
_MAX_LABEL_DELAY = 90 * _DAY  # assumed if `wait` is a number of events
# The parts of an id that vary: runs of digits, or whole words with a digit, as in a UUID.
_VARIABLE_PARTS = re.compile(r"\d+"), re.compile(r"(?<![^\W_])[^\W_\d]*\d[^\W_]*")


@dataclass
class _EventSample:
    """The sampled scores, or the sampled labels."""

    section: IngestTopic
    is_complete: bool = False  # it covers the whole topic
    times: dict[str, int] = field(default_factory=dict)  # by id
    labels: Counter[str] = field(default_factory=Counter)
    feature_names: set[str] = field(default_factory=set)

    @property
    def start_time(self) -> int:
        """The earliest time, apart from a few records that may be misdated."""
        return sorted(self.times.values())[:_MIN_EVIDENCE_COUNT][-1]

    def describe_ids(self) -> str:
        examples = ", ".join(repr(id_[:60]) for id_ in islice(self.times, 3))
        return f"'{self.section.id}' in {self.section.topic} ({examples})"


@dataclass
class _TopicSample:
    mapper: RecordMapper
    scores: _EventSample
    labels: _EventSample
    record_count: int = 0
    ignored_count: int = 0
    is_truncated: bool = False  # its oldest records have been deleted
    errors: Counter[str] = field(default_factory=Counter)

    def add_record(self, record: ConsumerRecord) -> None:
        if record.value is None:
            return
        self.record_count += 1
        try:
            mapped = self.mapper.map_record(record)
        except InputError as error:
            self.errors[str(error)] += 1
            return
        if mapped is None:
            self.ignored_count += 1
            return
        for event in map(json.loads, mapped.event.split(EVENT_SEPARATOR)):
            if "label" in event:
                self.labels.times.setdefault(str(event["id"]), mapped.time)
                self.labels.labels[get_class_key(event["label"])] += 1
            else:
                self.scores.times.setdefault(str(event["id"]), mapped.score_time or 0)
                self.scores.feature_names.update(event["features"])

    def check_records(self, topic: str) -> CheckResult:
        error_count, selected_count = self.errors.total(), self.record_count - self.ignored_count
        valid_count = selected_count - error_count
        text = f"{valid_count:,} of {selected_count:,} early records can be read"
        text += "".join(f"; in {count:,}, {reason}" for reason, count in self.errors.most_common(1))
        if self.ignored_count:
            text += f"; {self.ignored_count:,} more match no filter"
        return CheckResult(topic, valid_count >= error_count, text if self.record_count else "it is empty")


def check_streams(configs: Sequence[IngestConfig], rules: StreamRules) -> Iterator[CheckResult]:
    """With several streams, each subject begins with the stream's name."""
    with ThreadPoolExecutor(_CONCURRENT_STREAM_COUNT) as pool:
        results = pool.map(lambda item: list(check_stream(item, rules.get_settings(item.stream))), configs)
        for config, stream_results in zip(configs, results, strict=True):
            prefix = f"{config.stream}: " * (len(configs) > 1)
            yield from (CheckResult(prefix + subject, is_ok, text) for subject, is_ok, text in stream_results)


def check_stream(config: IngestConfig, settings: Settings) -> Iterator[CheckResult]:
    scores, labels = _EventSample(config.scores), _EventSample(config.labels)
    try:
        mappers = create_mappers(config, settings, RegistryCache())
        samples = {
            topic: _TopicSample(mapper, scores, labels)
            for topic, mapper in zip(config.topics, mappers, strict=True)
        }
        with closing(create_readers([config])[config.stream]) as reader:
            _read_samples(reader, samples, scores, labels)
    except (LogError, SpecError) as error:
        yield CheckResult("outside", False, str(error))
        return
    yield from (sample.check_records(topic) for topic, sample in samples.items())
    for name, events in (("scores", scores), ("labels", labels)):
        sample = samples[events.section.topic]
        if events.section.has_filter and sample.record_count and not events.times:
            text = (
                f"the filter under '{name}' selects no valid record among the first {sample.record_count:,}"
            )
            # Labels may be yet to come.
            yield CheckResult(
                "filter", events is labels, text if events is scores else f"not verified: {text}"
            )
    for text in describe_unmapped_columns(
        config.scores, settings, scores.feature_names if scores.times else None
    ):
        yield CheckResult("columns", False, text)
    if labels.labels:
        yield _check_labels(labels.labels, settings.positive)
    if scores.times and labels.times:
        duration, is_timed = parse_duration(settings.wait, "wait")
        yield _check_ids(scores, labels, duration if is_timed else _MAX_LABEL_DELAY)
        gap_days = (min(labels.times.values()) - scores.start_time) // _DAY
        if samples[config.labels.topic].is_truncated and gap_days > 0 and config.start == "earliest":
            text = f"labels were deleted, and the scores begin {gap_days} days before the oldest one left"
            outcome = "expire" if settings.assume_negative is None else "are skipped and counted"
            yield CheckResult("retention", True, f"{text}; at the first start, such scores {outcome}")


def _check_labels(counts: Counter[str], positive: str | None) -> CheckResult:
    text = ", ".join(f"{label[:60]!r} {count:,}" for label, count in counts.most_common(5))
    # With a single class in the sample, the positive class may just be rare.
    if positive is not None and get_class_key(positive) not in counts and len(counts) > 1:
        return CheckResult("labels", False, f"{text}; set 'positive' to one of these, not '{positive}'")
    return CheckResult("labels", True, text)


def _check_ids(scores: _EventSample, labels: _EventSample, max_delay: int) -> CheckResult:
    """No match is not yet a failure: late labels may belong to scores older than the scores topic."""
    if match_count := len(scores.times.keys() & labels.times.keys()):
        return CheckResult("ids", True, f"{match_count:,} sampled labels match a score")
    text = f"no id at {labels.describe_ids()} matches one at {scores.describe_ids()}"
    if _have_different_formats(scores.times, labels.times):
        return CheckResult("ids", False, f"{text}, and their formats differ; correct an 'id' path")
    covered_from = scores.start_time + max_delay
    if scores.is_complete and sum(t >= covered_from for t in labels.times.values()) >= _MIN_EVIDENCE_COUNT:
        return CheckResult("ids", False, f"{text}, though the scores cover the wait; correct an 'id' path")
    return CheckResult("ids", True, f"not verified: {text}, but the labels may belong to other scores")


def _have_different_formats(first_ids: Collection[str], second_ids: Collection[str]) -> bool:
    """Whether most ids on one side have a format, such as `t-#`, and no format occurs on both sides."""
    if min(len(first_ids), len(second_ids)) < _MIN_EVIDENCE_COUNT:
        return False
    for pattern in _VARIABLE_PARTS:
        first, second = (Counter(pattern.sub("#", id_) for id_ in ids) for ids in (first_ids, second_ids))
        if not first & second and any(max(side.values()) > 0.8 * side.total() for side in (first, second)):
            return True
    return False


def _read_samples(
    reader: TopicReader, samples: dict[str, _TopicSample], scores: _EventSample, labels: _EventSample
) -> None:
    """Reads from the beginning: `MIN_SAMPLE_SIZE` records of each topic, and more until two ids match."""
    positions: dict[Subscription, int] = {}  # of the partitions that have not been read to their end
    for topic, sample in samples.items():
        starts = _wait_for_offsets(reader, topic).starts
        sample.is_truncated = any(starts.values())
        positions |= {Subscription("", topic, partition): start for partition, start in starts.items()}
    has_filter = scores.section.has_filter or labels.section.has_filter
    deadline, sample_size = time.monotonic() + _TIMEOUT_SECONDS, MIN_SAMPLE_SIZE
    while active := {
        key: offset for key, offset in positions.items() if samples[key.topic].record_count < sample_size
    }:
        if time.monotonic() > deadline:
            if all(samples[key.topic].record_count for key in active):
                break
            raise LogError(f"the outside topics could not be read within {_TIMEOUT_SECONDS} seconds")
        for key, batch in reader.read_batches(active):
            for record in batch.records:
                samples[key.topic].add_record(record)
                positions[key] = record.offset + 1
            if batch.end_offset is not None:
                del positions[key]
            elif batch.log_start is not None:
                positions[key] = batch.log_start
        for topic in samples:
            if isinstance(error := reader.tracker.get_offsets(topic), LogError):
                raise error
        is_unmatched = scores.times.keys().isdisjoint(labels.times.keys())
        can_match = has_filter or (scores.times and labels.times)
        sample_size = MAX_SAMPLE_SIZE if is_unmatched and can_match else MIN_SAMPLE_SIZE
    scores.is_complete = all(key.topic != scores.section.topic for key in positions)


def _wait_for_offsets(reader: TopicReader, topic: str) -> TopicOffsets:
    """Ends within the timeouts of the tracker's requests."""
    while (offsets := reader.tracker.get_offsets(topic)) is None:
        reader.tracker.refresh_offsets()
        time.sleep(0.01)
    if isinstance(offsets, LogError):
        raise offsets
    return offsets
