"""The inputs behind the stored fixtures. Changing a value here invalidates them."""

from datetime import UTC, datetime

import numpy as np

SNAPSHOT_KEY = "format-1-fixture-key"
LEARNER_SPLIT, DETECTOR_SPLIT, MONITOR_SPLIT = 1_700, 1_450, 7_000  # inputs before the snapshot
EXTRA_LEARNERS = (
    "vfdt:retrain=ddm",
    "river:class=river.naive_bayes.GaussianNB",
    "sklearn:class=sklearn.naive_bayes.GaussianNB,scale=true",
)
RUN_ARGUMENTS = (
    "payments.csv",
    "-m",
    "nb",
    "-m",
    "external",
    "--by",
    "country",
    "--label-delay",
    "50",
    "--json",
)
MONITOR_CONFIG = """
folder: monitor-state
port: 0
models: [external, nb]
positive: fraud
wait: 1d
by: country
outside:
  kafka: {kafka}
  stream: payments
  lateness: 1s
  scores:
    topic: format-1-scores
    time: time
    columns: {{score: score, country: country}}
    features: {{amount: amount}}
  labels:
    topic: format-1-labels
    time: time
"""


def create_learner_input():
    rng = np.random.RandomState(1)  # the legacy generator's sequence never changes
    X = np.column_stack([rng.normal(size=(2_500, 2)).round(2), rng.randint(4, size=2_500)])
    signal = np.where(np.arange(2_500) < 1_200, X[:, 0], X[:, 1]) + (X[:, 2] == 1)
    return X, (signal + rng.normal(0, 0.3, 2_500) > 1).astype(np.int64)


def create_detector_input():
    return (np.random.RandomState(2).rand(3_000) < np.repeat([0.1, 0.6], 1_500)).astype(float)


def iter_payments(count, drift_index):
    """The score stops ranking at `drift_index`."""
    rng = np.random.RandomState(3)
    for index in range(count):
        is_fraud = rng.rand() < 0.15
        score = 1 / (1 + np.exp(1 - rng.normal(2.5 * is_fraud * (index < drift_index))))
        amount = round(rng.normal(50 + 20 * is_fraud, 10), 1)
        yield amount, ("DE", "FR")[rng.randint(2)], round(score, 3), "fraud" if is_fraud else "ok"


def write_run_file(path):
    rows = (",".join(map(str, payment)) for payment in iter_payments(8_050, 2_000))
    path.write_text("\n".join(["amount,country,score,label", *rows, ""]))


def create_monitor_records():
    """(is a label, value) in event-time order: a payment a minute, each labelled up to 20 hours later."""
    rng, records = np.random.RandomState(4), []
    for index, (amount, country, score, label) in enumerate(iter_payments(6_000, 1_500)):
        seconds, id_ = 1_700_000_000 + 60 * index, f"t-{index}"
        records.append((seconds, False, {"id": id_, "amount": amount, "country": country, "score": score}))
        records.append((seconds + rng.randint(1, 72_000) + index / 1e4, True, {"id": id_, "label": label}))
    records.sort(key=lambda record: record[0])
    return [
        (is_label, value | {"time": datetime.fromtimestamp(seconds, UTC).isoformat()})
        for seconds, is_label, value in records
    ]
