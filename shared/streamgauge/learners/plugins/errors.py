"""The error that disables a plug-in."""

import numpy as np

from streamgauge.arrays import Floats
from streamgauge.errors import Refusal


class PluginError(Refusal):
    """Holds the probabilities of the rows before the failure, so results are independent of block size."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.probabilities_before_failure: Floats = np.zeros((0, 1))
