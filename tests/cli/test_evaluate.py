import json

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from tests.cli.commands import run_command, run_json_command

SEA = "sea:minority=0.2,drifts=[2000]"
METRICS = "auc", "gmean", "recall", "accuracy"


def compute_metrics(columns):
    labels, predicted = columns["label"], columns["predicted"]
    recalls = recall_score(labels, predicted, average=None)
    return (
        roc_auc_score(labels, columns["score"]),
        np.sqrt(recalls.prod()),
        recalls[1],
        np.mean(labels == predicted),
    )


@pytest.fixture(scope="module")
def payments(tmp_path_factory):
    rng, path = np.random.default_rng(5), tmp_path_factory.mktemp("files") / "payments.csv"
    fraud = rng.random(2500) < 0.1
    lines = [
        f"t-{k};{rng.normal(2 * y):.3f};{rng.choice(['DE', 'FR'])};{rng.normal(y):.3f};"
        + ("fraud" if y else "ok")
        for k, y in enumerate(fraud)
    ]
    path.write_text("\n".join(["id;amount;country;risk;outcome", *lines]))
    return path


def test_json_matches_scikit_learn_on_the_written_predictions(tmp_path):
    arguments = [
        "-m",
        "vfdt",
        "-m",
        "oob:members=3",
        "--events",
        4300,
        "--predictions",
        tmp_path / "p.parquet",
    ]
    (result,) = run_json_command("evaluate", SEA, *arguments)
    assert (result["stream"], result["events"]) == (SEA, 4300)
    assert [model["name"] for model in result["models"]] == ["vfdt", "oob:members=3"]
    table = pyarrow.parquet.read_table(tmp_path / "p.parquet")
    assert table.column_names == ["seq", "model", "label", "score", "predicted"]
    columns = {name: np.array(values) for name, values in table.to_pydict().items()}
    for model in result["models"]:
        model_rows = {name: values[columns["model"] == model["name"]] for name, values in columns.items()}
        assert model_rows["seq"].tolist() == list(range(4300))
        windows = [
            {name: v[start : start + 1000] for name, v in model_rows.items()}
            for start in range(0, 4300, 1000)
        ]
        expected = np.average([compute_metrics(w) for w in windows], axis=0, weights=[1000] * 4 + [300])
        assert [model[key] for key in METRICS] == pytest.approx(expected, abs=1e-12)
        assert [model["overall"][key] for key in METRICS] == pytest.approx(
            compute_metrics(model_rows), abs=1e-12
        )
        assert model["overall"]["event_count"] == 4300


def test_the_terminal_shows_the_inferred_schema_and_the_tables(payments):
    process = run_command("evaluate", payments, "-m", "nb", "-m", "external:column=risk")
    for line in (
        "positive class fraud",
        "numeric      1: amount",
        "categorical  1: country",
        "left out     id",
    ):
        assert line in process.stderr
    assert f"({payments.read_text().count('fraud')} in the file" in process.stderr
    assert "payments: 2,500 events" in process.stdout
    assert "Overall, on the 2,500 evaluated events together" in process.stdout
    assert "Mean of 3 windows of up to 1,000 events" in process.stdout
    assert "external:column=risk" in process.stdout


@pytest.mark.parametrize("command", ["evaluate", "run"])
def test_a_source_warning_is_escaped_in_the_terminal_and_the_report(command, tmp_path):
    (tmp_path / "a.csv").write_text("x,<b>,y\n" + ("0.5,False,0\n" * 8 + "0.5,True,1\n") * 100)
    process = run_command(command, tmp_path / "a.csv", "-m", "nb", "--report", tmp_path / "r.html")
    assert "nothing else have 'True' in '<b>'" in process.stderr
    assert "nothing else have &#39;True&#39; in &#39;&lt;b&gt;&#39;" in (tmp_path / "r.html").read_text()


def test_several_sources_and_standard_input_match_separate_evaluations(payments):
    separate = [
        run_json_command("evaluate", source, "-m", "nb", "--events", 1500)[0] for source in (SEA, payments)
    ]
    combined = run_json_command(
        "evaluate", SEA, "-", "-m", "nb", "--events", 1500, input=payments.read_text()
    )
    assert [result["models"] for result in combined] == [result["models"] for result in separate]


def test_only_a_nonzero_label_delay_changes_results():
    plain, zero, late = (
        run_json_command("evaluate", SEA, "-m", "vfdt", "--events", 3000, *extra_arguments)
        for extra_arguments in ([], ["--label-delay", 0], ["--label-delay", 500])
    )
    assert plain == zero != late
    assert late[0]["events"] == 3000


def test_multiclass_predictions_have_a_score_per_class_and_a_binary_model_fails(tmp_path):
    (tmp_path / "three.csv").write_text(
        "x,y\n" + "".join(f"{k % 3 + k % 5 / 9},{'abc'[k % 3]}\n" for k in range(90))
    )
    arguments = ["-m", "esos-elm", "-m", "nb", "--json", "--predictions", tmp_path / "p.csv"]
    process = run_command("evaluate", tmp_path / "three.csv", *arguments, status=1)
    assert "two classes only" in process.stderr
    assert "the classes include 'a', 'c', 'b'" in process.stderr
    refused, bayes = json.loads(process.stdout)["models"]
    assert (refused["name"], refused["auc"], refused["alerts"][0]["kind"]) == ("esos-elm", None, "set-aside")
    assert bayes["auc"] > 0.9
    assert set(pyarrow.csv.read_csv(tmp_path / "p.csv").column_names[5:]) == {"score_a", "score_b", "score_c"}


@pytest.mark.parametrize("command", ["evaluate", "run"])
def test_codes_declared_categorical_match_text_categories(command, tmp_path):
    rng = np.random.default_rng(2)
    codes = rng.integers(10, 30, 2000)
    labels = (rng.random(2000) < 0.05 + 0.5 * (codes % 2)).astype(int)
    for name, prefix in (("codes", ""), ("words", "c")):
        lines = [f"{prefix}{code},{label}\n" for code, label in zip(codes, labels, strict=True)]
        (tmp_path / f"{name}.csv").write_text("".join(["shop,y\n", *lines]))
    (declared,) = run_json_command(command, tmp_path / "codes.csv", "-m", "nb", "--categorical", "Shop")
    numbers, words = run_json_command("evaluate", tmp_path / "codes.csv", tmp_path / "words.csv", "-m", "nb")
    assert declared["models"] == words["models"] != numbers["models"]


def test_a_generated_file_evaluates_like_its_spec(tmp_path):
    run_command("generate", SEA, "--events", 2000, "--output", tmp_path / "sea.arff")
    spec, file = run_json_command("evaluate", SEA, tmp_path / "sea.arff", "-m", "vfdt", "--events", 2000)
    assert spec["models"][0]["auc"] == file["models"][0]["auc"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "sea", "-m", "vdft"], "did you mean 'vfdt'"),
        (["evaluate", "sae", "-m", "nb"], "did you mean 'sea'"),
        (["evaluate", "missing.csv", "-m", "nb"], "there is no file 'missing.csv'"),
        (["evaluate", "sea", "-m", "nb", "-m", "nb"], "given twice"),
        (["evaluate", "sea", "-m", "nb", "--label-delay", "1h"], "needs a time column"),
        (["evaluate", "sea", "-m", "nb", "--by", "country"], "no feature 'country'"),
        (["evaluate", "sea", "-m", "nb", "--report", "nowhere/r.html"], "cannot write"),
        (["evaluate", "agrawal", "--categorical", "age"], "cannot be made categorical"),
        (["run", "sea", "-m", "nb", "--speed", "2"], "speed needs a time column"),
        (["classifier", "--config", "missing.yml"], "missing.yml: No such file"),
        (["list", "ob0"], "did you mean"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_arguments_give_an_error_and_no_output(arguments, message, tmp_path):
    process = run_command(*arguments, status=1, cwd=tmp_path)
    assert message in process.stderr
    assert not process.stdout


def test_list_shows_names_and_parameters():
    output = run_command("list").stdout
    for text in ("paper", "minority=", "oob", "members=15", "external", "adwin", "delta=0.002", "auc-drop"):
        assert text in output
    assert "a whole number" in run_command("list", "oob").stdout
