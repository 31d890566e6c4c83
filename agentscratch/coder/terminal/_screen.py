"""What is finished scrolls by. What is under way is redrawn below it.

When its reader goes away, as `head` does, Rich exits the program on the spot. We would rather go
quiet, and let the run end in good order. A notebook gets the same text as a pipe would.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.segment import Segment, SegmentLines
from rich.spinner import Spinner
from rich.text import Text
from rich.theme import Theme

from agentscratch.coder.terminal._rendering import (
    Prose,
    Shorten,
    literal,
    settled,
    shortened,
    whole,
)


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
        self.coming = ""  # the latest thinking, or the output of a command that is still running
        self.typed = ""  # what the user is typing meanwhile
        self.queued: list[str] = []  # and what they have entered, which is waiting its turn
        self.busy = self.has_keys = False  # there is work to stop; Esc and Ctrl-O are heard
        self._folded: deque[Callable[[Shorten], RenderableType]] = deque(maxlen=50)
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

    def show_short(self, draw: Callable[[Shorten], RenderableType]) -> None:
        "Show what `draw` makes with the help of `shortened`, and keep the rest for `expand`."
        cuts = []

        def shorten(text: str, head: int, tail: int = 0) -> str:
            short = shortened(text, head, tail, " (Ctrl-O)" if self.has_keys else "")
            cuts.append(short != whole(text, head))
            return short

        with self.lock:
            self.show(draw(shorten))
            if any(cuts):
                self._folded.append(draw)

    def expand(self) -> None:
        "Show all of what is coming, or else of the last thing shortened, then the one before it."
        with self.lock:
            if self.coming.strip():
                self.say(self.coming.rstrip(), "dim")
            elif self._folded:
                self.show(self._folded.pop()(whole))
            else:
                self.say("There is nothing to expand.", "dim")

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
        """The end of the draft, what we are waiting for, and what the user has typed.

        It must fit the window, since a terminal cannot redraw what has scrolled off the top.
        """
        first, *others = self.doing or ["Working"]
        seconds, key = time.monotonic() - self._began, "Esc" if self.has_keys else "Ctrl-C"
        hint = literal(f" ({seconds:.0f} s, {key} stops)", "dim")
        self._spinner.update(text=self._row(first, "", len(hint) + 3) + hint)
        rows = [self._row(f"  {other}", "dim") for other in others[:4]]
        below = self._last(Group(self._spinner, *rows), 5)
        if self.coming.strip():
            below += self._last(literal(self.coming[-2_000:].rstrip(), "dim"), 8)
        for line in self.queued[-3:]:
            below += self._last(self._row(f"Waiting: {' '.join(line[:300].split())}", "cyan"), 1)
        if self.typed:
            typed = self.typed[-1_000:].replace("\n", "\n  ")  # Rich would drop an empty last line
            below += self._last(literal("> ", "bold") + literal(typed), 4)
        lines = []
        if self.draft.strip():
            short = len(self.draft) < 6_000  # a long one is too slow to lay out ten times a second
            draft = Prose(self.draft) if short else literal(self.draft[-3_000:])
            lines = self.console.render_lines(draft, pad=False)
        *most, last = (lines + below)[-max(self.console.height - 3, 1) :]
        return Group(SegmentLines(most, new_lines=True), SegmentLines([last]))

    def _row(self, text: str, style: str, margin: int = 1) -> Text:
        row = literal(text, style)
        row.truncate(max(self.console.width - margin, 1), overflow="ellipsis")
        return row

    def _last(self, thing: RenderableType, most: int) -> list[list[Segment]]:
        return self.console.render_lines(thing, pad=False)[-most:]

    @contextmanager
    def working(self, *doing: str) -> Iterator[None]:
        "Show the footer, if this is a terminal."
        done, self.doing, self._began = threading.Event(), list(doing), time.monotonic()
        try:
            self.busy = True
            if self.console.is_interactive and self.console.file.isatty():
                self._start()
                threading.Thread(target=self._redraw, args=(done,), daemon=True).start()
            yield
        finally:
            self.busy, self.coming = False, ""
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
            self._live.start()
            self.console.show_cursor()  # Rich hides it, and Ctrl-Z would leave the shell with none
            self._live.refresh()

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
