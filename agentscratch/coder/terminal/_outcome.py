"""What `agentscratch code` leaves on standard output, however it ends.

A script can count on the same keys whether the run finished, failed or never began. The exit code
is 0 for `done`, 130 after Ctrl-C, 2 if no run began, and otherwise 1.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress

from agentscratch import Result, Usage


class Outcome:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.on_screen = not as_json and sys.stdout is not None and sys.stdout.isatty()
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
        return json.dumps({**record, **spent, "session": self.session})


# A user's own tool may print, or start a program that does. For as long as the agent runs, we point
# standard output at standard error, both in Python and underneath it.
@contextmanager
def stdout_reserved() -> Iterator[None]:
    with ExitStack() as undo:
        with suppress(OSError):  # one of them is closed
            undo.callback(os.close, saved := os.dup(1))
            undo.callback(os.dup2, saved, 1)
            os.dup2(2, 1)
        undo.enter_context(redirect_stdout(sys.stderr))
        yield


def deliver(text: str) -> bool:
    "Print `text`. False if its reader has gone."
    try:
        print(text, flush=True)
    except BrokenPipeError:
        with open(os.devnull, "w") as nowhere:  # or Python complains at exit
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        return False
    return True
