"""Spell out a reply as the events that the Messages API would have sent.

Once a chat completion has been turned into these events, everything that reads a Messages stream
can read it.

A chat server reports usage last, if at all. Until it does we go by an estimate, so that a budget
never takes a call that was cut short for a free one.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from agentscratch._wire.blocks import Block
from agentscratch._wire.tokens import estimate_tokens

_Events = Iterator[dict[str, Any]]


class EventWriter:
    "Writes the events of one reply to `request`."

    def __init__(self, request: dict[str, Any]) -> None:
        self._request, self._index, self._kind = request, -1, ""
        self._written: list[object] = []

    def start(self, reply_id: object = None, model: object = None) -> _Events:
        "Open the message. Later calls give a ping, so that a reader can stop between chunks."
        if self._written:
            yield {"type": "ping"}
            return
        self._written.append("")
        message = {"id": reply_id or None, "type": "message", "role": "assistant", "content": []}
        usage = {"input_tokens": estimate_tokens(self._request), "output_tokens": 0}
        rest = {
            "model": model or self._request["model"],
            "stop_reason": None,
            "stop_sequence": None,
        }
        yield {"type": "message_start", "message": {**message, **rest, "usage": usage}}

    def text(self, text: str) -> _Events:
        if self._kind != "text":
            yield from self._open({"type": "text", "text": ""})
        yield self._delta("text_delta", text=text)

    def thinking(self, text: str) -> _Events:
        "A piece of the thinking block that will be the next one given to `blocks`."
        if self._kind != "thinking":
            yield from self._open({"type": "thinking", "thinking": "", "signature": ""})
        yield self._delta("thinking_delta", thinking=text)

    def blocks(self, blocks: Iterable[Block]) -> _Events:
        "Whole thinking and tool_use blocks."
        for block in blocks:
            if block["type"] == "thinking":
                if self._kind != "thinking":
                    yield from self.thinking(block["thinking"])
                yield self._delta("signature_delta", signature=block["signature"])
                self._kind = ""
            else:
                yield from self._open(block | {"input": {}})
                yield self._delta("input_json_delta", partial_json=json.dumps(block["input"]))

    def finish(
        self,
        stop_reason: str,
        usage: dict[str, Any] | None,
        details: Block | None = None,
        cost: float | None = None,
    ) -> _Events:
        yield from self._close()
        usage = usage or {"output_tokens": estimate_tokens("".join(map(str, self._written)))}
        ending = {"stop_reason": stop_reason, "stop_sequence": None, "stop_details": details}
        yield {"type": "message_delta", "delta": ending, "usage": usage | {"cost": cost}}
        yield {"type": "message_stop"}

    def _open(self, block: Block) -> _Events:
        yield from self._close()
        self._index, self._kind = self._index + 1, block["type"]
        yield {"type": "content_block_start", "index": self._index, "content_block": block}

    def _close(self) -> _Events:
        if self._index >= 0:
            yield {"type": "content_block_stop", "index": self._index}

    def _delta(self, kind: str, **field: str) -> dict[str, Any]:
        self._written += field.values()
        return {
            "type": "content_block_delta",
            "index": self._index,
            "delta": {"type": kind, **field},
        }
