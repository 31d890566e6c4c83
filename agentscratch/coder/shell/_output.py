"""What is kept of a program's output, and what is shown of it while it runs."""

import codecs
import copy
import re
import threading
import time
from collections.abc import Callable

from agentscratch.agent import current_run

LIMIT = 30_000  # bytes kept of one stream
_OVERWRITTEN = re.compile(rb"^[^\n]*\r(?=[^\r\n])", re.MULTILINE)
_COLOUR = re.compile(rb"\x1b\[[0-9;:]*[mK]")  # some projects force it on, whatever NO_COLOR says


class HeadAndTail:
    """The first and last bytes of a stream, `limit` in all.

    A command says what it is doing at the start and how it went at the end, so those are the parts
    to keep. The middle is counted and thrown away as it arrives.
    """

    def __init__(self, limit: int) -> None:
        self.half, self.total = max(limit // 2, 1), 0
        self.head = self.tail = b""

    def add(self, data: bytes) -> None:
        self.total += len(data)
        room = self.half - len(self.head)
        self.head += data[:room]
        self.tail = (self.tail + data[room:])[-self.half :]

    @property
    def cut(self) -> int:
        return self.total - len(self.head) - len(self.tail)

    def text(self) -> str:
        gap = f"\n[{self.cut:,} bytes cut]\n".encode() if self.cut else b""
        return (self.head + gap + self.tail).decode("utf-8", "replace")


class Output:
    """A stream as a terminal would leave it, cut to `limit` bytes.

    A progress bar redraws its line after each `\\r`, and thousands of frames would crowd out what
    matters. So the open line is held back, and only its last frame is kept.
    """

    def __init__(self, limit: int = LIMIT) -> None:
        self._kept, self._line = HeadAndTail(limit), b""

    def add(self, data: bytes) -> None:
        data = _COLOUR.sub(b"", self._line + data)
        data = _OVERWRITTEN.sub(b"", data) if b"\r" in data else data
        end = max(data.rfind(b"\n") + 1, len(data) - 4096)  # no frame is longer than that
        self._kept.add(data[:end])
        self._line = data[end:]

    def so_far(self) -> HeadAndTail:
        whole = copy.copy(self._kept)
        whole.add(self._line)
        return whole


class Live:
    """Passes output on as it comes, in pieces of bounded size.

    Whoever is watching can read only so fast. So a piece is the end of what has come since the last
    one, and a flood is reported less often. Any thread may `add`, and the tool's own calls `flush`.
    """

    PIECE, FLOOD = 4000, 200_000  # characters

    def __init__(self, send: Callable[[str], object]) -> None:
        self._send, self._lock = send, threading.Lock()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._new, self._skipped, self._sent, self._due = "", False, 0, 0.0

    def add(self, data: bytes) -> None:
        with self._lock:
            new = self._new + self._decoder.decode(_COLOUR.sub(b"", data))
            self._new, self._skipped = new[-self.PIECE :], self._skipped or len(new) > self.PIECE

    def flush(self, *, last: bool = False) -> None:
        with self._lock:
            if not self._new or not (last or time.monotonic() >= self._due):
                return
            text = "\n[...]\n" * self._skipped + self._new
            self._new, self._skipped, self._sent = "", False, self._sent + len(text)
            self._due = time.monotonic() + (0.1 if self._sent < self.FLOOD else 2)
        self._send(text)


def report(text: str, so_far: str) -> None:
    "Tell the run whose tool call this is, if there is one."
    if run := current_run():
        run.report(text, so_far.removesuffix("\n") + "\n")
