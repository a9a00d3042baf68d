"""Feature drift at an alert: a history of sampled rows, and two-sample tests between two parts of it."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy import special

from streamgauge.arrays import Bools, Floats, Ints
from streamgauge.profiling.profile import FeatureValues
from streamgauge.schema.blocks import Feature
from streamgauge.serialization import State, from_state, stored_as, to_state

_DENSE_COUNT = 64  # a side's latest samples are all retained; the rate halves with each doubling of age
_REFERENCE_SIZE = 128  # samples per side before the change
_MIN_SAMPLE_SIZE = 4
_REPORTED_COUNT = 3
_FAMILY_WISE_ALPHA = 0.05


@stored_as("number", "row", "values")
class _Samples(NamedTuple):
    ordinals: Ints  # from 1
    rows: Ints
    values: FeatureValues


class FeatureSampleHistory:
    """Sampled rows of the positive class and of the rest. Its size is logarithmic in the stream's length."""

    def __init__(self, feature_count: int) -> None:
        empty = np.empty(0, np.int64)
        self._groups = [_Samples(empty, empty, np.empty((0, feature_count), np.float32))] * 2
        self._pending: list[tuple[Ints, Bools, FeatureValues]] = []
        self._pending_count = 0

    def add_samples(self, first_row: int, offsets: Ints, is_positive: Bools, values: FeatureValues) -> None:
        """Add the samples at the rows `first_row + offsets`. They may have more features than before."""
        self._append_features(values.shape[1])
        if self._pending_count > 4 * _DENSE_COUNT:
            self._compact_samples(first_row - 1)
        self._pending.append((first_row + offsets, is_positive, values))
        self._pending_count += len(offsets)

    def find_changed_features(
        self, features: Sequence[Feature], change_row: int, last_row: int
    ) -> list[dict[str, Any]]:
        """Return the features that differ most between the rows before `change_row` and those from it on."""
        self._append_features(len(features))
        groups = {}
        for name, samples in zip(("other", "positive"), self._get_samples(last_row), strict=True):
            split, end = np.searchsorted(samples.rows, (change_row, last_row + 1))
            before, after = samples.values[:split][-_REFERENCE_SIZE:], samples.values[split:end]
            if min(len(before), len(after)) >= _MIN_SAMPLE_SIZE:
                groups[name] = before.T.astype(np.float64), after.T.astype(np.float64)
        if not groups:
            return []
        # The chi-squared quantile for 2 degrees of freedom, Bonferroni-corrected for 3 tests per feature.
        threshold = 2 * math.log(3 * len(features) / _FAMILY_WISE_ALPHA)
        changes: list[dict[str, Any]] = []
        for index, feature in enumerate(features):
            compare = _compare_categorical if feature.categorical else _compare_numeric
            results = {name: compare(before[index], after[index]) for name, (before, after) in groups.items()}
            group, largest = max(results.items(), key=lambda item: item[1].z)
            chi_squared = sum(change.z**2 for change in results.values())
            changes.append(
                {
                    "feature": feature.name,
                    "among": group,
                    "measure": largest.measure,
                    "before": float(f"{largest.before:.3g}"),
                    "after": float(f"{largest.after:.3g}"),
                    "z": round(math.sqrt(chi_squared), 2),
                    "clear": chi_squared > threshold,
                }
            )
        return sorted(changes, key=lambda change: -change["z"])[:_REPORTED_COUNT]

    def _append_features(self, feature_count: int) -> None:
        """Widen the samples to `feature_count` columns. New features are missing in earlier samples."""
        if (new_count := feature_count - self._groups[0].values.shape[1]) > 0:
            pad = partial(np.pad, pad_width=((0, 0), (0, new_count)), constant_values=np.nan)
            self._groups = [group._replace(values=pad(group.values)) for group in self._groups]
            self._pending = [(rows, is_positive, pad(values)) for rows, is_positive, values in self._pending]

    def _compact_samples(self, row: int) -> None:
        """Merge the pending samples and thin all. Later queries must not be about rows before `row`."""
        self._groups, self._pending, self._pending_count = self._get_samples(row), [], 0

    def _get_samples(self, row: int) -> list[_Samples]:
        """Return the samples retained at `row`, and all later ones. Earlier compactions have no effect."""
        if len(self._pending) != 1:
            empty = np.empty(0, np.int64), np.empty(0, np.bool_), self._groups[0].values[:0]
            rows, is_positive, values = map(np.concatenate, zip(empty, *self._pending, strict=True))
            self._pending = [(rows, is_positive, values)]
        (new_rows, is_positive, values), groups = self._pending[0], []
        for side, old in enumerate(self._groups):
            new = np.flatnonzero(is_positive == bool(side))
            ordinals = np.concatenate([old.ordinals, np.arange(1, len(new) + 1) + old.ordinals[-1:].sum()])
            rows = np.concatenate([old.rows, new_rows[new]])
            ages = ordinals[: np.searchsorted(rows, row, "right")].max(initial=0) - ordinals
            mask = (ordinals & -ordinals) * _DENSE_COUNT > ages
            retained = old.values[mask[: len(old.rows)]], values[new[mask[len(old.rows) :]]]
            groups.append(_Samples(ordinals[mask], rows[mask], np.concatenate(retained)))
        return groups

    def snapshot(self, row_count: int) -> State:
        self._compact_samples(row_count - 1)
        return {"groups": [to_state(group) for group in self._groups]}

    def restore(self, state: State) -> None:
        self._groups = [from_state(self._groups[0], group) for group in state["groups"]]


def describe_drift(changes: Sequence[dict[str, Any]]) -> str:
    """Format the feature changes as a suffix for an alert's message."""
    descriptions = [
        f"{change['feature']!r} ({change['measure']} {change['before']:,.12g} to {change['after']:,.12g} "
        f"among {'positives' if change['among'] == 'positive' else 'the rest'})"
        for change in changes
        if change["clear"]
    ]
    if descriptions:
        return "; moved most: " + ", ".join(descriptions)
    return f"; no feature clearly moved, the likeliest being {changes[0]['feature']!r}" if changes else ""


class _Change(NamedTuple):
    z: float
    measure: str
    before: float
    after: float


def _compare_numeric(before: Floats, after: Floats) -> _Change:
    """Return the most significant change of the missing fraction, or by rank tests of location or scale."""
    missing = ~np.isfinite(before), ~np.isfinite(after)
    changes = [_Change(_compute_fisher_z(*missing, 1), "missing share", missing[0].mean(), missing[1].mean())]
    before, after = before[~missing[0]], after[~missing[1]]
    if min(len(before), len(after)) >= _MIN_SAMPLE_SIZE:
        pooled = np.sort(np.concatenate([before, after]))
        old_ranks, new_ranks = (
            np.searchsorted(pooled, values) + np.searchsorted(pooled, values, "right") - len(pooled)
            for values in (before, after)
        )
        location = _Change(_compute_mean_z(old_ranks, new_ranks), "mean", before.mean(), after.mean())
        scale = _Change(_compute_mean_z(old_ranks**2, new_ranks**2), "spread", before.std(), after.std())
        changes.append(scale if scale.z > 2 * location.z else location)  # a shift also makes ranks extreme
    return max(changes, key=lambda change: change.z)


def _compare_categorical(before: Floats, after: Floats) -> _Change:
    """Return the largest change in the frequency of a category. Missing values are one category."""
    _, codes = np.unique(np.concatenate([before, after]), return_inverse=True)
    old_codes, new_codes = codes[: len(before)], codes[len(before) :]
    old, new = (np.bincount(part, minlength=codes.max() + 1) / len(part) for part in (old_codes, new_codes))
    code = np.abs(new - old).argmax()
    z = _compute_fisher_z(old_codes == code, new_codes == code, test_count=max(len(old) - 1, 1))
    return _Change(z, "share of one category", old[code], new[code])


def _compute_fisher_z(before: Bools, after: Bools, test_count: int) -> float:
    """Return the z score of Fisher's one-sided exact test, Bonferroni-corrected for `test_count` tests."""
    if before.mean() == after.mean():
        return 0.0
    # The hypergeometric tail comes from scipy.special, which imports ten times faster than scipy.stats.
    size, observed = len(before), before.sum()
    counts = np.arange(observed + 1) if after.mean() > before.mean() else np.arange(observed, size + 1)
    true_count, total = observed + after.sum(), size + len(after)
    tables = special.comb(true_count, counts) @ special.comb(total - true_count, size - counts)
    p_value = test_count * tables / special.comb(total, size)
    return -float(special.ndtri(max(p_value, 1e-300))) if p_value < 0.5 else 0.0


def _compute_mean_z(before: NDArray[Any], after: NDArray[Any]) -> float:
    """Return the absolute difference of the means, in standard errors."""
    variance = np.concatenate([before, after]).var() * (1 / len(before) + 1 / len(after))
    return float(abs(after.mean() - before.mean()) / math.sqrt(variance)) if variance > 0 else 0.0
