"""The contract that the services require of every learner and detector, as checks on any spec."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from streamgauge import detectors, learners
from streamgauge.conformance import common_checks, detector_checks, learner_checks
from streamgauge.conformance.harness import CheckFailure, DetectorHarness, Harness, LearnerHarness
from streamgauge.conformance.subprocess_runner import SubprocessRunner
from streamgauge.errors import SpecError, suggest_name
from streamgauge.learners.plugins.errors import PluginError
from streamgauge.learners.plugins.signing import use_temporary_key
from streamgauge.spec import split_spec

__all__ = ["Result", "Suite", "check"]


class Result(NamedTuple):
    """A check's name, and its failure message or None if it passed."""

    name: str
    failure: str | None


class Suite(AbstractContextManager["Suite"]):
    """A context manager that checks many specs with one subprocess.

    Examples
    --------
    >>> with Suite() as suite:
    ...     [result.name for result in suite.check("ddm") if result.failure]
    []
    """

    def __init__(self) -> None:
        self._runner = SubprocessRunner()

    def __exit__(self, *_: object) -> None:
        self._runner.close()

    def check(self, spec: str) -> list[Result]:
        """Run every check on `spec`, as `conformance.check` does."""
        name = split_spec(spec)[0]
        harness: Harness
        checks: Mapping[str, Callable[[Any], None]]
        if name in detectors.CATALOG.entries:
            harness, checks = DetectorHarness(spec, self._runner), detector_checks.CHECKS
        elif name in learners.CATALOG.entries or "." in name:
            harness, checks = LearnerHarness(spec, self._runner), learner_checks.CHECKS
        else:
            names = [*learners.CATALOG.entries, *detectors.CATALOG.entries]
            raise SpecError(f"unknown learner or detector '{name}': {suggest_name(name, names)}")
        with use_temporary_key():
            harness.create()
            checks = {**common_checks.CHECKS, **checks}
            return [Result(title, _run_check(function, harness)) for title, function in checks.items()]


def check(spec: str) -> list[Result]:
    """Run every conformance check, and return a `Result` for each.

    Parameters
    ----------
    spec
        A learner or detector spec. An invalid one raises `SpecError`.

    Examples
    --------
    >>> check("ddm")[0]
    Result(name='same seed, same result', failure=None)
    """
    with Suite() as suite:
        return suite.check(spec)


def _run_check(check_function: Callable[[Any], None], harness: Harness) -> str | None:
    try:
        check_function(harness)
    except (CheckFailure, PluginError) as failure:
        return str(failure)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None
