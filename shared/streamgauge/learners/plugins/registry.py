"""The registry of learners: built-in ones, plug-in adapters and entry points."""

import pkgutil
from collections.abc import Mapping
from functools import cached_property
from typing import Any, cast
lazy from importlib.metadata import entry_points

from streamgauge.errors import SpecError
from streamgauge.learners.base import LearnerRecipe
from streamgauge.learners.plugins import ADAPTER_CONFIGS, watchdog
from streamgauge.learners.plugins.guard import GuardedConfig, GuardOptions
from streamgauge.spec import Registry, build_config, get_defaults, split_spec

ENTRY_POINT_GROUP = "streamgauge.learners"


class LearnerRegistry(Registry[LearnerRecipe]):
    """Built-in names take precedence over entry points."""

    def __init__(self, built_in: Mapping[str, str]) -> None:
        self.kind, self._built_in = "learner", {**built_in, **ADAPTER_CONFIGS}

    @cached_property
    def entries(self) -> Mapping[str, str]:  # type: ignore[override]
        """Not read for a built-in name, because scanning the installed packages slows start-up."""
        return {e.name.lower(): e.value for e in entry_points(group=ENTRY_POINT_GROUP)} | self._built_in

    def get_config_type(self, name: str) -> type[LearnerRecipe]:
        if name in self._built_in:
            return cast(type[LearnerRecipe], pkgutil.resolve_name(self._built_in[name]))
        if name in self.entries:
            return self._load_config_type("python", self.entries[name])
        if "." in name:
            raise SpecError(f"unknown learner '{name}'; to use a class, write python:class=my_module.Model")
        return super().get_config_type(name)  # raises SpecError with a suggestion

    def parse(self, spec: str) -> LearnerRecipe:
        name, arguments = split_spec(spec)
        if "plugin_timeout" not in arguments or not self._is_plugin(name):
            return self._build_config(name, arguments)
        options = build_config(name, GuardOptions, {"plugin_timeout": arguments.pop("plugin_timeout")})
        path = arguments.get("class") or self.entries[name]
        config = self._build_config(name, arguments)
        return GuardedConfig(
            config=config, path=path, spec=spec, timeout=options.plugin_timeout, retrain=config.retrain
        )

    def add_default_timeout(self, spec: str) -> str:
        """Give a plug-in's spec the default `plugin_timeout` if it has none. Other specs are unchanged."""
        name, arguments = split_spec(spec)
        if "plugin_timeout" in arguments or not self._is_plugin(name):
            return spec
        return f"{spec}{',' if ':' in spec else ':'}plugin_timeout={watchdog.DEFAULT_TIMEOUT}"

    def _is_plugin(self, name: str) -> bool:
        return name in ADAPTER_CONFIGS or (name not in self._built_in and name in self.entries)

    def _build_config(self, name: str, arguments: dict[str, str]) -> LearnerRecipe:
        if name not in ADAPTER_CONFIGS:
            config_type: Any = self.get_config_type(name)
        elif "class" in arguments:
            config_type = self._load_config_type(name, arguments.pop("class"))
        else:
            raise SpecError(f"{name} needs an import path, as in {name}:class=my.module.Model")
        if hasattr(config_type, "bind_keywords"):
            fields = {"", *get_defaults(config_type)}
            keywords = {key: arguments.pop(key) for key in list(arguments) if key not in fields}
            config_type = config_type.bind_keywords(keywords)
        return cast(LearnerRecipe, build_config(name, config_type, arguments))

    def _load_config_type(self, adapter: str, path: str) -> type[LearnerRecipe]:
        try:
            target = pkgutil.resolve_name(path)
        except ImportError as error:
            raise SpecError(f"cannot import '{path}': {error}; is it installed, or on PYTHONPATH?") from error
        except Exception as error:  # importing runs the user's code
            raise SpecError(f"cannot import '{path}': {type(error).__name__}: {error}") from error
        if isinstance(target, type) and issubclass(target, LearnerRecipe):
            return target
        if not callable(target):
            raise SpecError(f"'{path}' is not a class or a function")
        config_type: Any = self.get_config_type(adapter)
        return cast(type[LearnerRecipe], config_type.bind_target(path, target))
