"""`evaluate` and `run` give scikit-learn's metrics for each way of storing the same rows."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from tests.cli.commands import run_command
from tests.streams.files.helpers import open_path, read_rows

RNG = np.random.default_rng(11)
LABELS = (RNG.random(600) < 0.2).astype(int)
FRAME = pd.DataFrame({"score": (0.3 * LABELS + 0.7 * RNG.random(600)).round(4), "label": LABELS})

SCORES = FRAME["score"].to_numpy()


@pytest.fixture(params=["evaluate", "run"])
def command(request):
    return request.param


def get_results(*arguments):
    return [json.loads(line) for line in run_command(*arguments, "--json").stdout.splitlines()]


def check_auc(results, source_count):
    assert len(results) == source_count
    for result in results:
        (model,) = result["models"]
        assert model["overall"]["event_count"] == len(FRAME)
        assert model["overall"]["auc"] == pytest.approx(roc_auc_score(LABELS, FRAME["score"]))


def test_formats(tmp_path, command):
    (tmp_path / "parts").mkdir()
    for index, part in enumerate([FRAME[:250], FRAME[250:]]):
        part.to_parquet(tmp_path / f"parts/part-{index}.parquet", index=False)
        part.to_csv(tmp_path / "repeated.csv", index=False, mode="a")
    (tmp_path / "parts/_SUCCESS").touch()
    FRAME.to_json(tmp_path / "records.json", orient="records")
    FRAME.to_excel(tmp_path / "sheet.xlsx", index=False)
    FRAME.assign(score=[[1 - score, score] for score in FRAME["score"]]).to_parquet(tmp_path / "list.parquet")
    names = ["parts", "parts/part-*", "repeated.csv", "records.json", "sheet.xlsx", "list.parquet"]
    check_auc(get_results(command, *(tmp_path / name for name in names), "-m", "external"), len(names))


def test_encoding_and_shuffle(tmp_path, command):
    FRAME.sort_values("label").to_csv(path := tmp_path / "a.csv", index=False, encoding="utf-16")
    arguments = [command, path, "-m", "external"]
    assert "--encoding" in run_command(*arguments, status=1).stderr
    arguments += ["--encoding", "utf-16"]
    assert "add --shuffle, or --keep-order" in run_command(*arguments, status=1).stderr
    check_auc(get_results(*arguments, "--shuffle"), 1)


def test_newest_first_gives_the_alert_of_oldest_first(tmp_path, command):
    frame = pd.concat([FRAME] * 3 + [FRAME.assign(score=1 - FRAME["score"])])
    frame.insert(0, "time", 1_800_000_000 + np.arange(len(frame)))
    frame.to_csv(oldest := tmp_path / "oldest.csv", index=False)
    frame[::-1].to_csv(newest := tmp_path / "newest.csv", index=False)
    assert "runs backwards" in run_command(command, newest, "-m", "external", status=1).stderr
    results = get_results(command, oldest, newest, "-m", "external", "--time", "time", "--window", 400)
    expected, actual = (result["models"][0] for result in results)
    expected_alerts, actual_alerts = (
        [(alert["seq"], alert["time"], alert["message"]) for alert in model.pop("alerts")]
        for model in (expected, actual)
    )
    assert (actual, actual_alerts, len(expected_alerts)) == (expected, expected_alerts, 1)


def test_leak_is_reported(tmp_path, command):
    FRAME.assign(claim_code=LABELS * RNG.integers(1, 4, 600)).to_csv(path := tmp_path / "a.csv", index=False)
    output = run_command(command, path, "-m", "external", "--label", "label").stderr
    assert "Probable leak" in output
    assert "--categorical" not in output


def write_variants(directory, suffix=".csv", **variants):
    """One file for each keyword, in which the given columns replace those of FRAME."""
    for name, columns in variants.items():
        frame = FRAME.assign(**columns)
        (frame.to_csv if suffix == ".csv" else frame.to_parquet)(directory / f"{name}{suffix}", index=False)
    return [directory / f"{name}{suffix}" for name in variants]


def get_overall_metrics(*arguments):
    return [result["models"][0]["overall"] for result in get_results(*arguments)]


def compute_gmean(predicted):
    return np.sqrt(recall_score(LABELS, predicted, average=None).prod())


def test_label_spellings(tmp_path, command):
    is_late = np.arange(600) >= 300
    paths = write_variants(
        tmp_path,
        dotted={"label": np.where(LABELS, ">50K", "<=50K") + np.where(is_late, ".", "")},
        letters={"label": np.where(LABELS, "t", "f")},
        booleans={"label": np.where(is_late, np.where(LABELS, "True", "False"), LABELS.astype(str))},
    )
    check_auc(get_results(command, *paths, "-m", "external"), len(paths))


def test_several_positive_classes(tmp_path, command):
    labels = np.where(LABELS, RNG.choice(["DoS", "Bot", "PortScan"], 600), "BENIGN")
    (path,) = write_variants(tmp_path, attacks={"label": labels})
    check_auc(get_results(command, path, "-m", "external", "--negative", "BENIGN"), 1)


def test_equally_frequent_classes_need_the_positive_option(tmp_path, command):
    (path,) = write_variants(tmp_path, tie={"label": ["cat", "dog"] * 300})
    assert "--positive" in run_command(command, path, "-m", "external", status=1).stderr


def test_missing_labels_and_scores(tmp_path, command):
    is_known = RNG.random(600) < 0.8
    paths = write_variants(
        tmp_path,
        pending={"label": np.where(is_known, LABELS.astype(str), "pending")},
        unscored={"score": np.where(is_known, SCORES, np.nan)},
    )
    assert "--missing-label" in run_command(command, paths[0], "-m", "external", status=1).stderr
    results = get_results(command, *paths, "-m", "external", "--missing-label", "pending")
    models = [result["models"][0] for result in results]
    expected = is_known.sum(), pytest.approx(roc_auc_score(LABELS[is_known], SCORES[is_known]))
    assert [(model["overall"]["event_count"], model["overall"]["auc"]) for model in models] == [expected] * 2
    assert models[1]["unscored"] == (~is_known).sum()


def test_score_notations(tmp_path, command):
    rounded, names = SCORES.round(1), np.array(["ok", "fraud"])
    logits = np.select([SCORES > 0.8, SCORES < 0.1], [np.inf, -np.inf], 10 * SCORES - 6.3)
    paths = write_variants(
        tmp_path,
        percent={"score": [f"{100 * score:.2f}%" for score in SCORES]},
        logits={"score": logits},
        predicted={"score": names[(SCORES > 0.6).astype(int)], "label": names[LABELS]},
    )
    paths += write_variants(tmp_path, ".parquet", float32={"score": rounded.astype(np.float32)})
    metrics = get_overall_metrics(command, *paths, "-m", "external:threshold=0.7")
    predictions = SCORES >= 0.7, logits >= 0.7, SCORES > 0.6, rounded >= 0.7
    assert [each["gmean"] for each in metrics] == pytest.approx([*map(compute_gmean, predictions)])
    assert metrics[1]["auc"] == pytest.approx(roc_auc_score(LABELS, logits.clip(-99, 99)))


@pytest.mark.parametrize("suffix", ["csv", "arff"])
def test_generate_keeps_the_order_and_takes_the_reading_options(tmp_path, suffix):
    labels = ["b"] * 20 + ["a"] * 20 + ["pending"] * 5
    frame = pd.DataFrame({"größe": np.arange(45) / 2, "label": labels})
    frame.to_csv(path := tmp_path / "a.csv", index=False, encoding="cp1252")
    options = ["--encoding", "cp1252", "--missing-label", "pending", "--positive", "b"]
    run_command("generate", path, *options, "-o", output := tmp_path / f"b.{suffix}")
    assert "''" not in output.read_text()
    expected = [(row / 2, None if label == "pending" else label) for row, label in enumerate(labels)]
    assert read_rows(open_path(output, positive="b", keep_order=True)) == expected
