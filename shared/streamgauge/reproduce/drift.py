"""Page-Hinkley on prequential AUC against the same test on accuracy: the slides' Table 6.11."""

from collections.abc import Sequence

import numpy as np

from streamgauge import detectors
from streamgauge.alerting.detection_metrics import compute_detection_metrics
from streamgauge.detectors.status import DRIFT
from streamgauge.evaluation.records import Evaluated
from streamgauge.evaluation.settings import Settings
from streamgauge.metrics import PrequentialAUC, PrequentialConfusion
from streamgauge.reproduce.experiment import WINDOW_SIZE, EvaluationJob, Experiment, SummaryJson
from streamgauge.reproduce.published import read_published_rows
from streamgauge.reproduce.sources import open_scenario, select_names
from streamgauge.reproduce.tables import Cell, PublishedComparison, ResultTable

# Two-sided, because one of any two opposite changes of class ratio raises the AUC.
DETECTOR = "page-hinkley:delta=0.1,threshold=100,alpha=1,direction=both"
_METRIC_KEYS = ("missed", "false", "delay")


class _AlarmRecorder:
    """Records every alarm of a detector on 1 minus a sliding metric, without merging them into incidents."""

    def __init__(self, detector: str, metric: str, window_size: int) -> None:
        self.metric = PrequentialAUC(window_size) if metric == "auc" else PrequentialConfusion(window_size)
        self.detector, self.window_size = detectors.create(detector), window_size
        self.seqs: list[int] = []

    def __call__(self, item: object) -> None:
        if isinstance(item, Evaluated):
            ((probabilities, predicted),) = item.models.values()
            if isinstance(self.metric, PrequentialAUC):
                values = self.metric.update(item.labels, probabilities[:, 1])
            else:
                values = self.metric.update(item.labels, predicted).accuracy
            losses = np.where(item.seq + 1 >= self.window_size, 1 - values, np.nan)  # full windows only
            self.seqs += item.seq[self.detector.update(losses) == DRIFT].tolist()


def create_experiment(
    streams: Sequence[str] = (), event_count: int | None = None, detector: str = DETECTOR
) -> Experiment:
    rows = read_published_rows("drift")
    names = select_names(streams, [row["stream"] for row in rows])
    sources = {name: open_scenario(name, event_count) for name in names}
    rows = [row for row in rows if row["stream"] in names]
    cases = [(row, _AlarmRecorder(detector, row["measure"], int(row["window"]))) for row in rows]

    def build_tables(_: Sequence[SummaryJson]) -> list[ResultTable]:
        cells: list[list[Cell]] = []
        for row, recorder in cases:
            info = sources[row["stream"]].info
            metrics = compute_detection_metrics(recorder.seqs, info.drifts or (), None, info.length or 0)
            measured = metrics["missed"], metrics["false"], metrics["delay"]
            published = (int(row[key]) if row[key] else None for key in _METRIC_KEYS)
            pairs = map(PublishedComparison, measured, published, strict=True)
            cells.append([row["stream"], row["measure"], recorder.window_size, *pairs])
        note = f"{detector} on vfdt. The streams are look-alikes, so only the pattern can match."
        columns = ["stream", "measure", "window", *_METRIC_KEYS]
        return [ResultTable("Drift detection", columns, cells, note, decimals=0)]

    settings = Settings(models=("vfdt",), window=WINDOW_SIZE, detectors=())
    jobs = [
        EvaluationJob(source, settings, [recorder for row, recorder in cases if row["stream"] == name])
        for name, source in sources.items()
    ]
    return Experiment(jobs, build_tables)
