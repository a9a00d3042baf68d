"""The default learner's speed against MOA's adaptive random forest."""

from benchmarks.harness import Table, create_ratio, main
from benchmarks.peers import moa
from benchmarks.peers.equivalents import SPEED_EQUIVALENTS
from benchmarks.samples import load_sample, mixed, time_learner

SHAPES = [(features, classes) for features in (5, 30, 200) for classes in (2, 20)]


def run_benchmarks(quick: bool) -> list[Table]:
    table = Table(
        "`auto` against MOA's adaptive random forest of 10 trees",
        "Test then train from an untrained model, data in memory, CPU time on one core, on the events that "
        "MOA processes in 0.8 s. All but the first are Gaussian clusters with imbalanced classes; a fifth of "
        "their features are categorical, and 2% of values are missing.",
        ["Stream", "Events", "`auto`, events/s", "MOA", "Ratio"],
    )
    samples = {"`paper:StaticIm10+Split5`": load_sample("paper:StaticIm10+Split5")}
    for features, classes in SHAPES[:1] if quick else SHAPES:
        samples[f"{features} features, {classes} classes"] = mixed(features, classes, 500_000 // features)
    for name, sample in samples.items():
        peer_timing = moa.time_learner(str(SPEED_EQUIVALENTS["arf"].moa), sample)
        timing = time_learner("auto", sample.head(peer_timing.events))
        table.add(
            name,
            peer_timing.events,
            timing.rate,
            peer_timing.rate,
            create_ratio(timing.rate / peer_timing.rate, 5),
        )
    return [table]


if __name__ == "__main__":
    main(run_benchmarks)
