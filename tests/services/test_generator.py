import pyarrow as pa
import pytest

from streamgauge import streams
from streamgauge.errors import SpecError
from streamgauge.serialization import from_bytes, to_bytes
from streamgauge.streams.source import StreamInfo
from streamgauge_services.config.sources import ReplayConfig
from streamgauge_services.generator import pacing
from streamgauge_services.generator.producer import GeneratorProducer
from streamgauge_services.generator.replay import open_replay
from streamgauge_services.messages import events as wire
from tests.services.helpers import create_rules, to_consumer_records


class Clock:
    now = 100.0

    def monotonic(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(pacing, "time", Clock())
    return pacing.time


@pytest.fixture
def timed_file(tmp_path):
    path = tmp_path / "timed.csv"
    path.write_text("at,x,y\n" + "".join(f"2027-01-01 00:{k:02}:00,{k / 2},{k % 2}\n" for k in range(60)))
    return str(path)


def create_producer(*configs):
    return GeneratorProducer([open_replay(ReplayConfig(**config), create_rules()) for config in configs])


def decode_rows(outputs):
    messages = [wire.decode(record)[1] for record in to_consumer_records(outputs or [])]
    return [row for block in messages if isinstance(block, pa.RecordBatch) for row in block.to_pylist()]


def test_a_rate_is_kept_by_each_stream_and_an_outage_causes_no_flood(clock):
    producer = create_producer(
        {"source": "sea", "name": "a", "rate": 1000}, {"source": "sea", "name": "b", "rate": 2}
    )
    outputs = producer.produce_records()
    for _ in range(40):
        clock.now += 0.25
        outputs += producer.produce_records()
    assert [len(decode_rows([r for r in outputs if r.stream == name])) for name in "ab"] == [10_000, 20]
    clock.now += 3600
    assert len(decode_rows(producer.produce_records())) < 1_100


def test_speed_follows_the_time_column(clock, timed_file):
    replay = create_producer({"source": timed_file, "time": "at", "speed": 600})
    assert len(decode_rows(replay.produce_records())) == 1
    clock.now += 2.05
    assert len(decode_rows(replay.produce_records())) == 20


def test_a_loop_repeats_the_events_and_time_runs_on(timed_file):
    replay, rows = create_producer({"source": timed_file, "time": "at", "loop": True, "events": 150}), []
    while (outputs := replay.produce_records()) is not None:
        rows += decode_rows(outputs)
    assert [row["features"]["x"] for row in rows] == [k % 60 / 2 for k in range(150)]
    assert [row["time"] for row in rows] == sorted(row["time"] for row in rows)


def test_a_restarted_replay_carries_on_in_the_middle_of_a_block(clock):
    config, saved, rows = {"source": "sea:minority=0.1", "rate": 700, "events": 2000}, {}, []
    for _ in range(4):
        replay = create_producer(config)
        replay.restore(saved)
        outputs = replay.produce_records()
        clock.now += 1
        rows += decode_rows(outputs) + decode_rows(replay.produce_records())
        saved |= {name: from_bytes(to_bytes(part)) for name, part in replay.snapshot().items()}
    assert rows == streams.open("sea:minority=0.1").read(2000).to_pylist()


def test_another_source_under_the_same_name_begins_afresh():
    first, second = (create_producer({"source": f"sea:seed={seed}", "name": "s"}) for seed in (1, 2))
    first.produce_records()
    second.restore(first.snapshot())
    outputs = second.produce_records()
    assert isinstance(wire.decode(to_consumer_records(outputs)[0])[1], StreamInfo)
    assert decode_rows(outputs)[:5] == streams.open("sea:seed=2").read(5).to_pylist()


def test_two_streams_cannot_share_a_name():
    with pytest.raises(SpecError, match="both called 'sea'"):
        create_producer({"source": "sea"}, {"source": "sea"})
