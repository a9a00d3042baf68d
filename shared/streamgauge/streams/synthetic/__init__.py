"""Generated streams, each named by a spec such as `sea:minority=0.05` or `paper:StaticIm10+Split5`."""

from streamgauge.spec import Registry
from streamgauge.streams.source import SourceOptions
from streamgauge.streams.synthetic.generator import Seeds, SyntheticConfig
from streamgauge.streams.synthetic.source import SyntheticSource

__all__ = ["CATALOG", "SyntheticSource", "open_spec"]

CATALOG: Registry[SyntheticConfig] = Registry(
    "stream",
    {
        "paper": f"{__name__}.paper:PaperConfig",
        "difficulty": f"{__name__}.difficulty:DifficultyConfig",
        "sea": f"{__name__}.classic:SeaConfig",
        "stagger": f"{__name__}.classic:StaggerConfig",
        "hyperplane": f"{__name__}.classic:HyperplaneConfig",
        "agrawal": f"{__name__}.classic:AgrawalConfig",
        "rbf": f"{__name__}.classic:RbfConfig",
        "random-tree": f"{__name__}.classic:RandomTreeConfig",
        "sine": f"{__name__}.classic:SineConfig",
        "slides": f"{__name__}.slides:SlidesConfig",
        "sequence": f"{__name__}.composite:SequenceConfig",
        "mix": f"{__name__}.composite:MixConfig",
    },
)


def open_spec(spec: str, options: SourceOptions | None = None) -> SyntheticSource:
    """Open the synthetic stream that `spec` names.

    Parameters
    ----------
    spec
        A generator's name and parameters. An invalid one raises `SpecError`.
    options
        The seed, used unless `spec` has one, the positive class and the columns to drop.

    Examples
    --------
    >>> open_spec("sea:drifts=[5000],width=200").info.drifts
    (Drift(start=5000, end=5200),)
    """
    options = options or SourceOptions()
    config = CATALOG.parse(spec)
    seed = options.seed if config.seed is None else config.seed
    generator = config.build(Seeds(concepts=seed, events=seed))
    return SyntheticSource(spec, generator, config.events or generator.length, options)
