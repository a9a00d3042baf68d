"""The three services as threads of one process, on Kafka or the embedded log."""

import json
import secrets
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from threading import Event, Thread
from typing import Any

from streamgauge.errors import InputError
from streamgauge.evaluation.api import Observer
from streamgauge.evaluation.settings import Settings
from streamgauge.evaluation.summary import Summary
from streamgauge_services.config.streams import StreamRules
from streamgauge_services.generator.producer import GeneratorProducer
from streamgauge_services.generator.replay import ReplaySource
from streamgauge_services.messages import predictions
from streamgauge_services.observability.prometheus import MetricsCollector
from streamgauge_services.observability.series import SERIES
from streamgauge_services.runtime.log import Log
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.processor import Topic
from streamgauge_services.runtime.producer_runner import ProducerRunner
from streamgauge_services.runtime.supervisor import run_supervised
from streamgauge_services.stateful import SHARED
from streamgauge_services.stored_run import check_same_run, load_stored_run
from streamgauge_services.workers import SERVICES, create_classifier_worker, create_metrics_worker

_RESULT_TOPICS: tuple[Topic, ...] = ("metrics", "alerts")


@contextmanager
def open_run_log(settings: LogSettings, is_persistent: bool, keep_predictions: bool) -> Iterator[Log]:
    """Unless `is_persistent`, create a temporary log, and delete it on success."""
    with ExitStack() as stack:
        if not is_persistent and settings.kafka:
            settings = settings.model_copy(
                update={"prefix": f"streamgauge-run-{secrets.token_hex(4)}", "partitions": 1}
            )
        elif not is_persistent:
            directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="streamgauge-"))
            settings = settings.model_copy(update={"folder": Path(directory)})
        retained_topics: list[Topic] = ["predictions"] if keep_predictions else []
        log = stack.enter_context(open_log(settings, retained_topics, is_temporary=not is_persistent))
        log.prepare()
        yield log
        if not is_persistent and settings.kafka:
            log.delete(SERVICES)


def run(log: Log, sources: Sequence[ReplaySource], settings: Settings, keep_predictions: bool) -> None:
    """Run to the end of the sources, resuming from the log's state.

    With `keep_predictions`, refuse a stored run that did not retain its predictions.
    """
    if (stored := load_stored_run(log)) and (stored_run := stored.parts[SHARED]["run"]):
        sources = [source.match_identity(stored_run["sources"].get(source.name)) for source in sources]
    description = {"sources": {s.name: s.identity for s in sources}, "predictions": keep_predictions}
    description = json.loads(json.dumps(description | settings.to_state()))
    GeneratorProducer(sources)  # validates the sources before anything is written
    if stored:
        stored_description = stored.parts[SHARED]["run"]
        description = check_same_run(stored_description, description)
        description["predictions"] = stored_description["predictions"]
    else:
        description["predictions"] = will_end(sources)
    collector, rules = MetricsCollector(SERIES), StreamRules(settings)
    generator = ProducerRunner(log, "generator", partial(GeneratorProducer, sources, description), collector)
    workers = create_classifier_worker(log, rules, collector), create_metrics_worker(log, rules, collector)
    run_supervised([generator, *workers], Event())
    # A letter with a cause is one row, which the end record counts. Any other makes the result incomplete.
    for record in log.read("dead-letters"):
        letter = json.loads(record.value or b"")
        if "cause" not in letter and any(source.name == letter["stream"] for source in sources):
            raise InputError(f"{letter['stream']}: {letter['reason']}")


def will_end(sources: Sequence[ReplaySource]) -> bool:
    """A run that ends needs its predictions, for the overall metrics."""
    return all(source.config.events or not source.config.loop for source in sources)


@contextmanager
def subscribe_results(log: Log, observe: Callable[[Mapping[str, Any]], None]) -> Iterator[None]:
    """Call `observe` with each record of the metrics and alerts topics as it is committed."""
    stop_event = Event()

    def follow_topic(topic: Topic) -> None:
        for record in log.read(topic, until=stop_event):
            observe(json.loads(record.value or b"{}"))

    threads = [Thread(target=follow_topic, args=[topic], daemon=True) for topic in _RESULT_TOPICS]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop_event.set()
        for thread in threads:
            thread.join()


def read_summaries(
    log: Log, settings: Settings, observers: Mapping[str, Sequence[Observer]]
) -> list[dict[str, Any]]:
    """Summarize each stream of a finished run from its topics. Its observers receive the same items."""
    has_all_predictions = not any(start for start, _ in log.get_offset_ranges("predictions"))
    if any(observers.values()) and not has_all_predictions:
        raise InputError("--report and --predictions need every prediction, but the log has deleted some")
    with ExitStack() as stack:
        summaries = {
            stream: stack.enter_context(closing(Summary(stream, settings.detectors, settings.model_names)))
            for stream in observers
        }
        predicted = map(predictions.decode, log.read("predictions") if has_all_predictions else ())
        results = (json.loads(record.value or b"") for topic in _RESULT_TOPICS for record in log.read(topic))
        for stream, item in chain(predicted, ((result["stream"], result) for result in results)):
            if stream in summaries:
                for observe in (summaries[stream].observe, *observers[stream]):
                    observe(item)
        return [summary.compute_result() for summary in summaries.values()]
