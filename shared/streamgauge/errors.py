"""Errors that a user can correct. Anything else that is raised is a bug."""

from collections.abc import Iterable
from difflib import get_close_matches


class StreamgaugeError(Exception):
    """The command line prints the message of these without a traceback."""


class SpecError(StreamgaugeError, ValueError):
    """A spec or setting names something unknown, or gives an impossible value."""


class InputError(StreamgaugeError, ValueError):
    """Invalid input data. No state has changed."""


class Refusal(StreamgaugeError, ValueError):
    """A model cannot process this stream, and would fail again on every replay."""


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """The end of a message about an unknown name: the closest valid name, or else the choices."""
    choices = list(valid_names)
    by_key = {choice.casefold(): choice for choice in choices}
    if matches := get_close_matches(name.casefold(), by_key, n=1):
        return f"did you mean '{by_key[matches[0]]}'?"
    if not choices:
        return "there are none"
    return "choose from " + ", ".join(choices[:40]) + (", ..." if len(choices) > 40 else "")
