"""Put a streamed reply back together, and refuse to pass half of one off as whole.

A stream opens each content block and then sends it in pieces. Text can be used piece by piece. A
tool's input is JSON cut at arbitrary places, and means nothing until it is complete.
"""

import json
import math
from collections import defaultdict
from typing import Any

from agentscratch._wire.errors import ProviderError

_JOINED = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


def _string(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("not a string")
    return value


def thinking_in(event: dict[str, Any]) -> str:
    "The thinking that an event adds, if any. For an event that a `ReplyBuilder` has accepted."
    part = event.get("delta") or event.get("content_block")
    thinking = part.get("thinking") if isinstance(part, dict) else None
    return thinking if isinstance(thinking, str) else ""


class ReplyBuilder:
    "One reply, as far as it has arrived. Events of unknown types are passed over."

    def __init__(self) -> None:
        self.usage: dict[str, Any] = {}
        self.facts: dict[str, Any] = {}  # `model`, `id`, `stop_details` and `cost`, if reported
        self._blocks: dict[int, dict[str, Any]] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._stop_reason: str | None = None
        self._ended = False

    def add(self, event: dict[str, Any]) -> str:
        "Take in one event, and return the text it adds, if any."
        try:
            return self._add(event)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise ProviderError(f"The server sent a malformed event: {event!r:.200}") from error

    def _add(self, event: dict[str, Any]) -> str:
        match event.get("type"):
            case "message_start":
                if self._blocks:
                    raise ProviderError("The stream started again in the middle of a reply.")
                self._count(event["message"])
                self._note(event["message"], model=str, id=str)
            case "content_block_start":
                block = self._blocks[event["index"]] = dict(event["content_block"])
                return _string(block["text"]) if block["type"] == "text" else ""
            case "content_block_delta":
                return self._extend(event["index"], event["delta"])
            case "message_delta":
                self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason
                self._count(event)
                self._note(event["delta"], stop_details=dict)
            case "message_stop":
                self._ended = True
        return ""

    def _note(self, holder: dict[str, Any], **kinds: type) -> None:
        self.facts |= {k: holder[k] for k, kind in kinds.items() if isinstance(holder.get(k), kind)}

    def _count(self, holder: dict[str, Any]) -> None:
        usage = holder.get("usage") or {}
        counts = {k: int(v) for k, v in usage.items() if k.endswith("_tokens") and v is not None}
        self.usage = self.usage | counts  # a new dict, so that a reader can tell it has changed
        cost: Any = usage.get("cost")
        if type(cost) in (int, float) and 0 <= cost < math.inf:
            self.facts["cost"] = float(cost)

    def _extend(self, index: int, delta: dict[str, Any]) -> str:
        block = self._blocks[index]
        if field := _JOINED.get(delta["type"]):
            self._pieces[index, field].append(_string(delta[field]))
        elif delta["type"] == "citations_delta":
            block["citations"] = [*(block.get("citations") or []), delta["citation"]]
        elif delta["type"] in ("signature_delta", "compaction_delta"):
            block |= {name: value for name, value in delta.items() if name != "type"}
        return str(delta["text"]) if delta["type"] == "text_delta" else ""

    def finish(self) -> tuple[list[dict[str, Any]], str]:
        "The reply's content and stop reason. Raises `ProviderError` if it is not all there."
        if not (self._ended and self._stop_reason):
            raise ProviderError("The stream ended before the reply was complete.")
        for (index, field), pieces in self._pieces.items():
            block, text = self._blocks[index], "".join(pieces)
            if field != "partial_json":
                block[field] = (block.get(field) or "") + text
            elif text.strip():
                block["input"] = _arguments(text, self._stop_reason)
        return list(self._blocks.values()), self._stop_reason


# Broken JSON is expected in a reply that says it was cut short, and the agent runs none of that
# reply's calls. In a reply that claims to be whole it is a failure: running the tool with no
# arguments instead could do real harm.
def _arguments(text: str, stop_reason: str) -> dict[str, Any]:
    try:
        arguments = json.loads(text)
    except (ValueError, RecursionError):
        arguments = None
    if isinstance(arguments, dict):
        return arguments
    if stop_reason in ("tool_use", "end_turn", "stop_sequence"):
        raise ProviderError("A tool call arrived with input that is not a JSON object.")
    return {}
