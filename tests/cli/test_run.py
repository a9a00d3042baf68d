import csv
import io
import json
import signal
import subprocess
import time

import numpy as np
import pytest
from confluent_kafka.admin import AdminClient
from rich.console import Console
from sklearn.metrics import roc_auc_score

from streamgauge import streams
from streamgauge_services.cli.view.live import LiveView
from tests.cli.commands import COMMAND, run_command, run_json_command

DRIFTING = "difficulty:minority=0.1,motion=split,drifts=[20000]"
OPTIONS = [
    "-m",
    "vfdt",
    "-m",
    "oob:members=3",
    "--events",
    30_500,
    "--detector",
    "auc-drop",
    "--detector",
    "ddm",
]


def list_run_topics(bootstrap):
    topics = AdminClient({"bootstrap.servers": bootstrap}).list_topics(timeout=30).topics
    return {topic for topic in topics if topic.startswith("streamgauge-run-")}


@pytest.mark.parametrize(
    "extra_arguments", [[], ["--label-delay", 700, "--by", "x1", "--window", 333]], ids=["plain", "late"]
)
def test_embedded_run_output_equals_evaluate(extra_arguments, tmp_path):
    outputs = [
        run_command(
            command,
            DRIFTING,
            *OPTIONS,
            *extra_arguments,
            "--json",
            "--predictions",
            tmp_path / f"{command}.csv",
        ).stdout
        for command in ("run", "evaluate")
    ]
    assert outputs[0] == outputs[1]
    assert json.loads(outputs[0])["models"][0]["alerts"]
    assert (tmp_path / "run.csv").read_bytes() == (tmp_path / "evaluate.csv").read_bytes()


def test_files_with_one_stem_are_named_by_their_paths(tmp_path):
    files = ["may/day.csv", "june/day.csv", "night.csv"]
    for seed, file in enumerate(files):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        run_command("generate", "sea", "--events", 300, "--seed", seed, "-o", file, cwd=tmp_path)
    live, offline = (
        run_json_command(command, *files, "-m", "nb", "--predictions", f"{command}.csv", cwd=tmp_path)
        for command in ("run", "evaluate")
    )
    assert live == offline
    assert [result["stream"] for result in live] == ["may/day.csv", "june/day.csv", "night"]
    assert live[0]["models"] != live[1]["models"]
    with (tmp_path / "run.csv").open() as rows:
        assert {row["stream"] for row in csv.DictReader(rows)} == {result["stream"] for result in live}


def test_kafka_run_output_equals_evaluate_and_topics_are_deleted(kafka):
    before = list_run_topics(kafka)
    live = run_command("run", DRIFTING, *OPTIONS, "--json", "--kafka", kafka)
    assert live.stdout == run_command("evaluate", DRIFTING, *OPTIONS, "--json").stdout
    assert list_run_topics(kafka) <= before


def test_electricity_on_all_three_paths(kafka, data, tmp_path):
    arguments = [data / "streams/electricity.arff.gz", "-m", "vfdt", "-m", "oob"]
    live = run_json_command("run", *arguments, "--kafka", kafka, "--predictions", tmp_path / "p.csv")
    assert live == run_json_command("run", *arguments) == run_json_command("evaluate", *arguments)
    with (tmp_path / "p.csv").open() as file:
        rows = list(csv.DictReader(file))
    for model in live[0]["models"]:
        model_rows = np.array(
            [(row["label"] == "UP", float(row["score"])) for row in rows if row["model"] == model["name"]]
        )
        windows = np.split(model_rows, range(1000, len(model_rows), 1000))
        aucs = [roc_auc_score(*window.T) for window in windows]
        assert model["auc"] == pytest.approx(np.average(aucs, weights=list(map(len, windows))), abs=1e-12)
        assert model["overall"]["auc"] == pytest.approx(roc_auc_score(*model_rows.T), abs=1e-12)
    # MOA's Hoeffding tree scores a G-mean of 0.790 and an AUC of 0.865.
    assert live[0]["models"][0]["gmean"] >= 0.780
    assert live[0]["models"][0]["auc"] >= 0.855


def test_a_killed_run_resumes_with_the_same_output_and_refuses_other_options(tmp_path):
    state = ["--state", tmp_path / "state"]
    arguments = ["run", DRIFTING, *OPTIONS, *state, "--json"]
    windows = 0
    for _ in range(2):
        with subprocess.Popen([*COMMAND, *map(str, arguments), "--rate", "1500"]) as child:
            before = windows
            while windows <= before:
                assert child.poll() is None
                time.sleep(0.5)
                if (tmp_path / "state").exists():
                    windows = len(run_command("tail", "metrics", *state).stdout.splitlines())
            child.send_signal(signal.SIGKILL)
    assert 0 < windows < 60
    expected = run_command("evaluate", DRIFTING, *OPTIONS, "--json").stdout
    assert run_command(*arguments).stdout == expected
    assert "the stored run has models" in run_command(*arguments, "-m", "nb", status=1).stderr
    assert "would read other events" in run_command("run", "sea", *OPTIONS, *state, status=1).stderr
    assert run_command(*arguments).stdout == expected


def test_the_demo_prints_one_alert_per_model():
    lines = run_command("demo").stdout.splitlines()
    for model in ("auto", "oob", "vfdt"):
        assert sum(f"{model}: AUC fell" in line for line in lines) == 1


def test_the_live_view_draws_each_model_and_escapes_names():
    name = "[bold]\x1b[2J"
    view = LiveView({name: streams.open("sea:events=2000").info}, ["a", "b"])
    for evaluated, model, auc in [(1000, "a", 1.0), (2000, "a", 1.0), (1000, "b", 0.5), (2000, "b", None)]:
        view.observe({"stream": name, "model": model, "evaluated": evaluated, "auc": auc, "gmean": None})
    view.observe(
        {"stream": name, "model": "b", "detector": "d", "seq": 1500, "kind": "drift", "message": "fell"}
    )
    view.observe(
        {
            "stream": name,
            "model": None,
            "detector": "label-match",
            "seq": 9,
            "kind": "data",
            "message": "none",
        }
    )
    view.observe({"stream": name, "kind": "end", "evaluated": 2000})
    console = Console(file=io.StringIO(), width=46, height=24)
    console.print(view)
    output = console.file.getvalue()
    for text in (
        "[bold]\\x1b[2J",
        "2,000 events",
        "a 1.000   b -",
        "1.00 ┤" + "⠉" * 40,
        "0.50 ┤⡀",
        "b: fell",
        "label-match: none",
    ):
        assert text in output


@pytest.mark.parametrize("command", ["evaluate", "run"])
def test_refused_events_fail_the_command(command):
    process = run_command(command, "sea", "-m", "nb", "--events", 100, "--wait", "2h", "--json", status=1)
    assert "sea: the wait for labels is a duration" in process.stderr
    assert not process.stdout


def test_a_file_may_label_only_its_positives(tmp_path):
    path = tmp_path / "chargebacks.csv"
    path.write_text("score,label\n" + "0.1,\n0.2,\n0.9,fraud\n" * 20)
    options = [path, "-m", "external", "--assume-negative", "ok"]
    (result,) = run_json_command("run", *options, "--wait", 5)
    assert (result["positive"], result["models"][0]["auc"]) == ("fraud", 1.0)
    assert "no event was evaluated" in run_command("evaluate", *options, status=1).stderr
    assert "no event was evaluated" in run_command("run", *options, status=1).stderr


def test_late_labels_do_not_count_towards_events(tmp_path):
    path = tmp_path / "log.jsonl"
    pairs = [({"id": k, "features": {"x": k % 7}}, {"id": k, "label": k % 2}) for k in range(50)]
    path.write_text("".join(json.dumps({"stream": "s"} | line) + "\n" for pair in pairs for line in pair))
    assert run_json_command("run", path, "-m", "nb", "--events", 30)[0]["events"] == 30
