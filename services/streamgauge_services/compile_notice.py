"""Prints a message when the first kernel is compiled, since the delay would otherwise look like a hang."""

from collections.abc import Callable

from numba.core import event

MESSAGE = "Compiling the kernels that this needs. They are cached, so later runs start at once."


def announce_compiling(print_message: Callable[[str], None]) -> None:
    event.register("numba:compile", _CompileListener(print_message))


class _CompileListener(event.Listener):  # type: ignore[misc]
    def __init__(self, print_message: Callable[[str], None]) -> None:
        self.print_message: Callable[[str], None] | None = print_message

    def on_start(self, _: object) -> None:
        print_message, self.print_message = self.print_message, None
        if print_message:
            print_message(MESSAGE)

    def on_end(self, _: object) -> None:
        pass
