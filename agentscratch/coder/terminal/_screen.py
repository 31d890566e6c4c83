"""What is finished scrolls by. What is under way is redrawn below it.

When its reader goes away, as `head` does, Rich exits the program on the spot. We would rather go
quiet, and let the run end in good order. A notebook gets the same text as a pipe would.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.theme import Theme

from agentscratch.coder.terminal._rendering import Prose, literal, settled


class _Console(Console):
    def on_broken_pipe(self) -> None:
        self.quiet = True
        with suppress(OSError), open(os.devnull, "w") as nowhere:  # or Python complains at exit
            os.dup2(nowhere.fileno(), self.file.fileno())


def console_on(file: IO[str] | None = None, width: int | None = None) -> Console:
    theme = Theme({"markdown.code": "cyan", "markdown.code_block": "none"})
    return _Console(
        file=file,
        width=width,
        theme=theme,
        markup=False,
        emoji=False,
        highlight=False,
        force_jupyter=False,
    )


class Screen:
    """Output that is only ever added to, and under it a footer that a thread redraws.

    Sub-agents print from several threads, so all output takes one lock.
    """

    def __init__(self, console: Console | None = None) -> None:
        self.console, self.lock = console or console_on(), threading.RLock()
        self.draft = ""  # the model's text waits here until a block of it is final
        self.doing: list[str] = []
        frames = "line" if self.console.options.ascii_only else "dots"
        self._spinner, self._began = Spinner(frames, style="cyan"), time.monotonic()
        self._live: Live | None = None

    def show(self, thing: RenderableType) -> None:
        with self.lock:
            try:
                self.console.print(thing)
            except OSError:  # the terminal has gone, or the disk is full
                self.console.on_broken_pipe()

    def say(self, text: object, style: str = "") -> None:
        self.show(literal(text, style))

    def write(self, piece: str) -> None:
        "Add a piece of streamed Markdown."
        with self.lock:
            self.draft += piece
            if "\n" in piece:
                final, self.draft = settled(self.draft)
                self._prose(final)

    def flush(self) -> None:
        with self.lock:
            final, self.draft = self.draft, ""
            self._prose(final)

    def _prose(self, text: str) -> None:
        if text.strip():
            lines = self.console.render_lines(Prose(text), pad=False)
            while lines and not "".join(part.text for part in lines[0]).strip():
                del lines[0]  # Rich starts a list with a blank line
            self.show(SegmentLines([*lines, []], new_lines=True))

    def footer(self) -> RenderableType:
        """The end of the draft, and what we are waiting for.

        It must fit the window, since a terminal cannot redraw what has scrolled off the top.
        """
        room, lines = max(self.console.height - 8, 1), []
        if self.draft.strip():
            short = len(self.draft) < 6_000  # a long one is too slow to lay out ten times a second
            draft = Prose(self.draft) if short else literal(self.draft[-3_000:])
            lines = self.console.render_lines(draft, pad=False)[-room:]
        first, *others = self.doing or ["Working"]
        seconds = time.monotonic() - self._began
        rows = [literal(f"  {other}", "dim") for other in others[:4]]
        top, hint = literal(first), literal(f" ({seconds:.0f} s, Ctrl-C stops)", "dim")
        top.truncate(max(self.console.width - len(hint) - 3, 1), overflow="ellipsis")
        for row in rows:
            row.truncate(self.console.width - 1, overflow="ellipsis")
        self._spinner.update(text=top + hint)
        return Group(SegmentLines(lines, new_lines=True), self._spinner, *rows)

    @contextmanager
    def working(self, *doing: str) -> Iterator[None]:
        "Show the footer, if this is a terminal."
        done, self.doing, self._began = threading.Event(), list(doing), time.monotonic()
        try:
            if self.console.is_interactive and self.console.file.isatty():
                self._start()
                threading.Thread(target=self._redraw, args=(done,), daemon=True).start()
            yield
        finally:
            done.set()
            self._stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        "Take the footer away and hold the lock, since a question needs the screen to itself."
        with self.lock:
            was_live = self._stop()
            yield
            if was_live:
                self._start()

    def _start(self) -> None:
        with self.lock:
            self._live = Live(
                console=self.console, get_renderable=self.footer, auto_refresh=False, transient=True
            )
            self._live.start(refresh=True)

    def _stop(self) -> bool:
        with self.lock, suppress(OSError):
            live, self._live = self._live, None
            if live:
                live.stop()
        return live is not None

    def _redraw(self, done: threading.Event) -> None:
        while not done.wait(0.1):
            with self.lock, suppress(OSError):
                if self._live:
                    self._live.refresh()
