"""Keep an MCP session open on a thread of its own, and call it from any other.

The `mcp` package is asynchronous, and a session must be opened and closed by one task. Our callers
may have no event loop, or be inside one that they are blocking, as in Jupyter. So each server gets
a thread with a loop of its own, and its whole life is one function, `_live`.

`stop` only sets a flag, which is safe from any thread and at any moment.
"""

import asyncio
import atexit
import math
import os
import threading
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from agentscratch._runtime.extras import install_hint
from agentscratch._runtime.failures import ToolError, log
from agentscratch._runtime.text import printable_prose
from agentscratch._runtime.threads import wait_in_time
from agentscratch.agent import current_run
from agentscratch.coder.mcp._process import Child
from agentscratch.coder.mcp._server import Server, environment, http_headers

RENEWED = "agentscratch/renewed"  # a key that we add to the first result of a new session


class Link:
    """A connection to one server. Its problems go to `warnings`, and are never raised.

    `settled` is set once it is up, or has failed. A call is handed to the connection's loop, and
    the caller waits. If it stops waiting, for a timeout, a cancelled run or Ctrl-C, the request is
    cancelled and the server is told. The connection stays up.
    """

    def __init__(self, name: str, server: Server, cwd: Path) -> None:
        self.name, self._untold = name, threading.Lock()
        self.server, self.cwd = server, cwd / os.path.expanduser(server.cwd or "")
        self.transport = server.transport or ("stdio" if server.command else "http")
        self.state = "starting" if server.enabled else "disabled"
        self.listed: list[Any] = []
        self.warnings: list[str] = []
        self.settled, self.stopping, self.over = (threading.Event() for _ in range(3))
        self._child: Child | None = None
        self._thread: threading.Thread | None = None
        self._statuses: list[int] = []
        self._problem = ""
        self._renewed = threading.Event()  # there is a new session, and the model does not know

    def warn(self, text: str) -> None:
        if (text := printable_prose(text[:1500])) not in self.warnings:
            self.warnings.append(text)

    def stop(self, problem: str = "") -> None:
        if not self.stopping.is_set():
            self._problem = problem
            self.stopping.set()

    def start(self) -> None:
        if not self.server.enabled:
            return self._end()
        try:  # on the caller's thread, so that it does not count against the timeout
            from agentscratch.coder.mcp import _protocol  # noqa: F401
        except ImportError as error:
            self.stop(f"MCP needs the package {error.name}. {install_hint('coder')}")
            return self._end()
        self._thread = threading.Thread(target=self._run, name="agentscratch-mcp", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def close(self) -> None:
        self.stop()
        if self._thread:
            self.over.wait(10)
        atexit.unregister(self.close)

    def call(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        "The server's result, as the JSON that it sent. Raises `ToolError` if there is none."
        from agentscratch.coder.mcp import _protocol

        if self.stopping.is_set():
            raise self._gone("Not run: this tool's server is no longer connected. Try another way.")
        unknown = "The call may have taken effect: check before you repeat it."
        try:
            answer = self._send(name, arguments)
        except TimeoutError:
            seconds = self.server.call_timeout
            raise ToolError(f"The server did not answer in {seconds:g} s. {unknown}") from None
        except Exception as error:
            if isinstance(error, CancelledError) or _protocol.is_final(error, self.transport):
                self.stop("It closed the connection.")
                raise self._gone(f"The connection to the server was lost. {unknown}") from None
            said = f"The call failed: {self._explain(error)}"
            raise ToolError(said if _protocol.is_refusal(error) else f"{said} {unknown}") from None
        result = dict(answer.model_dump(mode="json", by_alias=True, exclude_none=True))
        if self._renewed.is_set():
            self._renewed.clear()
            result[RENEWED] = True
        return result

    def _send(self, name: str, arguments: dict[str, Any]) -> Any:
        done: SimpleQueue[Future[Any]] = SimpleQueue()
        request = self._session.call_tool(name, arguments)
        future = asyncio.run_coroutine_threadsafe(request, self._loop)
        future.add_done_callback(done.put)
        try:
            return wait_in_time(self.server.call_timeout, done).result()
        finally:
            with suppress(RuntimeError):  # the loop has closed
                future.cancel()

    def _gone(self, for_the_model: str) -> ToolError:
        "The error for a call to a dead server. The first time, the user is told why it died."
        self.over.wait(10)
        if self._problem and (run := current_run()) and self._untold.acquire(blocking=False):
            run.agent.notify(f"MCP server {self.name}: {self.warnings[-1]}")
        return ToolError(for_the_model)

    # On the connection's own thread

    def _streams(self) -> Any:
        from agentscratch.coder.mcp import _protocol

        server = self.server
        if server.url:
            headers, sse = http_headers(server), self.transport == "sse"
            return _protocol.over_http(
                server.url, headers, sse=sse, statuses=self._statuses, renewed=self._renewed.set
            )
        argv = [os.path.expanduser(server.command or ""), *server.args]
        self._child = Child(argv, cwd=self.cwd, env=environment(server))
        return _protocol.over_pipes(self._child, self.warn, self.stop)

    async def _live(self) -> None:
        import anyio

        from agentscratch.coder.mcp import _protocol

        async def watch(scope: anyio.CancelScope) -> None:
            while not self.stopping.is_set():
                await anyio.sleep(0.02)
            scope.deadline = anyio.current_time() + (2 if self.settled.is_set() else 0)
            leave.set()

        leave, seconds = anyio.Event(), self.server.startup_timeout
        try:
            with anyio.move_on_after(seconds) as scope:
                self._watcher = asyncio.create_task(watch(scope))
                async with self._streams() as streams, _protocol.greeted(*streams) as ready:
                    self._session, self.listed = ready
                    self._loop, scope.deadline = asyncio.get_running_loop(), math.inf
                    self.state = "connected"
                    self.settled.set()
                    await leave.wait()
            self.stop(f"It was not ready within startup_timeout ({seconds:g} s).")
        except Exception as error:
            log.debug("An MCP connection failed.", exc_info=error)
            self.stop(self._explain(error))

    def _explain(self, error: BaseException) -> str:
        from agentscratch.coder.mcp import _protocol

        status = "".join(f" (HTTP {code})" for code in self._statuses if code >= 300)
        return f"{_protocol.explain(error).rstrip('.')}{status}."

    def _run(self) -> None:
        try:
            asyncio.run(self._live())
        except RuntimeError:  # at exit, Python may refuse the thread that asyncio tidies up with
            log.debug("An MCP connection did not close tidily.", exc_info=True)
        finally:
            self._end()

    def _end(self) -> None:
        if self._child:
            code = self._child.stop(patience=1 if self.settled.is_set() else 0.2)
            said = self._child.log.decode("utf-8", "replace").strip()
            if self._problem:
                self._problem += "" if code is None else f" Its exit code was {code}."
                self._problem += f" Its log ends:\n{said}" if said else ""
        if self._problem:
            self.warn(self._problem)
        if self.server.enabled:
            self.state = "failed" if self._problem else "closed"
        self.settled.set()
        self.over.set()
