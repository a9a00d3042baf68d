"""Class probabilities of a learner that consists of one tree or one leaf.

For two classes, log-odds are converted to probabilities in one vectorised pass after the event loop.
"""

from streamgauge.arrays import Floats
from streamgauge.kernel import inline
from streamgauge.learners.forest.layout import CLASS_WEIGHTS, TOTAL_WEIGHT, Forest
from streamgauge.learners.forest.leaf import compute_log_likelihoods, invert_log_odds, normalise_likelihoods

_PENDING = -1.0  # marks, in the second column, a row whose first column holds log-odds


@inline
def predict_bayes(forest: Forest, leaf: Floats, out: Floats, row: int) -> int:
    """Write `out[row]` and return the best class. `finalise_scores` must be called afterwards."""
    votes = forest.votes[0]
    best = compute_log_likelihoods(forest, leaf, votes)
    if forest.class_count == 2:
        out[row, 0], out[row, 1] = votes[1] - votes[0], _PENDING
    else:
        normalise_likelihoods(votes, forest.class_count, best)
        for label in range(forest.class_count):
            out[row, label] = votes[label]
    return best


@inline
def predict_majority(forest: Forest, leaf: Floats, out: Floats, row: int) -> None:
    """Write the normalised class weights to `out[row]`; uniform for an empty leaf."""
    total, scale = leaf[TOTAL_WEIGHT], 1.0 / leaf[TOTAL_WEIGHT]
    for label in range(forest.class_count):
        out[row, label] = leaf[CLASS_WEIGHTS + label] * scale if total > 0 else 1 / forest.class_count


@inline
def finalise_scores(forest: Forest, out: Floats, row_count: int) -> None:
    """Convert the pending log-odds in the first `row_count` rows to probabilities."""
    flat_out = out.reshape(-1)  # with a known stride, the loop is vectorised
    for row in range(row_count if forest.class_count == 2 else 0):
        first, second = flat_out[2 * row], flat_out[2 * row + 1]
        probabilities = invert_log_odds(first)
        flat_out[2 * row] = probabilities[0] if second == _PENDING else first
        flat_out[2 * row + 1] = probabilities[1] if second == _PENDING else second
