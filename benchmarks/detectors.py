"""Detectors against River's, and what the default alerts and the difficulty profile cost."""

import numpy as np
from river import drift
from river.drift import binary

from benchmarks.harness import Table, Target, create_ratio, main, measure_cpu_time
from benchmarks.samples import load_sample, mixed
from streamgauge import detectors, streams
from streamgauge.evaluation.alert_manager import AlertManager
from streamgauge.evaluation.api import evaluate
from streamgauge.evaluation.records import Evaluated, Scores, Start
from streamgauge.evaluation.settings import Settings
from streamgauge.profiling.profiler import Profiler
from streamgauge.schema.blocks import BLOCK_VALUES, Feature

# River lacks the last two, so they are compared with its most similar detectors, which do less work.
PEERS = {
    "adwin:direction=both": drift.ADWIN,
    "page-hinkley:direction=both": drift.PageHinkley,
    "kswin:direction=both": drift.KSWIN,
    "ddm": binary.DDM,
    "eddm": binary.EDDM,
    "fhddm": binary.FHDDM,
    "hddm-a": binary.HDDMA,
    "hddm-w": binary.HDDMW,
    "cusum": lambda: drift.PageHinkley(mode="up"),
    "rddm": binary.DDM,
}


def time_blocks(spec, values, size):
    detector, blocks = detectors.create(spec), values.reshape(-1, size)
    return measure_cpu_time(lambda: [detector.update(block) for block in blocks]) / len(values)


def time_river(create_peer, values):
    peer, numbers = create_peer(), values.tolist()

    def update_peer():
        for value in numbers:
            peer.update(value)
            _ = peer.drift_detected

    return measure_cpu_time(update_peer) / len(values)


def measure_speed(events):
    table = Table(
        "Detectors",
        "CPU time for each value of an error stream whose rate changes every 10,000 values. River takes one "
        "value a call; `cusum` and `rddm` are compared with its Page-Hinkley and DDM.",
        ["Detector", "ns", "River, ns", "In one block", "Blocks of 100", "One value a call"],
    )
    rng = np.random.default_rng(1)
    values = (rng.random(events) < rng.uniform(0.05, 0.5, events // 10_000).repeat(10_000)).astype(float)
    for spec, create_peer in PEERS.items():
        peer_seconds = time_river(create_peer, values[: 500 if create_peer is drift.KSWIN else 50_000])
        seconds = time_blocks(spec, values, events)
        small_block_ratios = (
            create_ratio(peer_seconds / time_blocks(spec, values[: size * 2000], size)) for size in (100, 1)
        )
        table.add(
            f"`{spec}`",
            seconds * 1e9,
            peer_seconds * 1e9,
            create_ratio(peer_seconds / seconds, at_least=5),
            *small_block_ratios,
        )
    return table


def time_overheads(sample):
    """Return the CPU seconds per event of the profiler, and of the default alerts on `vfdt`'s scores."""
    features = tuple(Feature(str(i), i in sample.categorical) for i in range(sample.X.shape[1]))
    scores, seq = sample.learner("vfdt").test_then_train(sample.X, sample.y), np.arange(len(sample.y))
    size = min(20_000, BLOCK_VALUES // (len(features) + 1))
    parts = [slice(start, start + size) for start in range(0, len(seq), size)]

    def iter_profiles():
        profiler = Profiler(features)
        for part in parts:
            yield profiler.update(sample.X[part], sample.y[part], seq[part])

    records = [Start(stream="", features=features, classes=("",) * sample.classes, models={"m": 0})]
    for part, profile in zip(parts, iter_profiles(), strict=True):
        scores_by_model = {"m": Scores(scores[part], scores[part].argmax(axis=1))}
        records += [profile, Evaluated(seq=seq[part], labels=sample.y[part], models=scores_by_model)]
    profiling = measure_cpu_time(lambda: sum(1 for _ in iter_profiles()))
    return profiling / len(seq), measure_cpu_time(lambda: list(map(AlertManager().process, records))) / len(
        seq
    )


def measure_overheads(events):
    table = Table(
        "Cost of the default alerts and the profile",
        "CPU nanoseconds for each event, against a whole `evaluate` of the stream with `vfdt`.",
        ["Stream", "`evaluate`", "Alerts", "Profile", "Profile's share"],
    )
    settings = Settings(models=("vfdt",), window=1000)
    for spec in (f"sea:minority=0.1,events={events}", "paper:StaticIm10+Split5", "paper:Rare60"):
        sample = load_sample(spec)
        total_seconds = measure_cpu_time(lambda spec=spec: evaluate(streams.open(spec), settings)) / len(
            sample.y
        )
        profiling, alerting = time_overheads(sample)
        fraction = Target(profiling / total_seconds, at_most=0.1, style="{:.1%}")
        table.add(f"`{spec}`", total_seconds * 1e9, alerting * 1e9, profiling * 1e9, fraction)
    for features, classes in ((30, 2), (200, 2), (5, 20)):
        profiling, alerting = time_overheads(mixed(features, classes, events // 10))
        table.add(
            f"{features} mixed features, {classes} classes", None, alerting * 1e9, profiling * 1e9, None
        )
    return table


def run_benchmarks(quick: bool) -> list[Table]:
    events = 200_000 if quick else 1_000_000
    return [measure_speed(events), measure_overheads(events)]


if __name__ == "__main__":
    main(run_benchmarks)
