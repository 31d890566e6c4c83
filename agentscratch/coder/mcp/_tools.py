"""Connect to MCP servers, and wrap what they list as `Tool`s."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from agentscratch.coder.mcp._content import as_block, data_beside
from agentscratch.coder.mcp._link import RENEWED, Link
from agentscratch.coder.mcp._server import Server
from agentscratch.tools import Tool, ToolResult


def tool_name(server: str, name: str) -> str:
    """`server__name`, made valid for the API, and different for every pair.

    It never depends on what other tools there are, so a rule such as "always allow this one" keeps
    its meaning.
    """
    wanted = f"{server}__{name}"
    valid = re.sub(r"[^a-zA-Z0-9_-]", "_", wanted)[:64]
    if valid == wanted and wanted.partition("__")[0] == server:
        return wanted
    digest = hashlib.sha256(json.dumps([server, name]).encode()).hexdigest()
    return f"{valid[:55]}_{digest[:8]}"


def as_result(answer: dict[str, Any]) -> ToolResult:
    "A server's answer to `tools/call`, as the model will read it."
    blocks = [as_block(part) for part in answer.get("content", [])]
    if "structuredContent" in answer:
        blocks += data_beside(answer.get("content", []), answer["structuredContent"])
    if answer.get(RENEWED):
        note = "[The server had forgotten its session, so a new one began. Its state may be lost.]"
        blocks.append({"type": "text", "text": note})
    only_text = all(block["type"] == "text" for block in blocks)
    content = "\n".join(block["text"] for block in blocks) if only_text else blocks
    return ToolResult(content, is_error=answer.get("isError", False))


def borrow(link: Link, listed: dict[str, Any]) -> Tool[..., ToolResult]:
    "A tool that passes its calls to a server."

    def call(**arguments: Any) -> ToolResult:
        return as_result(link.call(listed["name"], arguments))

    # Read-only tools run unasked, and this is only the server's word about itself.
    claims_read_only = (listed.get("annotations") or {}).get("readOnlyHint") is True
    return Tool(
        call,
        name=tool_name(link.name, listed["name"]),
        description=listed.get("description") or "",
        input_schema=listed.get("inputSchema") or {"type": "object"},
        read_only=claims_read_only and link.server.trust_read_only,
    )


def borrow_all(link: Link) -> list[Tool[..., ToolResult]]:
    "The server's usable tools. Each of the others leaves a warning."
    tools: dict[str, Tool[..., ToolResult]] = {}
    for listed in link.listed:
        try:
            if not (isinstance(listed, dict) and isinstance(listed.get("name"), str)):
                raise ValueError("It has no name.")
            new = borrow(link, listed)
            if tools.setdefault(new.name, new) is not new:
                raise ValueError(f"{new.name} is listed twice.")
        except Exception as error:
            link.warn(f"A tool was left out. {error}")
    return list(tools.values())


@dataclass(frozen=True)
class ServerStatus:
    "How one server is doing."

    name: str
    state: str  # connected, failed, disabled or closed
    tools: tuple[str, ...]
    warnings: tuple[str, ...]


class Connections:
    "Servers that are running, and the tools that they lend."

    def __init__(self, links: list[Link]) -> None:
        self._lent = {link: borrow_all(link) for link in links}
        self.tools = [each for tools in self._lent.values() for each in tools]

    def status(self) -> list[ServerStatus]:
        return [
            ServerStatus(link.name, link.state, tuple(t.name for t in tools), tuple(link.warnings))
            for link, tools in self._lent.items()
        ]

    def close(self) -> None:
        close_all(list(self._lent))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def close_all(links: list[Link]) -> None:
    "Ask them all to stop before waiting for any, so that ten take no longer than the slowest."
    for link in links:
        link.stop()
    for link in links:
        link.close()


def connect(servers: Mapping[str, Server], *, cwd: str | Path = ".") -> Connections:
    "Connect to all `servers` at once. One that fails is reported in `status()`, not raised."
    if not (isinstance(servers, Mapping) and all(isinstance(s, Server) for s in servers.values())):
        raise TypeError('servers must map names to servers: {"files": Server(command=...)}.')
    links = [Link(name, server, Path(cwd).absolute()) for name, server in servers.items()]
    try:
        for link in links:
            link.start()
        for link in links:
            link.settled.wait()  # until it is ready, or has failed
        return Connections(links)
    except BaseException:  # after Ctrl-C too, since the caller has nothing to close yet
        close_all(links)
        raise
