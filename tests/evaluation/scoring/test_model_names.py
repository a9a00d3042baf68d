"""The spec key `name`, and what a model keeps when its spec changes."""

import numpy as np
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from streamgauge import streams
from streamgauge.errors import SpecError
from streamgauge.evaluation import api
from streamgauge.evaluation.scoring import models
from streamgauge.evaluation.scoring.spec_matching import match_specs
from streamgauge.evaluation.settings import Settings
from tests.evaluation.prediction_records import simulate_stream
from tests.evaluation.scoring.helpers import get_rows, run_scorer
from tests.evaluation.scoring.services import Services, create_late_messages

DELAY = 700
CHANGE_SEQ = 4_500  # the first event after the change of settings
CHANGE_INDEX = 2 * CHANGE_SEQ - DELAY
LABELS, SCORES = simulate_stream(7_000, 0.2)
SCORES[3_000:] = np.random.default_rng(1).random(4_000)  # an incident that stays open
COLUMNS = {"score": SCORES, "other": 1 - SCORES, "logit": 10 * SCORES - 5, "x": LABELS + SCORES}
MESSAGES = create_late_messages(LABELS, COLUMNS, DELAY)


class NamedPlugin:
    def __init__(self, name="default"):
        self.score = len(name) / 10

    def predict(self, x):
        return [1 - self.score, self.score]

    def learn(self, x, y):
        pass


PLUGIN = f"python:class={__name__}.NamedPlugin"


def run_with_change(before, after, crash=False):
    services = Services(models=before)
    services.send_messages(MESSAGES[:2_001])
    services.restart_steps()
    services.send_messages(MESSAGES[2_001:CHANGE_INDEX])
    services.restart_steps(crash, models=after)
    services.send_messages(MESSAGES[CHANGE_INDEX:])
    return services


def select_values(results, *keys):
    return [[result[key] for key in keys] for result in results]


@pytest.mark.parametrize("crash", [False, True])
@pytest.mark.parametrize("before", ["external:name=prod,threshold=0.3", "external:name=prod", "external"])
def test_a_new_threshold_keeps_windows_pending_events_and_the_incident(before, crash):
    services = run_with_change((before,), ("external:threshold=0.7,name=prod",), crash)
    thresholds = np.where(np.arange(7_000) < CHANGE_SEQ, 0.3 if "0.3" in before else 0.5, 0.7)
    assert [window["model"] for window in services.windows[3:]] == ["prod"] * 4
    for index, window in enumerate(services.windows):
        rows = slice(1_000 * index, 1_000 * index + 1_000)
        assert window["events"] == 1_000
        assert window["auc"] == pytest.approx(roc_auc_score(LABELS[rows], SCORES[rows]))
        assert window["recall"] == pytest.approx(recall_score(LABELS[rows], (thresholds <= SCORES)[rows]))
    assert [(alert["kind"], alert["seq"] < CHANGE_SEQ - DELAY) for alert in services.alerts] == [
        ("drift", True)
    ]
    assert services.get_series("incident_open") == services.get_series("alerts_total") == {"prod": 1}
    assert services.get_series("events_total") == {"prod": 7_000}
    assert services.get_series("unscored_events_total") == {"prod": 0}


def test_a_missing_threshold_that_is_added_applies_to_pending_events():
    spec = "external:name=prod,column=logit"
    windows = run_with_change((spec,), (f"{spec},threshold=2",)).windows
    assert [window["recall"] for window in windows[:4]] == [None] * 4  # the last spans the change
    for index in (4, 5, 6):
        rows = slice(1_000 * index, 1_000 * index + 1_000)
        assert windows[index]["recall"] == pytest.approx(
            recall_score(LABELS[rows], COLUMNS["logit"][rows] >= 2)
        )


@pytest.mark.parametrize("crash", [False, True])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("external:name=m", "external:name=m,column=other"),
        ("external:name=m", "nb:name=m"),
        ("nb:name=m", "vfdt:name=m"),
        ("vfdt:name=m", "vfdt:name=m,grace=50"),
    ],
)
def test_any_other_change_under_a_kept_name_starts_a_new_model(before, after, crash):
    changed = run_with_change(("majority", before), ("majority", after), crash)
    added = run_with_change(("majority", before.replace("name=m", "name=old")), ("majority", after), crash)
    assert changed.get_windows("m")[3:] == added.get_windows("m")
    assert [window["events"] for window in added.get_windows("m")] == [500, 1_000, 1_000]
    for series in ("incident_open", "alerts_total", "events_total", "unscored_events_total"):
        assert changed.get_series(series) == added.get_series(series)


@pytest.mark.parametrize(("before", "after"), [("nb", "nb:name=m"), ("nb:name=a", "nb:name=m")])
def test_a_renamed_learner_keeps_its_state(before, after):
    renamed, unchanged = run_with_change((before,), (after,), True), run_with_change((after,), (after,))
    keys = "events", "auc", "recall", "brier"
    assert select_values(renamed.windows, *keys) == select_values(unchanged.windows, *keys)
    assert select_values(renamed.alerts, "seq", "kind") == select_values(unchanged.alerts, "seq", "kind")
    assert renamed.get_series("events_total") == {"m": 7_000}


def test_specs_are_matched_by_name_and_then_by_parameters():
    low, high = "external:threshold=0.1", "external:threshold=0.9"
    configured = {"b": f"{high},name=b", "a": f"{low},name=a"}
    assert match_specs({low: low, high: high}, configured) == {"a": low, "b": high}
    assert match_specs({low: low}, {high: high}) == {}
    assert match_specs({"a": f"{low},name=a"}, {"b": f"{high},name=b"}) == {}
    assert match_specs({"nb": "nb"}, {"nb": "nb", "copy": "nb:name=copy"}) == {"nb": "nb"}
    assert match_specs({"a": "nb:name=a", "b": "vfdt:name=b"}, {"a": "vfdt:name=a", "b": "nb:name=b"}) == {}


def test_a_name_changes_no_result():
    settings = Settings(models=("nb", "vfdt:grace=50", "vfdt:name=tree,grace=50"), champion="tree")
    results = api.evaluate(streams.open("sea:events=2000"), settings)["models"]
    assert [result["name"] for result in results] == ["nb", "vfdt:grace=50", "tree"]
    assert results[1]["overall"] == results[2]["overall"]
    assert (results[1]["auc_difference"], results[2]["auc_difference"]) == (0, None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": ("nb:name=a", "vfdt:name=a")}, "two models have the name 'a'"),
        ({"models": ("nb", "vfdt:name=nb")}, "two models have the name 'nb'"),
        *(({"models": (f"nb:name={name}",)}, "name must be") for name in ("", "a@b", "a b", "-a", "a" * 65)),
        ({"models": ("nb:name=a",), "champion": "nb"}, "champion 'nb' is not a model"),
        ({"models": ("external:name=a",), "champion": "a@1"}, "champion 'a@1' is not a model"),
        ({"models": ("external:version_column=SCORE",)}, "version_column must name a column other"),
        ({"models": (f"{PLUGIN},name=a",)}, "write name_="),
        ({"models": (f"{PLUGIN},name=a,plugin_timeout=9",)}, "write name_="),
    ],
)
def test_invalid_names_are_refused(settings, message):
    with pytest.raises(SpecError, match=message):
        api.check_settings(Settings(**settings))


def test_a_plugin_receives_its_own_name_parameter():
    models.check(spec := f"{PLUGIN},name=prod,name_=abc")
    _, records = run_scorer(Settings(models=(spec,)), [{"features": {"x": 1}, "label": k} for k in (0, 1, 0)])
    assert get_rows(records, model="prod")[-1].scores[1] == pytest.approx(0.3)
