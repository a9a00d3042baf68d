import csv
import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from streamgauge.evaluation.api import evaluate
from streamgauge.evaluation.records import DataAlert, End, ModelDisabled
from streamgauge.evaluation.settings import Settings
from streamgauge.evaluation.source_factory import open_source
from streamgauge.report import Recorder, write_report
from streamgauge.streams.source import StreamInfo
from tests.evaluation.prediction_records import (
    create_external_scores,
    create_records,
    create_start,
    simulate_stream,
    summarize_records,
)

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = "</script><b>x</b> &amp; %{y} {{7*7}} '\""


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens the report of some evaluations. It must log no error and request no other resource."""
    page, errors, path = browser.new_page(), [], tmp_path / "report.html"
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: request.url != path.as_uri() and errors.append(request.url))

    def open_page(*evaluations):
        write_report(path, *zip(*evaluations, strict=True))
        page.goto(path.as_uri(), timeout=120_000)
        page.wait_for_selector(".chart:empty", state="detached", timeout=120_000)
        return page

    yield open_page
    page.close()
    assert errors == []


def evaluate_source(spec, *models, **options):
    settings = Settings(models=models, **options)
    source = open_source(str(spec), settings)
    recorder = Recorder(source.info)
    return recorder, evaluate(source, settings, [recorder.observe])


def write_csv(path, **columns):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def get_drawn_charts(page):
    return page.eval_on_selector_all(".chart:has(.scatterlayer path)", "all => all.map(e => e.dataset.chart)")


def test_a_drifting_stream_shows_its_results_alerts_and_charts(open_report):
    evaluation = evaluate_source("stagger:drifts=[15000],events=30000", "nb", "vfdt")
    page, models = open_report(evaluation), evaluation[1]["models"]
    assert f"highest mean AUC, {max(model['auc'] for model in models):.3f}" in page.inner_text(".findings p")
    assert page.locator(".results td:nth-child(2)").all_inner_texts() == [f"{m['auc']:.3f}" for m in models]
    assert page.locator(".overall td:nth-child(2)").all_inner_texts() == [
        f"{m['overall']['auc']:.3f}" for m in models
    ]
    assert models[0]["alerts"][0]["message"] in page.inner_text(".alerts")
    assert page.locator(".detection td").all_inner_texts()[:4] == ["nb", "auc-drop", "1", "0"]
    assert get_drawn_charts(page) == [
        *("auc", "gmean", "recall", "auc_difference", "best_gmean", "best_threshold"),
        *("flag_rate", "recall_at_fpr", "precision_at_top", "calibration_error", "reliability"),
        *("roc", "incremental", "classes", "difficulty"),
    ]
    assert page.eval_on_selector("[data-chart=auc]", "chart => chart.layout.shapes[0].x0") == 15_000


def test_findings_for_rare_positives_escape_markup(open_report, tmp_path):
    rng = np.random.default_rng(1)
    y = rng.random(40_000) < 0.005
    risk = (1 / (1 + np.exp(4 - 2 * y - rng.normal(size=len(y))))).round(4)
    columns = {"<b>risk": risk, MARKUP: rng.random(len(y)), "place": rng.choice([MARKUP, "DE"], len(y))}
    path = write_csv(tmp_path / "<b>pay.csv", **columns, label=np.where(y, MARKUP, "ok"))
    page = open_report(evaluate_source(path, "external:column=<b>risk", "nb", by="place"))
    findings = page.inner_text(".findings")
    assert f"caught {(y & (risk > 0.5)).sum()} of the {y.sum()} “{MARKUP}” events" in findings
    for phrase in ("nb is behind the champion", "ranks better than it decides", "Accuracy says little"):
        assert phrase in findings
    assert page.inner_text("h1") == "<b>pay"
    assert MARKUP in page.inner_text(".segments")
    assert page.text_content("[data-chart=classes] .legendtext") == MARKUP
    assert page.text_content("[data-chart=auc] .legendtext") == "external:column=<b>risk"
    assert page.locator("b").count() == 0


def test_weights_amounts_and_each_segmentation_are_shown(open_report, tmp_path):
    rng, (y, scores) = np.random.default_rng(1), simulate_stream(3000, 0.2)
    columns = {"<b>w": np.where(y, 1, 20), "<b>value": rng.lognormal(4, 1, 3000), "score": scores}
    segments = {"<b>area": rng.choice(["DE", "FR"], 3000), "channel": rng.choice(["web", "app"], 3000)}
    path = write_csv(tmp_path / "pay.csv", **columns, **segments, label=y)
    evaluation = evaluate_source(
        path, "external", weight="<b>w", amount="<b>value", by=tuple(segments), fpr=0.05
    )
    page, overall = open_report(evaluation), evaluation[1]["models"][0]["overall"]
    keys = "flag_rate", "amount_recall", "recall_at_fpr", "precision_at_top", "calibration_error"
    assert page.locator(".operating td").all_inner_texts()[1:] == [f"{overall[key]:.4f}" for key in keys]
    assert "Recall at 5% FPR" in page.inner_text(".operating")
    assert {*keys, "reliability"} < set(get_drawn_charts(page))
    assert "Weighted by “<b>w”" in page.inner_text(".findings")
    area_table, channel_table = page.locator(".segments").all_inner_texts()
    assert ("FR" in area_table, "web" in area_table, "web" in channel_table) == (True, False, True)
    assert page.locator("b").count() == 0


def test_hundreds_of_sources_are_ranked_in_a_small_file(open_report, tmp_path):
    models = "majority", "nb", "vfdt"
    evaluations = [evaluate_source(f"sea:events=20000,seed={seed}", *models, window=100) for seed in range(3)]
    page = open_report(*evaluations * 100)
    assert (tmp_path / "report.html").stat().st_size < 12_000_000
    assert "Over 300 sources" in page.inner_text("#overall")
    assert page.locator(".ranks").first.locator(".ytick").all_text_contents()[-1] == "majority"
    page.click("[data-source='299']")
    assert f"{evaluations[2][1]['models'][1]['auc']:.3f}" in page.inner_text(".results")
    assert page.locator("[data-chart=auc]").count() == 1


def test_multiclass_and_degenerate_streams_have_a_report(open_report, tmp_path):
    rng = np.random.default_rng(2)
    three = write_csv(tmp_path / "three.csv", x=rng.random(90), risk=rng.random(90), label=list("abc") * 30)
    separated = write_csv(tmp_path / "apart.csv", x=rng.random(12), label=[0] * 6 + [1] * 6)
    page = open_report(evaluate_source(three, "nb", "weob1"), evaluate_source(separated, "nb", window=6))
    assert page.locator("[data-chart=classes] .legendtext").count() == 3
    assert "auc" in get_drawn_charts(page)
    page.select_option("#picker", index=1)
    assert "No AUC could be measured" in page.inner_text("main .findings")


def test_failures_exclusions_and_warnings_are_shown(open_report):
    y, scores = simulate_stream(3000, 0.2, shift=2)
    columns = {"broken": y, "good": scores, "external": -900 * scores, "classes": scores > 0.5}
    models = {name: create_external_scores(column) for name, column in columns.items()}
    models["good"].predicted[:93] = -1
    records = [
        *create_records(y, models, class_only_models=("classes",))[:-1],
        create_start("good", "external", "classes", class_only_models=("classes",)),
        ModelDisabled(model="broken", seq=3000, reason="it raised"),
        DataAlert(detector="label-match", seq=3000, message=MARKUP),
        End(events=3007, skipped={"expired": 7}),
    ]
    recorder = Recorder(StreamInfo(name="s", features=(), classes=("n", "p")))
    page = open_report(*[(recorder, summarize_records(records, [recorder.observe]))] * 2)
    findings = page.inner_text("main .findings")
    assert findings.startswith("good has the highest mean AUC")
    for phrase in (
        "broken failed at event 3,000",
        "93 events are unscored",
        "7 events got no label",
        "'threshold' key",
        "--positive",
    ):
        assert phrase in findings
    assert MARKUP in page.inner_text(".alerts")
    for table in (".overall", ".results"):
        assert page.locator(f"{table} tr:last-child td").all_inner_texts() == ["broken", "failed"]
    assert page.locator(".ranks").first.locator(".ytick").all_text_contents() == ["good", "external"]
    assert page.locator("[data-chart=roc] .legendtext").all_text_contents() == ["good", "external"]
