"""Quantiles for 95% confidence intervals."""

from typing import Any

lazy from scipy import special


def compute_t_quantile(degrees_of_freedom: Any) -> Any:
    """Return the 97.5% quantile of Student's t distribution, for a number or an array."""
    return special.stdtrit(degrees_of_freedom, 0.975)
