"""Turns one stream's blocks of events into prediction records, for `evaluate` and the classifier.

The stages are the watermark, the schema encoder, and the label join, which runs the models.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import pyarrow as pa

from streamgauge.arrays import Ints
from streamgauge.errors import InputError
from streamgauge.evaluation.records import DataAlert, End, PredictionRecord, Start
from streamgauge.evaluation.scoring.backlog import BacklogItem, decode_item, encode_item
from streamgauge.evaluation.scoring.chunking import split_predictions
from streamgauge.evaluation.scoring.label_join.joiner import JoinResult, LabelJoiner, RunModels
from streamgauge.evaluation.scoring.model_set import ModelSet
from streamgauge.evaluation.scoring.models import get_score_columns
from streamgauge.evaluation.scoring.version_split import split_versions
from streamgauge.evaluation.scoring.watermark import Watermark
from streamgauge.evaluation.settings import Settings
from streamgauge.limits import MAX_BLOCK_PREDICTIONS, MAX_BLOCK_VALUES
from streamgauge.profiling.profiler import Profiler
from streamgauge.schema.attributes import find_stale_attributes
from streamgauge.schema.batch import EncodedBatch
from streamgauge.schema.blocks import Feature, format_time
from streamgauge.schema.classes import format_class_name, order_classes
from streamgauge.schema.encoder import RequiredColumns, SchemaEncoder
from streamgauge.schema.labels import LabelOptions
from streamgauge.schema.messages import MessageBlock, Notice, Rejection, get_validity
from streamgauge.serialization import State
from streamgauge.streams.source import Drift, StreamInfo


class Scorer:
    def __init__(self, stream: str, settings: Settings, info: StreamInfo | None = None) -> None:
        self.stream = stream
        self.drifts = info.drifts if info else None
        self.drift_period = info.drift_period if info else None
        self.watermark = Watermark()
        self.schema = SchemaEncoder(info.features, info.classes) if info else _create_encoder(settings)
        self.joiner = LabelJoiner(settings)
        self.models = ModelSet()
        self.profiler: Profiler | None = None
        self.rejections: list[Rejection] = []  # of the latest call
        self.rejection_counts: Counter[str] = Counter()  # rows, by cause
        self._class_columns: frozenset[str] = frozenset()
        self._backlog: list[BacklogItem] = []
        self._is_finishing = False
        self.apply_settings(settings)

    @property
    def has_deferred_work(self) -> bool:
        """Whether so many waits ended at once that the remaining output comes from `process_deferred`."""
        return bool(self._backlog) or self._is_finishing

    @property
    def held_count(self) -> int:
        return sum(map(len, (*self.watermark.held, *self.schema.held)))

    def process(self, block: pa.RecordBatch, offsets: Ints | None = None) -> list[PredictionRecord]:
        """If it raises InputError, nothing has changed. `offsets` come back with any rejected rows."""
        messages = MessageBlock(block, offsets)
        self._check_block(messages)
        return self._run_stages(messages)

    def finish(self) -> list[PredictionRecord]:
        records = self._run_stages(is_final=True) + list(self._handle_outputs(self.schema.flush()))
        self._is_finishing = True
        return records + self._finish_join()

    def process_deferred(self) -> list[PredictionRecord]:
        """Return the next chunk of records, while `has_deferred_work`."""
        backlog, self._backlog, self.rejections = self._backlog, [], []
        self.joiner.start_chunk()
        return list(self._handle_outputs(backlog)) + self._finish_join()

    def _finish_join(self) -> list[PredictionRecord]:
        records: list[PredictionRecord] = []
        if self._backlog or not self._is_finishing:
            return records
        empty = EncodedBatch.create_empty(tuple(self.schema.labels.names), self.schema.features.features)
        if self.profiler is None:
            records += self._start_models(empty.classes, empty.features)
        empty = EncodedBatch.create_empty(self.models.classes, self.models.features)
        records += self._run_join(self.joiner.finish, empty)
        if self.joiner.entry_count:
            return records
        self._is_finishing = False
        return [*records, End(events=self.joiner.event_count, skipped=self.count_skipped())]

    def count_skipped(self) -> dict[str, int]:
        """The input that has not been evaluated, by a key of SKIP_REASONS."""
        counters = self.joiner.counters
        counts = Counter(
            pending=counters.pending,
            expired=counters.expired,
            evicted=counters.evicted,
            duplicate=counters.duplicate_events,
            unmatched_label=counters.unmatched_labels,
            duplicate_label=counters.duplicate_labels,
            missing_label=self.schema.missing_label_count,
        )
        return dict(sorted((counts + self.rejection_counts).items()))

    def reconfigure(self, settings: Settings) -> list[PredictionRecord]:
        """Models that stay keep their state, and new ones start cold. What the schema has learnt stands."""
        previous = self.settings
        self.apply_settings(settings)
        self.joiner.drop_attributes(
            find_stale_attributes(previous.attribute_columns, settings.attribute_columns)
        )
        has_changed = (previous.models, previous.attribute_columns) != (
            settings.models,
            settings.attribute_columns,
        )
        records = (self.describe_stream() if has_changed else []) + self._run_stages()
        if settings.weight and not previous.weight and (pending_count := self.joiner.counters.pending):
            message = f"{pending_count:,} pending events arrived before `weight` was set, and have weight 1"
            records += self._handle_outputs([Notice("weight-change", message, {"count": pending_count})])
        positive, labels = settings.positive, self.schema.labels
        if positive and positive != previous.positive and labels.find_code(positive, exact=True) != 1:
            message = (
                f"`positive` cannot change from '{labels.names[1]}' to '{positive}': use a new stream name"
            )
            records += self._handle_outputs([Notice("positive-class", message, {})])
        return records

    def describe_stream(self) -> list[PredictionRecord]:
        return self._start_models(self.models.classes, self.models.features) if self.profiler else []

    def apply_settings(self, settings: Settings, as_format_1: bool = False) -> None:
        """`as_format_1` accepts what that release did, for the replay of input that it had processed."""
        score_columns = get_score_columns(settings.models)
        options = LabelOptions(
            positive=settings.positive,
            negative=settings.negative,
            assume_negative=settings.assume_negative,
            missing=settings.missing_label,
            is_binary=bool(score_columns) and not as_format_1,
            accept_all=as_format_1,
        )
        attributes = tuple(settings.attribute_columns.items())
        self.schema.configure(RequiredColumns(score_columns, settings.excluded_columns, attributes), options)
        self.joiner.configure(settings)
        self.settings, self.joiner.compares_content = settings, not as_format_1

    def _check_block(self, messages: MessageBlock) -> None:
        if len(messages) * max(len(messages.features), len(self.models.features)) > MAX_BLOCK_VALUES:
            raise InputError(f"a block may hold {MAX_BLOCK_VALUES:,} values at most, missing ones included")
        if len(messages) * len(self.settings.models) > MAX_BLOCK_PREDICTIONS:
            raise InputError(
                f"a block's rows times the stream's models may be {MAX_BLOCK_PREDICTIONS:,} at most"
            )
        if self.joiner.wait.is_timed and (messages.times is None or messages.times.null_count):
            has_time = messages.times is not None and get_validity(messages.times)
            if (messages.is_event > has_time).any():
                raise InputError("the wait for labels is a duration, so every event needs a time")

    def _run_stages(self, *blocks: MessageBlock, is_final: bool = False) -> list[PredictionRecord]:
        self.rejections, wait = [], self.joiner.wait
        outputs: Iterable[MessageBlock | Notice | Rejection]
        if wait.is_timed and not self.schema.labels.options.accept_all:
            outputs = self.watermark.process(wait.length, *blocks, is_final=is_final)
        else:  # the wait may have been a duration until now
            outputs, self.watermark.held = [*self.watermark.held, *blocks], []
        records = list(self._handle_outputs(self.schema.encode()))
        for output in outputs:
            records += self._handle_outputs(
                self.schema.encode(output) if isinstance(output, MessageBlock) else [output]
            )
        return records

    def _handle_outputs(
        self, outputs: Iterable[EncodedBatch | Notice | Rejection]
    ) -> Iterator[PredictionRecord]:
        for output in outputs:
            if self._backlog and not isinstance(output, Rejection):
                self._backlog.append(output)
            elif isinstance(output, EncodedBatch):
                yield from self._score_batch(output)
            elif isinstance(output, Rejection):
                self.rejections.append(output)
                self.rejection_counts[output.cause] += len(output.messages)
            else:
                if self.profiler is None:  # the metrics service must know the stream
                    yield self._create_start(tuple(self.schema.labels.names), ())
                time = format_time(self.joiner.clock)
                yield DataAlert(seq=self.joiner.event_count, time=time, **output._asdict())

    def _score_batch(self, batch: EncodedBatch) -> Iterator[PredictionRecord]:
        has_new_columns = not batch.class_columns <= self._class_columns
        self._class_columns |= batch.class_columns
        if (
            has_new_columns
            or batch.classes != self.models.classes
            or len(batch.features) > len(self.models.features)
        ):
            yield from self._start_models(batch.classes, batch.features)
        yield from self._run_join(self.joiner.process, batch)

    def _run_join(
        self, join: Callable[[EncodedBatch, RunModels], JoinResult], batch: EncodedBatch
    ) -> Iterator[PredictionRecord]:
        assert self.profiler is not None
        first_seq = self.joiner.event_count
        scored, evaluated, X, alerts, remainder = join(batch, self.models.run)
        if remainder is not None:
            self._backlog.append(remainder)
        if scored is not None:
            scored = replace(scored, models=self.models.rename_scores(scored.models))
            yield from (chunk for _, chunk in split_predictions(scored, 0))
        if evaluated is not None:
            for rows, chunk in split_predictions(evaluated, X.shape[1]):
                if (profile := self.profiler.update(X[rows], chunk.labels, chunk.seq)) is not None:
                    yield profile
                yield from split_versions(chunk, self.models, self._create_current_start)
        yield from alerts
        if failures := self.models.disable_failed_models(first_seq):
            yield from [*self.describe_stream(), *failures]

    def _start_models(
        self, classes: tuple[str, ...], features: tuple[Feature, ...]
    ) -> list[PredictionRecord]:
        if self.profiler is None or features != self.models.features:
            self.profiler = Profiler(features)
        specs, seed, seq = self.settings.models, self.settings.seed, self.joiner.event_count
        refusals = self.models.set_models(specs, seed, classes, features, seq)
        self.joiner.retain_models(self.models.keys)
        return [self._create_start(classes, features), *refusals]

    def _create_current_start(self) -> Start:
        return self._create_start(self.models.classes, self.models.features)

    def _create_start(self, classes: tuple[str, ...], features: tuple[Feature, ...]) -> Start:
        externals = self.models.external_models.items()
        return Start(
            stream=self.stream,
            features=features,
            classes=classes,
            models=self.models.start_seqs,
            drifts=self.drifts,
            drift_period=self.drift_period,
            by=next(iter(self.settings.by), None),
            other_by=self.settings.by[1:],
            weight=self.settings.weight,
            amount=self.settings.amount,
            class_only_models=tuple(
                name for name, model in externals if model.config.column in self._class_columns
            ),
            definitions=self.models.definitions,
        )

    def snapshot(self) -> State:
        return {
            "stream": self.stream,
            "settings": self.settings.to_state(),
            "drifts": self.drifts,
            "drift_period": self.drift_period,
            "watermark": self.watermark.snapshot(),
            "schema": self.schema.snapshot(),
            "pending": self.joiner.snapshot(),
            "backlog": list(map(encode_item, self._backlog)),
            "finishing": self._is_finishing,
            "panel": self.models.snapshot(),
            "profiler": self.profiler and self.profiler.snapshot(),
            "rejected": dict(self.rejection_counts),
            "class_columns": sorted(self._class_columns),
        }

    @classmethod
    def from_state(cls, state: State) -> Scorer:
        """It runs under the settings in the snapshot until it is reconfigured."""
        settings = Settings.from_state(state["settings"])
        classes = tuple(state["schema"]["classes"]["names"])
        scorer = cls(state["stream"], settings, StreamInfo(name="", features=(), classes=classes))
        scorer.drifts = None if state["drifts"] is None else tuple(map(Drift._make, state["drifts"]))
        scorer.drift_period = state["drift_period"]
        scorer.watermark.restore(state["watermark"])
        scorer.schema.restore(state["schema"])
        scorer.joiner.restore(state["pending"])
        scorer._backlog, scorer._is_finishing = list(map(decode_item, state["backlog"])), state["finishing"]
        scorer.models.restore(state["panel"], settings.seed, scorer.schema.features.features)
        scorer.rejection_counts, scorer._class_columns = (
            Counter(state["rejected"]),
            frozenset(state["class_columns"]),
        )
        if state["profiler"] is not None:
            scorer.profiler = Profiler(scorer.models.features)
            scorer.profiler.restore(state["profiler"])
        return scorer


def _create_encoder(settings: Settings) -> SchemaEncoder:
    features = tuple(Feature(name, kind == "categorical") for name, kind in settings.features.items())
    # Of declared classes with no conventional positive, the second is positive.
    counts = {format_class_name(name): int(index != 1) for index, name in enumerate(settings.classes)}
    negative = settings.negative or settings.assume_negative
    return SchemaEncoder(
        features or None, order_classes(counts, settings.positive, negative) if counts else ()
    )
