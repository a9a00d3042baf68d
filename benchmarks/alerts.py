"""False alerts and delays of the default alert rule, against Page-Hinkley on AUC and the other detectors."""

from itertools import product

import numpy as np

from benchmarks.harness import Table, Target, get_data_directory, main
from benchmarks.samples import load_sample
from benchmarks.simulated_scores import FAMILIES, create_auc_steps, simulate_batch
from streamgauge import alerting, detectors
from streamgauge.alerting.base import PredictionBatch
from streamgauge.alerting.detection_metrics import compute_detection_metrics
from streamgauge.streams.source import Drift

DEFAULT_RULE = "auc-drop"
RULES = (
    DEFAULT_RULE,
    "page-hinkley",
    "page-hinkley:delta=0.005,threshold=50",
    *(name for name in detectors.CATALOG.entries if name != "page-hinkley"),
    "adwin:signal=balanced-error",
    "hddm-a:signal=balanced-error",
)
MAX_DELAYS = {0.5: 150, 0.1: 400, 0.01: 2_500}
CHANGES = {"Positives fall": "positives", "Negatives rise": "negatives"}
STABLE_EVENTS, DEGRADED_EVENTS = 50_000, 20_000
MILLION = 1_000_000

LEARNERS = ("nb", "vfdt", "oob")
GENERATORS = ("sea", "agrawal", "hyperplane", "rbf", "random-tree", "sine")
DRIFTS = [Drift(position, position) for position in (25_000, 50_000, 75_000)]
REAL_FILES = ("electricity.arff.gz", "noaa_weather.csv.gz", "gmsc.arff.gz")


def get_alert_rows(rule, batch):
    return [event.row for event in rule.update(batch) if event.kind == "drift"]


def count_false_alerts(specs, millions, minority, family="normal"):
    """Return each rule's alert count on one stationary stream."""
    rng, counts = np.random.default_rng(11), dict.fromkeys(specs, 0)
    rules = {spec: alerting.create(spec) for spec in specs}
    for part in range(millions):
        batch = simulate_batch(rng, create_auc_steps((0.9, MILLION)), minority, family)._replace(
            first_row=part * MILLION
        )
        for spec, rule in rules.items():
            counts[spec] += len(get_alert_rows(rule, batch))
    return counts


def measure_delays(specs, trial_count, minority, family="normal", side="positives"):
    """Return each rule's detection delay in every trial, in events; infinite for a miss."""
    rng, delays = np.random.default_rng(12), {spec: [] for spec in specs}
    for _ in range(trial_count):
        batch = simulate_batch(
            rng, create_auc_steps((0.9, STABLE_EVENTS), (0.7, DEGRADED_EVENTS)), minority, family, side
        )
        for spec in specs:
            candidates = [
                row - STABLE_EVENTS
                for row in get_alert_rows(alerting.create(spec), batch)
                if row >= STABLE_EVENTS
            ]
            delays[spec].append(min(candidates, default=np.inf))
    return {spec: np.array(values) for spec, values in delays.items()}


def measure_default_rule(millions, trial_count):
    table = Table(
        "Default alerts on simulated scores",
        f"Normal scores. False alerts in {millions} million events at AUC 0.90. In each of {trial_count} "
        f"trials the AUC falls to 0.70 after {STABLE_EVENTS:,} events, for {DEGRADED_EVENTS:,} more.",
        [
            "Minority",
            "False alerts",
            *(f"{change}: {metric}" for change in CHANGES for metric in ("detected", "median delay")),
        ],
    )
    for minority, max_delay in MAX_DELAYS.items():
        false_count = count_false_alerts([DEFAULT_RULE], millions, minority)[DEFAULT_RULE]
        cells = [Target(false_count, at_most=millions, style="{:.0f}")]
        for side in CHANGES.values():
            delays = measure_delays([DEFAULT_RULE], trial_count, minority, side=side)[DEFAULT_RULE]
            cells.append(Target(np.isfinite(delays).sum(), at_least=trial_count, style="{:.0f}"))
            cells.append(Target(np.median(delays), at_most=max_delay, style="{:,.0f}"))
        table.add(f"{minority:.0%}", *cells)
    return table


def measure_other_distributions(millions, trial_count):
    table = Table(
        "Default alerts on other score distributions",
        f"False alerts in {millions} million events. Each delay is over {trial_count} trials; misses are "
        "over both sets of trials.",
        ["Scores", "Minority", "False alerts", *(f"{change}: median delay" for change in CHANGES), "Missed"],
    )
    for family, minority in product(list(FAMILIES)[1:], MAX_DELAYS):
        false_count = count_false_alerts([DEFAULT_RULE], millions, minority, family)[DEFAULT_RULE]
        delays = [
            measure_delays([DEFAULT_RULE], trial_count, minority, family, side)[DEFAULT_RULE]
            for side in CHANGES.values()
        ]
        missed_count = int(np.isinf(delays).sum())
        table.add(family, f"{minority:.0%}", false_count, *map(format_median, delays), missed_count)
    return table


def compare_rules_on_scores(millions, trial_count):
    table = Table(
        "Every rule on simulated scores",
        f"False alerts per million events, over {millions} million, and the median delay over {trial_count} "
        "trials (- if half are missed), by minority fraction. Positives fall; the window is 1,000; "
        "predictions balance the two recalls.",
        ["Rule", *(f"{name} at {m:.0%}" for name in ("False alerts", "Delay") for m in MAX_DELAYS)],
    )
    false_counts = [count_false_alerts(RULES, millions, minority) for minority in MAX_DELAYS]
    delays = [measure_delays(RULES, trial_count, minority) for minority in MAX_DELAYS]
    for spec in RULES:
        rates = (f"{counts[spec] / millions:.1f}" for counts in false_counts)
        table.add(f"`{spec}`", *rates, *(format_median(by_rule[spec]) for by_rule in delays))
    return table


def format_median(delays):
    median = np.median(delays)
    return f"{median:,.0f}" if np.isfinite(median) else None


def iter_predictions(source, events=None):
    """Yield each learner's prequential predictions on `source`."""
    sample = load_sample(source, events)
    for learner in LEARNERS:
        scores = sample.learner(learner).test_then_train(sample.X, sample.y)
        yield PredictionBatch(0, np.arange(len(scores)), sample.y, scores, scores.argmax(axis=1), ("0", "1"))


def compare_rules_on_learners(quick):
    generators, minorities = (GENERATORS[:2], [0.1]) if quick else (GENERATORS, [0.5, 0.1, 0.01])
    stationary = [f"{name}:minority={minority},seed=5" for name, minority in product(generators, minorities)]
    drifting = [
        f"{name}:minority={minority},seed=5,drifts={[drift.start for drift in DRIFTS]}"
        for name, minority in product(("agrawal", "random-tree", "rbf", "sine"), minorities)
    ]
    specs, directory = RULES, get_data_directory()
    files = (
        {name.split(".")[0]: str(directory / "streams" / name) for name in REAL_FILES} if directory else {}
    )
    false_counts, scores, file_counts = dict.fromkeys(specs, 0), {spec: [] for spec in specs}, {}
    for batch in (batch for source in stationary for batch in iter_predictions(source, 200_000)):
        for spec in specs:
            false_counts[spec] += len(get_alert_rows(alerting.create(spec), batch))
    for batch in (batch for source in drifting for batch in iter_predictions(source, 100_000)):
        for spec in specs:
            scores[spec].append(
                compute_detection_metrics(get_alert_rows(alerting.create(spec), batch), DRIFTS, None, 100_000)
            )
    for name, path in files.items():
        for batch, spec in product(iter_predictions(path), specs):
            file_counts[spec, name] = file_counts.get((spec, name), 0) + len(
                get_alert_rows(alerting.create(spec), batch)
            )
    millions, drift_count = len(stationary) * len(LEARNERS) * 0.2, len(drifting) * len(LEARNERS) * len(DRIFTS)
    table = Table(
        "Every rule on real learners",
        f"Learners: {', '.join(LEARNERS)}. Stationary: {millions:.1f} million events of "
        f"{', '.join(generators)}, with minority fractions {minorities}. Drifting: {drift_count} sudden "
        "drifts of agrawal, random-tree, rbf and sine; the delay is the median of the runs' means. Files: "
        "the mean number of alerts.",
        [
            "Rule",
            "Stationary: alerts per million",
            *(f"Drifting: {metric}" for metric in ("missed", "false alerts", "delay")),
            *files,
        ],
    )
    for spec in specs:
        totals = (sum(score[key] for score in scores[spec]) for key in ("missed", "false"))
        delay = np.median([score["delay"] for score in scores[spec] if score["delay"] is not None])
        counts = (f"{file_counts[spec, name] / len(LEARNERS):.1f}" for name in files)
        table.add(f"`{spec}`", f"{false_counts[spec] / millions:.1f}", *totals, round(delay), *counts)
    return table


def run_benchmarks(quick: bool) -> list[Table]:
    return [
        measure_default_rule(*((2, 20) if quick else (20, 200))),
        measure_other_distributions(*((1, 5) if quick else (10, 100))),
        compare_rules_on_scores(*((1, 5) if quick else (4, 40))),
        compare_rules_on_learners(quick),
    ]


if __name__ == "__main__":
    main(run_benchmarks)
