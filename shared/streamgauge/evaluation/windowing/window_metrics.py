"""Computes every model's metrics on the events of one window, however those were assigned to it."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from streamgauge.arrays import Bools, pad_columns
from streamgauge.evaluation.windowing.buffer import WindowData, find_scored_rows, select_rows
from streamgauge.evaluation.windowing.results import SegmentResult, create_detail_fields, create_metric_dict
from streamgauge.evaluation.windowing.segments import SegmentCodes
from streamgauge.metrics.batch import BatchMetrics, OperatingPoints
from streamgauge.metrics.event_sums import EMPTY, EVENT_COUNT
from streamgauge.metrics.ranking_metrics import METRIC_NAMES
from streamgauge.schema.attributes import AMOUNT, SEGMENT, WEIGHT

_DIFFERENCE_METRICS = ("auc_difference", "auc_difference_low", "auc_difference_high")
_SEGMENT_METRICS = [name for name in METRIC_NAMES if name in SegmentResult.__annotations__]
_SEGMENT_COLUMNS = np.array([METRIC_NAMES.index(name) for name in _SEGMENT_METRICS])


class _ModelWindow(NamedTuple):
    scored_mask: Bools | None  # None if the model scored every row
    batch: BatchMetrics


class WindowMetrics:
    """`class_names` has each class that has been a label; `undefined_metrics` is by model."""

    def __init__(
        self,
        data: WindowData,
        class_names: dict[int, str],
        undefined_metrics: Mapping[str, Collection[str]],
        operating_points: OperatingPoints,
    ) -> None:
        self._operating_points = operating_points
        self._data, self._class_names, self._undefined_metrics = data, class_names, undefined_metrics
        self._class_count = max(2, max(class_names) + 1)
        self._models = {}
        for model, scores in data.models.items():
            mask = find_scored_rows(scores)
            if mask is None or mask.any():
                self._models[model] = _ModelWindow(mask, self._create_batch(model, mask))

    def iter_results(
        self,
        champion: str | None,
        segment_codes: Mapping[str, SegmentCodes],
        attribute_columns: Mapping[str, str],
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each model that scored an event, with the fields of its `WindowResult` from `events` on.

        `segment_codes` and `attribute_columns` are by attribute key.
        """
        champion = champion or next(iter(self._models), "")
        for model, (_, batch) in self._models.items():
            weights, _, hits, counts, _ = batch.overall.class_sums[0].tolist()
            undefined = self._undefined_metrics[model]
            has_recalls = "recall" not in undefined
            metrics = create_metric_dict(METRIC_NAMES, batch.overall.metric_values[0].tolist(), undefined)
            fields = {
                "events": int(sum(counts)),
                **metrics,
                **create_detail_fields(metrics, batch.overall.sums[0], AMOUNT in self._data.attributes),
                "fpr": self._operating_points.fpr,
                "top_fraction": self._operating_points.top_fraction,
                "recalls": {
                    name: hits[code] / weights[code] if weights[code] and has_recalls else None
                    for code, name in self._class_names.items()
                },
                "counts": {name: int(counts[code]) for code, name in self._class_names.items()},
                **self._compare_models(model, champion),
                "segments": self._compute_segments(model, SEGMENT, segment_codes),
                "other_segments": {
                    column: self._compute_segments(model, key, segment_codes)
                    for key, column in attribute_columns.items()
                    if key not in (WEIGHT, AMOUNT, SEGMENT)
                },
            }
            yield model, fields

    def _create_batch(self, model: str, mask: Bools | None) -> BatchMetrics:
        data = self._data
        numbers = data.attributes.get(WEIGHT, EMPTY), data.attributes.get(AMOUNT, EMPTY)
        labels, is_repeat, scores, predicted, weights, amounts = select_rows(
            mask, data.labels, data.is_repeat, *data.models[model], *numbers
        )
        highest_code = predicted.item(predicted.argmax()) if len(predicted) else 0
        scores = pad_columns(scores, max(self._class_count, highest_code + 1))
        return BatchMetrics(
            labels, predicted, is_repeat, scores, self._class_count, weights, amounts, self._operating_points
        )

    def _compare_models(self, model: str, champion: str) -> dict[str, Any]:
        if model == champion or champion not in self._models:
            return dict.fromkeys(("champion", *_DIFFERENCE_METRICS))
        pair = {name: self._models[name] for name in (model, champion)}
        masks = [window.scored_mask for window in pair.values() if window.scored_mask is not None]
        is_disjoint = bool(masks) and not (masks[0] & masks[-1]).any()
        if is_disjoint or any("auc" in self._undefined_metrics[name] for name in pair):
            return {"champion": champion, **dict.fromkeys(_DIFFERENCE_METRICS)}
        batches = [window.batch for window in pair.values()]
        if masks:
            batches = [self._create_batch(name, masks[0] & masks[-1]) for name in pair]
        return {
            "champion": champion,
            **create_metric_dict(_DIFFERENCE_METRICS, batches[0].compute_auc_difference(batches[1])),
        }

    def _compute_segments(
        self, model: str, key: str, segment_codes: Mapping[str, SegmentCodes]
    ) -> dict[str, dict[str, float | None]]:
        codes, (mask, batch) = self._data.attributes.get(key), self._models[model]
        if codes is None or not codes.any():
            return {}
        groups = batch.compute_group_metrics(codes if mask is None else codes[mask])
        group_counts = groups.class_sums[:, EVENT_COUNT].astype(np.int64).tolist()
        names = segment_codes[key].codes
        rows = zip(names, group_counts, groups.metric_values[:, _SEGMENT_COLUMNS].tolist(), strict=False)
        return {
            name: create_metric_dict(_SEGMENT_METRICS, values, self._undefined_metrics[model])
            | {"events": sum(counts), "positives": counts[1]}
            for name, counts, values in rows
            if any(counts)
        }
