"""The speed of per-event AUC and of the window evaluator."""

import itertools
from functools import partial
from statistics import NormalDist

import numpy as np
lazy from river.metrics import ROCAUC
lazy from river.utils import Rolling

from benchmarks.harness import Table, create_ratio, main, measure_cpu_time
from streamgauge import metrics
from streamgauge.evaluation.records import Evaluated, Scores, Start
from streamgauge.evaluation.windowing.evaluator import WindowEvaluator

WINDOW = 1000


def create_binormal_scores(auc: float, y: np.ndarray, noise: np.ndarray, spread: float = 1.0) -> np.ndarray:
    """Return scores with true AUC `auc`. The positives' standard deviation is `spread`, the negatives' 1."""
    return np.where(y, noise * spread + NormalDist().inv_cdf(auc) * np.hypot(1, spread), noise)


def create_records(y: np.ndarray, columns: dict[str, np.ndarray], block: int) -> list[Start | Evaluated]:
    tables = {name: np.column_stack([1 - scores, scores]) for name, scores in columns.items()}
    records: list[Start | Evaluated] = [
        Start(stream="s", features=(), classes=("0", "1"), models=dict.fromkeys(columns, 0))
    ]
    for first in range(0, len(y), block):
        rows = slice(first, first + block)
        models = {name: Scores(table[rows], table[rows].argmax(axis=1)) for name, table in tables.items()}
        records.append(Evaluated(seq=first + np.arange(len(y[rows])), labels=y[rows], models=models))
    return records


def evaluate_windows(records: list[Start | Evaluated]) -> list:
    evaluator = WindowEvaluator("s", WINDOW)
    return [result for record in records for result in evaluator.process(record)]


def draw_probabilities(events: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(1)
    y = (rng.random(events) < 0.1).astype(np.int64)
    return y, 1 / (1 + np.exp(-create_binormal_scores(0.85, y, rng.normal(size=events))))


def measure_river_rate(y: np.ndarray, scores: np.ndarray, window: int, events: int) -> float:
    rolling = Rolling(ROCAUC, window_size=window)
    pairs = zip(y.astype(bool).tolist(), scores.tolist(), strict=True)
    for label, score in itertools.islice(pairs, window):
        rolling.update(label, score)

    def update_river() -> None:
        for label, score in itertools.islice(pairs, events):
            rolling.update(label, score)
            rolling.get()

    return events / measure_cpu_time(update_river)


def measure_rate(y: np.ndarray, scores: np.ndarray, window: int, block: int, events: int) -> float:
    auc = metrics.PrequentialAUC(window)
    auc.update(y[:window], scores[:window])
    starts = range(window, window + events, block)
    blocks = [(y[start : start + block], scores[start : start + block]) for start in starts]
    return events / measure_cpu_time(lambda: [auc.update(*arrays) for arrays in blocks])


def measure_auc_speed(quick: bool) -> Table:
    table = Table(
        "AUC after every event",
        "Events per CPU second with the window full, on distinct scores with 10% positives. River is "
        "`Rolling(ROCAUC)`, updated and read for each event.",
        ["Window", "Events per call", "streamgauge", "River", "Ratio"],
    )
    y, scores = draw_probabilities(1_100_000)
    for window in (1000, 100_000):
        peer_rate = measure_river_rate(y, scores, window, (10_000_000 if quick else 50_000_000) // window)
        for block, events in ((10_000, 1_000_000), (100, 200_000), (1, 20_000)):
            rate = measure_rate(y, scores, window, block, events)
            table.add(
                window, block, rate, peer_rate, create_ratio(rate / peer_rate, 20 if block > 100 else -np.inf)
            )
    return table


def measure_window_speed() -> Table:
    table = Table(
        "Window results",
        "Events per CPU second in the window evaluator: every metric and interval, once per 1,000 events.",
        ["Models", "Events per call", "Events per second"],
    )
    for models, (block, events) in itertools.product((1, 3), ((10_000, 10**6), (100, 200_000), (1, 10_000))):
        y, scores = draw_probabilities(events)
        records = create_records(y, {f"m{shift}": np.roll(scores, shift) for shift in range(models)}, block)
        table.add(models, block, events / measure_cpu_time(partial(evaluate_windows, records)))
    return table


def run_benchmarks(quick: bool) -> list[Table]:
    return [measure_auc_speed(quick), measure_window_speed()]


if __name__ == "__main__":
    main(run_benchmarks)
