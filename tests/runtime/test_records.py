from hypothesis import given
from hypothesis import strategies as st

from streamgauge_services.runtime.records import ConsumerRecord, Records

NUMBERS, BYTES = st.integers(0, 2**62), st.none() | st.binary(max_size=2)
LISTS = st.lists(st.builds(ConsumerRecord, NUMBERS, BYTES, BYTES, st.sampled_from([{}, {"a": b""}]), NUMBERS))


@given(LISTS, LISTS, st.data())
def test_records_match_list_semantics(first, second, data):
    records, expected = Records.from_iterable(first), first + second
    records.extend(Records.from_iterable(second))
    part = data.draw(st.slices(len(expected)))
    assert list(records[part]) == expected[part]
    assert [records[index] for index in range(len(records))] == expected
