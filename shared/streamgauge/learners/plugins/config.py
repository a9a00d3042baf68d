"""The base config for third-party classes, whose parameters are read from their signatures."""

import ast
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from streamgauge.errors import Refusal, SpecError, suggest_name
from streamgauge.learners.base import LearnerRecipe
from streamgauge.spec import get_defaults

_CONSTANTS = {"true": True, "false": False, "none": None}


@dataclass(frozen=True, kw_only=True)
class PluginConfig(LearnerRecipe):
    """The registry creates a subclass bound to the target and to its keyword arguments from the spec."""

    path: ClassVar[str]
    target: ClassVar[Callable[..., Any]]
    keywords: ClassVar[Mapping[str, str]] = {}

    @classmethod
    def bind_target(cls, path: str, target: Callable[..., Any]) -> type[Self]:
        attributes = {"path": path, "target": staticmethod(target), "__doc__": target.__doc__ or path}
        return type(cls.__name__, (cls,), attributes)

    @classmethod
    def bind_keywords(cls, arguments: Mapping[str, str]) -> type[Self]:
        parameters = cls.get_parameters()
        # Spec keys are lower-cased, but parameters such as scikit-learn's `C` are not.
        names = {name.lower(): name for name in parameters}
        has_var_keyword = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        for key in arguments:
            if key not in names and not has_var_keyword:
                valid_keys = [*parameters, *get_defaults(cls)]
                raise SpecError(f"{cls.path} has no parameter '{key}': {suggest_name(key, valid_keys)}")
        keywords = {names.get(key, key): text for key, text in arguments.items()}
        return type(cls.__name__, (cls,), {"keywords": keywords})

    @classmethod
    def get_parameters(cls) -> Mapping[str, inspect.Parameter]:
        try:
            return inspect.signature(cls.target).parameters
        except ValueError:  # an extension type may have no signature
            return inspect.signature(lambda **keywords: None).parameters

    @classmethod
    def create_model(cls, required_methods: list[str], **optional_arguments: Any) -> Any:
        """Call the target with the spec's keywords, and with those `optional_arguments` that it declares."""
        arguments = {key: value for key, value in optional_arguments.items() if key in cls.get_parameters()}
        arguments |= {key: _parse_literal(text) for key, text in cls.keywords.items()}
        try:
            model = cls.target(**arguments)
        except Refusal:
            raise
        except (TypeError, ValueError) as error:
            raise SpecError(f"cannot construct {cls.path}: {error}") from error
        for method in required_methods:
            if not hasattr(model, method):
                raise SpecError(f"{cls.path} has no method '{method}', which this adapter requires")
        return model


def _parse_literal(text: str) -> Any:
    """Parse a Python literal, or return `text` unchanged if it is not one."""
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError:
        return text
