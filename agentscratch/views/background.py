"""Run a widget's work on a thread, and keep what it prints.

A click cannot reach a cell that is still running, so the work cannot stay in the cell. Jupyter then
has no cell to put its output in. `redirect_stdout` would take every other thread's output too, so
the streams are wrapped, and each write goes where its context says.
"""

import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TextIO

_SINK: ContextVar[Callable[[str], object] | None] = ContextVar("agentscratch_sink", default=None)


class _Stream:
    def __init__(self, original: TextIO) -> None:
        self._original = original

    def write(self, text: str) -> int:
        if (sink := _SINK.get()) is None or not isinstance(text, str):
            return self._original.write(text)
        sink(text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


def wrap_streams() -> None:
    """Make `sys.stdout` and `sys.stderr` obey `start`, if something has replaced them since."""
    for name in ("stdout", "stderr"):
        if not isinstance(stream := getattr(sys, name), _Stream):
            setattr(sys, name, _Stream(stream))


def start(work: Callable[[], object], sink: Callable[[str], object]) -> threading.Thread:
    """Call `work` on a daemon thread. `sink` gets what it prints, and what its tools print."""

    def captured() -> None:
        _SINK.set(sink)
        work()

    wrap_streams()
    thread = threading.Thread(target=captured, daemon=True)
    thread.start()
    return thread
