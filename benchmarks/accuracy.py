"""Mean accuracy and AUC of every learner that MOA has, against MOA's on the same events."""

import numpy as np

from benchmarks.harness import Table, Target, get_data_directory, main
from benchmarks.peers import moa
from benchmarks.peers.equivalents import EQUIVALENTS
from benchmarks.samples import Sample, load_sample
from streamgauge.arrays import Floats
from streamgauge.metrics import block_auc
from streamgauge.streams import SourceOptions

BLOCK_SIZE = 1000
MAX_DEFICIT = 0.015
SYNTHETIC = {
    "SEA": "sea:minority=0.2,noise=0.05,drifts=[10000,20000,30000],events=40000",
    "Agrawal": "agrawal:drifts=[10000,20000,30000],events=40000",
}
REAL = {"electricity": ("electricity.arff.gz", "UP"), "NOAA": ("noaa_weather.csv.gz", "1")}
EXCLUDED = {"learn-nse"}  # MOA's members seem to be one shared model


def run_benchmarks(quick: bool) -> list[Table]:
    samples = {name: load_sample(spec) for name, spec in SYNTHETIC.items()}
    if directory := get_data_directory():
        for name, (file, positive) in REAL.items():
            samples[name] = load_sample(
                str(directory / "streams" / file), options=SourceOptions(positive=positive)
            )
    names = [name for name, peers in EQUIVALENTS.items() if peers.moa and name not in EXCLUDED]
    if quick:
        names, samples = ["nb", "vfdt", "hat"], {"Agrawal": samples["Agrawal"]}
    return [compare_learners(title, sample, names) for title, sample in samples.items()]


def compare_learners(title: str, sample: Sample, names: list[str]) -> Table:
    table = Table(
        f"Accuracy against MOA: {title}",
        f"Test then train on {len(sample.y):,} events; means over blocks of {BLOCK_SIZE:,}; default seeds.",
        ["Learner", "Accuracy", "MOA's", "Difference", "AUC", "MOA's", "Difference"],
    )
    for name in names:
        metrics = compute_means(sample, sample.learner(name).test_then_train(sample.X, sample.y))
        peer_metrics = compute_means(sample, moa.predict_probabilities(EQUIVALENTS[name].moa, sample))
        cells: list[str | Target] = []
        for value, peer_value in zip(metrics, peer_metrics, strict=True):
            cells += [
                f"{value:.3f}",
                f"{peer_value:.3f}",
                Target(value - peer_value, -MAX_DEFICIT, style="{:+.3f}"),
            ]
        table.add(f"`{name}`", *cells)
    return table


def compute_means(sample: Sample, probabilities: Floats) -> tuple[float, float]:
    aucs = block_auc(sample.y, probabilities[:, 1], BLOCK_SIZE)
    is_correct = probabilities.argmax(axis=1) == sample.y
    return float(is_correct[: len(aucs) * BLOCK_SIZE].mean()), float(np.nanmean(aucs))


if __name__ == "__main__":
    main(run_benchmarks)
