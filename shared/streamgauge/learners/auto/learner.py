"""The config of `auto`, and the work between kernel calls: allocation and refitting the bins."""

from dataclasses import dataclass

import numpy as np

from streamgauge.arrays import Flags, Floats, Ints
from streamgauge.detectors import adwin
from streamgauge.learners.auto import additive, binning, class_weights, example_buffer, loop, stacking, trees
from streamgauge.learners.auto.tree_builder import create_tree_workspace
from streamgauge.learners.base import KernelLearner, Learner, LearnerRecipe, Setup
from streamgauge.learners.common.scaling import create_categorical_mask
from streamgauge.rng import create_rng

_REFIT_INTERVAL = 4096  # examples; shorter at the start of a stream


@dataclass(frozen=True, kw_only=True)
class AutoConfig(LearnerRecipe):
    """The default, which needs no tuning: stacked neighbour distances, boosted trees and an additive model.

    Its probabilities assume equal class priors, and the highest is the choice that maximises G-mean. The
    parameters only disable components, for ablation.
    """

    neighbours: bool = True
    trees: bool = True
    additive: bool = True
    forgetting: bool = True
    threshold: bool = True

    def build(self, setup: Setup) -> Learner:
        switches = self.neighbours, self.trees, self.additive, self.forgetting, self.threshold
        return _Auto(setup, loop.EnabledComponents(*switches))


class _Auto(KernelLearner[loop.AutoState]):
    def __init__(self, setup: Setup, enabled: loop.EnabledComponents) -> None:
        super().__init__(setup)
        self.enabled = enabled

    def _allocate(self) -> loop.AutoState:
        categorical = create_categorical_mask(self.features, self.setup.categorical)
        buffer = example_buffer.create_buffer(self.features, self.classes)
        tree_margins, additive_margins, stacked, output = np.zeros((4, self.classes))
        self.workspace = loop.AutoWorkspace(
            enabled=self.enabled,
            builder=create_tree_workspace(buffer),
            active=additive.create_active_inputs(self.features),
            codes=np.zeros(self.features, np.uint8),
            nodes=np.zeros(trees.TREE_COUNT, np.int64),
            distances=np.zeros(buffer.search_size, np.float32),
            inputs=np.zeros((self.classes, stacking.INPUT_COUNT)),
            gain=np.zeros(stacking.INPUT_COUNT),
            tree_margins=tree_margins,
            additive_margins=additive_margins,
            stacked=stacked,
            output=output,
        )
        return loop.AutoState(
            bins=binning.create_bins(categorical),
            buffer=buffer,
            trees=trees.create_trees(buffer),
            additive=additive.create_model(categorical, self.classes),
            stacker=stacking.create_stacker(self.classes),
            class_weights=class_weights.create_class_weights(self.classes),
            feature_weights=np.full(self.features, 1 / self.features),
            loss_detector=np.zeros(adwin.SIZE),
            counters=np.array([(0, 0, 0, 1)], loop.COUNTERS),  # the first example fits the bins
            rng=create_rng(self.setup.seed),
        )

    def _widen(self, state: loop.AutoState) -> loop.AutoState:
        new = self._allocate()
        example_buffer.copy_latest(state.buffer, new.buffer)
        for source, target in zip(_get_class_arrays(state), _get_class_arrays(new), strict=True):
            target[tuple(map(slice, source.shape))] = source
        widened = state._replace(
            buffer=new.buffer,
            trees=state.trees._replace(values=new.trees.values, margins=new.trees.margins),
            additive=new.additive,
            stacker=new.stacker,
            class_weights=new.class_weights,
        )
        self._recompute_codes(widened)
        return widened

    def _run(self, state: loop.AutoState, X: Floats, y: Ints, actions: Flags, out: Floats) -> int:
        row_count = loop.run(state, self.workspace, X, y, actions, out)
        time, _, _, next_refit_time = state.counters.item()
        if time >= next_refit_time:
            state.counters["next_refit_time"] = time + min(time // 2 + 1, _REFIT_INTERVAL)
            binning.fit_bins(state.bins, example_buffer.sample_columns(state.buffer))
            self._recompute_codes(state)
        return row_count

    def _make_room(self, state: loop.AutoState) -> loop.AutoState:
        """The loop returns early only for a refit, which `_run` has already done."""
        return state

    def _recompute_codes(self, state: loop.AutoState) -> None:
        state.trees.margins.fill(0.0)
        loop.recompute_codes(state, self.workspace.builder.routes)


def _get_class_arrays(state: loop.AutoState) -> list[Floats]:
    """Return the arrays that grow, keeping their contents, when a class is added."""
    additive_arrays = state.additive.weights, state.additive.squared_gradients
    return [state.trees.values, *additive_arrays, *state.stacker, *state.class_weights]
