"""Where an MCP server is, and how long to wait for it.

The fields are also the keys of a table in a config file. A setting that would be ignored, such as
headers for a local program, is an error. `env` and `headers` are left out of the `repr`, as they
often hold tokens.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from agentscratch._runtime.records import check_fields


@dataclass(frozen=True, kw_only=True)
class Server:
    "An MCP server: a `command` to start, or a `url` to connect to."

    command: str | None = None
    args: Sequence[str] = ()
    cwd: str | Path | None = None
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    url: str | None = None
    transport: Literal["stdio", "http", "sse"] | None = None  # by default, stdio or http
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    enabled: bool = True
    startup_timeout: float = 30
    call_timeout: float = 120
    trust_read_only: bool = False  # believe the server when it says that a tool changes nothing

    __pydantic_config__ = {"extra": "forbid", "hide_input_in_errors": True}

    def __post_init__(self) -> None:
        check_fields(self)
        if bool(self.command) == bool(self.url):
            raise ValueError("A server needs either a command or a url, and not both.")
        kind = "command" if self.command else "url"
        for name in ("headers",) if self.command else ("args", "cwd", "env"):
            if getattr(self, name):
                raise ValueError(f"{name} does not apply to a server with a {kind}.")
        if self.transport and (self.transport == "stdio") != bool(self.command):
            raise ValueError(f"transport {self.transport!r} does not go with a {kind}.")
        parts = urlsplit(self.url or "")
        if self.url and not (parts.scheme in ("http", "https") and parts.hostname):
            raise ValueError("url must start with http:// or https:// and name a host.")


# A token does not belong in a file that gets committed. `${NAME}` in a value of `env` or `headers`
# stands for one of our own environment variables. A server gets no others, but for a few that
# programs need in order to run at all.
_INHERITED = ("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER")


def expanded(values: Mapping[str, str]) -> dict[str, str]:
    def look_up(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise ValueError(f"The environment variable {found[1]} is not set")
        return os.environ[found[1]]

    return {name: re.sub(r"\$\{(\w+)\}", look_up, value) for name, value in values.items()}


def environment(server: Server) -> dict[str, str]:
    basics = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return basics | expanded(server.env)


def http_headers(server: Server) -> dict[str, str]:
    headers = {name: value.strip() for name, value in expanded(server.headers).items()}
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):  # httpx2's error would quote the token
            raise ValueError(f"The header {name} must be one line of ASCII")
    return headers
