"""Reads and validates the configuration. docs/configuration.md lists the keys."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, Field

from streamgauge.errors import SpecError, suggest_name
from streamgauge.evaluation.api import check_settings
from streamgauge.evaluation.settings import Settings
from streamgauge_services.config.ingest import IngestConfig, IngestConfigs, LabelsTopic, ScoresTopic
from streamgauge_services.config.sources import ReplayConfig
from streamgauge_services.config.streams import StreamRules
from streamgauge_services.config.validation import validate_model
from streamgauge_services.runtime.log_settings import LogSettings

VARIABLE_PREFIX = "STREAMGAUGE_"
_OTHER_VARIABLES = ("STREAMGAUGE_CACHE", "STREAMGAUGE_CONFIG", "STREAMGAUGE_DATA", "STREAMGAUGE_SNAPSHOT_KEY")
_SETTINGS = [field.name for field in dataclasses.fields(Settings)]
_LISTS = ("models", "detectors", "classes", "missing_label", "drop", "by", "sources")


class Config(BaseModel):
    """In the file, the keys of `log` and `settings` stand at the top level."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    log: LogSettings
    settings: Settings
    streams: dict[str, Settings] = {}
    sources: tuple[ReplayConfig, ...] = ()
    outside: IngestConfigs = ()
    max_streams: int = Field(default=10_000, ge=1)
    host: str = "127.0.0.1"
    port: int | None = Field(default=None, ge=0, le=65_535)

    @property
    def rules(self) -> StreamRules:
        return StreamRules(self.settings, self.streams, self.max_streams)


_OWN_KEYS = [key for key in Config.model_fields if key not in ("log", "settings")]
_KEYS = [*LogSettings.model_fields, *_SETTINGS, *_OWN_KEYS]
_SECTIONS = {
    "sources": list(ReplayConfig.model_fields),
    "streams": _SETTINGS,
    "outside": [*IngestConfig.model_fields, *ScoresTopic.model_fields, *LabelsTopic.model_fields],
}


def load(
    path: Path | None,
    environment: Mapping[str, str] = os.environ,
    overrides: Mapping[str, object] | None = None,
) -> Config:
    """A variable overrides the file's key of the same name, and a command-line option overrides both."""
    flat = _read_file(path) | _read_variables(environment)
    if registry := flat.pop("outside_registry", None):
        _override_registry(flat.get("outside"), registry)
    flat |= {key: value for key, value in (overrides or {}).items() if value is not None}
    config = validate_model(Config, _nest_sections(flat), _SECTIONS)
    for settings in (config.settings, *config.streams.values()):
        check_settings(settings)
    return config


def _override_registry(outside: Any, url: str) -> None:
    entries = [
        item for item in (outside if isinstance(outside, list) else [outside]) if isinstance(item, dict)
    ]
    if len({str(entry["registry"]) for entry in entries if "registry" in entry}) > 1:
        raise SpecError(
            f"{VARIABLE_PREFIX}OUTSIDE_REGISTRY applies to every stream, but their registries differ"
        )
    for entry in entries:
        entry["registry"] = url


def _read_file(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    values = _parse_yaml(path.read_bytes(), str(path)) or {}
    if not isinstance(values, dict):
        raise SpecError(f"{path} must hold keys and values, such as 'kafka: localhost:9092'")
    return values


def _read_variables(environment: Mapping[str, str]) -> dict[str, Any]:
    values = {}
    for name, text in environment.items():
        key = name.removeprefix(VARIABLE_PREFIX).lower()
        if not name.startswith(VARIABLE_PREFIX) or name in _OTHER_VARIABLES or not text:
            continue
        if key in (*_KEYS, "outside_registry"):
            values[key] = _parse_yaml(text, name) if text.lstrip()[:1] in ("[", "{") else text
        elif not key.startswith(("client_", "outside_client_")):
            raise SpecError(
                f"unknown variable {name}: {suggest_name(name, [VARIABLE_PREFIX + k.upper() for k in _KEYS])}"
            )
    return values


def _parse_yaml(text: str | bytes, origin: str) -> Any:
    # Every value stays text, so that `positive: yes` is a label and not a boolean.
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        location = f", line {mark.line + 1}" if mark else ""
        raise SpecError(
            f"{origin}{location}: not valid YAML: {getattr(error, 'problem', 'bad text')}"
        ) from None


def _nest_sections(flat: dict[str, Any]) -> dict[str, Any]:
    if unknown := [key for key in flat if key not in _KEYS]:
        raise SpecError(f"unknown key '{unknown[0]}': {suggest_name(unknown[0], _KEYS)}")
    flat = _normalize_values(flat)
    nested = {key: flat[key] for key in _OWN_KEYS if key in flat}
    nested["log"] = {key: flat[key] for key in LogSettings.model_fields if key in flat}
    nested["settings"] = shared = {key: flat[key] for key in _SETTINGS if key in flat}
    if isinstance(streams := flat.get("streams"), dict):
        nested["streams"] = {
            name: shared | _normalize_values(v) if isinstance(v, dict) else v for name, v in streams.items()
        }
    if isinstance(sources := flat.get("sources"), list):
        nested["sources"] = [{"source": item} if isinstance(item, str) else item for item in sources]
    return nested


def _normalize_values(values: dict[str, Any]) -> dict[str, Any]:
    """A key with no value is unset, and a lone value may stand for a list."""
    set_values = {key: value for key, value in values.items() if value not in ("", "null", "~")}
    return {
        key: [value] if key in _LISTS and isinstance(value, str) else value
        for key, value in set_values.items()
    }
