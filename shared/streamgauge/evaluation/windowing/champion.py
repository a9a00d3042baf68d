"""Selects the model that the others are compared with in one window."""

from collections.abc import Mapping

import numpy as np

from streamgauge.evaluation.model_names import VERSION_SEPARATOR
from streamgauge.evaluation.records import Scores


def select_champion(champion: str | None, models: Mapping[str, Scores]) -> str | None:
    """The default is the first model with a prediction. Of its versions, the most frequent is used."""
    if champion in models:
        return champion
    if not any(VERSION_SEPARATOR in name for name in models):
        return champion
    counts = {name: int(np.count_nonzero(scores.predicted >= 0)) for name, scores in models.items()}
    parent = champion or next((name for name in counts if counts[name]), "").partition(VERSION_SEPARATOR)[0]
    versions = [name for name in counts if name.startswith(parent + VERSION_SEPARATOR)]
    return max(versions, key=counts.__getitem__, default=champion)
