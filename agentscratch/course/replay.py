"""Replay what a real model once said, for a learner who has no model switched on.

`make record` writes the files in `recordings/`. A reply is given only to the very request that
earned it, so nothing is ever put into the model's mouth.
"""

import hashlib
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from agentscratch._wire.errors import ProviderError
from agentscratch._wire.text import plain
from agentscratch.client import Message, Reply, Schema, Usage

FORMAT = 1
FOLDER = Path(__file__).with_name("recordings")

_Json = dict[str, Any]


def request_of(messages: Sequence[Message], system: str | None, tools: Sequence[Schema]) -> Any:
    """Everything that a reply depends on, as it is kept in a recording."""
    return plain({"system": system or None, "tools": tools, "messages": messages})


def _same(request: Any) -> Any:
    """A request without `"is_error": false`, which says nothing."""

    def tidy(block: _Json) -> _Json:
        blank = block.get("type") == "tool_result" and block.get("is_error") is False
        return {key: value for key, value in block.items() if not (blank and key == "is_error")}

    return json.loads(json.dumps(request), object_hook=tidy)


def reply_of(exchange: _Json) -> Reply:
    reply = plain(exchange["reply"])  # a copy, which the caller may change
    return Reply(reply["content"], reply["stop_reason"], Usage(**reply["usage"]))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@cache
def _recordings() -> list[_Json]:
    """Newest first. Older ones stay, because learners' copies of older lessons ask for them."""
    return [json.loads(path.read_bytes()) for path in sorted(FOLDER.glob("*.json"), reverse=True)]


class NotRecorded(ProviderError):
    """The request differs from every recorded one."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback, which would be all our frames."""
        return [self.message]


class Replay:
    """A model for any `Agent` or loop, which says whose replies it gives."""

    def __init__(self) -> None:
        self.model = f"{_recordings()[0]['model']} (recorded)"
        self._announced: set[str] = set()

    def __call__(
        self,
        messages: Sequence[Message],
        *,
        system: str | None = None,
        tools: Sequence[Schema] = (),
    ) -> Reply:
        wanted = _same(request_of(messages, system, tools))
        for recording in _recordings():
            for exchange in recording["exchanges"]:
                if _same(exchange["request"]) == wanted:
                    self._announce(recording["model"])
                    return reply_of(exchange)
        raise NotRecorded(
            "No reply to this request was recorded. For a new prompt or tool, switch the model on: "
            "run course.use_local_model(), which downloads about 900 MB once, and then this cell.",
            status=404,
        )

    def _announce(self, model: str) -> None:
        if model not in self._announced:
            print(f"(Replaying replies recorded from {model}.)")
        self._announced.add(model)
        self.model = f"{model} (recorded)"

    def cost(self, usage: Usage) -> float:
        return 0.0
