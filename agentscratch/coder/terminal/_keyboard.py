"""Read an answer that was typed after the question, and on purpose.

While the agent works, we turn the terminal's echo off, or typing would tear the footer. For an
answer we turn it on again, with the terminal's own line editing. In both modes Ctrl-C is still a
signal, which Python delivers to the main thread, whichever thread is asking.
"""

import os
import re
import select
import termios
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from agentscratch.coder.terminal._screen import Screen


@contextmanager
def terminal_mode(descriptor: int, *, lines: bool) -> Iterator[None]:
    try:
        before, mode = termios.tcgetattr(descriptor), termios.tcgetattr(descriptor)
    except termios.error:
        raise OSError("The terminal has gone.") from None
    flags = termios.ECHO | termios.ICANON
    mode[3] = mode[3] | flags if lines else mode[3] & ~flags
    try:
        termios.tcsetattr(descriptor, termios.TCSANOW, mode)
        yield
    finally:
        with suppress(termios.error):  # the terminal has gone
            termios.tcsetattr(descriptor, termios.TCSANOW, before)


def as_typed(keys: bytes) -> str:
    "The text that these keys would leave on a line."
    kept: list[str] = []
    for key in re.sub(r"\x1b(\[[0-9;]*.|O?.)?", "", keys.decode("utf-8", "replace")):
        if key in "\x7f\b":
            del kept[-1:]
        elif key.isprintable() or key in "\n\t":
            kept.append(key)
    return "".join(kept)


# Someone may be typing their next message when a question appears. So we first collect keys until
# there is a pause, and keep them for the next prompt. Only a whole line that comes after that is an
# answer.
class Keyboard:
    def __init__(self, screen: Screen, descriptor: int = 0) -> None:
        self.screen, self.descriptor = screen, descriptor
        self._early, self._marking = b"", False

    @contextmanager
    def muted(self) -> Iterator[None]:
        with terminal_mode(self.descriptor, lines=False):
            try:
                self._mark_pastes(True)  # or each line of one would become a prompt of its own
                yield
            finally:
                with self.screen.lock:  # a question on another thread must let go first
                    self._mark_pastes(False)

    def answer(self, prompt: str, give_up: Callable[[], bool] = lambda: False) -> str | None:
        "A line typed in reply to `prompt`. `None` after Ctrl-D, or once `give_up()` is true."
        with terminal_mode(self.descriptor, lines=False):
            while not give_up() and (keys := self._read(0.4)):
                self._early += keys
        with terminal_mode(self.descriptor, lines=True):
            termios.tcflush(self.descriptor, termios.TCIFLUSH)
            marking = self._mark_pastes(False)
            self.screen.console.print(prompt, style="bold", end=" ")
            line = None
            try:
                while line is None and not give_up():
                    line = self._read(0.05)
            finally:
                self._mark_pastes(marking)
                if not (line and line.endswith(b"\n")):
                    self.screen.say("")
        return as_typed(line).strip() if line and line.endswith(b"\n") else None

    def confirm(self, question: str) -> bool:
        return (self.answer(f"{question} [y/N]") or "").lower() in ("y", "yes")

    def typed_early(self) -> str:
        "What was set aside at questions, since the last time that you asked."
        keys, self._early = self._early, b""
        return as_typed(keys).strip("\n")

    def _mark_pastes(self, on: bool) -> bool:
        was_on, self._marking, console = self._marking, on, self.screen.console
        if on != was_on and console.is_interactive:
            with suppress(OSError):
                print("\x1b[?2004" + ("h" if on else "l"), end="", file=console.file, flush=True)
        return was_on

    def _read(self, seconds: float) -> bytes | None:
        ready, _, _ = select.select([self.descriptor], [], [], seconds)
        return os.read(self.descriptor, 4096) if ready else None
