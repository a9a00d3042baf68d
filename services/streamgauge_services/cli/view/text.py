"""Escapes users' text for a terminal."""

import logging


def escape_control_characters(text: str) -> str:
    """Replace them with escape sequences, so that a name cannot move the cursor or change colours."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def escape_lines(text: str) -> str:
    return "\n".join(map(escape_control_characters, text.split("\n")))


class EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return escape_lines(super().format(record))
