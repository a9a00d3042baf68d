"""The streams and learners against the published difficulty-factor table."""

from benchmarks.harness import Table, Target, main
from benchmarks.peers import moa
from benchmarks.samples import Sample
from streamgauge.metrics import PrequentialConfusion
from streamgauge.reproduce import difficulty
from streamgauge.reproduce.published import read_published_rows
from streamgauge.streams.synthetic import open_spec

MAX_MEAN_GAPS = {"vfdt": 0.005, "ob": 0.01, "oob": 0.01, "uob": 0.01, "esos-elm": 0.03}
# The table is rounded to 0.001, and the last bit of a feature can change MOA's G-mean by about that much.
ROUNDING_UNIT = 0.001


def run_benchmarks(quick: bool) -> list[Table]:
    return [_compare_streams(every=130 if quick else 16), _compare_learners(every=40 if quick else 7)]


def _compare_streams(every: int) -> Table:
    rows, gaps = read_published_rows("difficulty")[::every], []
    for row in rows:
        X, y = open_spec(f"paper:{row['stream']}").draw(200_000)
        predicted = moa.predict_probabilities("trees.HoeffdingTree", Sample(X, y, ())).argmax(axis=1)
        gmean = PrequentialConfusion(1000).update(y, predicted).gmean[999::1000].mean()
        gaps.append(abs(gmean - int(row["vfdt gmean"]) / 1000))
    table = Table(
        "The published streams",
        "MOA's Hoeffding tree, which the study used, runs on our `paper:` streams. If they are the "
        "published ones, its G-mean is within one unit of the table's last digit.",
        ["Streams", "Largest G-mean gap"],
    )
    table.add(len(rows), Target(max(gaps), at_most=ROUNDING_UNIT, style="{:.5f}"))
    return table


def _compare_learners(every: int) -> Table:
    experiment = difficulty.create_experiment(every=every)
    summary = experiment.build_tables([job.run() for job in experiment.jobs])[-1]
    table = Table(
        "The published learners",
        f"`streamgauge reproduce difficulty --every {every}`: {len(experiment.jobs)} of the 385 streams.",
        ["Learner", "Mean absolute G-mean gap"],
    )
    for row in summary.to_records():
        if row["measure"] == "G-mean":
            limit = MAX_MEAN_GAPS[row["model"]]
            table.add(f"`{row['model']}`", Target(row["mean gap"], at_most=limit, style="{:.4f}"))
    return table


if __name__ == "__main__":
    main(run_benchmarks)
