"""`streamgauge reproduce`, on a small part of each experiment."""

import numpy as np
import pytest

from streamgauge import learners
from streamgauge.streams.synthetic import open_spec
from tests.cli.commands import run_command, run_json_command


def test_difficulty_results_match_the_published_values():
    arguments = ["-m", "vfdt", "-m", "uob", "-m", "nb", "--stream", "StaticIm10 + Split5"]
    gmean, recall, summary = run_json_command("reproduce", "difficulty", *arguments, "--stream", "move7")
    split = gmean["rows"][0]
    assert [row["stream"] for row in recall["rows"]] == ["StaticIm10+Split5", "Move7"]
    assert split["vfdt"]["theirs"] == 0.861
    for row in (*gmean["rows"], *recall["rows"]):
        for model in ("vfdt", "uob"):
            assert row[model]["ours"] == pytest.approx(row[model]["theirs"], abs=0.01)
    assert split["nb"]["theirs"] > split["uob"]["theirs"], "compared with the best published model"
    gaps = [abs(row["nb"]["ours"] - row["nb"]["theirs"]) for row in gmean["rows"]]
    assert summary["rows"][2]["mean gap"] == pytest.approx(np.mean(gaps))
    assert summary["rows"][2]["level or above"] == 0


def test_label_delay_lowers_gmean():
    def measure_gmean(*options):
        (row,) = run_json_command("reproduce", "difficulty", "-m", "vfdt", "--every", 400, *options)[0][
            "rows"
        ]
        return row["vfdt"]["ours"]

    assert measure_gmean("--label-delay", 20_000) < measure_gmean() - 0.05


def test_auc_detects_the_ratio_changes_that_accuracy_misses():
    (table,) = run_json_command(
        "reproduce", "drift", "--stream", "SEA_Ratio", "--stream", "sea_nodrift", "--events", 330_000
    )
    assert len(table["rows"]) == 20
    for row in table["rows"]:
        assert row["missed"]["ours"] == row["missed"]["theirs"], row
        assert row["false"]["ours"] == 0, row
    assert {row["missed"]["ours"] for row in table["rows"]} == {0, 10}


def test_auc_falls_with_imbalance_and_accuracy_does_not():
    arguments = ["-m", "vfdt", "--stream", "SEA_1", "--stream", "SEA_100", "--stream", "Hyp_100"]
    accuracy, auc = run_json_command("reproduce", "models", *arguments, "--events", 50_000)
    assert accuracy["rows"][1]["vfdt"]["ours"] == pytest.approx(0.89, abs=0.02)
    assert [row["vfdt"]["theirs"] for row in auc["rows"][:3]] == [0.87, 0.54, 0.53]
    for row in auc["rows"][:3]:
        assert row["vfdt"]["ours"] == pytest.approx(row["vfdt"]["theirs"], abs=0.05)


def test_detectors_experiment_reads_a_directory(tmp_path):
    for name, spec in {"Bananas-2": "sine", "reversal": "sine:drifts=[3000]"}.items():
        table = np.column_stack(open_spec(spec).draw(6000))
        np.savetxt(tmp_path / f"{name}.csv", table, "%g", ",", header="a,b,label", comments="")
    (tmp_path / "prices.csv").write_text("a,price\n" + "".join(f"{n % 7},{n / 7}\n" for n in range(2000)))
    sorted_rows = "a,label\n" + "".join(f"{n * 7 % 11},{int(n >= 1000)}\n" for n in range(2000))
    for name in ("ozone.csv", "sorted.csv"):  # only a published data set is read in a suspicious order
        (tmp_path / name).write_text(sorted_rows)
    (tmp_path / "README.md").write_text("Notes")
    accuracy, skipped = run_json_command("reproduce", "detectors", tmp_path)
    stable, ozone, reversal, mean = accuracy["rows"]
    assert stable["none"]["theirs"] == 64.21 and reversal["none"]["theirs"] is None
    assert reversal["ddm"]["ours"] > reversal["none"]["ours"] + 10
    assert mean["none"]["ours"] == pytest.approx((stable["none"]["ours"] + ozone["none"]["ours"]) / 2)
    assert [row["file"] for row in skipped["rows"]] == ["prices.csv", "sorted.csv"]


def test_means_cover_full_windows_of_the_published_size():
    accuracy, _ = run_json_command(
        "reproduce", "models", "-m", "nb", "--stream", "Hyp_100", "--events", 2_900
    )
    X, y = open_spec("slides:Hyp_100,events=2900").draw(2_000)
    expected = np.mean(learners.create("nb").test_then_train(X, y).argmax(axis=1) == y)
    assert accuracy["rows"][0]["nb"]["ours"] == pytest.approx(expected)


def test_wide_tables_are_not_truncated():
    assert "53,158,628 / 53,158,628" in run_command("reproduce", "consistency").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["difficulty", "--stream", "Split4"], "no published result"),
        (["difficulty", "-m", "vfdtt"], "did you mean 'vfdt'"),
        (["drift", "--stream", "SEA_Ration"], "did you mean 'SEA_Ratio'"),
        (["models", "--stream", "PAKDD"], "real data"),
        (["detectors", "no-such-directory"], "is not a directory"),
    ],
)
def test_invalid_arguments_are_reported(arguments, message):
    assert message in run_command("reproduce", *arguments, status=1).stderr
