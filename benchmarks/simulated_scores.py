"""Labelled scores with a chosen AUC, for testing alert rules."""

from statistics import NormalDist

import numpy as np

from streamgauge.alerting.base import PredictionBatch

_quantile = np.vectorize(NormalDist().inv_cdf)


def _map_levels(function, auc):
    levels, index = np.unique(auc, return_inverse=True)
    return function(levels)[index]


def _draw_normal(rng, auc, spread=1.0):
    return _map_levels(_quantile, auc) * np.hypot(1, spread) + spread * rng.standard_normal(len(auc))


# Each family has two samplers: for a class with a fixed distribution, and for one shifted to give the AUC.
FAMILIES = {
    "normal": (lambda rng, n: rng.standard_normal(n), _draw_normal),
    "unequal spread": (lambda rng, n: rng.standard_normal(n), lambda rng, auc: _draw_normal(rng, auc, 1.5)),
    "exponential": (
        lambda rng, n: rng.exponential(size=n),
        lambda rng, auc: rng.exponential(auc / (1 - auc)),
    ),
    "beta": (lambda rng, n: rng.random(n), lambda rng, auc: rng.random(len(auc)) ** ((1 - auc) / auc)),
    "part unrecognised": (
        lambda rng, n: rng.random(n),
        lambda rng, auc: rng.random(len(auc)) + (rng.random(len(auc)) < 2 * auc - 1),
    ),
    "0 or 1": (lambda rng, n: rng.random(n) < 0.1, lambda rng, auc: rng.random(len(auc)) < 2 * auc - 0.9),
}


def simulate_batch(rng, auc, minority, family="normal", moving="positives"):
    """Return a batch with one event per value of `auc`. `minority` is a scalar, or one value per event."""
    labels = (rng.random(len(auc)) < minority).astype(np.int64)
    is_shifted = labels == (moving == "positives")
    draw_fixed, draw_shifted = FAMILIES[family]
    scores = np.empty(len(auc))
    scores[~is_shifted], scores[is_shifted] = (
        draw_fixed(rng, len(auc) - is_shifted.sum()),
        draw_shifted(rng, auc[is_shifted]),
    )
    return create_batch(labels, scores if moving == "positives" else -scores)


def create_batch(labels, scores):
    """Predictions use the threshold that balances the two recalls over the first 10,000 events."""
    initial_scores = [scores[:10_000][labels[:10_000] == code] for code in (0, 1)]
    threshold = (np.quantile(initial_scores[0], 0.82) + np.quantile(initial_scores[1], 0.18)) / 2
    predicted = (scores > threshold).astype(np.int64)
    return PredictionBatch(
        0, np.arange(len(labels)), labels, np.column_stack([-scores, scores]), predicted, ("0", "1")
    )


def create_auc_steps(*levels):
    """Return one AUC per event, from (AUC, event count) pairs."""
    return np.repeat(*zip(*levels, strict=True))
