"""Change detectors on a sequence of losses. Each signals an increase and skips NaN."""

from streamgauge.spec import Registry
lazy from streamgauge.detectors.configs import DetectorConfig
lazy from streamgauge.detectors.detector import Detector

_CONFIGS = "streamgauge.detectors.configs"

CATALOG: Registry[DetectorConfig] = Registry(
    "detector",
    {
        "adwin": f"{_CONFIGS}:AdwinConfig",
        "cusum": f"{_CONFIGS}:CusumConfig",
        "ddm": f"{_CONFIGS}:DdmConfig",
        "eddm": f"{_CONFIGS}:EddmConfig",
        "fhddm": f"{_CONFIGS}:FhddmConfig",
        "hddm-a": f"{_CONFIGS}:HddmAConfig",
        "hddm-w": f"{_CONFIGS}:HddmWConfig",
        "kswin": f"{_CONFIGS}:KswinConfig",
        "page-hinkley": f"{_CONFIGS}:PageHinkleyConfig",
        "rddm": f"{_CONFIGS}:RddmConfig",
    },
)


def create(spec: str, seed: int = 1) -> Detector:
    """Create a detector from its spec.

    Parameters
    ----------
    spec
        A name in `CATALOG` with optional parameters, such as `adwin:delta=0.01`.
    seed
        Seeds the sampling of `kswin`. The other detectors are deterministic.

    Raises
    ------
    SpecError
        If the name or a parameter is invalid.

    Examples
    --------
    >>> statuses = create("adwin:delta=0.01").update([0] * 1000 + [1] * 1000)
    >>> int(statuses.argmax())
    1023
    """
    return CATALOG.parse(spec).build(seed)
