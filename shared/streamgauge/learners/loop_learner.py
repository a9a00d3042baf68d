"""The base class of the built-in learners, which hold their config and delegate `_run` to a kernel."""

from collections.abc import Callable
from typing import Any

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.learners.base import KernelLearner, Setup


class LoopLearner[C, S](KernelLearner[S]):
    """A learner with a config `C`, a state `S` and a kernel `loop(state, X, y, actions, out, *arguments)`."""

    def __init__(self, config: C, setup: Setup, loop: Callable[..., int], *arguments: Any) -> None:
        super().__init__(setup)
        self.config, self.loop, self.arguments = config, loop, arguments

    def _run(self, state: S, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
        return self.loop(state, X, y, actions, out, *self.arguments)
