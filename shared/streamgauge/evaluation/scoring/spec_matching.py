"""Decides which running model each configured model continues after a change of settings."""

from collections.abc import Mapping

from streamgauge.evaluation.model_names import remove_model_name
from streamgauge.spec import split_spec


def match_specs(running: Mapping[str, str], configured: Mapping[str, str]) -> dict[str, str]:
    """Return the running model's name for each configured model that keeps its state.

    Both parameters give specs by name. Under a kept name only an external model's `threshold` may differ.
    A model whose name is no longer configured continues under a new name that has the same parameters.
    """
    matches = {
        name: name
        for name, spec in configured.items()
        if name in running and _have_equal_parameters(running[name], spec, ignore_threshold=True)
    }
    removed = {name: spec for name, spec in running.items() if name not in configured}
    for ignore_threshold in (False, True):  # exact matches first
        for name, spec in configured.items():
            if name in running or name in matches:
                continue
            for old_name, old_spec in removed.items():
                gains_name = old_name == old_spec and name != spec
                if _have_equal_parameters(old_spec, spec, ignore_threshold and gains_name):
                    matches[name] = old_name
                    del removed[old_name]
                    break
    return matches


def _have_equal_parameters(first_spec: str, second_spec: str, ignore_threshold: bool) -> bool:
    first, second = (split_spec(remove_model_name(spec)) for spec in (first_spec, second_spec))
    for kind, arguments in (first, second):
        if ignore_threshold and kind == "external":
            arguments.pop("threshold", None)
    return first == second
