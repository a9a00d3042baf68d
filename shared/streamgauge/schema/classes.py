"""Which labels are the same class, which are not classes at all, and which class is positive."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from functools import lru_cache

from streamgauge.errors import InputError, suggest_name
from streamgauge.schema import numbers

POSITIVE_KEYS = ("1", "true", "yes")
NEGATIVE_KEYS = ("0", "-1", "false", "no")
MAX_STRAY_COUNT = 2  # a word that labels no more rows than this is not taken for a class

# Beside other labels, `t` or `y` is only a name: these count when every label is listed here.
_BOOLEANS = dict.fromkeys((*POSITIVE_KEYS, "t", "y", "positive", "pos", "wahr", "ja", "vrai", "oui"), True)
_BOOLEANS |= dict.fromkeys(
    (*NEGATIVE_KEYS, "f", "n", "negative", "neg", "falsch", "nein", "faux", "non"), False
)
POSITIVE_WORDS = {"fraud", "fraudulent", "chargeback", "abuse", "attack", "malicious", "spam", "anomaly"}
NEGATIVE_WORDS = {"ok", "normal", "benign", "legit", "legitimate", "genuine", "ham", "clean"}
_MARKERS = {"pending", "unknown", "unlabelled", "unlabeled", "tbd", "undecided", "unresolved", "in review"}
_MARKERS |= {"under review", "missing", "?", "n/a", "null", "nan"}
_NUMBER = re.compile(r"[-+]?[0-9]+(?:\.[0-9]*(?:[eE][-+]?[0-9]+)?|[eE][-+][0-9]+|,0+)?")
_INTEGER = re.compile(r"([+-]?[0-9]{1,18})(?:\.0*)?")


@lru_cache(maxsize=1024, typed=True)
def format_class_name(value: str | float | bool) -> str:
    """The display name of a label: `1`, `1.0`, `1e+00` and `" +1"` are all `1`."""
    text = str(value).lower() if isinstance(value, bool) else " ".join(str(value).split())
    if not _INTEGER.fullmatch(text) and _NUMBER.fullmatch(text):
        number = float(text.replace(",", "."))
        text = str(number) if abs(number) < 1e15 else text
    integer = _INTEGER.fullmatch(text)
    return str(int(integer[1])) if integer else text


@lru_cache(maxsize=1024, typed=True)
def get_class_key(value: str | float | bool) -> str:
    """Labels with equal keys are one class. Letter case, character width and a final period are ignored."""
    key = format_class_name(unicodedata.normalize("NFKC", format_class_name(value))).casefold()
    return key.removesuffix(".") or key


def parse_booleans(labels: Iterable[str]) -> dict[str, bool]:
    """The truth value of each label if all are spellings of true and false, and otherwise nothing."""
    keys = {label: get_class_key(label) for label in labels}
    if {"0", "-1"} <= set(keys.values()) or not all(key in _BOOLEANS for key in keys.values()):
        return {}
    return {label: _BOOLEANS[key] for label, key in keys.items()}


def is_code(label: str) -> bool:
    return numbers.is_number(label) or get_class_key(label) in _BOOLEANS


def is_missing_marker(label: str, classes: Collection[str]) -> bool:
    """Whether `label`, beside at most two `classes`, probably means that the label is not known yet."""
    key, class_keys = get_class_key(label), set(map(get_class_key, classes))
    if len(classes) == 2 and all(map(is_code, classes)) and numbers.is_missing(label):
        return True
    return (key in _MARKERS and len(classes) <= 2) or (key == "-1" and class_keys == {"0", "1"})


def is_misspelling(label: str, classes: Iterable[str]) -> bool:
    """`fruad` beside `fraud` is one; `class-3` beside `class-1` is not."""
    matches = get_close_matches(get_class_key(label), list(map(get_class_key, classes)), 1, 0.75)
    return bool(matches) and not any(character.isdigit() for character in label)


def find_conventional_positive(labels: Collection[str]) -> str | None:
    """`1`, `true` or `yes`; or another spelling of true, where the other labels spell false."""
    by_key, booleans = {get_class_key(label): label for label in labels}, parse_booleans(labels)
    true_label = max(booleans, key=booleans.__getitem__) if len(set(booleans.values())) == 2 else None
    return next((by_key[key] for key in POSITIVE_KEYS if key in by_key), true_label)


def order_classes(
    counts: Mapping[str, int], positive: str | None = None, negative: str | None = None
) -> tuple[str, ...]:
    """Two or more class names in code order: the positive one at 1, the others sorted.

    The positive class is `positive`, else the conventional one, else the rarest. `negative` comes first.
    """
    by_key = {get_class_key(name): name for name in counts}
    negative_key = None if negative is None else get_class_key(negative)
    if positive is None:
        # Of equally rare classes the last by name wins, as 1 would over 0.
        candidates = [by_key[key] for key in sorted(by_key.keys() - {negative_key}, reverse=True)]
        positive = find_conventional_positive(candidates) or min(candidates, key=counts.__getitem__)
    if (positive_key := get_class_key(positive)) not in by_key:
        raise InputError(f"the positive class '{positive}' is not a label: {suggest_name(positive, counts)}")
    keys = sorted(by_key.keys() - {positive_key}, key=lambda key: (key != negative_key, key))
    return (by_key[keys[0]], by_key[positive_key], *(by_key[key] for key in keys[1:]))
