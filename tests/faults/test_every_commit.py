"""Fails each real service at every step of each of its commits on the embedded log."""

import itertools
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamgauge_services.config.load import load
from streamgauge_services.generator.producer import GeneratorProducer
from streamgauge_services.generator.replay import open_replay
from streamgauge_services.messages import events
from streamgauge_services.observability.prometheus import MetricsCollector
from streamgauge_services.observability.series import SERIES
from streamgauge_services.runtime import partition, producer_runner, runner, worker
from streamgauge_services.runtime.log import RetriableLogError
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.processor import OutputRecord
from streamgauge_services.workers import SERVICES, create_classifier_worker, create_metrics_worker
from tests.faults.outputs import count_differences, find_mismatches, read_outputs
from tests.runtime.fake_services import run_until_drained

CONFIG = {
    "models": ["vfdt", "oob:members=3"],
    "window": 100,
    "label_delay": 30,
    "detectors": ["eddm", "auc-drop"],
    "sources": [
        {"source": f"sea:minority=0.3,drifts=[500],seed={n}", "name": name, "events": 1200}
        for n, name in enumerate(["a", "d"])
    ],
}


class SimulatedKill(BaseException):
    pass


class FailingConnection:
    """Wraps the SQLite connection. A step is any write of a transaction, or the moment after it."""

    def __init__(self, connection, failing_steps, error):
        self._sql, self._failing, self._error = connection, failing_steps, error
        self.steps = self.failures = 0
        self.is_armed = False

    def _count_step(self):
        self.steps += self.is_armed
        if self.is_armed and self.steps in self._failing:
            self.failures += 1
            raise self._error("injected")

    def execute(self, statement, *parameters):
        if not statement.lstrip().startswith("SELECT"):
            self._count_step()
        return self._sql.execute(statement, *parameters)

    def executemany(self, statement, rows):
        self._count_step()
        return self._sql.executemany(statement, rows)

    def __enter__(self):
        return self._sql.__enter__()

    def __exit__(self, kind, *rest):
        self._sql.__exit__(kind, *rest)
        if kind is None:
            self._count_step()

    def close(self):
        self._sql.close()


@pytest.fixture(scope="module", autouse=True)
def small_batches():
    """Several commits from a short stream, the same on every run, of which only some hold a snapshot."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(events, "BLOCK_BYTES", 400 * 56)
        patch.setattr(producer_runner, "MAX_BATCH_BYTES", 2)
        patch.setattr(worker, "MAX_BATCH_BYTES", 1)
        patch.setattr(partition, "REPLAY_BYTES", 25_000)
        patch.setattr(partition, "REPLAY_SECONDS", 1e9)
        patch.setattr(partition, "SNAPSHOT_COST_RATIO", 0)
        patch.setattr(runner, "_RETRY_SECONDS", 0)
        patch.setattr(worker, "_POLL_SECONDS", 0)
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs the services in turn, restarting each one whenever it is killed."""
    config = load(None, {}, CONFIG)
    sources = [open_replay(source, config.rules) for source in config.sources]
    factories = {
        "generator": lambda log, collector: producer_runner.ProducerRunner(
            log, "generator", partial(GeneratorProducer, sources), collector
        ),
        "classifier": lambda log, collector: create_classifier_worker(log, config.rules, collector),
        "metrics": lambda log, collector: create_metrics_worker(log, config.rules, collector),
    }
    directory = tmp_path_factory.mktemp("log")

    def run(failing_services=(), steps=(), error=SimulatedKill):
        with open_log(
            LogSettings(folder=directory, partitions=2), retained_topics=["predictions"], is_temporary=True
        ) as log:
            log.prepare()
            log.write([OutputRecord("events", "bad", b'{"stream": "a", "features": 1}', {})])
            failing_connection = log._database._connection = FailingConnection(
                log._database._connection, steps, error
            )
            replayed = 0
            for service in SERVICES:
                failing_connection.is_armed = service in failing_services
                for _ in range(len(steps) + 1):
                    collector = MetricsCollector(SERIES)
                    try:
                        run_until_drained(factories[service](log, collector))
                        break
                    except SimulatedKill:
                        continue
                replayed += sum(
                    s.value for s in collector.collect_samples() if s.name == "replayed_records_total"
                )
            actual = read_outputs(log)
            log.delete(SERVICES)
        return actual, failing_connection.failures, replayed

    return run


@pytest.fixture(scope="module")
def reference(run):
    actual = run()[0]
    expected = {kind: counts["expected"] for kind, counts in count_differences(actual, actual).items()}
    assert expected.pop("alerts") > 0
    assert expected == {"predictions": 4800, "window results": 48, "dead letters": 1}
    return actual


@pytest.mark.parametrize("service_name", SERVICES)
def test_kill_at_any_step_preserves_outputs(run, reference, service_name):
    replays = 0
    for step in itertools.count(1):
        actual, failures, replayed = run([service_name], {step})
        assert find_mismatches(actual, reference) == {}, f"killed at step {step}"
        replays += replayed
        if not failures:
            break
    assert step > 30
    assert replays > 0 or service_name == "generator"


@settings(max_examples=25)
@given(
    st.sets(st.integers(1, 250), min_size=3, max_size=25), st.sampled_from([SimulatedKill, RetriableLogError])
)
def test_repeated_kills_or_aborts_preserve_outputs(run, reference, steps, error):
    actual, failures, _ = run(SERVICES, steps, error)
    assert failures > 0
    assert find_mismatches(actual, reference) == {}


def test_comparison_detects_each_mismatch_category(reference):
    key = ("predictions", "a", "vfdt")
    ids, rows = reference[key]

    def count_mismatches(order, contents=rows):
        return {
            category: n
            for (_, category), n in find_mismatches(
                reference | {key: (ids[order], contents[order])}, reference
            ).items()
        }

    indexes = list(range(len(ids)))
    assert count_mismatches(indexes[1:]) == {"lost": 1}
    assert count_mismatches([*indexes, 5]) == {"duplicated": 1}
    assert count_mismatches([1, 0, *indexes[2:]]) == {"differing": 1}
    assert count_mismatches(indexes, rows[[*indexes[:-1], 0]]) == {"differing": 1}
