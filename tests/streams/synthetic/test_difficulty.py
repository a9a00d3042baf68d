"""The free-form difficulty-factor generator: true ellipsoids and linear fractions."""

import numpy as np
import pytest

from streamgauge.errors import SpecError
from streamgauge.streams.synthetic import CATALOG, clusters, open_spec
from streamgauge.streams.synthetic.generator import Seeds


def draw_with_model(parameters, count=20_000):
    spec = f"difficulty:{parameters}"
    return CATALOG.parse(spec).build(Seeds(1, 1)).model, *open_spec(spec).draw(count)


def get_membership(model, X, zone=clusters.CORE, centres=None):
    """Return whether each event (row) is inside each cluster (column)."""
    centres = model.layouts[0] if centres is None else centres
    return np.linalg.norm((X[:, None] - centres) / model.radii[zone], axis=2) < 1


@pytest.mark.parametrize(("features", "count"), [(1, 2), (2, 5), (2, 100), (5, 7), (30, 3), (200, 5)])
def test_safe_examples_fill_separate_ellipsoids_in_any_dimension(features, count):
    model, X, y = draw_with_model(f"features={features},clusters={count},minority=0.5", 4000)
    assert np.array_equal(get_membership(model, X).any(axis=1), y)
    assert get_membership(model, X, clusters.BORDER).sum(axis=1).max() == 1
    assert get_membership(model, X).any(axis=0).all()
    assert np.abs(X).max() <= 1


@pytest.mark.parametrize("features", [2, 9])
def test_cluster_density_is_uniform(features):
    model, X, y = draw_with_model(f"features={features},clusters=1,minority=0.9")
    offsets = (X[y == 1] - model.layouts[0]) / model.radii[clusters.CORE]
    volumes = np.linalg.norm(offsets, axis=1) ** features
    assert np.quantile(volumes, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.015)
    assert np.cov(offsets.T) == pytest.approx(np.eye(features) / (features + 2), abs=0.007)


def test_type_fractions_drift_linearly():
    parameters = "minority=0.9,borderline=[0,0.6],outlier=[0.4,0],drifts=[0],drift=incremental,width=40000"
    model, X, y = draw_with_model(parameters, 50_000)
    core, border, near = (get_membership(model, X, zone).any(axis=1) for zone in range(3))
    row_groups = [np.flatnonzero(y[start : start + 10_000]) + start for start in range(0, 50_000, 10_000)]
    progress = np.array([1, 3, 5, 7, 8]) / 8
    assert [(border & ~core)[rows].mean() for rows in row_groups] == pytest.approx(0.6 * progress, abs=0.02)
    assert [(~near)[rows].mean() for rows in row_groups] == pytest.approx(0.4 - 0.4 * progress, abs=0.02)


def test_rare_examples_form_close_triples_outside_the_clusters():
    model, X, y = draw_with_model("rare=1")
    triples = X[y == 1][:1500].reshape(-1, 3, 5)
    assert not get_membership(model, triples[:, 0], clusters.MARGIN).any()
    assert np.abs(np.diff(triples, axis=1)).max() < 0.02


@pytest.mark.parametrize(
    ("motion", "centre_counts"), [("split", [1, 5]), ("merge", [5, 1]), ("move", [5, 5])]
)
@pytest.mark.parametrize("drift", ["sudden", "incremental,width=4000", "periodic,width=4000"])
def test_clusters_move_linearly(motion, centre_counts, drift):
    model, X, y = draw_with_model(f"motion={motion},minority=0.5,drifts=[1000],drift={drift}", 6000)
    old, new = model.layouts
    assert [len(np.unique(layout, axis=0)) for layout in (old, new)] == centre_counts and (old != new).all()
    elapsed = np.clip((np.arange(6000) - 1000) / 4000, 0, 1)
    progress = {"s": np.arange(6000) >= 1000, "i": elapsed, "p": 1 - abs(2 * elapsed - 1)}[drift[0]]
    centres = old + progress[:, None, None] * (new - old)
    assert np.array_equal(get_membership(model, X, centres=centres).any(axis=1), y)


def test_outlier_sampling_failure_raises_spec_error():
    generator = CATALOG.parse("difficulty:outlier=1,minority=0.9").build(Seeds(1, 1))
    generator.model.inverse_squares[clusters.MARGIN] = 0
    with pytest.raises(SpecError, match="no space"):
        generator.generate_events(np.arange(9), np.empty((9, 5)), np.empty(9, np.int64))
