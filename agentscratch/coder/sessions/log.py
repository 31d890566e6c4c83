"""What a reader of a session's log gets. Times are seconds since 1970."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentscratch.client import Message, Reply, Usage
from agentscratch.loop import NOT_RUN
from agentscratch.tools import ToolCall, ToolResult


@dataclass(frozen=True)
class LoggedCall:
    "`started` is `None` if the call never reached its tool, and `finished` if it had no result."

    call: ToolCall
    result: ToolResult = NOT_RUN
    started: float | None = None
    finished: float | None = None


@dataclass(frozen=True)
class LoggedStep:
    "One reply. It followed `position` messages, of which `prompts` were new since the last step."

    reply: Reply
    calls: tuple[LoggedCall, ...]
    prompts: tuple[Message, ...]
    position: int
    model: str | None
    cost: float | None
    time: float


@dataclass(frozen=True)
class LoggedRewrite:
    "The history was replaced, after this many `steps`."

    steps: int
    before: list[Message]
    after: list[Message]
    time: float


@dataclass(frozen=True)
class LoggedStop:
    "A run ended other than as `done`, after this many `steps`. `replied` if the last was its own."

    steps: int
    replied: bool
    stop: str
    detail: str


@dataclass(frozen=True)
class Log:
    "All that a session's log holds."

    id: str
    name: str | None
    workspace: Path
    history: list[Message]
    usage: Usage
    cost: float | None
    state: dict[str, Any]
    steps: tuple[LoggedStep, ...]
    rewrites: tuple[LoggedRewrite, ...]
    problems: tuple[str, ...]
    stops: tuple[LoggedStop, ...] = ()
