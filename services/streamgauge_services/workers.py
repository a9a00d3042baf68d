"""Creates and runs each service's runner."""

import hashlib
import logging
from functools import partial
from threading import Event

from streamgauge.errors import SpecError
from streamgauge_services.classifier.step import ClassifierStep
from streamgauge_services.compile_notice import announce_compiling
from streamgauge_services.config.load import Config
from streamgauge_services.config.streams import StreamRules
from streamgauge_services.generator.name_check import check_name_is_free
from streamgauge_services.generator.producer import GeneratorProducer
from streamgauge_services.generator.replay import ReplaySource, open_replay
from streamgauge_services.metrics.step import MetricsStep
from streamgauge_services.observability.http_server import Service, serve_service
from streamgauge_services.observability.prometheus import MetricsCollector
from streamgauge_services.observability.series import SERIES
from streamgauge_services.runtime.log import Log, encode_key
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.producer_runner import ProducerRunner
from streamgauge_services.runtime.supervisor import Supervisor, run_supervised
from streamgauge_services.runtime.worker import Worker
from streamgauge_services.warmup import warm_up_metrics, warm_up_scoring
lazy from streamgauge_services.ingest.columns import describe_unmapped_columns
lazy from streamgauge_services.ingest.producer import IngestProducer
lazy from streamgauge_services.ingest.reader import create_readers

DEFAULT_PORTS = {"generator": 9471, "classifier": 9472, "metrics": 9473, "monitor": 9474}
SERVICES = ("generator", "classifier", "metrics")


def create_classifier_worker(
    log: Log, rules: StreamRules, collector: MetricsCollector, name: str | None = None
) -> Worker:
    warm_up = partial(warm_up_scoring, rules.default)
    return Worker(log, "classifier", "events", partial(ClassifierStep, rules), collector, name, warm_up)


def create_metrics_worker(
    log: Log, rules: StreamRules, collector: MetricsCollector, name: str | None = None
) -> Worker:
    warm_up = partial(warm_up_metrics, rules.default)
    return Worker(log, "metrics", "predictions", partial(MetricsStep, rules), collector, name, warm_up)


def run_service(service: str, config: Config, keep_alive: bool = False) -> None:
    """Run one service until it receives a signal or its sources end."""
    collector = MetricsCollector(SERIES)
    announce_compiling(logging.getLogger(__name__).info)
    if service in ("classifier", "monitor"):
        config.rules.check_storable()
    with open_log(config.log) as log:
        port = DEFAULT_PORTS[service] if config.port is None else config.port
        serve_service(
            partial(_create_runner, service, config, log, collector), collector, config.host, port, keep_alive
        )


def _create_runner(service: str, config: Config, log: Log, collector: MetricsCollector, name: str) -> Service:
    rules = config.rules
    if service == "classifier":
        return create_classifier_worker(log, rules, collector, name)
    if service == "metrics":
        return create_metrics_worker(log, rules, collector, name)
    if service == "generator":
        if not config.sources:
            raise SpecError("the generator needs at least one entry under 'sources'")
        sources = [open_replay(source, rules) for source in config.sources]
        return ProducerRunner(log, service, partial(GeneratorProducer, sources), collector)
    if not config.outside:
        raise SpecError("the monitor needs an 'outside' section; docs/monitor.md has an example")
    for outside in config.outside:
        for message in describe_unmapped_columns(outside.scores, rules.get_settings(outside.stream)):
            logging.getLogger(__name__).warning(message, extra={"stream": outside.stream})
    create_producer = partial(IngestProducer, config.outside, create_readers(config.outside), rules)
    runners: list[ProducerRunner | Worker] = [
        ProducerRunner(log, service, create_producer, collector),
        create_classifier_worker(log, rules, collector, name),
        create_metrics_worker(log, rules, collector, name),
    ]
    return Supervisor(service, runners)


def replay_source(source: ReplaySource, config: Config) -> int:
    """Write `source` to its end and return its event count. Its cursor is separate from the generator's."""
    service = f"replay-{hashlib.sha256(encode_key(source.name)).hexdigest()[:12]}"
    collector = MetricsCollector(SERIES)
    with open_log(config.log) as log:
        log.prepare()
        check_name_is_free(log, source.name, service)
        runner = ProducerRunner(log, service, partial(GeneratorProducer, [source]), collector)
        run_supervised([runner], Event())
    return int(
        sum(value for name, _, value in collector.collect_samples() if name == "generated_events_total")
    )
