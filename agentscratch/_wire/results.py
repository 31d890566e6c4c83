"""Reach the text and the attachments in a tool's result, however they are nested.

Text can sit in a string, a text block, a plain-text document or a search result. A limit on a
result's length has to see all of them, and leave base64 alone.
"""

import base64
import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from agentscratch._wire.blocks import Block, blocks_of, with_note
from agentscratch._wire.media import longest_side


def map_text(content: Any, change: Callable[[str], str]) -> Any:
    "A copy of `content` with `change` applied to each piece of text in it."
    if isinstance(content, str):
        return change(content)
    if isinstance(content, list):
        return [map_text(block, change) for block in content]
    if not isinstance(content, dict):
        return content
    holders = {"text": ("text", "data"), "document": ("source",)}.get(str(content.get("type")))
    inside = {name: content[name] for name in holders or ("content",) if name in content}
    return content | {name: map_text(part, change) for name, part in inside.items()}


def text_length(content: Any) -> int:
    lengths = []

    def measure(text: str) -> str:
        lengths.append(len(text))
        return text

    map_text(content, measure)
    return sum(lengths)


# Only the API can say whether it can read a picture or fetch a URL. An attachment that it rejects
# has to go, or no later request would succeed. That need not be a new one: the limit on a picture's
# size falls once a request has more than 20.
_ABOUT_ATTACHMENTS = re.compile(r"image|document|pdf|file|url|media|search_result", re.I)
_POSITION = re.compile(r"messages\.(\d+)\.content\.(\d+)(?:\.tool_result\.content\.(\d+))?")
_PIXELS = re.compile(r"max allowed size.*?(\d+) pixels")
_History = list[dict[str, Any]]


def _content(holder: dict[str, Any]) -> list[Block]:
    content = holder.get("content")
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _attachments(blocks: list[Block]) -> Iterator[Block]:
    for block in blocks:
        if block["type"] == "tool_result":
            yield from _attachments(_content(block))
        elif block["type"] != "text":
            yield block


def _too_large(blocks: list[Block], complaint: str) -> list[Block]:
    "Every picture over the limit that the complaint states. One at a time would cost a step each."
    limit = _PIXELS.search(complaint)
    return [
        block
        for block in blocks
        if limit
        and block["type"] == "image"
        and longest_side(base64.b64decode(block["source"].get("data", ""))) > int(limit[1])
    ]


# The API counts neighbouring messages of one role as one. Inside results, it does not always give a
# position that we can follow, and then all of that message's attachments are suspect.
def _named(history: _History, complaint: str) -> list[Block]:
    if not (position := _POSITION.search(complaint)):
        return []
    turns = [list(turn) for _, turn in groupby(history, lambda message: message["role"])]
    index, outer = int(position[1]), int(position[2])
    if index >= len(turns) or turns[index][0]["role"] != "user":
        return []
    blocks = [block for message in turns[index] for block in _content(message)]
    named = blocks[outer : outer + 1]
    if named and position[3]:
        named = _content(named[0])[int(position[3]) :][:1]
    elif any(block["type"] == "tool_result" for block in blocks):
        named = []
    return list(_attachments(named)) or list(_attachments(blocks))


def _without(holder: dict[str, Any], gone: set[int], complaint: str) -> dict[str, Any]:
    "A message or a result, with a note in place of the blocks whose ids are in `gone`."
    if not isinstance(holder["content"], list):
        return holder
    kept = [
        _without(block, gone, complaint) if block["type"] == "tool_result" else block
        for block in holder["content"]
        if id(block) not in gone
    ]
    if len(kept) == len(holder["content"]):
        return holder | {"content": kept}
    if "role" in holder:
        return holder | {
            "content": with_note(kept, f"[The API rejected an attachment: {complaint}]")
        }
    note = f"The tool ran, but the API rejected an attachment: {complaint}"
    return holder | {"content": with_note(kept, note), "is_error": True}


def without_attachments(history: _History, complaint: str) -> _History | None:
    """`history` without the attachments that `complaint` is about, or `None` if there are none.

    Those of a prompt that is still unanswered stay: its sender must hear that it was rejected.
    """
    if not _ABOUT_ATTACHMENTS.search(complaint):
        return None
    ours = [block for each in history if each["role"] == "user" for block in _content(each)]
    results = blocks_of(history[-1], "tool_result")
    suspects = (
        _too_large(list(_attachments(ours)), complaint)
        or _named(history, complaint)
        or _attachments(results)
    )
    gone = set(map(id, suspects)) - set(map(id, _content(history[-1])))
    return [_without(message, gone, complaint) for message in history] if gone else None


def lost_calls(old: list[dict[str, Any]], new: list[dict[str, Any]]) -> list[Block]:
    "The calls in the history `old` whose latest result is cut or missing in `new`."

    def results(history: list[dict[str, Any]]) -> dict[str, Any]:
        blocks = (block for message in history for block in blocks_of(message, "tool_result"))
        return {block["tool_use_id"]: block.get("content") for block in blocks}

    before, after = results(old), results(new)
    calls = (block for message in old for block in blocks_of(message, "tool_use"))
    latest = {repr((call["name"], call["input"])): call for call in calls}
    return [call for call in latest.values() if before.get(call["id"]) != after.get(call["id"])]
