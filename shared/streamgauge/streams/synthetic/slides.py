"""Approximations of the streams in Brzezinski's slides on prequential AUC.

The slides give no generator settings, so these follow the pattern of each stream and not its values.
"""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, ClassVar

from streamgauge.errors import SpecError, suggest_name
from streamgauge.spec import Range
from streamgauge.streams.synthetic.classic import (
    AgrawalConfig,
    HyperplaneConfig,
    RandomTreeConfig,
    RbfConfig,
    SeaConfig,
)
from streamgauge.streams.synthetic.drift_config import LabelledConfig
from streamgauge.streams.synthetic.generator import EventGenerator, Seeds, SyntheticConfig

_RATIOS = (1, 10, 100)


def _apply_ratios(config: LabelledConfig, *ratios: int) -> LabelledConfig:
    """Set the class ratio of each stage to 1:ratio before noise, which flips both classes equally often."""
    (noise,) = config.noise
    minority = tuple(noise + (1 - 2 * noise) / (1 + ratio) for ratio in ratios)
    return dataclasses.replace(config, minority=minority, noise_kind="flip")


def _space_evenly(count: int, events: int) -> tuple[int, ...]:
    return tuple(events * number // (count + 1) for number in range(1, count + 1))


def create_scenarios(events: int | None = None) -> dict[str, LabelledConfig]:
    """Return each scenario by name. With `events`, all have that length and their drifts scale with it."""
    short, medium, long, extended = (events or size for size in (100_000, 500_000, 1_000_000, 1_100_000))
    sea = SeaConfig(events=long, drifts=_space_evenly(3, long))
    plane = HyperplaneConfig(events=medium, drifts=(0,), drift="incremental", width=medium)
    # The x of 1:x rises linearly, not the class fraction, so this drift is piecewise linear.
    ratios, step = range(1, 101, 9), medium // 11
    piecewise = dataclasses.replace(plane, drifts=tuple(range(0, 11 * step, step)), width=step)
    ten_drifts = _space_evenly(10, extended)
    return {
        "SEA_ND": _apply_ratios(SeaConfig(events=short), 1),
        **{f"SEA_{ratio}": _apply_ratios(sea, ratio) for ratio in _RATIOS},
        **{f"Hyp_{ratio}": _apply_ratios(plane, ratio) for ratio in _RATIOS},
        "RBF": RbfConfig(
            events=long, drifts=_space_evenly(2, long), drift="blip", width=max(long // 10_000, 1)
        ),
        "SEA_RC": _apply_ratios(sea, 1, 100, 10, 1),
        "SEA_RC+D": _apply_ratios(dataclasses.replace(sea, concepts=(1, 2, 3, 4)), 1, 100, 10, 1),
        "Hyp_RC": _apply_ratios(piecewise, *ratios),
        "Hyp_RC+D": _apply_ratios(dataclasses.replace(piecewise, concepts=(1, 2)), *ratios),
        **{f"Agr_{r}": _apply_ratios(AgrawalConfig(events=extended, drifts=ten_drifts), r) for r in _RATIOS},
        "RT": RandomTreeConfig(events=extended, drifts=ten_drifts),
        "SEA_Ratio": _apply_ratios(SeaConfig(events=extended, drifts=ten_drifts), 1, 100),
    }


@dataclass(frozen=True, kw_only=True)
class SlidesConfig(SyntheticConfig):
    """A scenario of the prequential-AUC slides by name, such as slides:SEA_100 or slides:SEA_Ratio.

    Brzezinski and Stefanowski, 2017. Noise comes after the imbalance, so SEA_100 has 11% of class 1. With
    `events`, the whole scenario is scaled to that length.
    """

    positional: ClassVar[str] = "name"

    name: str
    events: Annotated[int | None, Range(100)] = None

    def build(self, seeds: Seeds) -> EventGenerator:
        configs = create_scenarios(self.events)
        configs |= {"SEA_NoDrift": configs["SEA_ND"], "RBF_Blips": configs["RBF"]}
        for name, config in configs.items():
            if name.casefold() == "".join(self.name.split()).casefold():
                generator = config.build(seeds)
                generator.length = config.events
                return generator
        raise SpecError(f"slides: unknown scenario '{self.name}': {suggest_name(self.name, configs)}")
