from fractions import Fraction
from itertools import combinations, permutations

import pytest

from streamgauge.reproduce import consistency
from streamgauge.reproduce.tables import PublishedComparison

# Where the slides' counts are not the exact ones, probably through rounding in their test for ties.
EXACT_COUNTS = {
    (6, 3, 4): [106628, 10024, 2868, 4824],
    (6, 2, 4): [58752, 6904, 2024, 2512],
    (6, 2, 5): [62064, 3312, 2304, 2112],
}


def test_counts_match_the_published_values():
    counts, degrees = consistency.create_experiment(max_example_count=6).build_tables([])
    assert len(counts.rows) == 16
    for row in counts.rows:
        measured, published = map(list, zip(*row[3:], strict=True))
        assert measured == EXACT_COUNTS.get(tuple(row[:3]), published)
    assert degrees.rows[0][3:5] == [PublishedComparison(226 / 256, 226 / 256), PublishedComparison(10, 10)]


@pytest.mark.parametrize(
    ("case", "expected"),
    [((4, 2, 2), (226, 30, 80, 16)), ((4, 2, 3), (276, 0, 60, 16)), ((6, 3, 2), (82102, 15766, 28852, 7000))],
)
def test_counts_over_all_pairs(case, expected):
    assert consistency.count_pairs(*case)[1] == expected


def test_counts_match_exact_rational_arithmetic():
    def compute_auc(positives, ranks):
        comparisons = [p < n for p in ranks if p in positives for n in ranks if n not in positives]
        return Fraction(sum(comparisons), len(comparisons)) if comparisons else 1

    def compute_window_sum(positives, order):
        return compute_auc(positives, order[:4]) + compute_auc(positives, order[1:])

    gaps = [
        (
            compute_auc(a, order) - compute_auc(b, order),
            compute_window_sum(a, order) - compute_window_sum(b, order),
        )
        for a, b in combinations(combinations(range(5), 2), 2)
        for order in permutations(range(5))
    ]
    assert consistency.count_pairs(5, 2, 4)[1] == (
        sum(f * g > 0 for f, g in gaps),
        sum(f * g < 0 for f, g in gaps),
        sum(f != 0 and g == 0 for f, g in gaps),
        sum(f == 0 and g != 0 for f, g in gaps),
    )
