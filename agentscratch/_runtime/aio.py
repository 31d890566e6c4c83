"""Await an async tool from the synchronous loop, and drive that loop from async code.

Under `arun`, an async tool runs on the caller's event loop. Under `run` there may be no loop, or
one that `run` itself is blocking, as in Jupyter. So we keep a loop of our own, and keep it for
good, because a tool's connections belong to the loop that opened them.

If an async tool calls another agent's `run`, it blocks the loop it is on. That agent's own async
tools then go to a loop one level deeper.
"""

import asyncio
import inspect
import threading
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from agentscratch._runtime.scope import Scope, current_scope, host_scope
from agentscratch._runtime.threads import Outcome, outcome_of, start_thread, unwrap, wait

_T = TypeVar("_T")


_loops: dict[int, tuple[asyncio.AbstractEventLoop, threading.Thread]] = {}
_loops_lock = threading.RLock()


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # from a task that a tool started
            loop.run_forever()


def _own_loop(depth: int) -> asyncio.AbstractEventLoop:
    with _loops_lock:
        if depth not in _loops or not _loops[depth][1].is_alive():
            loop = asyncio.new_event_loop()
            thread = threading.Thread(
                target=_keep_running, args=(loop,), name="agentscratch", daemon=True
            )
            thread.start()
            _loops[depth] = loop, thread
        return _loops[depth][0]


def scope_for(run: object) -> Scope:
    "A new run's scope: inside the tool call or the plugin's method that starts the run, if any."
    scope = Scope(host_scope(), run=run)
    with suppress(RuntimeError):
        if scope.parent and asyncio.get_running_loop():
            scope.loop, scope.depth = None, scope.depth + 1
    return scope


# A `SystemExit` or `KeyboardInterrupt` that escapes a task stops the whole loop, so every exception
# is carried back to the waiting thread instead.
def wait_for(awaitable: Awaitable[_T]) -> _T:
    "Block until `awaitable` is done. It is cancelled if the current scope ends first."
    scope = current_scope() or Scope()
    done: SimpleQueue[Outcome] = SimpleQueue()

    async def carry() -> None:
        if scope.over:  # the loop was busy, and the model has been told that this call timed out
            return awaitable.close() if inspect.iscoroutine(awaitable) else None
        try:
            done.put((await awaitable, None))
        except asyncio.CancelledError:
            done.put((None, RuntimeError("The tool was cancelled.")))
        except BaseException as error:
            done.put((None, error))

    future = asyncio.run_coroutine_threadsafe(carry(), scope.loop or _own_loop(scope.depth))
    try:
        value: _T = unwrap(wait(done, scope))
        return value
    finally:
        with suppress(RuntimeError):  # the caller's loop has closed
            future.cancel()


# The run gets a thread to itself and takes one step each time the reader asks for an event. It
# never runs ahead, so a reader that stops also stops the run. On the way out we wait for the run to
# close, so that the history is complete by the time a cancellation reaches the caller.
async def on_thread(scope: Scope, events: Generator[_T, None, None]) -> AsyncGenerator[_T, None]:
    "Yield `events` without blocking the event loop. Cancelling the reader cancels `scope`."
    loop, end = asyncio.get_running_loop(), object()
    scope.loop, scope.task = loop, asyncio.current_task()
    jobs: SimpleQueue[tuple[Callable[[], object], asyncio.Future[Outcome]] | None] = SimpleQueue()

    def work() -> None:
        for job, future in iter(jobs.get, None):
            outcome = outcome_of(job)
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(_settle, future, outcome)

    def submit(job: Callable[[], object]) -> "asyncio.Future[Outcome]":
        future = loop.create_future()
        jobs.put((job, future))
        return future

    start_thread(work)
    try:
        while (event := unwrap(await submit(partial(next, events, end)))) is not end:
            yield event
    finally:
        scope.cancel()
        closed = submit(events.close)
        jobs.put(None)
        await _see_through(closed)


async def _see_through(future: "asyncio.Future[Outcome]") -> None:
    "Wait for `future`, for up to 5 s even if cancelled again, as anyio does at every `await`."
    cancelled, give_up = None, time.monotonic() + 5
    while not future.done() and not (cancelled and time.monotonic() > give_up):
        try:
            await asyncio.wait([future], timeout=0.1)
        except asyncio.CancelledError as again:
            cancelled = again
    unwrap((None, cancelled) if cancelled else future.result())


def _settle(future: "asyncio.Future[Any]", outcome: Outcome) -> None:
    if not future.done():
        future.set_result(outcome)
