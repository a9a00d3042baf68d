"""The classic generators' rules, and the drift, imbalance and noise that they share."""

import numpy as np
import pytest
from river.datasets import synth
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from streamgauge.errors import SpecError
from streamgauge.streams.synthetic import CATALOG, concepts, open_spec
from streamgauge.streams.synthetic.generator import Seeds
from streamgauge.streams.synthetic.slides import create_scenarios

CLASSIC = ["sea", "stagger", "hyperplane", "agrawal", "rbf", "random-tree", "sine"]


def draw(spec, count=20_000):
    return open_spec(spec).draw(count)


@pytest.mark.parametrize(("concept", "threshold"), [(1, 8), (2, 9), (3, 7), (4, 9.5)])
def test_sea(concept, threshold):
    X, y = draw(f"sea:concepts={concept},noise=0")
    assert np.array_equal(y, X[:, 0] + X[:, 1] > threshold)
    assert X.min() >= 0 and X.max() < 10
    assert X.mean(axis=0) == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize(
    ("concept", "rule"),
    [
        (1, lambda size, color, shape: size == "small" and color == "red"),
        (2, lambda size, color, shape: color == "green" or shape == "circle"),
        (3, lambda size, color, shape: size in ("medium", "large")),
    ],
)
def test_stagger(concept, rule):
    events = open_spec(f"stagger:concepts={concept}").read(500).to_pylist()
    assert all((event["label"] == "1") == rule(**event["features"]) for event in events)
    assert len({tuple(event["features"].values()) for event in events}) == 27


@pytest.mark.parametrize("concept", [1, 2, 3, 4])
def test_sine_against_river(concept):
    X, y = draw(f"sine:concepts={concept}", 2000)
    rule = synth.Sine()._functions[concept - 1]
    assert [rule(second, first) for first, second in X] == y.tolist(), "River swaps the axes"


def test_agrawal_function_5():
    """River's implementation compares the salary with the bounds meant for the loan."""

    def is_in_group_a(salary, age, loan):
        if age < 40:
            return 100 <= loan <= 300 if 50 <= salary <= 100 else 200 <= loan <= 400
        if age < 60:
            return 200 <= loan <= 400 if 75 <= salary <= 125 else 300 <= loan <= 500
        return 300 <= loan <= 500 if 25 <= salary <= 75 else 100 <= loan <= 300

    X, y = draw("agrawal:concepts=5,perturbation=0", 3000)
    assert [is_in_group_a(x[0] / 1000, x[2], x[8] / 1000) for x in X] == y.tolist()


@pytest.mark.parametrize("concept", [1, 2, 3, 4, 6, 7, 8, 9, 10])
def test_agrawal_against_river(concept):
    X, y = draw(f"agrawal:concepts={concept},perturbation=0,minority=0.5", 3000)
    rule = synth.Agrawal()._classification_functions[concept - 1]
    expected = np.array([rule(*x) for x in X])
    # River numbers group A 1 in some functions and 0 in others.
    assert np.array_equal(expected, y) or np.array_equal(expected, 1 - y)


def test_agrawal_perturbs_within_each_range():
    X, y = draw("agrawal:perturbation=0.3")
    assert (X.min(axis=0) >= [20e3, 0, 20, 0, 0, 0, 50e3, 1, 0]).all()
    assert (X.max(axis=0) <= [150e3, 75e3, 80, 4, 19, 8, 1350e3, 30, 500e3]).all()
    assert 0.05 < np.mean(y != ((X[:, 2] < 40) | (X[:, 2] >= 60))) < 0.4


@pytest.mark.parametrize(
    ("spec", "model", "min_accuracy"),
    [
        ("hyperplane:noise=0", LogisticRegression(alpha=1e-4), 0.99),
        ("rbf:classes=4", KNeighborsClassifier(), 0.85),
        ("random-tree:classes=3,categorical=1", DecisionTreeClassifier(random_state=0), 0.95),
    ],
)
def test_a_random_concept_can_be_learnt_until_it_drifts(spec, model, min_accuracy):
    X, y = draw(f"{spec},drifts=[9000]", 10_000)
    model.fit(X[:8000], y[:8000])
    assert model.score(X[8000:9000], y[8000:9000]) > min_accuracy > model.score(X[9000:], y[9000:]) + 0.05
    assert len(np.unique(y)) == len(open_spec(spec).info.classes)


@pytest.mark.parametrize("name", [*CLASSIC, "difficulty", "rbf:classes=5"])
@pytest.mark.parametrize("noise", ["noise=0", "noise=0.2", "noise=0.02,noise_kind=flip"])
def test_minority_is_the_fraction_of_positive_labels(name, noise):
    _, y = draw(f"{name}{',' if ':' in name else ':'}minority=[0.05,0.7],drifts=[40000],{noise}", 80_000)
    assert y[:40_000].tolist().count(1) / 40_000 == pytest.approx(0.05, abs=0.004)
    assert y[40_000:].tolist().count(1) / 40_000 == pytest.approx(0.7, abs=0.008)


@pytest.mark.parametrize(
    ("parameters", "positive_noise_rate", "total_noise_rate"),
    [
        ("", 0.059, 0.1),
        ("minority=0.5", 0.1, 0.1),
        ("minority=0.05", 0.1, 0.01),
        ("minority=0.108,noise_kind=flip", 0.917, 0.1),
    ],
)
def test_noise_rates_by_noise_kind(parameters, positive_noise_rate, total_noise_rate):
    X, y = draw(f"sea:{parameters}", 200_000)
    is_noisy = y != (X[:, 0] + X[:, 1] > 8)
    assert is_noisy[y == 1].mean() == pytest.approx(positive_noise_rate, abs=0.01)
    assert is_noisy.mean() == pytest.approx(total_noise_rate, rel=0.06)


def test_ratio_drift_does_not_change_the_concept():
    X, y = draw("sea:minority=[0.5,0.1],drifts=[5000],noise=0")
    assert np.array_equal(y, X[:, 0] + X[:, 1] > 8)


def draw_reversed_flags(parameters, count):
    """Sine's second concept is the first reversed, so each label identifies its concept."""
    X, y = draw(f"sine:concepts=[1,2],{parameters}", count)
    return X, y != (X[:, 1] < np.sin(X[:, 0]))


@pytest.mark.parametrize(
    ("parameters", "fractions", "drifts", "period"),
    [
        ("drifts=[4000,12000]", [0, 1, 1, 0, 0], [(4000, 4000), (12000, 12000)], None),
        ("every=4000", [0, 1, 0, 1, 0], [(4000, 4000)], 4000),
        ("drifts=[4000],width=8000", [0, 0.25, 0.75, 1, 1], [(4000, 12000)], None),
        ("drifts=[4000],drift=incremental,width=8000", [0, 0.25, 0.75, 1, 1], [(4000, 12000)], None),
        ("drifts=[0],drift=periodic,width=16000", [0.25, 0.75, 0.75, 0.25, 0], [(0, 16000)], None),
        ("every=8000,drift=blip,width=4000", [0, 0, 1, 0, 1], [], None),
    ],
)
def test_drift_kinds(parameters, fractions, drifts, period):
    actual = draw_reversed_flags(parameters, 20_000)[1].reshape(5, -1).mean(axis=1)
    assert actual == pytest.approx(fractions, abs=0.025)
    assert [fraction in (0, 1) for fraction in actual] == [fraction in (0, 1) for fraction in fractions]
    info = open_spec(f"sine:{parameters}").info
    assert (list(info.drifts), info.drift_period) == (drifts, period)


def test_a_gradual_drift_of_width_one():
    assert (
        draw_reversed_flags("drifts=[5000],drift=gradual,width=1", 10_000)[1].tolist()
        == [0] * 5001 + [1] * 4999
    )


def test_an_incremental_drift_has_one_concept_at_a_time():
    X, y = draw("sea:noise=0,drifts=[0],drift=incremental,width=20000")
    assert np.array_equal(y, X[:, 0] + X[:, 1] > 8 + np.arange(20_000) / 20_000)
    X, new = draw_reversed_flags("drifts=[0],drift=incremental,width=5000", 5000)
    assert np.array_equal(new, X[:, 0] < np.arange(5000) / 5000)


@pytest.mark.parametrize(
    ("kind", "thresholds"), [("sudden", [8, 9, 7, 9.5, 8]), ("recurring", [8, 9, 8, 9, 8])]
)
def test_concepts_repeat_cyclically(kind, thresholds):
    X, y = draw(f"sea:noise=0,every=4000,drift={kind}")
    assert np.array_equal(y, X[:, 0] + X[:, 1] > np.repeat(thresholds, 4000))


def test_unreachable_class_raises_spec_error():
    generator = CATALOG.parse("random-tree:minority=0.5").build(Seeds(1, 1))
    generator.table[0, :2] = concepts.LEAF, 0
    with pytest.raises(SpecError, match="minority cannot be met"):
        generator.generate_events(np.arange(50), np.empty((50, 10)), np.empty(50, np.int64))


def test_sequence_switches_streams_at_each_drift():
    spec = "sequence:streams=[(sea:noise=0,drifts=[1000,6000]),(sea:noise=0,concepts=4)],drifts=[5000]"
    X, y = draw(spec, 9000)
    assert np.array_equal(y, X[:, 0] + X[:, 1] > np.repeat([8, 9, 9.5], [1000, 4000, 4000]))
    assert open_spec(spec).info.drifts == ((1000, 1000), (5000, 5000))


def test_a_sequence_reports_the_drifts_of_a_part_only_while_it_is_active():
    parts = "[(sea:drifts=[150],width=200),(sea:drifts=[50,120,300])]"
    drifts = open_spec(f"sequence:streams={parts},drifts=[100],width=100").info.drifts
    assert drifts == ((100, 200), (120, 120), (150, 200), (300, 300))


def test_a_drift_in_one_part_of_a_mix_is_local():
    spec = "mix:streams=[(sine),(sine:drifts=[10000])],weights=[3,1]"
    X, y = draw(spec)
    changed = y != (X[:, 1] < np.sin(X[:, 0]))
    assert not changed[:10_000].any() and changed[10_000:].mean() == pytest.approx(0.25, abs=0.02)
    assert len(np.unique(X, axis=0)) == len(X)
    assert open_spec(spec).info.drifts == ((10_000, 10_000),)


@pytest.mark.parametrize("name", create_scenarios())
def test_scenario_scales_to_any_length(name):
    default_length, short = open_spec(f"slides:{name}"), open_spec(f"slides:{name.lower()},events=2200")
    assert default_length.info.length >= 100_000
    assert len(short.info.drifts) == len(default_length.info.drifts)
    assert len(short.draw(9999)[1]) == 2200


def test_the_scenarios_add_noise_after_the_imbalance():
    X, y = draw("slides:SEA_100", 200_000)
    truth = X[:, 0] + X[:, 1] > 8
    assert truth.mean() == pytest.approx(1 / 101, abs=0.001)
    assert np.mean(y != truth) == pytest.approx(0.1, abs=0.003)
    assert len(open_spec("slides:SEA_Ratio").info.drifts) == 10
    assert open_spec("slides:RBF_Blips").info.drifts == ()
