"""ESOS-ELM. The kernel scores and trains; it returns for batch fits in NumPy at the start and each period."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from streamgauge.arrays import Bools, Flags, Floats, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.learners.base import LEARN, SCORE, Learner, LearnerRecipe, Setup
from streamgauge.learners.common.scaling import create_categorical_mask
from streamgauge.learners.loop_learner import LoopLearner
from streamgauge.learners.standalone import elm
from streamgauge.rng import create_rng
from streamgauge.serialization import stored_as
from streamgauge.spec import Range

_INITIAL_ROWS_PER_MEMBER = 100
_DRIFT_RATIO = 0.9


@dataclass(frozen=True, kw_only=True)
class EsosElmConfig(LearnerRecipe):
    """Extreme learning machines, each trained on a balanced subset of the stream; two classes only.

    ESOS-ELM (Mirza, Lin and Liu, 2015), as run by Brzezinski et al. (2021). Scores are uniform until 100
    examples per member, of both classes, have arrived. Implementation choices: features are scaled to
    [-1, 1] by their range in that first batch; a period that lacks a class changes no weight; if all voters'
    weights reach 0, they are reset to 1; the score is (1 + m / (1 + |m|)) / 2 for the vote's margin m.
    """

    members: Annotated[int, Range(1, 100)] = 15
    hidden: Annotated[int, Range(1, 500)] = 70
    period: Annotated[int, Range(10, 100_000)] = 1000

    def build(self, setup: Setup) -> Learner:
        size = self.members * self.hidden
        return _EsosElm(
            self, setup, _run, (np.empty(size, np.float32), np.empty(size), np.empty(self.hidden))
        )


@stored_as("layer", "counts", "grams", "sums")
class ClassStatistics(NamedTuple):
    """Per-class sufficient statistics since the last drift, for fitting a class-weighted network."""

    layer: elm.Float32s
    counts: Floats
    grams: Floats
    sums: Floats


@stored_as(
    "inputs", "machines", "store", "weights", "voting", "rows", "labels", "held", "seen", "turns", "hits",
    "last_gmean", "started",
)  # fmt: skip
class EsosElmState(NamedTuple):
    scaler: elm.InputScaler
    networks: elm.ElmWeights
    statistics: ClassStatistics
    weights: Floats
    is_voting: Bools
    rows: Floats  # the first batch, as a ring; afterwards, the current period
    labels: Ints
    buffered_count: Ints  # scalar: the examples written to `rows`
    class_counts: Ints  # [class]
    next_members: Ints  # the next member for a majority and for a minority example
    correct_counts: Floats  # [member, class] in this period; the last row is the ensemble's
    last_gmean: float
    is_started: bool


# The hidden activations, the margins and the gain. A plain tuple is faster to dispatch than a named one.
type Workspace = tuple[elm.Float32s, Floats, Floats]


class _EsosElm(LoopLearner[EsosElmConfig, EsosElmState]):
    binary_only = True

    def _allocate(self) -> EsosElmState:
        member_count, unit_count = self.config.members, self.config.hidden
        batch_size = member_count * _INITIAL_ROWS_PER_MEMBER
        rng = np.random.default_rng(create_rng(self.setup.seed))
        scaler = elm.create_input_scaler(create_categorical_mask(self.features, self.setup.categorical))

        layers = elm.create_random_layers(scaler, member_count * unit_count, rng)
        return EsosElmState(
            scaler,
            elm.create_weights(layers, member_count),
            _create_statistics(elm.create_random_layers(scaler, unit_count, rng)),
            weights=np.ones(member_count),
            is_voting=np.ones(member_count, np.bool_),
            rows=np.zeros((batch_size, self.features)),
            labels=np.zeros(batch_size, np.int64),
            buffered_count=np.zeros(1, np.int64),
            class_counts=np.zeros(2, np.int64),
            next_members=np.zeros(2, np.int64),
            correct_counts=np.zeros((member_count + 1, 2)),
            last_gmean=0.0,
            is_started=False,
        )

    def _widen(self, state: EsosElmState) -> EsosElmState:
        return state

    def _make_room(self, state: EsosElmState) -> EsosElmState:
        state.buffered_count[0] = 0
        if not state.is_started:
            _fit_members(state)
        _update_statistics(state)
        if state.is_started:
            return _update_weights(state)
        period = self.config.period
        return state._replace(
            rows=np.zeros((period, self.features)), labels=np.zeros(period, np.int64), is_started=True
        )


def _create_statistics(layer: elm.Float32s) -> ClassStatistics:
    size = layer.shape[1]
    return ClassStatistics(layer, np.zeros(2), np.zeros((2, size, size)), np.zeros((2, size)))


def _update_statistics(state: EsosElmState) -> None:
    statistics = state.statistics
    for label in (0, 1):
        hidden = elm.compute_hidden_rows(state.scaler, statistics.layer, state.rows[state.labels == label])
        statistics.counts[label] += len(hidden)
        statistics.grams[label] += elm.compute_gram(hidden)
        statistics.sums[label] += hidden.sum(axis=0)


def _fit_members(state: EsosElmState) -> None:
    """Partition the first batch among the members, repeating minority examples to balance the classes."""
    elm.fit_range(state.scaler, state.rows)
    member_count = len(state.weights)
    minority, majority = sorted((np.flatnonzero(state.labels == label) for label in (0, 1)), key=len)
    repeated = minority.repeat(len(majority) // len(minority))
    for member in range(member_count):
        indices = np.concatenate([majority[member::member_count], repeated[member::member_count]])
        layer = elm.get_layer(state.networks, member)
        hidden = elm.compute_hidden_rows(state.scaler, layer, state.rows[indices])
        moments = (hidden * (2.0 * state.labels[indices, None] - 1.0)).sum(axis=0)
        elm.fit_network(state.networks, member, layer, elm.compute_gram(hidden), moments)


def _update_weights(state: EsosElmState) -> EsosElmState:
    """Reweight members by the last period's G-means; on drift, let only a class-weighted network vote."""
    correct_counts, counts = state.correct_counts.copy(), np.bincount(state.labels, minlength=2)
    state.correct_counts.fill(0.0)
    if not counts.all():
        return state
    all_gmeans = np.sqrt((correct_counts / counts).prod(axis=1))
    gmeans, gmean = all_gmeans[:-1], float(all_gmeans[-1])
    weights, is_voting, statistics = state.weights * gmeans, state.is_voting, state.statistics
    is_voting = is_voting | (gmeans >= gmeans[is_voting].min())
    weights = weights / weights.max() if weights[is_voting].any() else np.ones(len(weights))
    if gmean < _DRIFT_RATIO * state.last_gmean:
        worst, best_layer = int(gmeans.argmin()), elm.get_layer(state.networks, int(gmeans.argmax()))
        gram = statistics.grams[0] / statistics.counts[0] + statistics.grams[1] / statistics.counts[1]
        moments = statistics.sums[1] / statistics.counts[1] - statistics.sums[0] / statistics.counts[0]
        elm.fit_network(state.networks, worst, statistics.layer, gram, moments)
        weights[worst], is_voting = 1.0, np.arange(len(weights)) == worst
        statistics = _create_statistics(best_layer)
    return state._replace(weights=weights, is_voting=is_voting, statistics=statistics, last_gmean=gmean)


@kernel
def _run(state: EsosElmState, X: Floats, y: Ints, actions: Flags, out: Floats, work: Workspace) -> int:
    hidden, margins, _ = work
    for row in range(len(X)):
        if state.buffered_count[0] >= len(state.labels) and state.class_counts.all():
            return row
        margin = 0.0
        if state.is_started:
            elm.compute_hidden(state.scaler, state.networks.layers, X[row], hidden)
            elm.compute_margins(state.networks, hidden, margins)
            margin = _combine_margins(state, margins)
        if actions[row] & SCORE:
            out[row, -1] = 0.5 + 0.5 * margin / (1.0 + abs(margin))
            out[row, 0] = 1.0 - out[row, -1] if out.shape[1] == 2 else 1.0
        if actions[row] & LEARN:
            _buffer_example(state, X[row], y[row])
            if state.is_started:
                _count_correct(state, margins, margin, y[row])
                _train_members(state, work, y[row])
    return len(X)


@inline
def _combine_margins(state: EsosElmState, margins: Floats) -> float:
    margin = total = 0.0
    for member in range(len(state.weights)):
        if state.is_voting[member]:
            margin += state.weights[member] * margins[member]
            total += state.weights[member]
    return margin / total


@inline
def _buffer_example(state: EsosElmState, x: Floats, label: int) -> None:
    slot = state.buffered_count[0] % len(state.labels)
    for feature in range(len(x)):
        state.rows[slot, feature] = x[feature]
    state.labels[slot] = label
    state.buffered_count[0] += 1
    state.class_counts[label] += 1


@inline
def _count_correct(state: EsosElmState, margins: Floats, margin: float, label: int) -> None:
    for member in range(len(state.weights)):
        state.correct_counts[member, label] += (margins[member] > 0.0) == (label == 1)
    state.correct_counts[-1, label] += (margin > 0.0) == (label == 1)


@inline
def _train_members(state: EsosElmState, work: Workspace, label: int) -> None:
    """Train one member on a majority example, or enough members on a minority one to balance their data."""
    hidden, margins, gain = work
    member_count, counts = len(state.weights), state.class_counts
    is_minority = int(label == (1 if counts[1] < counts[0] else 0))
    for _ in range(min(counts[1 - label] // counts[label], member_count) if is_minority else 1):
        member = state.next_members[is_minority]
        elm.learn(state.networks, member, hidden, 2.0 * label - 1.0 - margins[member], gain)
        state.next_members[is_minority] = member + 1 if member + 1 < member_count else 0
