"""Evaluates a source in one process, with no log."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

from streamgauge.errors import InputError
from streamgauge.evaluation.alert_manager import Alert
from streamgauge.evaluation.records import PredictionRecord
from streamgauge.evaluation.scoring import models
from streamgauge.evaluation.scoring.scorer import Scorer
from streamgauge.evaluation.settings import Settings
from streamgauge.evaluation.stream_evaluator import StreamEvaluator
from streamgauge.evaluation.summary import Summary
from streamgauge.evaluation.windowing.results import EndResult, WindowResult
from streamgauge.parallel import prefetch
from streamgauge.schema.labels import check_classes
from streamgauge.streams.source import Source

Item = PredictionRecord | WindowResult | Alert | EndResult
Observer = Callable[[Item], None]


def evaluate(source: Source, settings: Settings, observers: Sequence[Observer] = ()) -> dict[str, Any]:
    """Test then train every model to the end of the source, and return what `--json` prints.

    Parameters
    ----------
    source : the events, from `streams.open` or `open_source`.
    settings : the models, the window and the alert rules.
    observers : each is called with every prediction record, then with the results and alerts that it caused.

    Examples
    --------
    >>> from streamgauge import streams
    >>> result = evaluate(streams.open("sea:events=1500"), Settings(models=("nb",)))
    >>> result["models"][0]["windows"], result["models"][0]["overall"]["event_count"]
    (2, 1500)
    """
    evaluator = StreamEvaluator(source.info.name, settings)
    with (
        closing(Summary(source.info.name, settings.detectors, settings.model_names)) as summary,
        closing(prefetch(_score_source(source, settings))) as batches,
    ):
        for record in chain.from_iterable(batches):
            windows, alerts, end = evaluator.process(record)
            items: list[Item] = [record, *windows, *alerts, *([end] if end else [])]
            for observe in (summary.observe, *observers):
                for item in items:
                    observe(item)
        return summary.compute_result()


def check_settings(settings: Settings) -> None:
    """Raise SpecError for an invalid model, detector or class before any work is done."""
    check_classes(settings)
    for spec in settings.models:
        models.check(spec)
    StreamEvaluator("", settings)


def _score_source(source: Source, settings: Settings) -> Iterator[list[PredictionRecord]]:
    scorer = Scorer(source.info.name, settings, source.info)
    with closing(prefetch(iter(source))) as blocks:
        for block in blocks:
            try:
                yield scorer.process(block)
            except InputError as error:
                raise InputError(f"{source.info.name}: {error}") from None
            yield from _drain_scorer(scorer)
    yield scorer.finish()
    yield from _drain_scorer(scorer)


def _drain_scorer(scorer: Scorer) -> Iterator[list[PredictionRecord]]:
    while scorer.has_deferred_work:
        yield scorer.process_deferred()
