"""The speed of every learner that MOA or River has, against theirs."""

from functools import partial
from statistics import geometric_mean

from benchmarks.harness import Table, create_ratio, main, measure_cpu_time
from benchmarks.peers import moa, river
from benchmarks.peers.equivalents import SPEED_EQUIVALENTS
from benchmarks.samples import Sample, mixed, time_learner

MAIN_LEARNERS = ("vfdt", "ob", "oob", "leveraging-bagging", "arf", "oaue")
SHAPES = [(features, classes) for features in (5, 30, 200) for classes in (2, 20)]
VALUE_COUNT = 1_000_000  # per stream; a peer processes a prefix of it, up to a time limit
COLUMNS = ["Events", "streamgauge, events/s", "MOA", "River", "Against the faster"]
METHOD = (
    "Test then train from an untrained model, data in memory, CPU time on one core, the best of several "
    "passes. streamgauge processes the same events as MOA; River processes as many of them as fit in 0.5 s. "
)


class PeerComparison:
    """Throughputs on one stream. A peer that several learners share is measured once."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._peers: dict[object, tuple[int, float | None, float | None]] = {}

    def measure_learner(self, name: str) -> tuple[list[int | float | None], float]:
        """Return the cells of a table row, and the speed-up over the faster peer."""
        peers = SPEED_EQUIVALENTS[name]
        if peers not in self._peers:
            events, moa_rate, river_rate = len(self.sample.y), None, None
            if peers.moa:
                timing = moa.time_learner(peers.moa, self.sample)
                events, moa_rate = timing.events, timing.rate
            if peers.river:
                model = peers.river(river.get_nominal_names(self.sample))
                river_rate = river.time_learner(model, self.sample.head(events)).rate
            self._peers[peers] = events, moa_rate, river_rate
        events, moa_rate, river_rate = self._peers[peers]
        rate = time_learner(name, self.sample.head(events)).rate
        return [events, rate, moa_rate, river_rate], rate / max(moa_rate or 0, river_rate or 0)


def run_benchmarks(quick: bool) -> list[Table]:
    plain = mixed(5, 2, VALUE_COUNT // 5, plain=True)
    return [*_measure_shapes(quick), _measure_all_learners(plain, quick), _measure_small_blocks(plain)]


def _measure_shapes(quick: bool) -> list[Table]:
    cases = Table(
        "The main learners on narrow and wide data",
        METHOD + "Gaussian clusters with imbalanced classes; a fifth of the features are categorical, and "
        "2% of values are missing. `oob` is compared with the peers' plain bagging.",
        ["Learner", "Features", "Classes", *COLUMNS],
    )
    speed_ups: dict[str, list[float]] = {name: [] for name in (MAIN_LEARNERS[:2] if quick else MAIN_LEARNERS)}
    for features, classes in SHAPES[:1] if quick else SHAPES:
        comparison = PeerComparison(mixed(features, classes, VALUE_COUNT // features))
        for name, values in speed_ups.items():
            cells, speed_up = comparison.measure_learner(name)
            values.append(speed_up)
            cases.add(f"`{name}`", features, classes, *cells, create_ratio(speed_up, 4))
    cases.rows.sort(key=lambda row: MAIN_LEARNERS.index(str(row[0]).strip("`")))
    summary = Table(
        "The main learners against the faster of MOA and River",
        "Over the cases of the next table.",
        ["Learner", "Geometric mean", "Worst case"],
    )
    for name, values in speed_ups.items():
        summary.add(f"`{name}`", create_ratio(geometric_mean(values), 8), create_ratio(min(values), 4))
    all_values = [speed_up for values in speed_ups.values() for speed_up in values]
    summary.add("all", create_ratio(geometric_mean(all_values), 8), create_ratio(min(all_values), 4))
    return [summary, cases]


def _measure_all_learners(sample: Sample, quick: bool) -> Table:
    table = Table(
        "Every learner that a peer has",
        METHOD
        + "Five numeric features with nothing missing and two classes, where the peers are at their best.",
        ["Learner", *COLUMNS],
    )
    comparison = PeerComparison(sample)
    for name in ("nb", "hat") if quick else SPEED_EQUIVALENTS:
        cells, speed_up = comparison.measure_learner(name)
        table.add(f"`{name}`", *cells, create_ratio(speed_up, 5 if name in ("vfdt", "ob") else 3))
    return table


def _measure_small_blocks(sample: Sample) -> Table:
    table = Table(
        "Small blocks, from Python",
        "One `test_then_train` call for each block, on the first 20,000 events of the same stream, against "
        "River's `predict_proba_one` and `learn_one`.",
        ["Learner", "Events per call", "streamgauge, events/s", "River", "Against River"],
    )
    sample = sample.head(20_000)
    for name in ("vfdt", "ob"):
        peer_rate = max(river.time_learner(SPEED_EQUIVALENTS[name].river([]), sample).rate for _ in range(2))
        for size in (1, 100):
            blocks = [
                (sample.X[start : start + size], sample.y[start : start + size])
                for start in range(0, len(sample.y), size)
            ]
            rate = len(sample.y) / measure_cpu_time(partial(_process_blocks, name, sample, blocks))
            speed_up = create_ratio(rate / peer_rate, 3) if name == "ob" else create_ratio(rate / peer_rate)
            table.add(f"`{name}`", size, rate, peer_rate, speed_up)
    return table


def _process_blocks(name: str, sample: Sample, blocks: list[tuple]) -> None:
    model = sample.learner(name)
    for X, y in blocks:
        model.test_then_train(X, y)


if __name__ == "__main__":
    main(run_benchmarks)
