from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import NearestNeighbors

from streamgauge import streams
from streamgauge.profiling.profiler import Profiler, get_difficulty_profiles, get_sampled_rows
from streamgauge.schema.blocks import Feature
from streamgauge.serialization import from_bytes, to_bytes


def run_profiler(X, y, splits=(), categorical=()):
    """Return the difficulty profiles, sampled rows and their values, restoring a snapshot at each split."""
    features = [Feature(f"x{index}", index in categorical) for index in range(X.shape[1])]
    profiler, series, rows, values = Profiler(features), [], [], []
    for start, end in pairwise(sorted({0, *splits, len(y)})):
        if (record := profiler.update(X[start:end], y[start:end], np.arange(start, end))) is not None:
            offsets, positive, sampled = get_sampled_rows(record)
            np.testing.assert_array_equal(positive, y[start + offsets] == 1)
            series.extend(get_difficulty_profiles(record))
            rows.extend(start + offsets)
            values.extend(sampled)
        saved, profiler = to_bytes(profiler.snapshot()), Profiler(features)
        profiler.restore(from_bytes(saved))
    return series, rows, np.array(values)


def generate_blobs(event_count, clusters, minority, seed=0):
    rng = np.random.default_rng(seed)
    y, X = (rng.random(event_count) < minority).astype(np.int64), rng.uniform(-1, 1, (event_count, 3))
    centres = np.array(np.meshgrid(*[[-0.6, 0.6]] * 3)).reshape(3, -1).T
    X[y == 1] = rng.normal(centres[rng.integers(clusters, size=y.sum())], 0.12)
    return X, y


def profile_paper_stream(name):
    blocks = list(streams.open(f"paper:{name}"))
    X = np.concatenate([np.column_stack(block["features"].flatten()) for block in blocks])
    series = run_profiler(X, np.concatenate([block["label"].indices for block in blocks]).astype(np.int64))[0]
    return [profile for profile in series if profile.seq < 70_000], [
        profile for profile in series if profile.seq > 110_000
    ]


def compute_mean(series, name):
    return np.mean([getattr(difficulty, name) for difficulty in series])


@pytest.mark.parametrize("seed", range(4))
def test_example_types_match_scikit_learn(seed):
    X, y = generate_blobs(2000, 2, 0.012, seed)
    X = (X * [1, 1e3, 1e-3]).astype(np.float32).astype(float)
    scaled = X / X[::7].std(axis=0)
    positive_neighbours = y[NearestNeighbors(n_neighbors=5).fit(scaled).kneighbors()[1][y == 1]].sum(axis=1)
    (actual,) = run_profiler(X, y)[0]
    assert (actual.seq, actual.examples) == (1999, y.sum())
    assert actual[2:6] == pytest.approx(
        [np.isin(positive_neighbours, kind).mean() for kind in ((4, 5), (2, 3), 1, 0)]
    )


@pytest.mark.parametrize("clusters", [1, 2, 5, 8])
def test_separate_clusters_are_counted(clusters):
    assert [
        difficulty.clusters for difficulty in run_profiler(*generate_blobs(10_000, clusters, 0.1))[0]
    ] == [clusters] * 5


def test_cluster_split_raises_cluster_count_and_lowers_safe_fraction():
    before, after = profile_paper_stream("StaticIm10+Split5")
    assert compute_mean(before, "clusters") == 1
    assert 3 <= compute_mean(after, "clusters") <= 6
    assert compute_mean(before, "safe") > 0.9 > 0.7 > compute_mean(after, "safe")


def test_rare_examples_lower_safe_fraction():
    before, after = profile_paper_stream("StaticIm10+Rare60")
    assert compute_mean(before, "safe") > 0.9
    assert compute_mean(after, "safe") == pytest.approx(0.4, abs=0.12)


@given(st.lists(st.integers(0, 21_000) | st.sampled_from([1999, 2000, 2001, 18_000, 18_001]), max_size=8))
def test_results_are_invariant_to_batching_and_restore(splits):
    X, y = generate_blobs(21_000, 3, 0.1)
    unbatched, batched = run_profiler(X, y), run_profiler(X, y, splits)
    assert batched[:2] == unbatched[:2]
    np.testing.assert_array_equal(batched[2], X[batched[1]].astype(np.float32))


@pytest.mark.parametrize("minority", [0.5, 0.01])
def test_profile_is_much_smaller_than_features(minority):
    X, y = generate_blobs(20_000, 1, minority)
    record = Profiler([Feature(name) for name in "abc"]).update(X, y, np.arange(len(y)))
    assert sum(array.nbytes for array in record.arrays.values()) < X.nbytes / 4
    assert record.arrays["positive"].sum() > min(0.9 * y.sum(), 2500)


@pytest.mark.filterwarnings("error")
def test_missing_constant_huge_and_categorical_features_raise_no_warning():
    X, y = generate_blobs(2000, 1, 0.1)
    degenerate = np.column_stack([np.full(2000, np.nan), np.ones(2000), np.where(y, 1e300, -np.inf), y * 3])
    X[::9, 0] = np.nan
    assert run_profiler(np.column_stack([degenerate, X]), y, categorical=[3])[0][0].safe == 1
    assert run_profiler(degenerate, y, categorical=[3])[0][0][2:] == (1, 0, 0, 0, 1)


def test_no_difficulty_profile_without_positives_or_features():
    X, y = generate_blobs(4000, 1, 0.1)
    assert run_profiler(X, 0 * y)[0] == []
    assert run_profiler(X[:, :0], y)[:2] == ([], [])
