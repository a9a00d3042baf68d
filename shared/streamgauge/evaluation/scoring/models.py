"""The models of one stream: learners, and external models whose scores come with the events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from streamgauge import learners
from streamgauge.arrays import Flags, Floats, Ints, pad_columns
from streamgauge.errors import Refusal, SpecError, suggest_name
from streamgauge.evaluation.model_names import PLUGIN_NAME_KEY, remove_model_name
from streamgauge.evaluation.records import Scores
from streamgauge.evaluation.scoring.feature_trial import FeatureTrial
from streamgauge.evaluation.scoring.versions import VersionTracker
from streamgauge.kernel import kernel
from streamgauge.learners.base import LEARN, SCORE
from streamgauge.learners.plugins.config import PluginConfig
from streamgauge.learners.plugins.errors import PluginError
from streamgauge.schema.blocks import Feature
from streamgauge.serialization import State
from streamgauge.spec import Registry, get_defaults, split_spec


@dataclass(frozen=True, kw_only=True)
class External:
    """Scores that a model of yours has already made, read from a column.

    Higher means positive. An event is predicted positive from `threshold` up; scores that are not
    probabilities need one. The column may also hold a list of class probabilities, or the predicted class.
    With `version_column`, each value of that column is evaluated as a model of its own, NAME@VALUE.
    """

    column: str = "score"
    threshold: float = 0.5
    version_column: str | None = None

    def __post_init__(self) -> None:
        if self.version_column is not None and self.version_column.casefold() in ("", self.column.casefold()):
            raise SpecError(f"external: version_column must name a column other than '{self.column}'")


CATALOG: Registry[External] = Registry("model", {"external": f"{__name__}:External"})


def parse_external(spec: str) -> External | None:
    return CATALOG.parse(remove_model_name(spec)) if split_spec(spec)[0] in CATALOG.entries else None


def check(spec: str) -> None:
    """Raise SpecError now, rather than at a stream's first event."""
    names = [*learners.CATALOG.entries, *CATALOG.entries]
    if (name := split_spec(spec)[0]) not in names:
        raise SpecError(f"unknown model '{name}': {suggest_name(name, names)}")
    arguments = split_spec(spec)[1]
    if "name" in arguments and PLUGIN_NAME_KEY not in arguments and _declares_name(spec):
        raise SpecError(
            f"'name' in '{spec}' is ambiguous, since the plug-in has a parameter 'name': "
            f"write {PLUGIN_NAME_KEY}= for that parameter, and add name= only to name the model"
        )
    create(spec)


def _declares_name(spec: str) -> bool:
    """Whether `spec`, whose `name` key is read as a plug-in's parameter, matches a declared parameter."""
    try:
        config = learners.CATALOG.parse(spec)
    except SpecError:
        return False
    config = getattr(config, "config", config)  # with `plugin_timeout` it is wrapped
    return "name" in (config.get_parameters() if isinstance(config, PluginConfig) else get_defaults(config))


def get_score_columns(specs: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(config.column for spec in specs if (config := parse_external(spec))))


def get_version_columns(specs: tuple[str, ...]) -> tuple[str, ...]:
    configs = filter(None, map(parse_external, specs))
    return tuple(dict.fromkeys(config.version_column for config in configs if config.version_column))


class StreamModel(Protocol):
    failure: tuple[int, str] | None  # the row at which the last call failed, and the reason

    def process(
        self, X: Floats, y: Ints, actions: Flags, external_scores: dict[str, Floats], tie_order: Ints
    ) -> Scores:
        """`tie_order` lists every class code, in the order in which they win a tied vote."""

    def set_schema(self, class_count: int, features: Sequence[Feature]) -> None:
        """Both only ever grow. Raises Refusal if the model cannot handle so many classes."""

    def snapshot(self) -> State: ...

    def restore(self, state: State) -> None: ...


def create(spec: str, seed: int = 1, class_count: int = 2, features: Sequence[Feature] = ()) -> StreamModel:
    if parse_external(spec):
        return ExternalModel(spec)
    return _LearnerModel(remove_model_name(spec), seed, class_count, features)


class _LearnerModel:
    def __init__(self, spec: str, seed: int, class_count: int, features: Sequence[Feature]) -> None:
        self.failure: tuple[int, str] | None = None
        self._spec, self._seed = learners.CATALOG.add_default_timeout(spec), seed
        self._class_count, self._features = class_count, features
        self._learner, self._column_count = self._create_learner(len(features)), len(features)
        self._trial: FeatureTrial | None = None

    def process(
        self, X: Floats, y: Ints, actions: Flags, external_scores: dict[str, Floats], tie_order: Ints
    ) -> Scores:
        chunks: list[Floats] = []
        try:
            while (start := sum(map(len, chunks))) < len(X) or not chunks:
                chunks.append(self._process_rows(X[start:], y[start:], actions[start:]))
        except Refusal as refusal:
            chunks += [refusal.probabilities_before_failure] if isinstance(refusal, PluginError) else []
            self.failure = sum(map(len, chunks)), str(refusal)
            chunks.append(np.zeros((len(X) - self.failure[0], len(tie_order))))
        chunks = [pad_columns(chunk, len(tie_order)) for chunk in chunks]
        probabilities = chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
        predicted = np.empty(len(X), np.int64)
        _predict_classes(probabilities, tie_order, predicted)
        if self.failure:
            predicted[self.failure[0] :] = -1
        return Scores(probabilities, predicted)

    def _process_rows(self, X: Floats, y: Ints, actions: Flags) -> Floats:
        """Take all the rows, or during a trial those of its current round."""
        if (trial := self._trial) is None:
            return self._learner.process(X, y, actions)
        end = trial.count_round_rows(actions & LEARN > 0, y == 1)
        X, y, is_learnt = X[:end], y[:end], actions[:end] & LEARN > 0
        actions = actions[:end] | np.uint8(SCORE)  # both are compared on what they say when a label comes
        scores = self._learner.process(X[:, : self._column_count].copy(), y, actions)
        try:
            successor_scores = trial.successor.process(X, y, actions)
        except PluginError as error:
            error.probabilities_before_failure = scores[: len(error.probabilities_before_failure)]
            raise
        if trial.update(
            np.column_stack([scores[:, 1], successor_scores[:, 1]])[is_learnt], y[is_learnt] == 1
        ):
            self._learner, self._column_count, self._trial = trial.successor, X.shape[1], None
        return scores

    def set_schema(self, class_count: int, features: Sequence[Feature]) -> None:
        # Asking a cold copy finds a refusal at the row that brings the class, wherever blocks were cut.
        if class_count > self._learner.classes:
            learners.create(self._spec, classes=class_count)
        has_gained, self._class_count, self._features = (
            len(features) > len(self._features),
            class_count,
            features,
        )
        if has_gained:
            self._trial = FeatureTrial(self._create_learner(len(features)))

    def _create_learner(self, column_count: int) -> learners.Learner:
        categorical = tuple(index for index in range(column_count) if self._features[index].categorical)
        return learners.create(self._spec, self._seed, self._class_count, categorical)

    def snapshot(self) -> State:
        trial = self._trial and self._trial.snapshot()
        return {"learner": self._learner.snapshot(), "columns": self._column_count, "trial": trial}

    def restore(self, state: State) -> None:
        if state["trial"] is not None:
            self._trial, self._column_count = FeatureTrial(self._learner), state["columns"]
            self._trial.restore(state["trial"])
            self._learner = self._create_learner(self._column_count)
        self._learner.restore(state["learner"])


class ExternalModel:
    failure: tuple[int, str] | None = None

    def __init__(self, spec: str) -> None:
        self.versions = VersionTracker()
        self._is_threshold_missing = False  # whether the default has met a score outside [0, 1]
        self._first_threshold: tuple[int, float] | None = None  # the `seq` at which it was set, and its value
        self.set_spec(spec, 0)

    def set_spec(self, spec: str, seq: int) -> None:
        """Use the `threshold` of `spec` from event `seq` on."""
        self.config = CATALOG.parse(remove_model_name(spec))
        self._has_threshold = "threshold" in split_spec(spec)[1]
        if self._has_threshold and self._is_threshold_missing:
            self._is_threshold_missing, self._first_threshold = False, (seq, self.config.threshold)

    def reclassify_scores(self, scores: Scores, seq: Ints) -> Scores:
        """Apply the first threshold to the events that were scored while one was missing."""
        if self._first_threshold is None or scores.probabilities.shape[1] > 2:
            return scores
        first_seq, threshold = self._first_threshold
        mask = (seq < first_seq) & (scores.predicted >= 0)
        return scores._replace(
            predicted=np.where(mask, scores.probabilities[:, 1] >= threshold, scores.predicted)
        )

    def process(
        self, X: Floats, y: Ints, actions: Flags, external_scores: dict[str, Floats], tie_order: Ints
    ) -> Scores:
        values = external_scores.get(self.config.column, np.full(np.count_nonzero(actions & SCORE), np.nan))
        scores = np.full((len(X), *values.shape[1:]), np.nan)
        scores[actions & SCORE > 0] = values
        is_missing = np.isnan(scores) if scores.ndim == 1 else np.isnan(scores).any(axis=1)
        scores[is_missing] = 0.0
        if len(tie_order) == 2:
            if not self._has_threshold and (scores.min(initial=0) < 0 or scores.max(initial=0) > 1):
                self._is_threshold_missing = True
            predicted = np.where(is_missing, -1, scores >= self.config.threshold)
            return Scores(np.column_stack([1.0 - scores, scores]), predicted)
        predicted = np.full(len(X), -1)
        if scores.ndim == 2:
            _predict_classes(scores, tie_order, predicted)
            return Scores(scores, np.where(is_missing, -1, predicted))
        if not is_missing.all():
            reason = f"one score column ranks 2 classes, but the stream has {len(tie_order)}"
            advice = "--negative makes every other class positive, and --missing-label ignores a label"
            self.failure = int(is_missing.argmin()), f"{reason}: {advice}"
        return Scores(np.zeros((len(X), len(tie_order))), predicted)

    def set_schema(self, class_count: int, features: Sequence[Feature]) -> None:
        pass

    def snapshot(self) -> State:
        return {
            "versions": self.versions.snapshot(),
            "threshold_missing": self._is_threshold_missing,
            "first_threshold": self._first_threshold,
        }

    def restore(self, state: State) -> None:
        if state:  # format 1 stored nothing
            self.versions.restore(state["versions"])
            self._is_threshold_missing = state["threshold_missing"]
            self._first_threshold = state["first_threshold"] and tuple(state["first_threshold"])


@kernel
def _predict_classes(probabilities: Floats, tie_order: Ints, predicted: Ints) -> None:
    for row in range(len(predicted)):
        best = tie_order[0]
        for code in tie_order:
            if probabilities[row, code] > probabilities[row, best]:
                best = code
        predicted[row] = best
