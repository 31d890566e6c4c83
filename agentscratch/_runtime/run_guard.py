"""One run at a time on an agent, without a lock that an interrupt could leave held.

Ctrl-C can land between any two lines, including those that would release a lock or clear a "busy"
flag. A run is a generator, though, and Python itself knows whether a generator is executing. So we
ask the last run's generator:

| The last run is | A new run |
|---|---|
| executing | raises |
| paused, and its reader is another live thread or task | raises |
| paused otherwise, which means abandoned | closes it and starts |
| finished | starts |
"""

import threading
import time
import weakref
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, TypeVar

from agentscratch._runtime.scope import Scope

_T = TypeVar("_T")
_BUSY = (
    "This agent is already in a run. An Agent is one conversation: make one for each thread or "
    "task (they can share a Client), or finish or close the other stream first."
)


class RunGuard:
    "Admits the runs of one agent, one at a time."

    def __init__(self) -> None:
        self._lock = threading.RLock()
        # The reader's generator is held weakly, so that dropping a stream closes it.
        self._last: tuple[Callable[[], Any], Any, Scope] | None = None

    def admit(
        self, scope: Scope, events: Generator[_T, None, None], *, silent: bool = False
    ) -> Generator[_T, None, None]:
        "`events`, once the way is clear. If `silent`, they are drained in one go and not yielded."

        def guarded() -> Generator[_T, None, None]:
            if scope.task is None:
                scope.thread = threading.current_thread()
            with self._lock:
                if not self._clear(scope):
                    raise RuntimeError(_BUSY)
                self._last = reference, events, scope
            with closing(events):
                for event in events:
                    if not silent:
                        yield event

        outer = guarded()
        reference = weakref.ref(outer)
        return outer

    def _clear(self, newcomer: Scope) -> bool:
        if not self._last:
            return True
        reference, events, scope = self._last
        generators = [g for g in (reference(), events) if g is not None and g.gi_frame]
        give_up = time.monotonic() + 1
        while any(generator.gi_running for generator in generators):
            if not scope.over or time.monotonic() >= give_up:
                return False
            time.sleep(0.005)  # it has been cancelled, and is winding down on its own thread
        if len(generators) == 2 and not scope.over and _has_other_reader(scope, newcomer):
            return False
        for generator in generators:
            generator.close()
        return True


def _has_other_reader(old: Scope, new: Scope) -> bool:
    if old.thread is not new.thread:
        return old.thread.is_alive()
    return bool(old.task and new.task and old.task is not new.task and not old.task.done())
