"""The result of one check of `streamgauge check`."""

from collections.abc import Callable
from typing import NamedTuple

from streamgauge_services.runtime.log import LogError


class CheckResult(NamedTuple):
    subject: str
    passed: bool
    text: str  # the observation and, for a failure, the fix


def run_check[*Arguments](
    subject: str, check: Callable[[*Arguments], str], *arguments: *Arguments
) -> CheckResult:
    try:
        return CheckResult(subject, True, check(*arguments))
    except LogError as error:
        return CheckResult(subject, False, str(error))
