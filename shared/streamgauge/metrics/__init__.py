"""Exact metrics for streams. NaN means undefined."""

from streamgauge.metrics.batch import batch_auc, block_auc
from streamgauge.metrics.confusion import PrequentialConfusion, Rates
from streamgauge.metrics.prequential import IncrementalAUC, PrequentialAUC

__all__ = ["IncrementalAUC", "PrequentialAUC", "PrequentialConfusion", "Rates", "batch_auc", "block_auc"]
