"""Listen while the agent works, and read an answer that was typed after its question, on purpose.

The terminal's echo is off, or typing would tear the footer, so we show the keys ourselves. Ctrl-C
is still a signal, which Python delivers to the main thread, and Esc sends the same one. Whoever
holds the screen's lock has the keys: a question, or else the thread that listens.
"""

import signal
import termios
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from os.path import commonprefix
from typing import Any

from rich.cells import cell_len

from agentscratch._runtime.text import printable
from agentscratch.coder.terminal._keys import CTRL_D, CTRL_O, ENTER, ESC, KEY, Keys, edited
from agentscratch.coder.terminal._screen import Screen

# Sent to the model, one of these could pass for consent to whatever it has just proposed.
EARLY_ANSWERS = ("y", "yes", "n", "a", "always", "s", "e")


@contextmanager
def key_by_key(descriptor: int, on_resume: Callable[[], None]) -> Iterator[None]:
    "`on_resume` is called from a signal handler, when `fg` follows Ctrl-Z."
    try:
        before, mode = termios.tcgetattr(descriptor), termios.tcgetattr(descriptor)
    except termios.error:
        raise OSError("The terminal has gone.") from None
    mode[3] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN)  # the last keeps Ctrl-O on a Mac

    def switch(to: list[Any]) -> None:
        with suppress(termios.error):  # the terminal has gone
            termios.tcsetattr(descriptor, termios.TCSANOW, to)

    def resume(*_: object) -> None:
        switch(mode)
        on_resume()

    with ExitStack() as undo:
        undo.callback(switch, before)
        switch(mode)
        with suppress(ValueError):  # only the main thread gets signals
            usual = signal.signal(signal.SIGCONT, resume)
            undo.callback(signal.signal, signal.SIGCONT, usual)
        yield


class Keyboard:
    "What is being typed, apart from an answer, is in `screen.typed`."

    def __init__(self, screen: Screen, descriptor: int = 0) -> None:
        self.screen, self._keys = screen, Keys(descriptor)
        self._on_line: Callable[[str], None] | None = None
        self._marking = self._resumed = False
        self.remember: Callable[[str], None] = lambda line: None  # for the Up key

    @contextmanager
    def muted(self) -> Iterator[None]:
        with key_by_key(self._keys.descriptor, lambda: setattr(self, "_resumed", True)):
            marking = self._marking
            try:
                self._mark_pastes(True)  # or each line of one would become a prompt of its own
                yield
            finally:
                with self.screen.lock:  # a question on another thread must let go first
                    self._mark_pastes(marking)

    @contextmanager
    def listening(self, on_line: Callable[[str], None], ahead: str = "") -> Iterator[None]:
        """Obey Esc and Ctrl-O, and give each line that is entered to `on_line`, on another thread.

        `ahead` is keys that someone else has already read from the terminal.
        """
        done = threading.Event()
        with self.muted():
            try:
                self._on_line, self.screen.has_keys = on_line, True
                self._press(KEY.findall(ahead))
                threading.Thread(target=self._listen, args=(done,), daemon=True).start()
                yield
            finally:
                done.set()
                self._on_line, self.screen.has_keys = None, False

    # Someone may be typing a message when a question appears. So keys go on to that message until
    # there is a pause, and only a whole line that comes after the pause is an answer.
    def answer(
        self,
        prompt: str,
        give_up: Callable[[], bool] = lambda: False,
        remind: Callable[[], None] = lambda: None,
    ) -> str | None:
        """A line typed in reply to `prompt`. `None` after Ctrl-D or Esc, or once `give_up()`.

        After Ctrl-Z and `fg`, `remind` shows once more what the question is about.
        """

        def ask(again: bool) -> None:
            if again:
                self.screen.say("")
                remind()
            self.screen.console.print(prompt, style="bold", end=" ")

        with self.screen.lock, self.muted(), suppress(EOFError):
            while not give_up() and (keys := self._keys.read(1.2 if self.screen.typed else 0.4)):
                self._press(keys)
            self._drop_early_answer()
            ask(again=self._is_back())
            try:
                return self._read_line(give_up, lambda: ask(again=True))
            finally:
                self.screen.say("")
        return None

    def confirm(self, question: str) -> bool:
        return (self.answer(f"{question} [y/N]") or "").lower() in ("y", "yes")

    def typed_early(self) -> str:
        "What has been typed and not entered. It is then the caller's to show."
        with self.screen.lock:
            text, self.screen.typed = self.screen.typed, ""
        return text.strip("\n")

    def _listen(self, done: threading.Event) -> None:
        with suppress(OSError, EOFError):  # the terminal has gone, and SIGHUP will say so
            while not done.is_set():
                if self._keys.ready(0.1) or self._resumed:
                    with self.screen.lock:
                        if not done.is_set():
                            self._is_back()
                            self._press(self._keys.read(0))

    def _is_back(self) -> bool:
        "Has the shell had the terminal since we last looked? It leaves pastes unmarked."
        if resumed := self._resumed:
            self._resumed = self._marking = False
            self._mark_pastes(True)
        return resumed

    def _press(self, keys: list[str]) -> None:
        screen = self.screen
        for key in keys:
            if key == ESC:
                self._stop()
            elif key == CTRL_O:
                screen.expand()
            elif key in ENTER and not screen.typed.endswith("\\"):
                self._enter()
            else:
                screen.typed = edited(screen.typed, key)

    def _enter(self) -> None:
        self._drop_early_answer()
        if not (on_line := self._on_line):
            self.screen.typed += "\n"
        elif (line := self.typed_early()).strip():
            on_line(line)

    def _drop_early_answer(self) -> None:
        if (word := self.screen.typed.strip()).lower() in EARLY_ANSWERS:
            self.screen.typed = ""
            self.screen.say(f"Ignored: {word} was typed before a question was ready.", "dim")

    def _stop(self) -> None:
        "Interrupt the work, but only once: a second Esc must not cut the cleaning up short."
        if self.screen.busy:
            self.screen.busy = False
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    def _read_line(self, give_up: Callable[[], bool], ask_again: Callable[[], None]) -> str | None:
        line = ""
        while not give_up():
            if self._is_back():
                ask_again()
                self._echo("", line)
            keys = self._keys.read(0.05)
            for index, key in enumerate(keys, 1):
                if key in ENTER:
                    self._press(keys[index:])
                    return line.strip()
                if key == ESC:
                    self.remember(line)
                if key == ESC and self.screen.busy:
                    self._stop()  # and go on waiting, since to stop is not to say no
                elif key == ESC or (key == CTRL_D and not line):
                    return None
                before, line = line, edited(line, key)
                self._echo(before, line)
        return None

    def _echo(self, before: str, after: str) -> None:
        old, new = printable(before), printable(after)
        same = len(commonprefix([old, new]))
        self._write("\b \b" * cell_len(old[same:]) + new[same:])

    def _mark_pastes(self, on: bool) -> None:
        was_on, self._marking = self._marking, on
        if on != was_on and self.screen.console.is_interactive:
            self._write("\x1b[?2004" + ("h" if on else "l"))

    def _write(self, text: str) -> None:
        with suppress(OSError, UnicodeError):
            print(text, end="", file=self.screen.console.file, flush=True)
