"""Wait for work that may hang, and run several pieces of it at once.

Workers are daemon threads. A `ThreadPoolExecutor` joins its threads at exit, so one hung tool would
keep the whole process alive.
"""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from agentscratch._runtime.scope import Scope, current_scope

_T = TypeVar("_T")
Outcome = tuple[Any, BaseException | None]


def start_thread(function: Callable[[], object]) -> None:
    "Run `function` on a new daemon thread that sees our context variables."
    context = copy_context()
    threading.Thread(target=context.run, args=(function,), name="agentscratch", daemon=True).start()


def outcome_of(function: Callable[[], object]) -> Outcome:
    "What `function` returns or raises, in a form that can cross to another thread."
    try:
        return function(), None
    except BaseException as error:
        return None, error


def unwrap(outcome: Outcome) -> Any:
    value, error = outcome
    if error is not None:
        raise error
    return value


class GaveUp(BaseException):
    "The scope ended while we were waiting. Not an `Exception`, as it is no fault of a tool's."


def _pause() -> float:
    "Seconds between looks at a scope: longer in a crowd, which would spend its CPU on looking."
    return min(0.1, max(0.02, threading.active_count() / 1000))


# Waiting is done in short naps, which lets Ctrl-C through on every system. Work that notices its
# scope is over gets a moment's grace to hand in its result.
def wait(queue: "SimpleQueue[_T]", scope: Scope, grace: float = 0.0) -> _T:
    "The next item of `queue`. Raises `GaveUp` once `scope` has been over for `grace` seconds."
    while not scope.over:
        with suppress(Empty):
            return queue.get(timeout=_pause())
    try:
        return queue.get(timeout=grace)
    except Empty:
        raise GaveUp from None


def within(scope: Scope, function: Callable[[], _T]) -> _T:
    "Call `function`: on this thread if we can afford to wait for it, or else on another."
    if not scope.punctual:
        return scope.inside(function)
    done: SimpleQueue[Outcome] = SimpleQueue()
    start_thread(lambda: done.put(outcome_of(partial(scope.inside, function))))
    value: _T = unwrap(wait(done, scope, grace=0.05))
    return value


@contextmanager
def _time_limit(seconds: float | None) -> Iterator[Scope]:
    outer = current_scope()
    scope = Scope(outer, run=outer.run if outer else None, call_id=outer.call_id if outer else None)
    scope.loop = None  # keep what is awaited in it off the caller's event loop
    scope.allow(seconds)
    try:
        yield scope
    except GaveUp:
        if outer and outer.over:  # the run's own limits, which it reports itself
            raise
        raise TimeoutError from None


def in_time(seconds: float, work: Callable[[], _T]) -> _T:
    "For a tool with a limit of its own: what `work` returns, or `TimeoutError` after `seconds`."
    with _time_limit(seconds) as scope:
        return within(scope, work)


def wait_in_time(seconds: float | None, queue: "SimpleQueue[_T]") -> _T:
    "Like `in_time`, for the next item of `queue`."
    with _time_limit(seconds) as scope:
        return wait(queue, scope)


# When one of several parallel jobs raises, the others get a moment to finish before the error goes
# on, so that results which are nearly there are not thrown away.
def side_by_side(
    scope: Scope, function: Callable[[_T], object], items: Sequence[_T]
) -> Iterator[_T]:
    "Call `function` on all `items` at once, and yield each item when its call is done."
    if len(items) == 1:
        function(items[0])
        yield items[0]
        return
    done: SimpleQueue[tuple[_T, Outcome]] = SimpleQueue()

    def work(item: _T) -> None:
        done.put((item, outcome_of(partial(function, item))))

    for item in items:
        start_thread(partial(work, item))
    batch, first_error = Scope(scope), None
    with suppress(GaveUp):
        for _ in items:
            item, (_, error) = wait(done, batch, grace=0.25)
            if error is None:
                yield item
            elif first_error is None:
                first_error = error
                batch.cancel()
    unwrap((None, first_error))


# A model's stream can stall too. Once nobody is reading, the worker closes the stream at its next
# piece, which stops both the generation and any retries.
def until_over(scope: Scope, source: Generator[_T, None, None]) -> Generator[_T, None, None]:
    "The items of `source`, ending early if `scope` does."
    if not scope.punctual:
        yield from _checked(scope, source)
        return
    reading, end = Scope(scope), object()
    queue: SimpleQueue[Outcome] = SimpleQueue()

    def pump() -> object:
        for item in _checked(reading, source):
            queue.put((item, None))
        return end

    try:
        start_thread(lambda: queue.put(outcome_of(pump)))
        with suppress(GaveUp):
            while (item := unwrap(wait(queue, reading))) is not end:
                yield item
    finally:
        reading.cancel()


def _checked(scope: Scope, source: Generator[_T, None, None]) -> Iterator[_T]:
    with closing(source), suppress(StopIteration):
        while not scope.over:
            yield next(source)
