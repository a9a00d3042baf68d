"""Random faults on a real Kafka, after which every record is compared with an undisturbed run."""

import argparse
import random
import signal
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.harness import Table, Target
from tests.faults.outputs import count_differences
from tests.faults.pipeline import KafkaPipeline, create_drifting_sources
from tests.faults.service import EVALUATION
from tests.servers.kafka import Broker, start_cluster

STREAMS, PARTITIONS, MODELS = 8, 4, EVALUATION["models"]
EVENTS_PER_SECOND = 8_000
# Drawn without replacement, so that every kind occurs.
FAULTS = [
    *[("SIGKILL", name) for name in ("generator", "classifier", "metrics")] * 4,
    *[(fault, name) for fault in ("SIGTERM", "zombie") for name in ("generator", "classifier", "metrics")],
    *[("zombie", name) for name in ("classifier", "metrics")],
    *[("scaling", name) for name in ("classifier", "metrics")] * 2,
    *[("SIGKILL", "broker")] * 3,
    ("SIGTERM", "broker"),
    *[("disk loss", "classifier")] * 3,
]


def inject_fault(
    fault: str, name: str, pipeline: KafkaPipeline, brokers: list[Broker], rng: random.Random
) -> float:
    if name == "broker":
        return pipeline.restart_broker(rng.choice(brokers), signal.Signals[fault])
    if fault == "scaling":
        return pipeline.scale_service(name, 3 if len(pipeline.get_services(name)) == 1 else 1)
    service = rng.choice(pipeline.get_services(name))
    if fault == "zombie":
        return pipeline.freeze_and_replace(service)
    if fault == "disk loss":
        return pipeline.restart_service(service, signal.SIGKILL, delete_disk=True)
    return pipeline.restart_service(service, signal.Signals[fault])


def run_soak(faults: int, events: int, seed: int, nodes: int, directory: Path) -> list[Table]:
    rng = random.Random(seed)
    recoveries = defaultdict(list)
    with start_cluster(directory, nodes) as brokers:
        settings = {
            "kafka": ",".join(broker.address for broker in brokers),
            "replication": min(nodes, 3),
            "partitions": PARTITIONS,
            "sources": create_drifting_sources(STREAMS, EVENTS_PER_SECOND, seed),
        }
        with KafkaPipeline(directory, settings, has_late_labels=True) as pipeline:
            pipeline.wait_for_results()
            remaining_faults, fault_count = [], 0
            while fault_count < faults or pipeline.event_count < events:
                remaining_faults = remaining_faults or rng.sample(FAULTS, len(FAULTS))
                fault, name = remaining_faults.pop()
                seconds = inject_fault(fault, name, pipeline, brokers, rng)
                recoveries[fault, name].append(seconds)
                fault_count += 1
                print(
                    f"{fault_count}: {fault} of {name}, {seconds:.1f} s; {pipeline.event_count:,} events",
                    file=sys.stderr,
                )
            counts_by_kind = count_differences(*pipeline.stop_and_read_outputs())

    event_count = counts_by_kind["predictions"]["expected"] // len(MODELS)
    records = Table(
        "Soak: records",
        f"{fault_count} faults (seed {seed}) over {event_count:,} events in "
        f"{STREAMS} generated streams and 2 with late labels, "
        f"{PARTITIONS} partitions and {len(MODELS)} models, against an undisturbed run. "
        f"Brokers: {nodes}. Unplanned exits: {pipeline.unplanned_exits}.",
        ["Kind", "Expected", "Lost", "Duplicated", "Differing"],
    )
    for kind, counts in counts_by_kind.items():
        mismatches = (
            Target(counts[category], at_most=0, style="{:,}")
            for category in ("lost", "duplicated", "differing")
        )
        records.add(kind, counts["expected"], *mismatches)
    times = Table(
        "Soak: recovery",
        "Wall seconds from a fault until every stream has a window result from newer events. "
        "The broker drops a silent worker after 6 s. Services are forked from a warm process.",
        ["Fault", "Of", "Times", "Median", "Longest"],
    )
    for (fault, name), seconds in sorted(recoveries.items()):
        times.add(fault, name, len(seconds), statistics.median(seconds), max(seconds))
    return [records, times]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=50, help="at least this many")
    parser.add_argument("--events", type=int, default=5_000_000, help="at least this many")
    parser.add_argument("--seed", type=int, default=1, help="of the streams and the order of faults")
    parser.add_argument("--brokers", type=int, default=1, help="with 3 or more, topics have 3 replicas")
    parser.add_argument("--keep", type=Path, help="a new directory in which to leave the logs")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="soak-") as temporary_directory:
        if options.keep:
            options.keep.mkdir()
        tables = run_soak(
            options.faults,
            options.events,
            options.seed,
            options.brokers,
            options.keep or Path(temporary_directory),
        )
    print("\n".join(table.markdown() for table in tables))
    sys.exit(0 if all(table.met for table in tables) else "Records were lost, duplicated or changed.")
