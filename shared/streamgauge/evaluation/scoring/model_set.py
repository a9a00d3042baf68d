"""All of a stream's models, run together on the same rows."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.errors import Refusal, SpecError
from streamgauge.evaluation.model_names import VERSION_SEPARATOR, get_model_name
from streamgauge.evaluation.records import ModelDefinition, ModelDisabled, Scores
from streamgauge.evaluation.scoring import models
from streamgauge.evaluation.scoring.spec_matching import match_specs
from streamgauge.learners.base import SCORE
from streamgauge.parallel import get_cpu_count
from streamgauge.schema.blocks import Feature
from streamgauge.schema.classes import get_class_key
from streamgauge.serialization import State

MIN_THREADED_ROWS = 1_000


class _ModelEntry(NamedTuple):
    model: models.StreamModel
    start_seq: int
    spec: str
    key: str  # identifies its predictions in the label join, and so never changes
    previous_name: str | None = None


class ModelSet:
    def __init__(self) -> None:
        self.entries: dict[str, _ModelEntry] = {}  # by name
        self.disabled: set[str] = set()  # specs
        self._set_schema((), ())
        self._failures: list[tuple[str, int, str]] = []

    @property
    def start_seqs(self) -> dict[str, int]:
        """By the name of each evaluated model: one with a `version_column` gives a name for each version."""
        start_seqs = {}
        for name, (model, start_seq, *_) in self.entries.items():
            if isinstance(model, models.ExternalModel) and model.config.version_column:
                for version in model.versions.last_positions:
                    start_seqs[name + VERSION_SEPARATOR + version] = start_seq
            else:
                start_seqs[name] = start_seq
        return start_seqs

    @property
    def definitions(self) -> dict[str, ModelDefinition]:
        return {
            name: {"spec": entry.spec, "seq": entry.start_seq, "previous_name": entry.previous_name}
            for name, entry in self.entries.items()
        }

    @property
    def external_models(self) -> dict[str, models.ExternalModel]:
        return {
            name: entry.model
            for name, entry in self.entries.items()
            if isinstance(entry.model, models.ExternalModel)
        }

    @property
    def keys(self) -> set[str]:
        return {entry.key for entry in self.entries.values()}

    def rename_scores(self, scores: dict[str, Scores]) -> dict[str, Scores]:
        """Convert the keys of the result of `run` to model names."""
        return {name: scores[entry.key] for name, entry in self.entries.items()}

    def set_models(
        self,
        specs: tuple[str, ...],
        seed: int,
        classes: tuple[str, ...],
        features: tuple[Feature, ...],
        seq: int,
    ) -> list[ModelDisabled]:
        """Run exactly these models from event `seq` on, except any that refuse the classes."""
        self._set_schema(classes, features)
        entries, refusals = {}, []
        self.disabled &= set(specs)
        enabled_specs = {get_model_name(spec): spec for spec in specs if spec not in self.disabled}
        previous_names = match_specs({name: e.spec for name, e in self.entries.items()}, enabled_specs)
        used_keys = self.keys
        for name, spec in enabled_specs.items():
            try:
                if name in previous_names:
                    entry = self._continue_entry(previous_names[name], name, spec, seq)
                else:
                    key = name
                    while key in used_keys:
                        key += "'"
                    used_keys.add(key)
                    entry = _ModelEntry(models.create(spec, seed, len(classes), features), seq, spec, key)
                entry.model.set_schema(len(classes), features)
                entries[name] = entry
            except (Refusal, SpecError) as error:
                self.disabled.add(spec)
                refusals.append(self._create_record(spec, seq, str(error)))
        self.entries = entries
        return refusals

    def _continue_entry(self, previous_name: str, name: str, spec: str, seq: int) -> _ModelEntry:
        entry = self.entries[previous_name]._replace(spec=spec)
        if isinstance(entry.model, models.ExternalModel):
            entry.model.set_spec(spec, seq)
        return entry if name == previous_name else entry._replace(previous_name=previous_name)

    def run(
        self, X: Floats, y: Ints, actions: Flags, external_scores: dict[str, Floats]
    ) -> dict[str, Scores]:
        def process(entry: _ModelEntry) -> Scores:
            return entry.model.process(X, y, actions, external_scores, self._tie_order)

        is_threaded = len(self.entries) > 1 and len(X) >= MIN_THREADED_ROWS
        results = (_get_pool().map if is_threaded else map)(process, self.entries.values())
        scores = {entry.key: result for entry, result in zip(self.entries.values(), results, strict=True)}
        for entry in self.entries.values():
            if entry.model.failure:
                row, reason = entry.model.failure
                self._failures.append((entry.spec, int(np.count_nonzero(actions[:row] & SCORE)), reason))
        return scores

    def disable_failed_models(self, first_seq: int) -> list[ModelDisabled]:
        """`first_seq` is the event at which the last run began."""
        failures, self._failures = self._failures, []
        self.disabled.update(spec for spec, _, _ in failures)
        return [self._create_record(spec, first_seq + index, reason) for spec, index, reason in failures]

    def _create_record(self, spec: str, seq: int, reason: str) -> ModelDisabled:
        if len(self.classes) > 2:
            reason += f"; the classes include {', '.join(repr(name[:60]) for name in self.classes[:5])}"
        return ModelDisabled(model=get_model_name(spec), seq=seq, reason=reason)

    def _set_schema(self, classes: tuple[str, ...], features: tuple[Feature, ...]) -> None:
        self.classes, self.features = classes, features
        # By name, so that arrival order decides nothing; the positive class wins no tie.
        order = sorted(range(len(classes)), key=lambda code: (code == 1, get_class_key(classes[code])))
        self._tie_order = np.array(order, np.int64)

    def snapshot(self) -> State:
        return {
            "classes": list(self.classes),
            "features": len(self.features),
            "set_aside": sorted(self.disabled),
            "seats": [
                [name, entry.start_seq, entry.model.snapshot(), entry.spec, entry.key, entry.previous_name]
                for name, entry in self.entries.items()
            ],
        }

    def restore(self, state: State, seed: int, features: tuple[Feature, ...]) -> None:
        """`features` may end with some that no batch has had yet."""
        self.disabled = set(state["set_aside"])
        self._set_schema(tuple(state["classes"]), features[: state["features"]])
        for name, start_seq, model_state, spec, key, previous_name in state["seats"]:
            model = models.create(spec, seed, len(self.classes), self.features)
            model.restore(model_state)
            self.entries[name] = _ModelEntry(model, start_seq, spec, key, previous_name)


@cache
def _get_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(get_cpu_count(), thread_name_prefix="model")


if hasattr(os, "register_at_fork"):  # a forked child inherits the pool, but none of its threads
    os.register_at_fork(after_in_child=_get_pool.cache_clear)
