"""Alert rules: each reads one model's labelled predictions, and opens and closes incidents."""

from streamgauge import detectors
from streamgauge.alerting.base import AlertRule, AlertRuleConfig
from streamgauge.errors import SpecError, suggest_name
from streamgauge.spec import Registry, split_spec
lazy from streamgauge.alerting.detector_rule import DetectorRuleConfig

CATALOG: Registry[AlertRuleConfig] = Registry(
    "detector", {"auc-drop": "streamgauge.alerting.auc_drop:AucDropConfig"}
)


def parse(spec: str) -> AlertRuleConfig:
    """Parse a `--detector` value: a rule of `CATALOG`, or any detector with an optional `signal`."""
    name = split_spec(spec)[0]
    if name in CATALOG.entries:
        return CATALOG.parse(spec)
    if name not in detectors.CATALOG.entries:
        suggestion = suggest_name(name, [*CATALOG.entries, *detectors.CATALOG.entries])
        raise SpecError(f"unknown detector '{name}': {suggestion}")
    return DetectorRuleConfig.parse(spec)


def create(spec: str, window: int = 1000) -> AlertRule:
    return parse(spec).build(window)
