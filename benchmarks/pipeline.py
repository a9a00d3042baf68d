"""The three services on real Kafka: against a River pipeline, and their latency and scaling."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from confluent_kafka import Producer

from benchmarks.harness import Table, create_ratio, main
from benchmarks.live import LivePipeline, read_series_sum
from streamgauge import streams
from streamgauge_services.messages import events
from streamgauge_services.runtime.log import get_home_partition
from tests.servers.kafka import any_broker
from tests.servers.process import wait_until

SEA = "sea:noise=0.1"
WARMUP_EVENTS = 10_000  # sent to both pipelines before timing starts
ROUND_COUNT = 5  # four processes on two cores vary by 10% between runs


def run_benchmarks(quick: bool) -> list[Table]:
    scale = 1 if quick else 4
    with any_broker() as kafka:
        _measure_json_rate(kafka, 20_000, is_streamgauge=True)  # warms the broker and fills the kernel cache
        return [
            compare_with_river(kafka, scale),
            measure_latency(kafka, 5 * scale),
            measure_scaling(kafka, scale),
        ]


def compare_with_river(kafka: str, scale: int) -> Table:
    table = Table(
        "The whole pipeline on Kafka",
        "Wall time from the first event to the last window result, for one `sea` stream and a Hoeffding "
        "tree. The stages are processes, and share the cores with the broker. The peer is "
        "`benchmarks/peers/river_pipeline.py`. In the first two rows one producer sends both sides the same "
        "pre-encoded JSON records; in the last two, each side's generator generates its events while timed. "
        "Rates are the medians of rounds in which the two sides alternate.",
        ["Pipeline", "Events", "Events a second", "Against River", "Each round"],
    )
    peer_count, json_count, arrow_count = 200_000 * scale, 800_000 * scale, 5_000_000 * scale
    cases = [
        (
            "JSON events in",
            "",
            json_count,
            3,
            lambda: (
                _measure_json_rate(kafka, peer_count, False),
                _measure_json_rate(kafka, json_count, True),
            ),
        ),
        (
            "all three stages",
            ", Arrow blocks",
            arrow_count,
            15,
            lambda: (
                _measure_json_rate(kafka, peer_count, False, "live"),
                _measure_block_rate(kafka, arrow_count),
            ),
        ),
    ]
    for name, detail, count, target, run_round in cases:
        rounds = np.array([run_round() for _ in range(ROUND_COUNT if scale > 1 else 1)])
        (peer, rate), speed_ups = np.median(rounds, axis=0).tolist(), rounds[:, 1] / rounds[:, 0]
        round_text = ", ".join(f"{speed_up:.1f}x" for speed_up in speed_ups)
        table.add(f"confluent-kafka and River, {name}", peer_count, peer, None, None)
        table.add(
            f"streamgauge, {name}{detail}",
            count,
            rate,
            create_ratio(rate / peer, at_least=target),
            round_text,
        )
    return table


def _measure_block_rate(kafka: str, count: int) -> float:
    with LivePipeline(kafka) as live:
        live.start_service("classifier", models=["vfdt"], window=1000)
        live.start_service("metrics", models=["vfdt"], window=1000)
        start_time = time.perf_counter()  # the generator's start-up is included
        live.start_service(
            "generator", models=["vfdt"], window=1000, sources=[{"source": SEA, "events": count}]
        )
        live.time_windows(count // 1_000)
        return count / (time.perf_counter() - start_time)


def _measure_json_rate(kafka: str, count: int, is_streamgauge: bool, mode: str = "before") -> float:
    with LivePipeline(kafka) as live:
        for name in ("classifier", "metrics"):
            if is_streamgauge:
                live.start_service(name, models=["vfdt"], window=1000)
            else:
                live.start_peer(name)
        warmup, timed = (
            live.start_peer("generator", WARMUP_EVENTS, mode),
            live.start_peer("generator", count, mode),
        )
        print("go", file=warmup.stdin, flush=True)
        live.time_windows(WARMUP_EVENTS // 1_000)
        print("go", file=timed.stdin, flush=True)
        return count / live.time_windows((WARMUP_EVENTS + count) // 1_000)


def measure_latency(kafka: str, seconds: int) -> Table:
    table = Table(
        "Latency from event to metric",
        "JSON events at a steady rate, for `auto` with a window of 100. From the moment that a window's last "
        "event is handed to the producer until a `read_committed` consumer has the window's result.",
        ["Events a second", "p50, ms", "p99, ms"],
    )
    for rate in (1_000, 10_000):
        with LivePipeline(kafka) as live, ThreadPoolExecutor(1) as thread:
            for name in ("classifier", "metrics"):
                live.start_service(name, models=["auto"], window=100)
            count, warmup = rate * (seconds + 5), rate * 5 // 100
            arrivals = thread.submit(
                lambda n: [time.time() for _ in zip(range(n), live.iter_windows(), strict=False)],
                count // 100,
            )
            send_times = _send_at_rate(live, count, rate)
            delays = (np.array(arrivals.result()) - send_times[99::100])[warmup:] * 1_000
        table.add(rate, *np.percentile(delays, [50, 99]).round().astype(int).tolist())
    return table


def _send_at_rate(live: LivePipeline, count: int, rate: int) -> list[float]:
    X, y = streams.open(SEA).draw(count)
    rows = zip(X.tolist(), y.tolist(), strict=True)
    values = [
        json.dumps({"stream": "s", "features": dict(zip("abc", x, strict=True)), "label": c}) for x, c in rows
    ]
    producer, send_times, start_time = Producer({"bootstrap.servers": live.kafka}), [], time.time()
    for index, value in enumerate(values):
        if (delay := start_time + index / rate - time.time()) > 0.001:
            producer.poll(0)
            time.sleep(delay)
        send_times.append(time.time())
        producer.produce(f"{live.prefix}.events", value, b"s")
    producer.flush()
    return send_times


def measure_scaling(kafka: str, scale: int) -> Table:
    table = Table(
        "Streams and workers",
        "Classifier workers drain Arrow blocks of 1,000 `sea` events, written all at once to two "
        "partitions. Wall time, with the broker on the same cores. Memory is the workers' resident size, "
        "added up.",
        ["Model", "Streams", "Workers", "Events a second", "Memory, MB"],
    )
    cases = [("auto", 8, 1, 100), ("auto", 8, 2, 100), ("auto", 1_000, 1, 1), ("vfdt", 1_000, 1, 2)]
    for model, count, workers, blocks in cases:
        table.add(model, count, workers, *_measure_backlog_rate(kafka, model, count, workers, blocks * scale))
    return table


def _measure_backlog_rate(kafka: str, model: str, count: int, workers: int, blocks: int) -> tuple[float, int]:
    candidates = [f"stream-{number}" for number in range(4 * count + 20)]
    names = [
        name
        for p in (0, 1)
        for name in [n for n in candidates if get_home_partition(n, 2) == p][: count // 2]
    ]
    source = streams.open(SEA)
    records = [
        r for _ in range(blocks) for name in names for r in events.encode_blocks(name, source.read(1_000))
    ]
    with LivePipeline(kafka, partitions=2) as live:
        urls = [live.start_service("classifier", models=[model])[1] for _ in range(workers)]

        def sum_over_workers(name: str) -> float:
            return sum(read_series_sum(url, name) for url in urls)

        def has_processed(event_count: int) -> bool:
            time.sleep(0.1 + count / 2_000)  # a scrape also uses the worker's CPU
            return sum_over_workers("streamgauge_accepted_events_total") >= event_count

        wait_until(lambda: all(read_series_sum(url, "streamgauge_partitions") == 2 / workers for url in urls))
        for name in (names[0], names[-1]):  # so that each worker has loaded its kernels
            live.log.write(events.encode_blocks(name, source.read(1_000)))
        wait_until(lambda: has_processed(2_000), 600)
        start_time = time.perf_counter()
        live.log.write(records)
        wait_until(lambda: has_processed(2_000 + 1_000 * len(records)), 900)
        rate = 1_000 * len(records) / (time.perf_counter() - start_time)
        return rate, round(sum_over_workers("process_resident_memory_bytes") / 1e6)


if __name__ == "__main__":
    main(run_benchmarks)
