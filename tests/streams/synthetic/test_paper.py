"""The published streams, against check values and an unoptimized reference implementation."""

import math

import numpy as np
import pytest

from streamgauge.errors import SpecError
from streamgauge.reproduce.published import read_published_rows
from streamgauge.streams import SourceOptions
from streamgauge.streams.source import Drift
from streamgauge.streams.synthetic import CATALOG, open_spec
from streamgauge.streams.synthetic.generator import Seeds
from streamgauge.streams.synthetic.paper import parse_name

ONE_CLUSTER = [".4637 .4399 .4472 .4371 -.1028   .6559 .5343 .4576 .5050 .7456   .1750"]
FIVE_CLUSTERS = [
    ".4637 .4399 .4472 .4371 -.1028   .4754 .3873 .3317 .3660 .5404   .1268",
    ".0446 .0771 -.2951 .1234 -.3153   .3701 .3554 .4137 .3065 .4863   .1924",
    ".0878 .2892 .1990 -.2954 -.2451   .2776 .3189 .3235 .4231 .5421   .1409",
    ".2070 .2234 .0095 .4871 -.3468   .4883 .3364 .5446 .4953 .5043   .1653",
    "-.0423 .3624 .4019 -.4375 .2638   .4698 .5009 .3086 .4441 .4070   .1406",
]


@pytest.mark.parametrize(("name", "expected"), [("StaticIm1", ONE_CLUSTER), ("Move5", FIVE_CLUSTERS)])
def test_centres_radii_and_borders(name, expected):
    generator = CATALOG.parse(f"paper:{name}").build(Seeds(1, 1))
    actual = np.column_stack([generator.model.layouts[0], generator.radii, generator.borders])
    assert actual == pytest.approx(np.array([row.split() for row in expected], float), abs=5e-5)


def test_five_clusters_collapse_on_the_first_centre():
    generator = CATALOG.parse("paper:StaticIm10").build(Seeds(1, 1))
    generator.generate_events(np.arange(2), np.empty((2, 5)), np.empty(2, np.int64))
    assert (generator.model.centres == generator.model.layouts[0, 0]).all()


def test_first_events():
    X, y = open_spec("paper:StaticIm50").draw(3)
    expected = [
        [-0.179838, -0.584570, -0.334566, 0.935512, -0.987766],
        [0.879731, 0.894390, 0.874164, -0.205651, -0.304964],
        [0.818583, 0.610733, 0.133023, 0.314065, -0.640040],
    ]
    np.testing.assert_allclose(X, expected, atol=5e-7, rtol=0)
    assert y.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("StaticIm1", [7, 6, 11, 10]),
        ("StaticIm50", [498, 500, 486, 488]),
        ("Im1 (static)", [10, 12, 10, 12]),
        ("StaticIm10", [93, 90, 111, 98]),
        ("Move7 (static)", [504, 510, 513]),
        ("Merge3 (static)", [496, 506, 492]),
        ("Split5 + Im10 + Borderline40 + Rare40 (static)", [93, 100, 86, 90]),
    ],
)
def test_class_counts(name, counts):
    _, y = open_spec(f"paper:{name}").draw(1000 * len(counts))
    assert y.reshape(-1, 1000).sum(axis=1).tolist() == counts


class ReferenceGenerator:
    """Five collapsed clusters with 40% borderline and 40% rare examples, computed without optimizations."""

    def __init__(self):
        generator = CATALOG.parse("paper:Move5").build(Seeds(1, 1))
        self.centres, self.radii, self.borders = (
            generator.model.layouts[0],
            generator.radii,
            generator.borders,
        )
        self.state, self.rare_examples = 1 ^ 0x5DEECE66D, []

    def next_bits(self, count):
        self.state = (0x5DEECE66D * self.state + 11) % 2**48
        return self.state >> (48 - count)

    def next_uniform(self):
        return (self.next_bits(26) * 2**27 + self.next_bits(27)) / 2**53

    def is_inside(self, x, k, widths):
        v, r = (x - self.centres[k]).tolist(), (self.radii[k] + widths * self.borders[k]).tolist()
        extent = r[0]
        for j in range(1, 5):
            q = v[0] ** 2 + v[1] ** 2 if j == 1 else v[1] ** 2 + sum(w**2 for w in v[:j])
            if (s := v[j] ** 2 / q) > 1:
                return False
            extent = 1 / math.sqrt((1 - s) / extent**2 + s / r[j] ** 2)
        return sum(abs(w) ** 5 for w in v) ** 0.2 < extent

    def draw_until(self, is_accepted, centre=0.0, extent=1.0):
        while not is_accepted(
            x := centre + extent * np.array([2 * self.next_uniform() - 1 for _ in range(5)])
        ):
            pass
        return x

    def draw_index(self, weights):
        return int(np.argmax(np.cumsum(weights) > self.next_uniform() * sum(weights)))

    def draw_event(self, t):
        if t == 1:
            self.centres = np.tile([self.next_uniform() - 0.5 for _ in range(5)], (5, 1))
        if self.next_uniform() >= 0.5:
            return self.draw_until(lambda x: not any(self.is_inside(x, k, 0) for k in range(5))), 0
        weight = 1e-6 + min(max((t - 2) / 2, 0), 1) * (2 - 1e-6)
        k, kind = self.draw_index(self.radii.sum(axis=1)), self.draw_index([1, weight, weight])
        if kind == 0:
            return self.draw_until(lambda x: self.is_inside(x, k, 0), self.centres[k], self.radii[k]), 1
        if kind == 1:
            return self.draw_until(
                lambda x: self.is_inside(x, k, 1) and not self.is_inside(x, k, 0), self.centres[k]
            ), 1
        if len(self.rare_examples) % 3:
            self.rare_examples.append(self.rare_examples[-1] + [0.02 * self.next_uniform() for _ in range(5)])
        else:
            self.rare_examples.append(
                self.draw_until(lambda x: not any(self.is_inside(x, k, 2) for k in range(5)))
            )
        return self.rare_examples[-1], 1


def test_optimized_generator_matches_the_reference():
    reference = ReferenceGenerator()
    expected_X, expected_y = zip(*map(reference.draw_event, range(3000)), strict=True)
    X, y = open_spec("paper:Borderline40+Rare40(static)").draw(3000)
    assert y.tolist() == list(expected_y)
    np.testing.assert_allclose(X, expected_X, atol=1e-15, rtol=0)


def test_every_published_name_opens():
    names = [row["stream"] for row in read_published_rows("difficulty")]
    assert len(set(names)) == 385
    assert sum(parse_name(name).clusters == 1 for name in names) == 77
    for name in names:
        assert len(open_spec(f"paper:{name}").draw(10)[1]) == 10


@pytest.mark.parametrize(
    "spelling",
    ["StaticIm10 + Merge3 (static)", "staticim10+merge3(STATIC)", "StaticIm10_Join3-post-drift"],
)
def test_alternative_spellings_give_the_same_events(spelling):
    source = open_spec(f"paper:{spelling}")
    assert source.info.name == f"paper:{spelling}"
    assert np.array_equal(source.draw(50)[0], open_spec("paper:StaticIm10+Merge3(static)").draw(50)[0])


@pytest.mark.parametrize(
    ("name", "drifts"),
    [("Split5", 1), ("StaticIm10+Rare20", 1), ("Im1", 1), ("StaticIm10", 0), ("Split5(static)", 0)],
)
def test_length_and_true_drifts(name, drifts):
    source = open_spec(f"paper:{name}")
    assert source.info.drifts == (Drift(70_000, 100_000),) * drifts
    assert source.info.length == len(source.draw(10**9)[1]) == 200_000
    assert source.read(1) is None


def test_the_classes_swap_roles():
    _, y = open_spec("paper:StaticIm10+Im90").draw(200_000)
    priors = [y[:70_000].mean(), y[80_000:90_000].mean(), y[100_000:].mean()]
    assert priors == pytest.approx([0.1, 0.5, 0.9], abs=0.015)


def test_seed_option_applies_unless_the_spec_has_a_seed():
    published_X, _ = open_spec("paper:Split5").draw(20)
    assert not np.array_equal(open_spec("paper:Split5", SourceOptions(seed=2)).draw(20)[0], published_X)
    assert np.array_equal(open_spec("paper:Split5,seed=1", SourceOptions(seed=2)).draw(20)[0], published_X)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("", "needs a value for 'name'"),
        ("Spilt5", "did you mean 'Split'"),
        ("Split", "not a factor followed by a number"),
        ("Split5+Move3", "repeated or conflicting"),
        ("Split0", "from 1 to 100"),
        ("Im100", "strictly between 0 and 100"),
        ("Rare60+Borderline60", "sum to 100 at most"),
    ],
)
def test_invalid_names_raise_spec_error(name, message):
    with pytest.raises(SpecError, match=message):
        open_spec(f"paper:{name}")


def test_cluster_placement_failure_raises_spec_error():
    generator = CATALOG.parse("paper:Merge100(static)").build(Seeds(1, 1))
    generator.borders[:] = 9
    with pytest.raises(SpecError, match="no space for 100 clusters"):
        generator.generate_events(np.arange(3), np.empty((3, 5)), np.empty(3, np.int64))
