"""Read a history in either of OpenAI's formats as Messages blocks, in order to draw it.

Each message stays one message, so its number is the one in the user's file. Like the rest of the
views, this takes any shape, however broken.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from agentscratch.views.blocks import Json, as_dict, blocks_in

_TEXTS = ("input_text", "output_text")
_ITEMS = ("function_call", "function_call_output")  # the Responses API's calls and results


def is_openai(messages: Sequence[Any]) -> bool:
    """Whether the history has something that only those formats have.

    A stray `tool` role beside Messages blocks is a mistake to be marked, and does not count.
    """
    dicts = [as_dict(message) for message in messages]
    kinds = [block.get("type") for each in dicts for block in blocks_in(each.get("content"))]
    if "tool_use" in kinds or "tool_result" in kinds:
        return False
    return any(kind in (*_TEXTS, "image_url") for kind in kinds) or any(
        "tool_calls" in each or "tool_call_id" in each or each.get("type") in _ITEMS
        for each in dicts
    )


def _part(part: Json) -> Json:
    if part.get("type") in _TEXTS:
        return part | {"type": "text"}
    address = str(as_dict(part.get("image_url")).get("url"))
    if found := re.fullmatch(r"data:([^;]+);base64,(.*)", address):
        return {"type": "image", "source": {"media_type": found[1], "data": found[2]}}
    return part


def _call(call_id: object, function: Json) -> Json:
    arguments = function.get("arguments")
    with suppress(TypeError, ValueError, RecursionError):  # broken arguments are shown as written
        arguments = json.loads(arguments or "{}")
    return {"type": "tool_use", "id": call_id, "name": function.get("name"), "input": arguments}


def _result(call_id: object, content: object) -> Json:
    parts = [_part(part) for part in blocks_in(content)]
    block = {"type": "tool_result", "tool_use_id": call_id, "content": parts}
    return {"role": "user", "content": [block]}


def as_message(item: Any) -> Json:
    item = as_dict(item)
    if item.get("type") == "function_call":
        return {"role": "assistant", "content": [_call(item.get("call_id"), item)]}
    if item.get("type") == "function_call_output":
        return _result(item.get("call_id"), item.get("output"))
    if item.get("role") == "tool":
        return _result(item.get("tool_call_id"), item.get("content"))
    if "role" not in item:  # reasoning, or a server's own tool
        return {"role": "assistant", "content": [item]}
    thought = item.get("reasoning_content") or item.get("reasoning")
    blocks = [{"type": "thinking", "thinking": thought}] if thought else []
    blocks += map(_part, blocks_in(item.get("content") or item.get("refusal") or None))
    for call in blocks_in(item.get("tool_calls")):
        blocks.append(_call(call.get("id"), as_dict(call.get("function"))))
    return {"role": item["role"], "content": blocks}
