"""Infers a live stream's positive and negative class, holding its messages until the labels decide it."""

from collections import Counter

import numpy as np

from streamgauge.limits import MAX_CLASSES
from streamgauge.schema.cells import format_cell
from streamgauge.schema.classes import (
    MAX_STRAY_COUNT,
    NEGATIVE_WORDS,
    POSITIVE_WORDS,
    find_conventional_positive,
    get_class_key,
    is_code,
    order_classes,
    parse_booleans,
)
from streamgauge.schema.labels import UNKNOWN, UNSEEN, LabelEncoder, is_within_limits
from streamgauge.schema.messages import MAX_HELD_MESSAGES, MessageBlock, Notice, Rejection, StageOutput

MIN_LABELS = 100
_ADVICE = "set `positive` to the class of interest"


class ClassDiscovery:
    """A hold begins at a label that could be a class that is still unnamed, and ends when that is decided."""

    _held_count: int
    _held_event_count: int

    def __init__(self, encoder: LabelEncoder) -> None:
        self.encoder = encoder
        self.event_count = 0  # that have been passed on
        self.is_alerting = False
        self._reset_hold()

    def take_held(self) -> list[MessageBlock]:
        held = self.held
        self._reset_hold()
        return held

    def process(self, messages: MessageBlock) -> StageOutput:
        if self.is_alerting and any(self.encoder.names) and not self.held:  # configured meanwhile
            yield from self._release_held()
        while UNSEEN in self.encoder.names:
            is_unknown = np.array([self.encoder.find_code(name) == UNKNOWN for name in messages.label_names])
            rows = np.flatnonzero(is_unknown[messages.label_indices])
            if not self.held:
                if not len(rows):
                    break
                if first_row := int(rows[0]):
                    yield self._pass_on(messages[:first_row])
                    messages, rows = messages[first_row:], rows - first_row
            end, is_decided = min(len(messages), MAX_HELD_MESSAGES - self._held_count), False
            event_counts = self._held_event_count + np.cumsum(messages.is_event[:end])
            for row in rows[rows < end].tolist():
                self._count_label(messages.label_names[messages.label_indices[row]])
                if is_decided := self._name_classes(self.event_count + int(event_counts[row])):
                    end = row + 1
                    break
                if not self.is_alerting and self._is_ambiguous():
                    self.is_alerting = True
                    yield self._create_notice()
            if end:
                self.held.append(messages[:end])
                self._held_count, self._held_event_count = self._held_count + end, int(event_counts[end - 1])
            if is_decided:
                yield from self._release_held()
            elif self._held_count == MAX_HELD_MESSAGES and not self._is_ambiguous():
                yield from self.flush()
            elif end < len(messages):
                reason = f"{MAX_HELD_MESSAGES:,} messages are held until the positive class is known"
                yield Rejection(messages[end:], "hold_limit", f"{reason}: {_ADVICE}")
                return
            if end == len(messages):
                return
            messages = messages[end:]
        yield self._pass_on(messages)

    def flush(self) -> StageOutput:
        """Decide on the labels so far, since no more will be seen."""
        if self.held:
            self._name_classes(0, force=True)
            yield from self._release_held()

    def _reset_hold(self) -> None:
        self.held: list[MessageBlock] = []
        self._held_count = self._held_event_count = 0
        self._counts: Counter[str] = Counter()  # by first spelling
        self._spellings: dict[str, str] = {}  # by key
        self._plausible: list[str] = []  # the labels that are not taken for mistakes

    def _count_label(self, label: str) -> None:
        key = get_class_key(label)
        if key in self._spellings or len(self._spellings) < MAX_CLASSES:
            name = self._spellings.setdefault(key, label)
            self._counts[name] += 1
            if name not in self._plausible and (
                self._counts[name] > MAX_STRAY_COUNT
                or key in POSITIVE_WORDS | NEGATIVE_WORDS
                or is_code(name)
                or self.encoder.options.accept_all
            ):
                self._plausible.append(name)

    def _name_classes(self, event_count: int, force: bool = False) -> bool:
        """Name the classes that the labels so far allow, and return whether the hold can end."""
        names, counts, options = self.encoder.names, self._counts, self.encoder.options
        negative, positive = names[0] or None, names[1] or None
        candidates = [name for name in self._plausible if name not in names]
        if force and len(candidates) < names.count(UNSEEN):
            candidates = [name for name in counts if name not in names]
        words = (name for name in candidates if get_class_key(name) in POSITIVE_WORDS)
        positive = positive or find_conventional_positive(candidates) or next(words, None)
        if not (positive or negative or force or (candidates and self._shows_majority(event_count))):
            return False
        classes = {name: counts[name] for name in (negative, positive, *candidates) if name}
        if len(classes) == 1:
            (name,) = classes
            names[int(name == positive or (not negative and parse_booleans([name]).get(name, False)))] = name
            return counts.keys() <= {name}  # else another label has yet to recur
        ordered = list(order_classes(classes, positive, negative))
        if len(set((booleans := parse_booleans(ordered)).values())) == 2 and not negative:
            ordered = [next(name for name in ordered if booleans[name] != booleans[ordered[1]]), ordered[1]]
        if options.is_binary or not is_within_limits(ordered):
            others = [name for name in ordered if name != ordered[1]]
            ordered = [negative or max(others, key=classes.__getitem__), ordered[1]]
        names[:] = ordered
        return True

    def _shows_majority(self, event_count: int) -> bool:
        """One class's labels may come sooner, so its lead must exceed the events that have no label yet."""
        if (label_count := self._counts.total()) < MIN_LABELS:
            return False
        (top, top_count), (_, second_count), *_ = [*self._counts.most_common(2), (UNSEEN, 0)]
        is_certain = top_count > second_count + max(0, event_count - label_count)
        is_conventional = get_class_key(top) in NEGATIVE_WORDS or bool(parse_booleans([top]))
        return is_certain or is_conventional or len(self._plausible) > 2 or self.encoder.options.accept_all

    def _is_ambiguous(self) -> bool:
        return not any(self.encoder.names) and self._counts.total() >= MIN_LABELS

    def _create_notice(self) -> Notice:
        counts = dict(self._counts.most_common(3))
        listing = ", ".join(f"{count:,} of {format_cell(name)}" for name, count in counts.items())
        message = f"the stream is held, since its labels so far ({listing}) do not show which class is rarer"
        return Notice("positive-class", f"{message}: {_ADVICE}", {"counts": counts})

    def _release_held(self) -> StageOutput:
        if self.is_alerting:
            self.is_alerting, (negative, positive, *_) = False, self.encoder.names
            outcome = f"{format_cell(positive or negative)} is {'positive' if positive else 'negative'}"
            yield Notice("positive-class", f"the stream is no longer held: {outcome}", {}, "recovered")
        yield from map(self._pass_on, self.take_held())

    def _pass_on(self, messages: MessageBlock) -> MessageBlock:
        self.event_count += int(np.count_nonzero(messages.is_event))
        return messages
