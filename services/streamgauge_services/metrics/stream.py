"""One stream in the metrics service: its evaluator, the validation of its records, and its counters."""

from collections import Counter

import numpy as np

from streamgauge.errors import InputError
from streamgauge.evaluation.model_changes import ModelChanges
from streamgauge.evaluation.records import OTHER_VERSION, End, Evaluated, PredictionRecord, Start
from streamgauge.evaluation.stream_evaluator import EvaluationOutput, StreamEvaluator
from streamgauge.schema.attributes import is_valid_attribute
from streamgauge.serialization import State


class MeasuredStream:
    def __init__(self, evaluator: StreamEvaluator) -> None:
        self.evaluator = evaluator
        self.scored_counts: Counter[str] = Counter()  # evaluated events, by model
        self.max_seq = -1
        self.has_ended = False

    def process(self, record: PredictionRecord) -> EvaluationOutput:
        if isinstance(record, Evaluated):
            if not _is_valid_block(record, self.evaluator.start):
                raise InputError(
                    "the block does not fit the classes and models of its stream's 'start' record"
                )
            if not all(is_valid_attribute(*item) for item in record.attributes.items()):
                raise InputError("the block has an invalid weight, amount or segment column")
            self.max_seq = max(self.max_seq, int(record.seq.max()))
            for model, scores in record.models.items():
                self.scored_counts[model] += int(np.count_nonzero(scores.predicted >= 0))
        elif isinstance(record, Start) and len(record.classes) < 2:
            raise InputError(f"a 'start' record needs at least 2 classes, but has {len(record.classes)}")
        elif isinstance(record, Start):
            counts = ModelChanges(self.evaluator.start, record).map_keys(self.scored_counts)
            self.scored_counts = Counter({model: counts[model] for model in record.models if model in counts})
        self.has_ended = isinstance(record, End)
        return self.evaluator.process(record)

    def snapshot(self) -> State:
        return {
            "measurement": self.evaluator.snapshot(),
            "events": dict(self.scored_counts),
            "seq": self.max_seq,
            "ended": self.has_ended,
        }

    @classmethod
    def from_state(cls, state: State) -> MeasuredStream:
        stream = cls(StreamEvaluator.from_state(state["measurement"]))
        stream.scored_counts, stream.max_seq = Counter(state["events"]), state["seq"]
        stream.has_ended = state["ended"]
        return stream


def _is_valid_block(block: Evaluated, start: Start | None) -> bool:
    """Kernels index by these codes, and any producer with access to the topic may have written the record."""
    assert start is not None
    class_count = len(start.classes)
    return bool(
        block.models.keys() == start.models.keys()
        and len(block.labels)
        and 0 <= block.labels.min() <= block.labels.max() < class_count
        and all(
            probabilities.shape[1] == class_count
            and OTHER_VERSION <= predicted.min() <= predicted.max() < class_count
            and np.isfinite(probabilities).all()
            for probabilities, predicted in block.models.values()
        )
    )
