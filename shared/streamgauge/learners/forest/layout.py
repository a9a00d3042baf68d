"""The memory layout of a forest.

A leaf is one row of `Forest.leaves`: a header, a weight per class, a feature mask, a Gaussian per class and
numeric feature, and a table per categorical feature. Row 0 is the template that new leaves are copied from.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgauge.arrays import Floats, Ints
from streamgauge.rng import Rng
from streamgauge.serialization import stored_as
from streamgauge.simd import LANES

Records = NDArray[Any]

MAX_SLOTS = 256  # per categorical feature; higher codes wrap around
MAX_BRANCHES = 32  # of a split with one branch per category
MAX_TREE_BYTES = 16 << 20  # a tree whose leaves take this much stops splitting
MAX_MAGNITUDE = 1e100  # larger values, whose squares could overflow, count as missing
MAX_FEATURE_COST = 700.0  # the most that one feature can subtract from a log-likelihood
MAX_PRECISION = 1e300  # the precision of a Gaussian with zero variance

# Leaf prediction rules.
ADAPTIVE, BAYES, MAJORITY = range(3)

# Offsets in a leaf's header. `LAST_ATTEMPT_WEIGHT` is the total weight at the last split attempt.
# `BAYES_ADVANTAGE` is the weight that naive Bayes classified correctly, minus that for the majority class.
TOTAL_WEIGHT, LAST_ATTEMPT_WEIGHT, BAYES_ADVANTAGE, MAJORITY_CLASS, CLASS_WEIGHTS = range(5)

# Offsets in the Gaussians of one class and `LANES` features. `PRECISION` is 1 / (2 variance), and
# `LOG_NORMALISER` is the negative log-density at the mean.
MEAN, PRECISION, LOG_NORMALISER, WEIGHT, SQUARES, LOW, HIGH = range(0, 7 * LANES, LANES)
GAUSSIAN_FIELDS = 7

# Rows of a categorical feature's table, which has a column per class. `CARDINALITY` is one more than the
# highest slot seen; `DENOMINATOR` is that plus the class's weight. A row of zeros follows the last slot.
DENOMINATOR, CARDINALITY, SLOTS = range(3)

# Offsets in a free list: the number of indices ever allocated, the number now free, and their stack.
ALLOCATED, FREE_COUNT, STACK = range(3)

# An event goes to `child` if low <= value <= high, else to `child + 1`; if the value is missing, to
# `child + missing`. A leaf is its own child. Member m's root is node m.
NODE = np.dtype(
    [("low", "f8"), ("high", "f8"), ("feature", "u4"), ("child", "u4"), ("missing", "u4"), ("leaf", "u4")]
)
MEMBER = np.dtype(
    [(name, "f8") for name in ("grace", "delta", "tie", "feature_share")]
    + [(name, "i8") for name in ("rule", "max_depth", "max_leaves", "leaf_count")]
)
# The node that the current event has reached in a member, and naive Bayes's class there (-1: not computed).
CURSOR = np.dtype([("node", "u4"), ("bayes_class", "i4")])
# Numeric features come first. `table` is the offset of a categorical feature's table in each leaf.
COLUMN = np.dtype([("source", "u4"), ("table", "u4"), ("slots", "u4"), ("required_slots", "u4")])


@stored_as(
    "nodes", "leaves", "members", "columns", "spare_pairs", "spare_leaves", "rng", "event", "visits", "votes",
    "classes", "numeric", "span", "mask", "gaussians", "reserve",
)  # fmt: skip
class Forest(NamedTuple):
    nodes: Records
    leaves: Floats
    members: Records
    columns: Records
    free_pairs: Ints
    free_leaves: Ints
    rng: Rng
    # The next three fields describe the current event only, and are cleared in snapshots.
    event: Floats  # numeric values, NaN-padded to `numeric_width`, then category slots
    cursors: Records
    votes: Floats  # a row per member, and a last one for log-likelihoods
    class_count: int
    numeric_count: int
    numeric_width: int  # `numeric_count`, rounded up to whole vectors
    mask_offset: int  # of a leaf's mask over `event`: 0 for a feature that it uses, else NaN
    gaussian_offset: int
    leaf_reserve: int  # enough leaves for one split of every member
