"""The tree parameters of a spec, and the base class of learners that own a forest."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, cast

from streamgauge.learners.base import KernelLearner, LearnerRecipe
from streamgauge.learners.forest.layout import ADAPTIVE, BAYES, MAJORITY, Forest
from streamgauge.learners.forest.storage import TreeParameters, compact_forest, create_forest, grow_forest
from streamgauge.learners.loop_learner import LoopLearner
from streamgauge.serialization import State
from streamgauge.spec import Probability, Range

MemberCount = Annotated[int, Range(1, 1000)]
GracePeriod = Annotated[int, Range(1)]
LeafRule = Literal["adaptive", "bayes", "majority"]

_DEFAULT = TreeParameters()
_RULES = {"adaptive": ADAPTIVE, "bayes": BAYES, "majority": MAJORITY}


@dataclass(frozen=True, kw_only=True)
class TreeConfig(LearnerRecipe):
    """The parameters of a learner's Hoeffding trees."""

    grace: GracePeriod = int(_DEFAULT.grace)
    delta: Probability = _DEFAULT.delta
    tie: Annotated[float, Range(0)] = _DEFAULT.tie
    leaves: LeafRule = "adaptive"
    max_depth: Annotated[int, Range(0, 1000)] = _DEFAULT.max_depth
    max_leaves: Annotated[int, Range(1)] = _DEFAULT.max_leaves

    @property
    def tree(self) -> TreeParameters:
        rule = _RULES[self.leaves]
        return TreeParameters(self.grace, self.delta, self.tie, 1.0, rule, self.max_depth, self.max_leaves)


class ForestLearner[S](KernelLearner[S]):
    """A learner whose state has a `forest` field. Extend `_widen` if other fields are indexed by class.

    `_allocate` calls `_create_forest` with each member's parameters, and `_run` calls a kernel that uses the
    functions of `forest.tree`. The forest is grown and compacted automatically.

    Parameters
    ----------
    setup : Setup
        The argument of `LearnerRecipe.build`.
    """

    def _create_forest(self, trees: list[TreeParameters]) -> Forest:
        return create_forest(self.setup, self.features, self.classes, trees)

    def _make_room(self, state: S) -> S:
        return self._grow_state(state)

    def _widen(self, state: S) -> S:
        return self._grow_state(state)

    def _grow_state(self, state: Any) -> S:
        return cast(S, state._replace(forest=grow_forest(state.forest, self.classes)))

    def _compact_state(self, state: Any) -> S:
        return cast(S, state._replace(forest=compact_forest(state.forest)))

    def snapshot(self) -> State:
        return self._create_snapshot(None if self.state is None else self._compact_state(self.state))

    def restore(self, state: State) -> None:
        super().restore(state)
        if self.state is not None:
            self.state = self._grow_state(self.state)


class ForestLoopLearner[C, S](LoopLearner[C, S], ForestLearner[S]):
    """The base class of the built-in tree learners."""
