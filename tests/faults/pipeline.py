"""The three services as real processes on Kafka, with fault injection."""

import json
import shutil
import signal
import time
from threading import Event, Thread

from confluent_kafka import Consumer, TopicPartition

from streamgauge_services.config.load import load
from streamgauge_services.messages.events import encode_end
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.snapshots import SnapshotStore
from tests.faults.late_labels import LATE_LABEL_STREAMS, write_late_labels
from tests.faults.outputs import read_outputs, rerun_streams, run_reference_pipeline
from tests.faults.service import EVALUATION, TIMEOUT_SECONDS, Service
from tests.servers.process import wait_until


class KafkaPipeline:
    """Endless streams through one of each service. Each fault returns the seconds that recovery took."""

    def __init__(self, directory, settings, has_late_labels=False):
        self._path = directory / "streamgauge.yaml"
        self._path.write_text(json.dumps(EVALUATION | {"streams": LATE_LABEL_STREAMS} | settings))
        self.config = load(self._path, {})
        self.log = open_log(self.config.log)
        self.services = []
        self.unplanned_exits = 0
        self._latest_results = {source.name: (0, -1) for source in self.config.sources}  # origin and seq
        self._done, self._stop_labels = Event(), Event()
        self._label_writer = Thread(target=write_late_labels, args=(self.log, self._stop_labels), daemon=True)
        if not has_late_labels:
            self._stop_labels.set()

    def __enter__(self):
        self.log.prepare()
        self._follower = Thread(target=self._follow_results, daemon=True)
        self._follower.start()
        self._label_writer.start()
        self.services = [Service(name, self._path) for name in ("generator", "classifier", "metrics")]
        return self

    def __exit__(self, *_):
        self._done.set()
        self._stop_labels.set()
        self._follower.join(10)  # while the topics still exist
        for service in self.services:
            service.stop(signal.SIGKILL)

    @property
    def event_count(self):
        """Events covered by a window result."""
        return sum(seq + 1 for _, seq in self._latest_results.values())

    def get_services(self, name):
        return [service for service in self.services if service.name == name]

    def wait_for_results(self, since=None):
        """Wait until every stream has a window result from events generated after now."""
        now = time.time()

        def has_fresh_results():
            for service in self.services:
                if not service.is_running:  # as compose and Kubernetes would
                    self.unplanned_exits += 1
                    assert self.unplanned_exits < 5, service.read_log_tail()
                    service.start()
            return all(origin > now * 1000 for origin, _ in self._latest_results.values())

        wait_until(has_fresh_results, TIMEOUT_SECONDS, "new results of every stream")
        return time.time() - (since or now)

    def restart_service(self, service, signal_number, delete_disk=False):
        start_time = time.time()
        service.stop(signal_number)
        if delete_disk:
            shutil.rmtree(service.storage_directory)
        service.start()
        seconds = self.wait_for_results(start_time)
        self._wait_until_ready()
        return seconds

    def freeze_and_replace(self, service):
        """Freeze a process until another has taken over its work, and then resume it."""
        if service.name != "generator":
            self.scale_service(service.name, max(2, len(self.get_services(service.name))))
        service.send_signal(signal.SIGSTOP)
        if service.name == "generator":
            self.services.append(Service("generator", self._path))
        seconds = self.wait_for_results()
        service.send_signal(signal.SIGCONT)
        if service.name == "generator":
            assert service.wait_for_exit() == 1
            assert "has taken over" in service.output.read_text()
            self.services.remove(service)
        else:
            self.wait_for_results()
            self.scale_service(service.name, len(self.get_services(service.name)))
        return seconds

    def scale_service(self, name, workers):
        start_time = time.time()
        for service in self.get_services(name)[workers:]:
            service.stop()
            self.services.remove(service)
        self.services += [Service(name, self._path) for _ in range(workers - len(self.get_services(name)))]

        def is_balanced():
            owned = [
                service.sum_series("partitions") for service in self.get_services(name) if service.is_ready()
            ]
            time.sleep(0.2)  # limits the scrape load on the service
            return (
                len(owned) == workers and all(owned) and sum(owned) == self.log.get_partition_count("events")
            )

        wait_until(is_balanced, TIMEOUT_SECONDS, "a balanced assignment")
        return self.wait_for_results(start_time)

    def restart_broker(self, broker, signal_number):
        start_time = time.time()
        broker.restart_process(signal_number)
        seconds = self.wait_for_results(start_time)
        self._wait_until_ready()
        return seconds

    def stop_and_read_outputs(self):
        """Stop the generator, drain the other services, and return the actual and reference outputs."""
        (generator,) = self.get_services("generator")
        generator.stop()
        self.services.remove(generator)
        self._stop_labels.set()
        self._label_writer.join()
        cursors = SnapshotStore(self.log, "generator", 0).load().parts
        self.log.write(encode_end(source.name) for source in self.config.sources)  # as the reference run does
        for name, topic in (("classifier", "events"), ("metrics", "predictions")):
            wait_until(
                lambda name=name, topic=topic: self._is_consumed(name, topic), TIMEOUT_SECONDS, "the drain"
            )
        sources = [
            source.model_copy(update={"rate": None, "events": cursors[source.name]["written"]})
            for source in self.config.sources
        ]
        expected = run_reference_pipeline(self.config.model_copy(update={"sources": sources}))
        return read_outputs(self.log), expected | rerun_streams(
            self.log, self.config.rules, LATE_LABEL_STREAMS
        )

    def _is_consumed(self, name, topic):
        """Whether no committed record lies past the service's committed offsets."""
        settings = self.config.log
        names = {"bootstrap.servers": settings.kafka, "group.id": settings.get_group_name(name)}
        with Consumer(names | {"enable.auto.commit": False, "enable.partition.eof": True}) as consumer:
            partitions = [
                TopicPartition(settings.get_topic_name(topic), n)
                for n in range(self.log.get_partition_count(topic))
            ]
            consumer.assign(consumer.committed(partitions, 60))
            first_messages = [consumer.poll(60) for _ in partitions]
            return all(message is not None and message.error() for message in first_messages)

    def _wait_until_ready(self):
        wait_until(lambda: all(service.is_ready() for service in self.services), TIMEOUT_SECONDS, "readiness")

    def _follow_results(self):
        for record in self.log.read("metrics", until=self._done):
            stream, result = record.key.decode(), json.loads(record.value)
            if stream in self._latest_results and "seq" in result:  # an end record has no `seq`
                self._latest_results[stream] = record.timestamp, result["seq"]


def create_drifting_sources(count, rate, seed=1):
    """Endless sources whose concept changes often enough to raise alerts, at this rate in all."""
    drifts = ",".join(str(4000 + 20_000 * n) for n in range(100))
    source = f"sea:minority=0.2,drifts=[{drifts}],seed="
    return [
        {"source": f"{source}{seed * 100 + n}", "name": f"stream-{n}", "rate": rate / count}
        for n in range(count)
    ]
