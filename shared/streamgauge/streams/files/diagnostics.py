"""Signs that a readable file may not mean what it seems to: leaks, category codes, a wrong label column."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from streamgauge.arrays import Bools, Ints
from streamgauge.errors import InputError
from streamgauge.schema.cells import format_cell
from streamgauge.schema.classes import POSITIVE_KEYS, get_class_key
from streamgauge.schema.numbers import cast_numbers
from streamgauge.streams.files.table import LABEL_NAMES

_MAX_COLUMNS = 200
_MAX_REPORTED_COLUMNS = 3
_MIN_POSITIVES = 30
_MIN_MARKER_ROWS = 10
_MIN_LABEL_PERMUTATIONS = 10**8  # with fewer, a column can separate the classes by chance

_LABEL = re.compile(rf"(?i)(is[\W_]?)?({'|'.join(LABEL_NAMES)}|outcome|fraud|churn|anomaly|failure|spam)")
_CODE = re.compile(r"(?i:(.*[\W_])?(id|(post|zip)?code|type|category|mcc|zip|plz))|.*[a-z](I[dD]|Code|Type)")

Columns = Mapping[str, pa.Array]  # the first rows, as text


def collect_warnings(
    features: Columns, numeric_names: Collection[str], class_codes: Ints, class_counts: Sequence[int]
) -> tuple[str, ...]:
    """`class_codes` belongs to the rows of `features`, with -1 for no label; `class_counts` to the file."""
    features = dict(islice(features.items(), _MAX_COLUMNS))
    warnings = []
    if class_counts[1] < _MIN_POSITIVES:
        warnings.append(
            f"The positive class has only {class_counts[1]} of the rows, so metrics are imprecise."
        )
    leaks = _find_leaking_columns(features, class_codes == 1, (class_codes >= 0) & (class_codes != 1))
    warnings += [
        f"Probable leak: in the first rows, {evidence}. If the column is known only after the outcome, "
        "it inflates every learner's metrics: --drop it."
        for evidence in islice(leaks.values(), _MAX_REPORTED_COLUMNS)
    ]
    code_names = [
        f"'{name}'"
        for name, cells in features.items()
        if name in numeric_names and name not in leaks and _is_code_column(name, cells)
    ]
    if code_names:
        names = ", ".join(code_names[:_MAX_REPORTED_COLUMNS])
        warnings.append(f"Read as amounts: {names}. Name any that are codes with --categorical.")
    return tuple(warnings)


def check_guessed_label(label_name: str, features: Columns) -> None:
    """Refuse the default label if another column is the more likely one."""
    candidates = rank_label_candidates({name: features[name] for name in features if _LABEL.fullmatch(name)})
    if candidates and not _LABEL.fullmatch(label_name):
        raise InputError(
            f"the label could be the last column, '{label_name}', or '{candidates[0]}': name it with --label"
        )


def rank_label_candidates(columns: Columns) -> list[str]:
    """Columns of 2 to 5 values: first those named like a label, then boolean ones, then by value count."""
    ranks = {}
    for name, cells in islice(columns.items(), _MAX_COLUMNS):
        if 2 <= len(values := pc.unique(cells).drop_null()) <= min(5, len(cells) - 1):
            keys = {get_class_key(value) for value in values.to_pylist()}
            ranks[name] = not _LABEL.fullmatch(name), len(keys) > 2, keys.isdisjoint(POSITIVE_KEYS), len(keys)
    return sorted(ranks, key=ranks.__getitem__)[:_MAX_REPORTED_COLUMNS]


def _is_code_column(name: str, cells: pa.Array) -> bool:
    return (
        _CODE.fullmatch(name) is not None
        and pc.count_distinct(cells).as_py() > 3  # two codes and a missing value lose nothing as numbers
        and not pc.match_substring_regex(cells, r"[.,]0*[1-9]").true_count
    )


def _find_leaking_columns(features: Columns, is_positive: Bools, is_negative: Bools) -> dict[str, str]:
    """The evidence against each column that separates the classes, or most positives from all negatives."""
    positive_count, negative_count = int(is_positive.sum()), int(is_negative.sum())
    if math.comb(positive_count + negative_count, min(positive_count, negative_count, 30)) < (
        _MIN_LABEL_PERMUTATIONS
    ):
        return {}
    masks, leaks = (pa.array(is_positive), pa.array(is_negative)), {}
    for name, cells in features.items():
        positives, negatives = (cells.filter(mask).fill_null("") for mask in masks)
        if positive_count <= negative_count and (marker := _find_positive_marker(positives, negatives)):
            leaks[name] = f"most positives and nothing else have {marker} in '{name}'"
        elif _is_separated(positives, negatives):
            leaks[name] = f"'{name}' alone separates the positives from the negatives"
    return leaks


def _find_positive_marker(positives: pa.Array, negatives: pa.Array) -> str | None:
    counts = Counter(positives[:_MIN_POSITIVES].to_pylist())
    value, count = counts.most_common(1)[0]
    min_count = max(_MIN_MARKER_ROWS, counts.total() / 2)
    if count >= min_count and pc.index(negatives, value).as_py() < 0:
        return format_cell(value) if value else "no value"
    if counts.total() - counts[""] >= min_count and not pc.not_equal(negatives, "").true_count:
        return "a value"
    return None


def _is_separated(positives: pa.Array, negatives: pa.Array) -> bool:
    """Whether a threshold separates the classes, or they have disjoint sets of recurring values."""
    # The first rows of each class rule out nearly every column.
    return all(
        _has_threshold(*cells) or _has_disjoint_categories(*cells)
        for cells in ((positives[:100], negatives[:100]), (positives, negatives))
    )


def _has_threshold(*classes: pa.Array) -> bool:
    ranges = []
    for cells in classes:
        numbers = cast_numbers(cells, ".") or cast_numbers(cells, ",")
        if numbers is None or numbers.null_count > len(numbers) / 2:
            return False
        ranges.append(tuple(pc.min_max(numbers).as_py().values()))
    return bool(min(ranges)[1] < max(ranges)[0])


def _has_disjoint_categories(positives: pa.Array, negatives: pa.Array) -> bool:
    return not pc.is_in(positives, negatives).true_count and all(
        pc.count_distinct(cells).as_py() <= len(cells) / 2 for cells in (positives, negatives)
    )
