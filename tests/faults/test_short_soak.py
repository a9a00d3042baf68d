"""One of each fault on the real services, scraped by a real Prometheus. See also benchmarks/soak.py."""

import json
import signal

from tests.faults.outputs import count_differences, find_mismatches
from tests.faults.pipeline import KafkaPipeline, create_drifting_sources
from tests.servers.kafka import start_cluster
from tests.servers.process import wait_until
from tests.servers.prometheus import http_get

SOURCES = create_drifting_sources(8, 8000)


def test_faults_preserve_outputs(start_broker, tmp_path):
    broker = start_broker()
    settings = {"kafka": broker.address, "partitions": 4, "sources": SOURCES}
    with KafkaPipeline(tmp_path, settings, has_late_labels=True) as kafka_pipeline:
        kafka_pipeline.wait_for_results()
        for service in list(kafka_pipeline.services):
            kafka_pipeline.restart_service(service, signal.SIGKILL, delete_disk=True)
        kafka_pipeline.scale_service("classifier", 3)
        kafka_pipeline.freeze_and_replace(kafka_pipeline.get_services("classifier")[0])
        kafka_pipeline.scale_service("classifier", 1)
        kafka_pipeline.freeze_and_replace(*kafka_pipeline.get_services("generator"))
        kafka_pipeline.restart_broker(broker, signal.SIGKILL)
        actual, expected = kafka_pipeline.stop_and_read_outputs()
    assert find_mismatches(actual, expected) == {}
    assert ("predictions", "late-labels", "nb") in expected
    counts_by_kind = count_differences(actual, expected)
    assert all(counts_by_kind[kind]["expected"] for kind in ("predictions", "window results", "alerts"))
    lines = [line for output in tmp_path.glob("*.log") for line in output.read_text().splitlines()]
    assert {"listening", "recovered", "released"} <= {json.loads(line)["message"] for line in lines}


def test_only_partition_owner_exports_stream_series(kafka, kafka_prefix, start_prometheus, tmp_path):
    settings = {"kafka": kafka, "prefix": kafka_prefix, "partitions": 4, "sources": SOURCES}
    with KafkaPipeline(tmp_path, settings) as kafka_pipeline:
        kafka_pipeline.wait_for_results()
        (first,) = kafka_pipeline.get_services("metrics")
        assert http_get(f"http://{first.address}/healthz") == (200, "OK\n")
        assert http_get(f"http://{first.address}/other")[0] == 404
        kafka_pipeline.scale_service("metrics", 2)
        prometheus = start_prometheus([service.address for service in kafka_pipeline.get_services("metrics")])

        def get_owned_streams():
            actual = [labels for labels, _ in prometheus.run_query('streamgauge_auc{model="vfdt"}')]
            return len({labels["instance"] for labels in actual}) == 2 and [
                labels["stream"] for labels in actual
            ]

        assert sorted(wait_until(get_owned_streams)) == [source["name"] for source in SOURCES]
        assert prometheus.run_query('streamgauge_latency_seconds_count{service="metrics"} > 0')
        kafka_pipeline.get_services("generator")[0].stop()
        wait_until(lambda: len(prometheus.run_query("streamgauge_data_age_seconds > 2")) == len(SOURCES))
        wait_until(lambda: [value for _, value in prometheus.run_query("streamgauge_lag_records")] == [0] * 4)
        first.stop()
    output_text = [json.loads(line)["message"] for line in first.output.read_text().splitlines()]
    assert (output_text[0], output_text[-1]) == ("listening", "stopped")
    assert "released" in output_text


def test_failure_of_each_of_three_brokers_preserves_outputs(tmp_path):
    with start_cluster(tmp_path, 3) as brokers:
        addresses = ",".join(broker.address for broker in brokers)
        settings = {"kafka": addresses, "replication": 3, "partitions": 3}
        with KafkaPipeline(
            tmp_path, settings | {"sources": create_drifting_sources(4, 4_000)}
        ) as kafka_pipeline:
            kafka_pipeline.wait_for_results()
            for broker, signal_number in zip(
                brokers, (signal.SIGTERM, signal.SIGKILL, signal.SIGTERM), strict=True
            ):
                broker.stop(signal_number)
                kafka_pipeline.restart_service(
                    *kafka_pipeline.get_services("classifier"), signal.SIGTERM
                )  # a recovery needs no third broker
                broker.start()
            actual, expected = kafka_pipeline.stop_and_read_outputs()
    assert find_mismatches(actual, expected) == {}
    assert kafka_pipeline.unplanned_exits == 0
