from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamgauge import learners
from streamgauge.errors import SpecError
from streamgauge.spec import Range, build_config, split_spec


@dataclass(frozen=True, kw_only=True)
class ExampleConfig:
    positional = "title"

    title: str = ""
    count: Annotated[int, Range(1, 10)] = 1
    fraction: Annotated[float | None, Range(0, 1, open=True)] = None
    points: tuple[int, ...] = ()
    inner: str | None = None
    mode: Literal["up", "both"] = "up"
    on: bool = False


def parse(spec):
    name, arguments = split_spec(spec)
    return build_config(name, ExampleConfig, arguments)


def test_values_are_converted_to_field_types():
    spec = "X: count = 3, fraction=0.05,points=[5_000, 9e3],inner=(adwin:delta=0.01,clock=1),mode=Both,on=yes"
    assert parse(spec) == ExampleConfig(
        count=3, fraction=0.05, points=(5000, 9000), inner="adwin:delta=0.01,clock=1", mode="both", on=True
    )


def test_value_without_a_key_sets_the_positional_field():
    assert parse("x:Split5 + Im1 (static),count=2") == ExampleConfig(title="Split5 + Im1 (static)", count=2)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("x:cuont=2", "did you mean 'count'"),
        ("x:count=11", "count must be between 1 and 10"),
        ("x:count=1.5", "an integer"),
        ("x:fraction=nan", "a number"),
        ("x:fraction=1", "strictly between 0 and 1"),
        ("x:mode=down", "one of up, both"),
        ("x:count=1,count=2", "given twice"),
        ("x:points=[1,2", "missing ']'"),
        ("x:inner=" + "(" * 100, "nest 16 deep"),
    ],
)
def test_invalid_spec_raises_a_descriptive_error(spec, message):
    with pytest.raises(SpecError, match=message):
        parse(spec)


def test_unknown_name_gets_a_suggestion():
    with pytest.raises(SpecError, match="did you mean 'vfdt'"):
        learners.create("vdft")


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*"()[],=: 1-.e", "count", "points", "fraction", "inner", "on", "none"])))
def test_any_text_parses_or_raises_spec_error(tokens):
    try:
        config = parse("x:" + "".join(tokens))
    except SpecError:
        return
    assert 1 <= config.count <= 10
    assert all(type(point) is int for point in config.points)
