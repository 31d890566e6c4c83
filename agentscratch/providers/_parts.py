"""Carry images, documents and a model's reasoning from one format to the other.

A chat message's content is a string or a list of parts. A block that has no such part, like the
trace of a search that Anthropic's servers ran, goes as JSON text.
"""

import json
from collections.abc import Iterable
from typing import Any

from agentscratch._wire.blocks import THINKING, Block


def _text(text: str) -> Block:
    return {"type": "text", "text": text}


def _attachment(block: Block) -> list[Block]:
    kind, source = block["type"], block["source"]
    data = f"data:{source.get('media_type')};base64,{source.get('data')}"
    match kind, source["type"]:
        case "image", "base64" | "url":
            return [{"type": "image_url", "image_url": {"url": source.get("url", data)}}]
        case "document", "base64":
            return [{"type": "file", "file": {"filename": "document.pdf", "file_data": data}}]
        case "document", "text":
            return [_text(source["data"])]
        case "document", "content":
            return parts_of(source["content"])
    return [_text(f"[This {kind} cannot be sent to you: {source.get('url', 'an upload')}]")]


def parts_of(content: str | list[Block] | None) -> list[Block]:
    "The chat parts for some content. Thinking, calls and results are left out."
    parts = []
    for block in [_text(content)] if isinstance(content, str) else content or []:
        if block["type"] == "text":
            parts.append(_text(block["text"]))
        elif block["type"] in ("image", "document"):
            parts += [_text(block[name]) for name in ("title", "context") if block.get(name)]
            parts += _attachment(block)
        elif block["type"] not in (*THINKING, "tool_use", "tool_result"):
            parts.append(_text(json.dumps(block, ensure_ascii=False)))
    return parts


def text_in(content: str | list[Block] | None) -> str:
    "The text of some content, with a note where each attachment was."
    note = "[An attachment: see the next user message.]"
    return "\n\n".join(part.get("text", note) for part in parts_of(content))


def attachments_in(content: str | list[Block] | None) -> list[Block]:
    return [part for part in parts_of(content) if part["type"] != "text"]


# Local models have a template that turns messages into one prompt. Some templates take no lists of
# parts, and some insist that the roles alternate.
def simplified(messages: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    "Chat messages with neighbouring user messages joined, and strings in place of plain text."
    joined: list[dict[str, Any]] = []
    for message in messages:
        if joined and joined[-1]["role"] == message["role"] == "user":
            message = message | {"content": joined.pop()["content"] + message["content"]}
        joined.append(message)
    return [
        m | {"content": text_in(m["content"])}
        if m["role"] == "user" and all("text" in part for part in m["content"])
        else m
        for m in joined
    ]


# Reasoning is no part of OpenAI's format, so each server has added its own field. Several want it
# back with the calls that it led to: DeepSeek its `reasoning_content`, OpenRouter its
# `reasoning_details`, Gemini each call's `extra_content`, the Responses API its reply's items.
# Thinking that comes as a part of the content, as Mistral's does, is shown but not sent back.
#
# We keep all this in thinking blocks, because an agent already looks after those: it returns them
# unchanged, and drops them when the model changes. The signature holds whatever is not plain text.
# Thinking with any other signature is another provider's, and is not sent.
_SIGNED = "chat.1:"
_FIELDS = ("reasoning_content", "reasoning")
ITEMS = "_items"  # in a delta or a message: what only the Responses API may be sent


class Reasoning:
    "The reasoning of one reply, gathered from its deltas."

    def __init__(self) -> None:
        self._field, self._text = _FIELDS[0], ""
        self._details: list[Block] = []
        self._items: list[Block] = []

    def add(self, delta: Block) -> str:
        "Take in one delta, and return the thinking that it adds."
        field = next((name for name in _FIELDS if delta.get(name)), "")
        parts = delta["content"] if isinstance(delta.get("content"), list) else []
        thoughts = (text_in(part["thinking"]) for part in parts if part["type"] == "thinking")
        if added := delta[field] if field else "".join(thoughts):
            self._field, self._text = field, self._text + added
        self._items += delta.get(ITEMS) or []
        for detail in delta.get("reasoning_details") or []:
            last = self._details[-1] if self._details else {}
            key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type"))
            if key and all(last.get(name) == detail.get(name) for name in ("type", "index")):
                text = (last.get(key) or "") + (detail.get(key) or "")
                last |= {name: value for name, value in detail.items() if value} | {key: text}
            else:
                self._details.append(dict(detail))
        return added

    def take(self, calls: Iterable[Block] = ()) -> list[Block]:
        "A thinking block for the text since the last one, if any, and for what `calls` need."
        extras = [call.get("extra_content") for call in calls]
        kept = {"details": extras and self._details, "extras": any(extras) and extras}
        kept["items"] = extras and self._items
        kept = {name: value for name, value in kept.items() if value}
        text, self._text = self._text, ""
        signature = _SIGNED + json.dumps({"field": self._field, **kept})
        return [{"type": "thinking", "thinking": text, "signature": signature}] * bool(text or kept)


def with_reasoning(message: dict[str, Any], content: str | list[Block]) -> dict[str, Any]:
    "A chat message with the reasoning in `content` put back where it came from."
    message = dict(message)
    for block in [] if isinstance(content, str) else content:
        if block["type"] != "thinking" or not block.get("signature", "").startswith(_SIGNED):
            continue
        kept = json.loads(block["signature"].removeprefix(_SIGNED))
        if block["thinking"] and kept["field"]:
            message[kept["field"]] = message.get(kept["field"], "") + block["thinking"]
        if "details" in kept:
            message["reasoning_details"] = kept["details"]
        if "items" in kept:
            message[ITEMS] = kept["items"]
        if "extras" in kept:
            pairs = zip(message.get("tool_calls", []), kept["extras"], strict=False)
            message["tool_calls"] = [c | {"extra_content": x} if x else c for c, x in pairs]
    return message
