import pytest

from streamgauge import learners


def iter_named_tuples(value):
    if hasattr(value, "_fields"):
        yield value
        for field in value:
            yield from iter_named_tuples(field)


@pytest.mark.parametrize("name", sorted(learners.BUILT_IN.keys() - {"majority", "no-change"}))
def test_every_named_tuple_in_a_state_declares_its_stored_keys(name):
    model = learners.create(name)
    model.predict_proba([[0.0]])
    state_types = {type(value) for value in iter_named_tuples(model.state)}
    assert state_types
    assert [each.__name__ for each in state_types if "stored_keys" not in vars(each)] == []
