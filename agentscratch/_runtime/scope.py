"""Tell work on any thread whether it should stop.

Python cannot kill a thread, so work has to be asked to stop. A run has a scope, each of its tool
calls has one inside that, and an agent started by a tool has one inside that again. Cancelling a
scope, or reaching its deadline, ends everything within it.
"""

import threading
import time
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import asyncio

_T = TypeVar("_T")


class Scope:
    "A stretch of work that can be cancelled or run out of time."

    def __init__(
        self, parent: "Scope | None" = None, *, run: Any = None, call_id: str | None = None
    ) -> None:
        self.parent, self.run, self.call_id = parent, run, call_id
        self.thread = threading.current_thread()  # who waits for this work,
        self.task: asyncio.Task[Any] | None = None  # and in which task, under arun and astream
        self.loop: asyncio.AbstractEventLoop | None = parent.loop if parent else None
        self.depth: int = parent.depth if parent else 0
        self.output = ""  # what a tool call has reported so far
        self._deadline: float | None = None
        self._cancelled = False
        self.returned = False  # tasks that a tool left behind are no longer part of its call

    def allow(self, seconds: float | None) -> None:
        "Start the clock."
        self._deadline = None if seconds is None else time.monotonic() + seconds

    def cancel(self) -> None:
        self._cancelled = True

    def close(self) -> None:
        "Cancel a run's scope for good. What its plugins do from now on is not a part of it."
        self._cancelled = self.returned = True

    @property
    def expired(self) -> bool:
        late = self._deadline is not None and time.monotonic() >= self._deadline
        return late or bool(self.parent and self.parent.expired)

    @property
    def over(self) -> bool:
        return self._cancelled or self.expired or bool(self.parent and self.parent.over)

    @property
    def punctual(self) -> bool:
        "Must we be able to walk away from a call that hangs? Then it needs a thread of its own."
        own = self._deadline is not None or self.task is not None
        return own or bool(self.parent and self.parent.punctual)

    def here(self) -> "Scope":
        "The scope of this run's tool call, when asked from inside one, or else this scope."
        inner = current_scope()
        return inner if inner and inner.run is self.run else self

    def inside(self, function: Callable[[], _T]) -> _T:
        "Call `function` with this as the current scope."
        context = copy_context()
        context.run(_CURRENT.set, self)
        context.run(_HOST.set, self)
        try:
            return context.run(function)
        finally:
            self.returned = True

    # A plugin may set context variables for the rest of the run, so its methods get no copy of the
    # context. The old scope is put back twice, since Ctrl-C can land on the line that does it.
    def host(self, method: Callable[..., _T], *arguments: Any) -> _T:
        "Call a plugin's method so that any agent it runs is a child of this scope's run."
        outer = _HOST.get()
        if self.returned or (outer and outer.run is self.run and not outer.returned):
            return method(*arguments)
        inner = Scope(self, run=self.run)
        try:
            try:
                _HOST.set(inner)
                return method(*arguments)
            finally:
                inner.returned = True
                _HOST.set(outer)
        finally:
            inner.returned = True
            _HOST.set(outer)


_CURRENT: ContextVar[Scope | None] = ContextVar("agentscratch_scope", default=None)
_HOST: ContextVar[Scope | None] = ContextVar("agentscratch_host", default=None)


def current_scope() -> Scope | None:
    "The scope of the tool call that this code is running in, if any."
    return _CURRENT.get()


def host_scope() -> Scope | None:
    "The scope that a new run goes inside: that of a tool call or a plugin's method still going on."
    scope = _HOST.get()
    return scope if scope and not scope.returned else None
