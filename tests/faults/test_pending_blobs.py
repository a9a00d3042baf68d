"""Fails the classifier while it writes blobs, loads them and releases pending events in chunks."""

import errno
import itertools
import os
from uuid import uuid4

import pytest

from streamgauge.storage.allocation import StorageError
from streamgauge.streams.source import StreamInfo
from streamgauge_services.generator.name_check import check_name_is_free
from streamgauge_services.messages.events import encode_end, encode_start
from streamgauge_services.observability.prometheus import MetricsCollector
from streamgauge_services.observability.series import SERIES
from streamgauge_services.runtime import partition, worker
from streamgauge_services.runtime.embedded.consumer import EmbeddedWriter
from streamgauge_services.runtime.log import ProducerRecord
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.snapshots import RecoveryError
from streamgauge_services.workers import create_classifier_worker, create_metrics_worker
from tests.faults.late_labels import create_late_label_records
from tests.faults.outputs import count_differences, find_mismatches, read_outputs
from tests.faults.test_every_commit import SimulatedKill
from tests.runtime.fake_services import run_until_drained
from tests.services.helpers import create_rules
from tests.storage.limits import lower_storage_limits

RULES = create_rules(label_delay="1h", classes=("0", "1"), features={"x": "numeric", "noise": "numeric"})
BLOCKS = [record for index in range(12) for record in create_late_label_records("s", index, 30, 5, 7)]
RESTART = encode_start("s", StreamInfo(name="s", features=(), classes=("0", "1")))
RECORDS = [RESTART, *BLOCKS, RESTART, *BLOCKS[:12], encode_end("s")]


def run_classifier(log):
    run_until_drained(create_classifier_worker(log, RULES, MetricsCollector(SERIES)))


def read_predictions(log):
    """The second replay repeats `seq`, so rows are identified by their index in the log."""
    return {key: (ids.argsort(kind="stable"), rows) for key, (ids, rows) in read_outputs(log).items()}


def read_live_blobs(log):
    latest = {record.key: record.value for record in log.read("blobs")}
    return {key: value for key, value in latest.items() if value is not None}


@pytest.fixture(scope="module")
def open_new_log(tmp_path_factory):
    def open_new_log(records=RECORDS):
        log = open_log(LogSettings(folder=tmp_path_factory.mktemp("log") / uuid4().hex), is_temporary=True)
        log.prepare()
        log.write(records)
        return log

    return open_new_log


@pytest.fixture(scope="module")
def reference(open_new_log):
    with open_new_log() as log:
        run_classifier(log)
        expected = read_predictions(log)
    assert count_differences(expected, expected)["predictions"]["expected"] > 150
    return expected


@pytest.fixture
def patch(reference):
    with lower_storage_limits(segment_bytes=2_000, release_rows=10) as patch:
        patch.setattr(worker, "_MIN_BATCH_BYTES", 1)
        patch.setattr(worker, "MAX_BATCH_BYTES", 1)
        patch.setattr(worker, "_POLL_SECONDS", 0)
        patch.setattr(partition, "REPLAY_BYTES", 12_000)
        patch.setattr(partition, "SNAPSHOT_COST_RATIO", 0)
        patch.setattr(partition, "BLOB_TRANSACTION_BYTES", 3_000)
        patch.setattr(partition, "BLOB_LOAD_SECONDS", 0)
        yield patch


def test_kill_at_any_commit_preserves_outputs_and_leaks_no_blob(open_new_log, reference, patch):
    commit, committed_topics = EmbeddedWriter.commit, []

    def commit_or_fail(writer, records, offsets):
        committed_topics.append({record.topic for record in records})
        if len(committed_topics) == failing_commit:
            raise SimulatedKill
        commit(writer, records, offsets)

    patch.setattr(EmbeddedWriter, "commit", commit_or_fail)
    for failing_commit in itertools.count(1):
        committed_topics.clear()
        with open_new_log() as log:
            try:
                run_classifier(log)
                break
            except SimulatedKill:
                run_classifier(log)
            assert find_mismatches(read_predictions(log), reference) == {}, failing_commit
            assert not read_live_blobs(log)
    assert {"blobs"} in committed_topics
    assert committed_topics.count({"predictions", "state", "blobs"}) > 5


def test_restarts_on_kafka_preserve_outputs(kafka, kafka_prefix, reference, patch):
    with open_log(LogSettings(kafka=kafka, prefix=kafka_prefix, partitions=1)) as log:
        log.prepare()
        for records, has_blobs in ((RECORDS[:11], True), (RECORDS[11:23], True), (RECORDS[23:], False)):
            log.write(records)
            run_classifier(log)
            assert bool(read_live_blobs(log)) == has_blobs
        assert find_mismatches(read_predictions(log), reference) == {}


def test_full_disk_stops_classifier_and_loses_nothing(open_new_log, reference, patch):
    def raise_no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with open_new_log(RECORDS[:5]) as log:
        run_classifier(log)
        log.write(RECORDS[5:])
        with patch.context() as full_disk:
            allocate = os.posix_fallocate
            full_disk.setattr(
                os, "posix_fallocate", lambda *a: raise_no_space() if a[2] > 12_000 else allocate(*a)
            )
            with pytest.raises(StorageError, match="No space left on device"):
                run_classifier(log)
        run_classifier(log)
        assert find_mismatches(read_predictions(log), reference) == {}


@pytest.mark.parametrize(
    ("value", "cause"), [(None, "lacks 1 of its blobs"), (bytes(99), "fails its checksum")]
)
def test_damaged_blob_stops_recovery(open_new_log, patch, value, cause):
    with open_new_log(RECORDS[:11]) as log:
        run_classifier(log)
        log.append([ProducerRecord("blobs", 0, min(read_live_blobs(log)), value, {})])
        with pytest.raises(RecoveryError, match=cause):
            run_classifier(log)


def test_other_readers_of_state_do_not_read_blobs(open_new_log, patch):
    with open_new_log(RECORDS[:11]) as log:
        run_classifier(log)
        assert read_live_blobs(log)
        read, topics = log.read, set()
        patch.setattr(log, "read", lambda topic, *rest: topics.add(topic) or read(topic, *rest))
        check_name_is_free(log, "other", "replay")
        for _ in range(2):
            run_until_drained(create_metrics_worker(log, RULES, MetricsCollector(SERIES)))
    assert topics == {"state"}
