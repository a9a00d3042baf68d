"""The parameters of each detector. The defaults are River's, and MOA's for `cusum` and `rddm`."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from streamgauge.detectors import adwin, bank, cusum, ddm, hoeffding, kswin
from streamgauge.detectors.detector import Detector
from streamgauge.errors import SpecError
from streamgauge.rng import create_rng
from streamgauge.spec import Probability, Range

Positive = Annotated[float, Range(0, open=True)]
Count = Annotated[int, Range(1)]
BufferSize = Annotated[int, Range(2, 1_000_000)]
Layout = tuple[int, int, tuple[float, ...]]  # kind, state size, parameters


@dataclass(frozen=True, kw_only=True)
class DetectorConfig(ABC):
    """The parameters of a detector, parsed from its spec."""

    is_bounded: ClassVar[bool] = True  # whether the test requires values from 0 to 1

    direction: Literal["rise", "both"] = "rise"

    @abstractmethod
    def _get_layout(self) -> Layout: ...

    def bank(self, slots: int = 1, seed: int = 1) -> bank.DetectorArray:
        """Create an array of detectors, for `bank.step` in a kernel.

        Parameters
        ----------
        slots
            The number of detectors.
        seed
            Seeds the sampling of `kswin`.

        Examples
        --------
        >>> from streamgauge.detectors import CATALOG
        >>> len(CATALOG.parse("ddm").bank(slots=10).states)
        10
        """
        kind, size, parameters = self._get_layout()
        two_sided = self.direction == "both"
        mirrored = two_sided and kind not in (bank.ADWIN, bank.KSWIN)
        states = np.zeros((slots, size * (1 + mirrored)))
        return bank.DetectorArray(
            kind, two_sided, mirrored, np.array(parameters, float), states, create_rng(seed)
        )

    def build(self, seed: int = 1) -> Detector:
        return Detector(self.bank(1, seed), self.is_bounded)


@dataclass(frozen=True, kw_only=True)
class AdwinConfig(DetectorConfig):
    """Adaptive window: tests each split of the recent values for a difference in means.

    Bifet and Gavalda, "Learning from time-changing data with adaptive windowing", 2007.
    """

    is_bounded = False

    delta: Probability = 0.002
    clock: Count = 32

    def _get_layout(self) -> Layout:
        return bank.ADWIN, adwin.SIZE, (self.delta, self.clock)


@dataclass(frozen=True, kw_only=True)
class KswinConfig(DetectorConfig):
    """Kolmogorov-Smirnov test of the latest values against a sample of the rest of a window.

    Raab, Heusinger and Schleif, "Reactive soft prototype computing for concept drift streams", 2020.
    """

    is_bounded = False

    alpha: Probability = 0.005
    window: BufferSize = 100
    sample: Annotated[int, Range(1, 5_000)] = 30

    def __post_init__(self) -> None:
        if self.window < 2 * self.sample:
            raise SpecError(f"kswin: window={self.window} must be at least twice sample={self.sample}")

    def _get_layout(self) -> Layout:
        gap = kswin.compute_critical_gap(self.sample, self.alpha)
        return bank.KSWIN, kswin.SIZE + 2 * self.window, (self.sample, gap)


@dataclass(frozen=True, kw_only=True)
class CusumConfig(DetectorConfig):
    """Cumulative sum of the deviations from the running mean, less delta.

    Page, "Continuous inspection schemes", 1954.
    """

    is_bounded = False
    alpha = 1.0  # no fading; a spec key only of `page-hinkley`

    delta: Annotated[float, Range(0)] = 0.005
    threshold: Positive = 50.0
    warm_up: Count = 30

    def _get_layout(self) -> Layout:
        return bank.CUSUM, cusum.SIZE, (self.warm_up, self.delta, self.threshold, self.alpha)


@dataclass(frozen=True, kw_only=True)
class PageHinkleyConfig(CusumConfig):
    """Page-Hinkley test: a cumulative sum with fading factor alpha, against its minimum.

    Page, "Continuous inspection schemes", 1954; the fading is from Gama, Sebastiao and Rodrigues, 2013.
    """

    alpha: Annotated[float, Range(0, 1)] = 0.9999


@dataclass(frozen=True, kw_only=True)
class DdmConfig(DetectorConfig):
    """Drift detection method: the error rate, in standard deviations above its minimum.

    Gama, Medas, Castillo and Rodrigues, "Learning with drift detection", 2004. An error-free prefix does
    not count as the minimum.
    """

    warning: Positive = 2.0
    drift: Positive = 3.0
    warm_up: Count = 30

    def _get_layout(self) -> Layout:
        return bank.DDM, ddm.DDM_SIZE, (self.warm_up, self.warning, self.drift)


@dataclass(frozen=True, kw_only=True)
class RddmConfig(DetectorConfig):
    """Reactive DDM: discards the start of a long concept, and turns a long warning into a drift.

    Barros, Cabral, Goncalves and Santos, "RDDM: Reactive drift detection method", 2017.
    """

    warning: Positive = 1.773
    drift: Positive = 2.258
    warm_up: Count = 129
    max_warning: Count = 1_400
    max_concept: Count = 40_000
    kept: BufferSize = 7_000

    def __post_init__(self) -> None:
        if self.max_concept < 2 * self.kept:
            raise SpecError(f"rddm: max_concept={self.max_concept} must be at least twice kept={self.kept}")

    def _get_layout(self) -> Layout:
        parameters = (self.warm_up - 1, self.warning, self.drift, self.max_warning, self.max_concept)
        return bank.RDDM, ddm.RDDM_SIZE + self.kept, parameters


@dataclass(frozen=True, kw_only=True)
class EddmConfig(DetectorConfig):
    """Early drift detection method: the distance between errors, as a fraction of its maximum.

    Baena-Garcia and others, "Early drift detection method", 2006.
    """

    warning: Probability = 0.95
    drift: Probability = 0.9
    warm_up: Count = 30

    def _get_layout(self) -> Layout:
        return bank.EDDM, ddm.EDDM_SIZE, (self.warm_up, self.warning, self.drift)


@dataclass(frozen=True, kw_only=True)
class FhddmConfig(DetectorConfig):
    """Fast Hoeffding method: the mean of a sliding window, against its minimum.

    Pesaranghader and Viktor, "Fast Hoeffding drift detection method for evolving data streams", 2016.
    """

    delta: Probability = 1e-6
    window: BufferSize = 100

    def _get_layout(self) -> Layout:
        return bank.FHDDM, hoeffding.FHDDM_SIZE + self.window, (-math.log(self.delta),)


@dataclass(frozen=True, kw_only=True)
class HddmAConfig(DetectorConfig):
    """Hoeffding's bound on the mean before and after a cut point; for sudden drift.

    Frias-Blanco and others, "Online and non-parametric drift detection methods based on Hoeffding's
    bounds", 2015.
    """

    warning: Probability = 0.005
    drift: Probability = 0.001

    def _get_layout(self) -> Layout:
        return bank.HDDM_A, hoeffding.HDDM_A_SIZE, (-math.log(self.warning), -math.log(self.drift))


@dataclass(frozen=True, kw_only=True)
class HddmWConfig(HddmAConfig):
    """McDiarmid's bound on weighted means before and after a cut point; for gradual drift.

    From the same paper as `hddm-a`.
    """

    weight: Probability = 0.05

    def _get_layout(self) -> Layout:
        return bank.HDDM_W, hoeffding.HDDM_W_SIZE, (*super()._get_layout()[2], self.weight)
