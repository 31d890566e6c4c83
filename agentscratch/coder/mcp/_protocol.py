"""The three MCP transports, the greeting, and the list of tools.

This is the only module that imports the `mcp` package, which takes a second or more. It is loaded
when the first server is started.

To the package, a transport is a pair of streams: messages in and messages out. Its own stdio
transport hides the process, and lets the children of a server that exits politely live on. So we
join the streams to the pipes of a `Child` ourselves.
"""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from typing import Any

import anyio
import httpx2
from mcp import ClientSession, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from agentscratch import __version__
from agentscratch._runtime.text import decode
from agentscratch._wire.text import plain
from agentscratch.coder.mcp._process import Child
from agentscratch.coder.mcp._sessions import RenewingClient

logging.getLogger("mcp").addHandler(logging.NullHandler())  # no tracebacks on the user's screen


def parse(line: bytes) -> SessionMessage | None:
    "The message on a line. Bad bytes and halves of emoji are replaced, so as not to lose it."
    try:
        data = plain(json.loads(decode(line, "replace")))
        return SessionMessage(types.jsonrpc_message_adapter.validate_python(data, by_name=False))
    except (ValueError, RecursionError):
        return None


@asynccontextmanager
async def over_pipes(
    child: Child, warn: Callable[[str], None], lost: Callable[[str], None]
) -> AsyncIterator[tuple[Any, Any]]:
    loop, lines = asyncio.get_running_loop(), asyncio.StreamReader(limit=64 << 20)
    received, read = anyio.create_memory_object_stream[SessionMessage]()
    write, to_send = anyio.create_memory_object_stream[SessionMessage]()
    protocol = asyncio.StreamReaderProtocol(lines)
    stdout, _ = await loop.connect_read_pipe(lambda: protocol, child.process.stdout)
    stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, child.process.stdin)

    async def receive() -> None:
        with received, suppress(anyio.BrokenResourceError):
            try:
                async for line in lines:
                    if message := parse(line):
                        await received.send(message)
                    elif line.strip():
                        warn("It printed something that is not JSON-RPC, which was ignored.")
            except ValueError:
                lost("It sent a message of over 64 MB.")
            lost("It closed the connection.")

    async def send() -> None:
        async for item in to_send:
            text = item.message.model_dump_json(by_alias=True, exclude_unset=True)
            stdin.write(f"{text}\n".encode())

    with received, read, write, to_send, closing(stdout):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(receive)
            tasks.start_soon(send)
            try:
                yield read, write
            finally:
                child.note_family()
                if not stdin.is_closing():
                    stdin.abort()
                tasks.cancel_scope.cancel()


# The two HTTP transports are the package's. Their own read timeouts are off, since we time whole
# calls, and a quiet stream is no fault. The package reports a refusal without its status, so we
# note that: a 401 tells the user what to mend.
@asynccontextmanager
async def over_http(
    url: str,
    headers: dict[str, str],
    *,
    sse: bool,
    statuses: list[int],
    renewed: Callable[[], None] = lambda: None,
) -> AsyncIterator[tuple[Any, Any]]:
    async def note(response: httpx2.Response) -> None:
        if sse or response.request.method == "POST":  # a GET is optional, and often refused
            statuses[:] = [response.status_code]

    timeout = httpx2.Timeout(None, connect=30)
    http = RenewingClient(
        renewed, headers=headers, timeout=timeout, event_hooks={"response": [note]}
    )
    if sse:
        async with sse_client(url, httpx_client_factory=lambda *a, **k: http) as streams:
            yield streams
    else:
        opened = streamable_http_client(url, http_client=http, keep_open_on_network_error=True)
        async with http, opened as streams:
            yield streams


# Servers written before July 2026 expect `initialize` first, and some hang or exit on anything
# else. So we try that, and use the newer `server/discover` only with a server that refuses it.
#
# The package rejects a whole page of tools if one of them is malformed. We keep each page as it
# arrived, so that the tools can be judged one at a time.
@asynccontextmanager
async def greeted(read: Any, write: Any) -> AsyncIterator[tuple[ClientSession, list[Any]]]:
    "A session that is ready for calls, and the tools that the server lists, unchecked."
    page: dict[str, Any] = {}

    async def keep(message: Any, call_next: Any) -> Any:
        nonlocal page
        result = await call_next(message)
        page = result if message.method == "tools/list" else page
        return result

    me = types.Implementation(name="agentscratch", version=__version__)
    options: dict[str, Any] = {"middleware": [keep], "validate_tool_results": False}
    async with ClientSession(read, write, client_info=me, **options) as session:
        try:
            await session.initialize()
        except MCPError as refusal:
            try:
                await session.discover()
            except (MCPError, ValidationError):
                raise refusal from refusal.__cause__
        tools: list[Any] = []
        cursors: list[str | None] = [None]
        while session.server_capabilities and session.server_capabilities.tools is not None:
            with suppress(ValidationError):
                await session.list_tools(params=types.PaginatedRequestParams(cursor=cursors[-1]))
            tools += page.get("tools") or []
            if page.get("nextCursor") in cursors:  # there is none, or the pages go in a circle
                break
            cursors.append(page["nextCursor"])
        yield session, tools


# Errors arrive wrapped in groups and chains. A person wants the one at the bottom.
def explain(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, MCPError):
        return explain(error.__cause__) if error.__cause__ else error.error.message
    if isinstance(error, httpx2.HTTPStatusError):  # its text has the URL, which may hold a token
        return "The server refused the request"
    if isinstance(error, ValidationError):
        return "The server's answer does not follow the protocol"
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}"
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def is_refusal(error: BaseException) -> bool:
    "Did the server turn the call down, without running it?"
    codes = (types.METHOD_NOT_FOUND, types.INVALID_PARAMS)
    is_invalid = isinstance(error, MCPError) and error.error.code in codes
    return is_invalid or isinstance(error, SessionNotFoundError)


def is_final(error: BaseException, transport: str) -> bool:
    "Is the connection gone for good? Over streamable HTTP, each call makes its own."
    closed = isinstance(error, ConnectionClosedError) and not error.__cause__
    return closed and transport != "http"
