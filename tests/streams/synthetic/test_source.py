"""Properties of every generated stream: blocks, snapshots, seeds and options."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamgauge import serialization, streams
from streamgauge.errors import InputError, SpecError
from streamgauge.streams import SourceOptions
from streamgauge.streams.synthetic import CATALOG, open_spec

SPECS = [
    "sea:minority=0.05,drifts=[50,90]",
    "stagger:every=40,drift=gradual,width=20,noise=0.1",
    "hyperplane:every=70,drift=incremental,width=70,minority=[0.5,0.1],concepts=[1,2,3]",
    "agrawal:drifts=[30,100],drift=blip,width=20",
    "rbf:classes=12,drifts=[10],drift=periodic,width=200,noise=0.2",
    "random-tree:every=25,drift=recurring,minority=0.3",
    "sine:drifts=[100],drift=incremental,width=100",
    "difficulty:minority=0.5,rare=0.4,borderline=0.3,outlier=0.1,every=60,drift=incremental,width=50",
    "paper:Split5+Im10+Borderline40+Rare40(static)",
    "slides:SEA_RC+D,events=400",
    "sequence:streams=[(sea),(mix:streams=[(sea:noise=0.4),(sea:concepts=3)])],drifts=[80],width=60",
    "mix:streams=[(paper:Merge3(static)),(difficulty:rare=0.5,minority=0.5)]",
]


def test_cursor_format_is_unchanged():
    """Cursors are hashed into a replay's identity, so a changed key or dtype would restart stored replays."""
    array = '{"\\u0000array": true}'
    cursor = f'"cursor": {{"rng": {array}, "rare_count": {array}, "last_rare": {array}}}'
    parts = f'{{{cursor}, "legs_begun": 0, "layouts": {array}}}, {{{cursor}}}'
    snapshot = open_spec("mix:streams=[(paper:Move3),(difficulty)]").snapshot()
    header = serialization.to_bytes(snapshot).splitlines()[0].decode()
    assert header == f'{{"position": 0, "generator": {{"parts": [{parts}]}}}}'
    paper = snapshot["generator"]["parts"][0]
    layouts = [(value.dtype, value.shape) for value in (*paper["cursor"].values(), paper["layouts"])]
    assert layouts == [("int64", (1,)), ("int64", (1,)), ("float64", (5,)), ("float64", (3, 3, 5))]
    assert open_spec("sea").snapshot() == {"position": 0, "generator": {"rng": 1908557063138847385}}


def test_every_generator_is_covered():
    assert {spec.partition(":")[0] for spec in SPECS} == set(CATALOG.entries)


@pytest.mark.parametrize("spec", SPECS)
def test_one_block_equals_single_event_reads(spec):
    source = open_spec(spec)
    single_blocks = [source.read(1) for _ in range(20)]
    assert pa.Table.from_batches(single_blocks).to_pylist() == open_spec(spec).read(20).to_pylist()


@pytest.mark.parametrize("spec", SPECS)
@settings(max_examples=8)
@given(sizes=st.lists(st.integers(0, 80), min_size=1, max_size=5))
def test_events_are_independent_of_block_sizes_and_restores(spec, sizes):
    expected_X, expected_y = open_spec(spec).draw(sum(sizes))
    snapshot, parts = serialization.to_bytes(open_spec(spec).snapshot()), []
    for size in sizes:
        source = open_spec(spec)
        source.restore(serialization.from_bytes(snapshot))
        parts.append(source.draw(size))
        snapshot = serialization.to_bytes(source.snapshot())
    assert np.array_equal(np.concatenate([X for X, _ in parts]), expected_X)
    assert np.array_equal(np.concatenate([y for _, y in parts]), expected_y)
    assert len(snapshot) < 2500


@pytest.mark.parametrize("position", [69_999, 70_000, 70_001, 85_000, 85_001])
def test_published_stream_restores_around_its_drift(position):
    spec = "paper:Split5+Im10+Rare40"
    first, second = open_spec(spec), open_spec(spec)
    first.draw(position)
    second.restore(serialization.from_bytes(serialization.to_bytes(first.snapshot())))
    assert np.array_equal(second.draw(90_000 - position)[0], open_spec(spec).draw(90_000)[0][position:])


@pytest.mark.parametrize("spec", SPECS)
def test_read_and_draw_return_the_same_events(spec):
    source = streams.open(spec)
    block, (X, y) = source.read(300), open_spec(spec).draw(300)
    block.validate(full=True)
    assert source.info.name == spec
    assert block["label"].to_pylist() == [source.info.classes[code] for code in y]
    for feature, values in zip(source.info.features, X.T, strict=True):
        column = block["features"].field(feature.name)
        assert np.array_equal(column.indices if feature.categorical else column, values)
    categorical = tuple(index for index, feature in enumerate(source.info.features) if feature.categorical)
    assert getattr(X, "categorical", ()) == categorical
    assert X.flags.c_contiguous and X.flags.writeable and np.isfinite(X).all()


@pytest.mark.parametrize("spec", SPECS)
def test_seed_in_the_spec_overrides_the_option(spec):
    def draw_features(spec, seed):
        return open_spec(spec, SourceOptions(seed=seed)).draw(50)[0]

    assert np.array_equal(draw_features(spec, 7), draw_features(f"{spec},seed=7", 8))
    assert not np.array_equal(draw_features(spec, 7), draw_features(spec, -7))


def test_events_key_limits_length_and_drifts():
    assert open_spec("sea").info.length is None
    source = open_spec("sea:events=70000,drifts=[100,80000]")
    assert sum(map(len, source)) == source.info.length == 70_000
    assert source.info.drifts == ((100, 100),)


def test_dropped_and_extra_columns():
    options = SourceOptions(drop=("Salary", "2"), columns=("ZIPCODE",), label="label")
    all_features, source = open_spec("agrawal").read(9)["features"], open_spec("agrawal", options)
    block = source.read(9)
    names = [feature.name for feature in source.info.features]
    assert names == block["features"].type.names == ["age", "elevel", "car", "hvalue", "hyears", "loan"]
    assert block["columns"].field("ZIPCODE") == all_features.field("zipcode")
    assert [name for name, _ in source.info.left_out] == ["salary", "commission"]
    X, _ = open_spec("agrawal", options).draw(9)
    assert np.array_equal(X, open_spec("agrawal").draw(9)[0][:, [2, 3, 4, 6, 7, 8]]) and X.flags.c_contiguous


def test_another_positive_class_changes_codes_but_not_labels():
    options = SourceOptions(positive="0")
    assert open_spec("sea", options).info.classes == ("1", "0")
    assert np.array_equal(open_spec("sea", options).draw(99)[1], 1 - open_spec("sea").draw(99)[1])
    assert open_spec("sea", options).read(99) == open_spec("sea").read(99)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "x1"}, "its label is 'label'"),
        ({"time": "when"}, "no time column"),
        ({"positive": "fraud"}, "not a label"),
        ({"drop": ("x4",)}, "no feature 'x4'"),
        ({"columns": ("score",)}, "no feature 'score'"),
        ({"drop": ("1", "2", "3")}, "every feature"),
    ],
)
def test_invalid_options_raise_input_error(options, message):
    with pytest.raises(InputError, match=message):
        open_spec("sea", SourceOptions(**options))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("see", "did you mean 'sea'"),
        ("sea:minorty=0.1", "did you mean 'minority'"),
        ("sea:minority=0", "strictly between 0 and 1"),
        ("sea:minority=0.05,noise_kind=flip", "minority cannot be 0.05"),
        ("sea:concepts=5", "concepts 1 to 4"),
        ("sea:minority=[0.5,0.1]", "minority has 2 values"),
        ("sea:drifts=[9,5]", "increasing order"),
        ("sea:drifts=[5,9],width=10", "overlap"),
        ("sea:every=5,width=10", "overlap"),
        ("sea:drifts=[5],every=9", "not both"),
        ("sea:drift=gradual", "require drifts="),
        ("sea:drifts=[5],drift=sudden,width=9", "no width"),
        ("sea:drifts=[5,9],concepts=[1,2,2]", "nothing changes in the drift at 9"),
        ("sea:every=5,concepts=1", "nothing changes in the drift at 5"),
        ("rbf:classes=5,centres=3", "as many centres"),
        ("rbf:centres=1e9", "limit of 5,000,000"),
        ("random-tree:depth=16,categories=1000", "200,000 nodes"),
        ("random-tree:depth=1,classes=9", "cannot hold 9 classes"),
        ("random-tree:numeric=0,categorical=0", "categorical must be between"),
        ("difficulty:features=2,clusters=30,radius=0.5", "do not fit"),
        ("difficulty:rare=0.6,borderline=0.6", "more than 1"),
        ("difficulty:motion=split", "requires drifts="),
        ("difficulty:motion=split,clusters=1,drifts=[5]", "2 or more"),
        ("slides:SEA_1000", "did you mean 'SEA_100'"),
        ("mix:streams=[(sea),(sine)]", "features differ"),
        ("mix:streams=[(sea)]", "2 to 100"),
        ("mix:streams=[(sea),(sea)],weights=[1]", "2 streams, but 1 weights"),
        ("mix:streams=[(sea:every=5),(sea:every=7)]", "must have the same"),
        ("sequence:streams=[(sea),(sea)]", "streams has 2 values"),
        ("sequence:streams=[(sea:events=5),(sea)],drifts=[5]", "belongs on the outer"),
        ("sequence:streams=[(sea:every=5),(sea)],drifts=[50]", "every=N"),
    ],
)
def test_invalid_specs_raise_spec_error(spec, message):
    with pytest.raises(SpecError, match=message):
        open_spec(spec)
