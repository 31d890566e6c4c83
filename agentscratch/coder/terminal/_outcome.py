"""What `agentscratch code` leaves on standard output, however it ends.

A script can count on the same keys whether the run finished, failed or never began. The exit code
is 0 for `done`, 130 after Ctrl-C, 2 if no run began, and otherwise 1.
"""

import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import IO, Any

from agentscratch import Result, Usage

VERSION = 1  # of the lines that --jsonl prints


class Outcome:
    def __init__(self, as_json: bool, as_lines: bool = False) -> None:
        self.as_json, self.as_lines = as_json or as_lines, as_lines
        self.lines: IO[str] | None = None  # where events go, while they may
        self._lock = threading.Lock()  # sub-agents report from their own threads
        self.on_screen = not self.as_json and sys.stdout is not None and sys.stdout.isatty()
        self.stop, self.detail = "error", ""
        self.result: Result | None = None
        self.session: str | None = None

    def end(self, stop: str, detail: str) -> None:
        self.stop, self.detail = stop, detail

    def take(self, result: Result) -> None:
        self.result = result
        self.end(result.stop, result.detail)

    @property
    def code(self) -> int:
        return {"done": 0, "interrupted": 130}.get(self.stop, 1 if self.result else 2)

    def json(self) -> str:
        result = self.result
        record = {"text": result.text if result else "", "stop": self.stop, "detail": self.detail}
        spent = {"steps": 0, "usage": vars(Usage()), "cost": 0.0}
        if result:
            spent = {"steps": result.steps, "usage": vars(result.usage), "cost": result.cost}
        head = {"version": VERSION, "type": "outcome"} if self.as_lines else {}
        return json.dumps({**head, **record, **spent, "session": self.session})

    def report(self, type: str, **fields: Any) -> bool:
        "Write one event now, if events are wanted. False if their reader has gone."
        line = json.dumps({"version": VERSION, "type": type, **fields})
        with self._lock:
            return not self.lines or deliver(line, self.lines)

    @contextmanager
    def reporting(self, file: IO[str]) -> Iterator[None]:
        "A thread that reports after this is ignored, so the outcome is always the last line."
        try:
            self.lines = file if self.as_lines else None
            yield
        finally:
            with self._lock:
                self.lines = None


# A user's own tool may print, or start a program that does. For as long as the agent runs, we point
# standard output at standard error, both in Python and underneath it.
@contextmanager
def stdout_reserved() -> Iterator[IO[str]]:
    "A file that still leads to the real standard output."
    with ExitStack() as undo:
        real: IO[str] = sys.stdout
        with suppress(OSError):  # one of them is closed
            saved = undo.enter_context(open(os.dup(1), "w", encoding="utf-8"))
            undo.callback(os.dup2, saved.fileno(), 1)
            os.dup2(2, 1)
            real = saved if real is sys.__stdout__ else real
        undo.enter_context(redirect_stdout(sys.stderr))
        yield real


def deliver(text: str, file: IO[str] | None = None) -> bool:
    "Print `text` at once. False if its reader has gone."
    try:
        print(text + "\n", end="", file=file, flush=True)
    except BrokenPipeError:
        with open(os.devnull, "w") as nowhere:  # or Python complains at exit
            os.dup2(nowhere.fileno(), (file or sys.stdout).fileno())
        return False
    return True
