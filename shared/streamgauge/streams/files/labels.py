"""The label column of a file: which classes it holds, and whether they are classes at all."""

from collections import Counter

import numpy as np
import pyarrow as pa

from streamgauge.arrays import Ints
from streamgauge.errors import InputError
from streamgauge.limits import MAX_CLASSES, MAX_TEXT
from streamgauge.schema import numbers
from streamgauge.schema.cells import Column, Kind, format_cell
from streamgauge.schema.classes import (
    MAX_STRAY_COUNT,
    NEGATIVE_WORDS,
    POSITIVE_WORDS,
    find_conventional_positive,
    format_class_name,
    get_class_key,
    is_code,
    is_missing_marker,
    order_classes,
    parse_booleans,
)
from streamgauge.schema.text import DictionaryColumn, encode_dictionary, unquote_cell
from streamgauge.schema.timestamps import looks_like_time
from streamgauge.streams.source import SourceOptions

_MIN_ROWS_FOR_STRAYS = 20


class LabelReader:
    """Counts the labels of a whole file, and then reads them as its classes."""

    def __init__(self, column: Column, advice: str) -> None:
        self.strays: set[str] = set()  # the keys of labels that are probably mistakes
        self.counts: tuple[int, ...] = ()  # by class code
        self._column, self._advice = column, advice
        self._spellings: dict[str, Counter[str]] = {}  # by class key
        self._codes: dict[str, int] = {}  # by class key
        self._dictionary = pa.array([], pa.string())

    def scan_cells(self, cells: pa.Array) -> None:
        column = encode_dictionary(cells, self._column.kind)
        for index, (name, count) in enumerate(zip(self._get_names(column), column.count_rows(), strict=True)):
            if name and count:
                if len(name) > MAX_TEXT:
                    problem = f"is longer than the limit of {MAX_TEXT:,} characters"
                    raise column.create_error(column.values[index].as_py(), problem)
                self._spellings.setdefault(get_class_key(name), Counter())[name] += count
                if len(self._spellings) > MAX_CLASSES:
                    raise self._create_error(
                        f"more than {MAX_CLASSES} different values, the limit for classes"
                    )

    def resolve_classes(self, options: SourceOptions) -> tuple[str, ...]:
        """The classes in code order, each under its most common spelling."""
        missing_keys = set(map(get_class_key, options.missing_label))
        counts = {
            names.most_common(1)[0][0]: names.total()
            for key, names in self._spellings.items()
            if key not in missing_keys
        }
        counts = self._drop_missing(counts, options)
        groups = self._group_labels(counts, options)
        counts = {name: sum(counts.get(label, 0) for label in labels) for name, labels in groups.items()}
        if len(counts) < 2:
            content = f"only one value, {format_cell(next(iter(counts)))}" if counts else "no values"
            raise InputError(f"the label column '{self._column.name}' has {content}: {self._advice}")
        if self._column.kind is not Kind.CATEGORY and not options.classes:
            self._check_discrete(counts)
        if not options.classes:
            self.strays = self._find_strays(counts)
        classes = self._order_classes(counts, groups, options)
        self._codes = {
            get_class_key(label): code for code, name in enumerate(classes) for label in groups[name]
        }
        # An empty label is missing everywhere, and unlike a null one it is valid in a label message.
        self._codes |= dict.fromkeys(missing_keys, len(classes))
        self._dictionary = pa.array([*classes, *[""] * bool(missing_keys)], pa.string())
        self.counts = tuple(counts[name] for name in classes)
        return classes

    def read(self, cells: pa.Array) -> pa.Array:
        column = encode_dictionary(cells, self._column.kind)
        codes = pa.array(
            [self._codes.get(get_class_key(name)) for name in self._get_names(column)], pa.int32()
        )
        return pa.DictionaryArray.from_arrays(column.expand_rows(codes), self._dictionary, safe=False)

    def read_codes(self, cells: pa.Array) -> Ints:
        """The class code of each cell, or -1 for no label."""
        codes = self.read(cells).indices.fill_null(-1).to_numpy()
        return np.where(codes < len(self.counts), codes, -1)

    def reject_strays(self, cells: pa.Array) -> None:
        column = encode_dictionary(cells, self._column.kind)
        for text, name in zip(column.values.to_pylist(), self._get_names(column), strict=True):
            if get_class_key(name) in self.strays:
                advice = "correct it, ignore it with --missing-label, or list every class with --class"
                raise column.create_error(text, f"is not a label like the others: {advice}")

    def _drop_missing(self, counts: dict[str, int], options: SourceOptions) -> dict[str, int]:
        """Beside 0 and 1, `None` is no label. A word such as `pending` could be a class, so it is refused."""
        if options.classes:
            declared = set(map(get_class_key, options.classes))
            self.strays = set(map(get_class_key, counts)) - declared
            return {name: count for name, count in counts.items() if get_class_key(name) in declared}
        known = {name: count for name, count in counts.items() if not numbers.is_missing(name)}
        if self._column.kind is not Kind.CATEGORY and len(known) > 1 and all(map(is_code, known)):
            counts = known
        for name in counts:
            others = [other for other in counts if other != name and not is_missing_marker(other, ())]
            if options.assume_negative and len(others) == 1:
                others.append(options.assume_negative)
            classes = others[:2] if options.negative else list({get_class_key(o): o for o in others}.values())
            if len(classes) == 2 and is_missing_marker(name, classes):
                raise InputError(
                    f"in the label column '{self._column.name}', {format_cell(name)} may mean that "
                    "the label is not known yet: if so, name it with --missing-label; "
                    "if not, list every class with --class"
                )
        return counts

    def _group_labels(self, counts: dict[str, int], options: SourceOptions) -> dict[str, list[str]]:
        """The labels of each class, by its name."""
        labels = sorted(counts, key=counts.__getitem__, reverse=True)
        negative = options.negative or (options.assume_negative if len(labels) == 1 else None)
        for name in (*options.classes, *filter(None, [options.assume_negative and negative])):
            if get_class_key(name) not in map(get_class_key, labels):
                labels.append(format_class_name(name))
        if options.negative:
            negatives = [name for name in labels if get_class_key(name) == get_class_key(options.negative)]
            if not negatives:
                raise InputError(
                    f"the negative class '{options.negative}' is not among the labels {labels[:10]}"
                )
            others = [name for name in labels if name not in negatives]
            name = options.positive or (others[0] if len(others) == 1 else f"not {negatives[0]}")
            return {negatives[0]: negatives} | ({name: others} if others else {})
        if not options.classes and (booleans := parse_booleans(labels)):
            groups = ([name for name in labels if booleans[name] == value] for value in (False, True))
            return {group[0]: group for group in groups if group}
        return {name: [name] for name in labels}

    def _check_discrete(self, counts: dict[str, int]) -> None:
        row_count = sum(counts.values())
        has_fractions = any("." in name for name in counts) and all(map(numbers.is_number, counts))
        is_scattered = len(counts) > max(row_count / 2, 2 if has_fractions else 20)
        if is_scattered or (has_fractions and len(counts) > 20) or all(map(looks_like_time, counts)):
            raise self._create_error(f"{len(counts)} different values in {row_count:,} rows")

    def _find_strays(self, counts: dict[str, int]) -> set[str]:
        """A rare word among codes, or beside two classes, would be a class and often the positive one."""
        words = {name: count for name, count in counts.items() if not is_code(name)}
        if len(counts) - len(words) > 1:
            is_rare = sum(words.values()) <= min(MAX_STRAY_COUNT, sum(counts.values()) / 10)
            keys = set(map(get_class_key, words))
            return keys if is_rare else keys & {get_class_key(self._column.name)}
        rare = {get_class_key(name) for name, count in counts.items() if count <= MAX_STRAY_COUNT}
        is_binary = len(counts) - len(rare) == 2 and sum(counts.values()) > _MIN_ROWS_FOR_STRAYS
        return rare if is_binary and self._column.kind is not Kind.CATEGORY else set()

    def _order_classes(
        self, counts: dict[str, int], groups: dict[str, list[str]], options: SourceOptions
    ) -> tuple[str, ...]:
        by_key = {get_class_key(label): name for name, labels in groups.items() for label in labels}
        positive, negative = (
            label and by_key.get(get_class_key(label), label)
            for label in (options.positive, options.negative or options.assume_negative)
        )
        if options.classes and not (positive or negative or find_conventional_positive(counts)):
            positive = options.classes[1]
        classes = order_classes(counts, positive, negative)
        if len(classes) == 2 and not (
            positive or negative or self.strays or find_conventional_positive(counts)
        ):
            common, rare = classes
            is_reversed = get_class_key(common) in POSITIVE_WORDS or get_class_key(rare) in NEGATIVE_WORDS
            if options.requires_positive and (counts[common] == counts[rare] or is_reversed):
                raise InputError(
                    f"the positive class is unclear, since {format_cell(rare)} has {counts[rare]:,} rows and "
                    f"{format_cell(common)} has {counts[common]:,}: name it with --positive"
                )
        return classes

    def _get_names(self, column: DictionaryColumn) -> list[str]:
        texts = column.values.to_pylist()
        return [format_class_name(unquote_cell(text or "", self._column.kind)) for text in texts]

    def _create_error(self, evidence: str) -> InputError:
        names = [next(iter(spellings)) for spellings in self._spellings.values()]
        if all(numbers.is_number(name) or numbers.is_missing(name) for name in names):
            content = "is continuous"
        else:
            content = "holds dates" if all(map(looks_like_time, names)) else "holds ids or free text"
        return InputError(
            f"the label column '{self._column.name}' {content} ({evidence}), but a classifier needs classes: "
            + self._advice
        )
