"""The e-value of one round: a short sequence of events that has both positives and negatives.

A pair is discordant (loss 1) if its positive scores below its negative; a tie has loss 1/2. Disjoint pairs
are independent, with mean loss 1 - AUC for any score distribution. So the product of per-pair e-values over
a matching is an e-value, and so is its mean over all matchings. With sorted scores that mean is a rook
polynomial of a Ferrers board (Goldman, Joichi and White, 1975), which is cheap to compute.
"""

from streamgauge.arrays import Floats
from streamgauge.kernel import inline, routine

MIN_ROUND_SIZE = 24  # events
MAX_SIDE_SIZE = 64  # only this many of a side's latest scores are used; a power of two
MAX_PAIRS = MIN_ROUND_SIZE // 2  # in a matching


@routine
def compute_loss_moments(minority: Floats, majority: Floats, is_minority_positive: bool, out: Floats) -> None:
    """Set `out[j]` to the expected number of sets of j discordant pairs in a random matching.

    With ties this is a lower bound for j > 1. `minority` is sorted in place, by ascending loss.
    """
    sign = 1.0 if is_minority_positive else -1.0
    for end in range(1, len(minority)):
        value = minority[end]
        for index in range(end):
            should_swap = sign * value > sign * minority[index]
            value, minority[index] = (minority[index], value) if should_swap else (value, minority[index])
        minority[end] = value
    out[0], max_size = 1.0, 0
    for size in range(1, len(out)):
        out[size] = 0.0
    for score in minority:
        discordant, discordant_or_tied = 0, 0
        for index in range(len(majority)):
            discordant += sign * majority[index] > sign * score
            discordant_or_tied += sign * majority[index] >= sign * score
        for size in range(min(max_size, discordant_or_tied - 1), -1, -1):
            twice_unmatched = max(discordant - size, 0) + discordant_or_tied - size
            out[size + 1] += out[size] * twice_unmatched / (2 * (len(majority) - size))
        max_size += discordant_or_tied > 0


@inline
def compute_e_value(moments: Floats, pair_count: int, bet_fraction: float, inverse_null_loss: float) -> float:
    """Return the mean over matchings of the product of 1 + `bet_fraction` * (loss / null loss - 1)."""
    total, factor = 0.0, 1.0
    for size in range(pair_count, -1, -1):
        total = total * bet_fraction * inverse_null_loss + moments[size] * factor
        factor *= 1.0 - bet_fraction
    return total
