"""Synthetic events, which make a worker load or compile its kernels before any stream depends on it."""

import numpy as np
import pyarrow as pa

from streamgauge import learners
from streamgauge.evaluation.records import PredictionRecord
from streamgauge.evaluation.scoring.scorer import Scorer
from streamgauge.evaluation.settings import Settings
from streamgauge.evaluation.stream_evaluator import StreamEvaluator
from streamgauge.schema.blocks import create_event_block
from streamgauge.spec import split_spec

_EVENT_COUNT = 1_200  # enough for a window
_CHEAPEST = ("majority",)


def warm_up_scoring(settings: Settings) -> None:
    """Plug-ins are left out, since they might have side effects."""
    _score_events(
        tuple(spec for spec in settings.models if split_spec(spec)[0] in learners.BUILT_IN) or _CHEAPEST
    )


def warm_up_metrics(settings: Settings) -> None:
    evaluator = StreamEvaluator("warm-up", Settings(detectors=settings.detectors))
    for record in _score_events(_CHEAPEST):
        evaluator.process(record)


def _score_events(models: tuple[str, ...]) -> list[PredictionRecord]:
    x = np.random.default_rng(1).random(_EVENT_COUNT)
    scorer = Scorer("warm-up", Settings(models=models))
    block = create_event_block({"x": pa.array(x)}, pa.array(np.where(x > 0.5, "1", "0")))
    return scorer.process(block) + scorer.finish()
