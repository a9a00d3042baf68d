import json
import os
import resource

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.cli.commands import run_command
from tests.evaluation.oracles import compute_amount_recall, compute_expected_metrics
from tests.evaluation.prediction_records import simulate_stream


def write_scores(path, y, **columns):
    table = np.column_stack([*columns.values(), y])
    np.savetxt(path, table, "%.17g", ",", header=",".join([*columns, "label"]), comments="")
    return path


def test_trailing_unscored_and_unusual_scores_give_the_same_json_in_both_commands(tmp_path):
    y, scores = simulate_stream(1999, 0.2)
    trailing = np.r_[scores[:1000], 1 - scores[1000:]]
    sparse = np.where(np.arange(1999) < 93, np.nan, scores)
    columns = {"trailing": trailing, "sparse": sparse, "points": 900 * scores, "inverted": 1 - scores}
    arguments = [
        write_scores(tmp_path / "a.csv", y, **columns),
        *(f"--model=external:column={name}" for name in columns),
    ]
    offline, live = (run_command(command, *arguments, "--json") for command in ("evaluate", "run"))
    assert offline.stdout == live.stdout
    models = dict(zip(columns, json.loads(live.stdout)["models"], strict=True))
    assert models["trailing"]["auc"] == pytest.approx(0.5, abs=0.02)
    assert models["trailing"]["overall"]["auc"] == pytest.approx(roc_auc_score(y, trailing), abs=1e-12)
    assert (models["sparse"]["unscored"], models["sparse"]["overall"]["event_count"]) == (93, 1906)
    assert (models["points"]["gmean"], models["points"]["overall"]["gmean"]) == (None, None)
    terminal = run_command("evaluate", *arguments).stdout
    assert "column=sparse: 93 events are unscored" in terminal
    for output in (terminal, live.stderr):
        assert output.count("column=points: its scores are outside [0, 1]") == 1
        assert output.count("column=inverted: its AUC is significantly below 0.5") == 1


def test_a_failed_model_is_shown_as_failed(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(f"{k % 7},{'abc'[k % 3]}\n" for k in range(90)))
    lines = run_command(
        "evaluate", tmp_path / "a.csv", "-m", "esos-elm", "-m", "nb", status=1
    ).stdout.splitlines()
    assert ["esos-elm", "failed"] in [line.split() for line in lines]


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))


@pytest.mark.parametrize(
    "option", [["--report", "r.html"], ["--predictions", "p.csv"], ["--predictions", "p.parquet"]]
)
def test_a_write_error_leaves_no_file(option, tmp_path):
    arguments = ["evaluate", "sea", "-m", "nb", "--events", 50_000, *option]
    run_command(*arguments, cwd=tmp_path)  # also caches the kernels, which the limit would prevent
    (tmp_path / option[1]).unlink()
    result = run_command(*arguments, status=1, cwd=tmp_path, preexec_fn=limit_file_size)
    assert f"cannot write '{option[1]}'" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_write_error_in_the_temporary_directory_names_it(tmp_path):
    arguments = ["evaluate", "sea", "-m", "nb", "--events", 100_000]
    run_command(*arguments)
    result = run_command(
        *arguments, status=1, env=os.environ | {"TMPDIR": str(tmp_path)}, preexec_fn=limit_file_size
    )
    assert f"temporary file in '{tmp_path}'" in result.stderr


def test_error_messages_escape_control_characters(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("x,y\n" + "1,ok\n2,ok\n3,\x1b[2Jbad\n" * 20)
    for arguments in (
        ["evaluate", "\x1b[2J.csv"],
        ["evaluate", path, "--positive", "other"],
        ["classifier", "--config", "\x1b[2J"],
    ):
        stderr = run_command(*arguments, status=1).stderr
        assert "\\x1b[2J" in stderr and "\x1b" not in stderr


def test_weighted_results_agree_in_both_commands_and_with_the_predictions_file(tmp_path):
    rng, (y, scores) = np.random.default_rng(1), simulate_stream(1500, 0.2)
    weights, amounts = rng.lognormal(0, 1, 1500), rng.lognormal(4, 1, 1500)
    weights[[5, 900]], amounts[np.flatnonzero(y)[-1]] = (np.nan, -2), np.nan
    segments = {"region": rng.integers(3, size=1500), "channel": rng.integers(2, size=1500)}
    source = write_scores(tmp_path / "a.csv", y, score=scores, w=weights, value=amounts, **segments)
    options = "-m external --weight w --amount value --fpr 0.05 --top-fraction 0.1 --by region --by channel"
    arguments = [source, *options.split(), "--label-delay=40", "--predictions", tmp_path / "out.csv"]
    offline, live = (run_command(command, *arguments, "--json") for command in ("evaluate", "run"))
    assert offline.stdout == live.stdout
    result = json.loads(live.stdout)
    assert (result["skipped"], result["weight"], result["fpr"]) == ({"invalid_value": 2}, "w", 0.05)
    table = pd.read_csv(tmp_path / "out.csv")
    assert table["weight"].to_numpy() == pytest.approx(np.delete(weights, [5, 900]), rel=1e-12)
    labels, predicted, scores, weights, amounts = (
        table[name].to_numpy() for name in ("label", "predicted", "score", "weight", "amount")
    )
    probabilities = np.column_stack([1 - scores, scores])
    expected = compute_expected_metrics(labels, probabilities, predicted, 0, weights, 0.05, 0.1)
    expected["amount_recall"] = compute_amount_recall(labels, predicted, weights, amounts)
    assert {key: result["models"][0]["overall"][key] for key in expected} == pytest.approx(expected, abs=1e-9)
    terminal = run_command("evaluate", *arguments).stdout
    for text in ("weighted by 'w'", f"{expected['amount_recall']:.4f}", "1 positives have no amount"):
        assert text in terminal
