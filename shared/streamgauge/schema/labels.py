"""Encodes a stream's labels as class codes, and decides whether an unknown label is a new class."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from streamgauge.arrays import Ints
from streamgauge.errors import SpecError, suggest_name
from streamgauge.limits import MAX_CLASSES
from streamgauge.schema import numbers
from streamgauge.schema.batch import NO_LABEL
from streamgauge.schema.classes import (
    MAX_STRAY_COUNT,
    format_class_name,
    get_class_key,
    is_missing_marker,
    is_misspelling,
    parse_booleans,
)
from streamgauge.schema.messages import MessageBlock
from streamgauge.serialization import State

UNSEEN = ""  # the name of a class that has had no label yet
MARKER, UNKNOWN = -2, -3  # beside the class codes and NO_LABEL
RECURRENCE_MESSAGES = 1_000
MAX_NAME_BYTES = 100_000  # of all class names as JSON, since one record lists them


class LabelOptions(NamedTuple):
    positive: str | None = None
    negative: str | None = None  # every other label is positive
    assume_negative: str | None = None
    missing: tuple[str, ...] = ()
    is_binary: bool = False  # a third class would disable a model that has one score column
    accept_all: bool = False  # as format 1 did, for the replay of its input


class LabelEncoder:
    """Code 1 is the positive class. A further class takes the next code."""

    def __init__(self, classes: Iterable[str] = ()) -> None:
        self.names = list(classes) or [UNSEEN, UNSEEN]
        self.options = LabelOptions()
        self.message_count = 0
        self.occurrences: dict[str, list[int]] = {}  # by key: the latest positions of an unknown label

    def configure(self, options: LabelOptions) -> None:
        """The options name the classes that are still unknown. They cannot change a known one."""
        self.options, negative = options, options.negative or options.assume_negative
        positive = options.positive or (options.negative and f"not {options.negative}")
        for code, name in ((1, positive), (0, negative)):
            if name and self.names[code] == UNSEEN and self.find_code(name, exact=True) < 0:
                self.names[code] = format_class_name(name)
        if negative and self.find_code(negative, exact=True) != 0:
            key = "negative" if options.negative else "assume_negative"
            raise SpecError(f"{key} must name the stream's negative class, which '{negative}' is not")

    def find_code(self, label: str, exact: bool = False) -> int:
        """A class code, NO_LABEL, MARKER or UNKNOWN."""
        key = get_class_key(label)
        if not key or key in map(get_class_key, self.options.missing):
            return NO_LABEL
        if label in self.names:
            return self.names.index(label)
        classes = [name for name in self.names if name != UNSEEN]
        booleans = parse_booleans([*classes, label])
        for name in classes:
            if get_class_key(name) == key or (booleans and booleans[name] == booleans[label]):
                return self.names.index(name)
        if exact or self.options.accept_all:
            return UNKNOWN
        if is_missing_marker(label, classes):
            return MARKER
        return 1 if self.options.negative else UNKNOWN

    def encode(self, messages: MessageBlock, row_count: int) -> tuple[Ints, str | None]:
        """Return the codes of the first `row_count` rows, or of those before a new class, and that class."""
        names, indices, new_class = messages.label_names, messages.label_indices[:row_count], None
        lookup = np.array([self.find_code(name) for name in names])
        codes: Ints = lookup[indices]
        if lookup.min() == UNKNOWN and not self._is_closed():
            for row in np.flatnonzero(codes == UNKNOWN).tolist():
                if self._admit_class(names[indices[row]], self.message_count + row):
                    codes, new_class = codes[:row], names[indices[row]]
                    break
        self.message_count += len(codes)
        return codes, new_class

    def _is_closed(self) -> bool:
        is_binary = self.options.is_binary and len(self.names) == 2
        return is_binary or len(self.names) == MAX_CLASSES

    def _admit_class(self, label: str, position: int) -> bool:
        """A label that may be a mistake must recur before it becomes a class."""
        is_number = all(map(numbers.is_number, [*self.names, label]))
        is_suspect = not is_number and (len(self.names) == 2 or is_misspelling(label, self.names))
        if is_suspect and not self.options.accept_all:
            earlier = self.occurrences.pop(key := get_class_key(label), [])
            recent = [other for other in earlier if position - other < RECURRENCE_MESSAGES]
            if len(recent) < MAX_STRAY_COUNT:
                self.occurrences[key] = [*recent, position]
                if len(self.occurrences) > MAX_CLASSES:
                    del self.occurrences[next(iter(self.occurrences))]
                return False
        return is_within_limits([*self.names, label])

    def snapshot(self) -> State:
        occurrences = [[key, list(positions)] for key, positions in self.occurrences.items()]
        return {"names": list(self.names), "messages": self.message_count, "occurrences": occurrences}

    def restore(self, state: State) -> None:
        self.names, self.message_count = list(state["names"]), state["messages"]
        self.occurrences = dict(state["occurrences"])


def is_within_limits(names: list[str]) -> bool:
    return len(names) <= MAX_CLASSES and len(json.dumps(names)) <= MAX_NAME_BYTES


def check_classes(settings: Any) -> None:
    """Raise SpecError for class settings that contradict each other."""
    classes, keys = settings.classes, set(map(get_class_key, settings.classes))
    if classes and (not 2 <= len(keys) == len(classes) <= MAX_CLASSES or "" in keys):
        raise SpecError(f"classes must list 2 to {MAX_CLASSES} labels, each once")
    if settings.negative and len(classes) > 2:
        raise SpecError(f"negative merges all other labels into one class, but classes lists {len(classes)}")
    labels = {
        "positive": settings.positive,
        "negative": settings.negative,
        "assume_negative": settings.assume_negative,
    }
    named = {key: get_class_key(label) for key, label in labels.items() if label is not None}
    for key, class_key in named.items():
        if keys and class_key not in keys:
            raise SpecError(
                f"{key} is '{labels[key]}', which is not in classes: {suggest_name(labels[key], classes)}"
            )
        if key != "positive" and class_key == named.get("positive"):
            raise SpecError(f"positive and {key} must name different classes")
    if len({named[key] for key in named.keys() - {"positive"}}) > 1:
        raise SpecError("negative and assume_negative must name the same class")
    if overlap := {*keys, *named.values()} & set(map(get_class_key, settings.missing_label)):
        raise SpecError(f"missing_label lists '{min(overlap)}', which is a class")
