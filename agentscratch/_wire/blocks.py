"""Bring one message's content into a form that the API accepts back.

One bad block in the history makes every later request fail, so each is mended or refused before it
gets in. For an image, that covers the mistakes that can be seen without decoding the picture.
"""

import base64
import re
from collections.abc import Mapping
from typing import Any

from agentscratch._wire.attachments import Attachment, as_block, is_attached
from agentscratch._wire.text import as_text, plain

Block = dict[str, Any]
THINKING = ("thinking", "redacted_thinking")


_MAGIC = {
    "image/png": b"\x89PNG",
    "image/jpeg": b"\xff\xd8\xff",
    "image/gif": b"GIF8",
    "image/webp": b"RIFF",
    "application/pdf": b"%PDF",
}
_LARGEST_IMAGE = 5 * 2**20
_SOURCES = {
    "image": {"base64": ["media_type", "data"], "url": ["url"], "file": ["file_id"]},
    "document": {
        "base64": ["media_type", "data"],
        "url": ["url"],
        "file": ["file_id"],
        "text": ["media_type", "data"],
        "content": ["content"],
    },
}


def _check_source(block: Block) -> None:
    kind, source = block["type"], block.get("source")
    if not isinstance(source, dict) or str(source.get("type")) not in _SOURCES[kind]:
        raise ValueError(f"The {kind} needs a 'source' with a type from {list(_SOURCES[kind])}.")
    needed = _SOURCES[kind][source["type"]]
    if missing := [name for name in needed if not source.get(name)]:
        raise ValueError(f"The {kind}'s source has no {missing[0]!r}.")
    block["source"] = {name: source[name] for name in ["type", *needed]}
    if source["type"] != "base64":
        return
    allowed = [name for name in _MAGIC if name.startswith("image") == (kind == "image")]
    if (media_type := source.get("media_type")) not in allowed:
        raise ValueError(f"The {kind}'s media_type must be one of {allowed}, not {media_type!r}.")
    try:
        data = base64.b64decode(source["data"], validate=True)
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"The {kind}'s data is not base64.") from None
    if not data.startswith(_MAGIC[media_type]):
        raise ValueError(f"The {kind}'s data is not {media_type}.")
    if kind == "image" and len(source["data"]) > _LARGEST_IMAGE:
        raise ValueError("The image is over 5 MB as base64. Scale it down.")


# Blocks come from SDK objects, saved files and other programs. They carry fields that the API
# writes but will not read, and cache marks that belong on a request, not in a history. Types that
# we do not know pass through.
_FIELDS = {
    "text": {"type", "text", "citations"},
    "image": {"type", "source", "transformations"},
    "document": {"type", "source", "title", "context", "citations"},
    "search_result": {"type", "source", "title", "content", "citations"},
    "thinking": {"type", "thinking", "signature"},
    "tool_use": {"type", "id", "name", "input", "caller", "toolset_name"},
    "tool_result": {"type", "tool_use_id", "content", "is_error", "toolset_name"},
}


def _block(raw: Any) -> Block:
    if hasattr(raw, "model_dump"):
        raw = raw.model_dump(exclude_none=True, by_alias=True, warnings=False)
    if isinstance(raw, str):
        raw = {"type": "text", "text": raw}
    if not isinstance(raw, Mapping) or not isinstance(raw.get("type"), str):
        raise ValueError(f"A content block is a dict with a 'type', not {raw!r:.80}.")
    known = _FIELDS.get(raw["type"], raw.keys() - {"cache_control"})
    block: Block = plain({k: v for k, v in raw.items() if k in known and v is not None})
    match block["type"]:
        case "text" if not isinstance(block.get("text"), str):
            raise ValueError(f"A text block needs a string under 'text': {raw!r:.80}")
        case "image" | "document":
            _check_source(block)
        case "tool_use":
            arguments = block.get("input", {})
            block["input"] = arguments if isinstance(arguments, dict) else {"input": arguments}
            block |= {"id": str(block.get("id", "")), "name": str(block.get("name") or "unnamed")}
        case "tool_result":
            block["tool_use_id"] = str(block.get("tool_use_id", raw.get("id", "")))
            content = block.get("content")  # any other list is data, and becomes JSON
            block["content"] = result_content(
                content if _is_block_list(content) else as_text(content)
            )
            if not isinstance(block.get("is_error", False), bool):
                block["is_error"] = str(block["is_error"]).lower() not in ("false", "0", "")
    return block


_USER_TYPES = ("text", "image", "document", "search_result")
_RESULT_TYPES = (*_USER_TYPES, "tool_reference", "browser_state")


def _is_block_list(content: Any) -> bool:
    return isinstance(content, list) and all(
        isinstance(item, dict) and item.get("type") in _RESULT_TYPES for item in content
    )


def _blocks(content: Any) -> list[Block]:
    if not isinstance(content, list | tuple):
        content = [] if content is None else [content]
    blocks = [_block(raw) for raw in content]
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]


def _sayable(content: Any) -> list[Block]:
    blocks = _blocks(content)
    for kind in (block["type"] for block in blocks):
        if kind not in _RESULT_TYPES:
            raise ValueError(f"A {kind!r} block cannot go here. Use text, image or document.")
    return blocks


def result_content(content: Any) -> str | list[Block]:
    "A result's content made valid: a list is taken as blocks, and anything else as `output_of` it."
    if not isinstance(content, list):
        return output_of(content)
    blocks = [as_block(item) if isinstance(item, bytes | bytearray) else item for item in content]
    return _sayable(blocks) or as_text(None)


def output_of(value: Any) -> str | list[Block]:
    "What a tool returned, as text, or as blocks if it is or lists an attachment or a picture."
    items = value if isinstance(value, list | tuple) else [value]
    return _sayable(list(map(as_block, items))) if any(map(is_attached, items)) else as_text(value)


def with_note(content: str | list[Block], note: str) -> str | list[Block]:
    if isinstance(content, str):
        return f"{content}\n{note}"
    return [*content, {"type": "text", "text": note}]


def loose_blocks(blocks: list[Block]) -> list[Block]:
    "`blocks`, with each tool result turned into a label followed by its content."
    loose = []
    for block in blocks:
        if block["type"] == "tool_result":
            loose += _blocks("[The result of a tool call that is no longer in the conversation:]")
            loose += [
                part if part["type"] in _USER_TYPES else _block(as_text(part))
                for part in _blocks(block["content"])
            ]
        else:
            loose.append(block)
    return loose


def prompt_message(prompt: Any) -> dict[str, Any]:
    "The user message for a prompt."
    if not isinstance(prompt, str | list | Attachment):
        raise TypeError(f"A prompt is a string or a list of blocks, not {type(prompt).__name__}.")
    if not (blocks := _sayable(prompt)):
        raise ValueError("The prompt is empty, and the API rejects empty messages.")
    return {"role": "user", "content": blocks[0]["text"] if isinstance(prompt, str) else blocks}


# A reply can hold things that may not be sent back: thinking that was cut off before it was signed,
# or text after a call. Thinking must return complete and in place or not at all, so when any of it
# has to move or go, all of it goes.
def assistant_blocks(content: Any) -> list[Block]:
    "An assistant message's blocks, fit to send back. There may be none."
    blocks = _blocks(content)
    kinds = [block["type"] for block in blocks]
    late = kinds[kinds.index("tool_use") :] if "tool_use" in kinds else []
    unsigned = any(block["type"] == "thinking" and not block.get("signature") for block in blocks)
    displaced = "text" in late and any(kind in THINKING for kind in late)
    if unsigned or displaced or (kinds and kinds[-1] in THINKING):
        blocks = [block for block in blocks if block["type"] not in THINKING]
    if "text" in late:
        blocks.sort(key=lambda block: block["type"] == "tool_use")
    return blocks


# Code that walks a history need not care whether content is a string or a list.
def blocks_of(message: Mapping[str, Any], kind: str) -> list[Block]:
    "The blocks of one type in a message."
    content = message["content"]
    return [] if isinstance(content, str) else [b for b in content if b["type"] == kind]


def call_ids(history: list[dict[str, Any]]) -> set[str]:
    "The id of every call in `history`. Each step asks, so this makes no call for each message."
    replies = [each["content"] for each in history if each["role"] == "assistant"]
    blocks = [block for content in replies if isinstance(content, list) for block in content]
    return {block["id"] for block in blocks if block["type"] == "tool_use"}


# A caller who places cache marks has a plan for them, and ours could take the total past four.
def has_cache_marks(request: Mapping[str, Any]) -> bool:
    parts = [request.get("system"), request.get("tools")]
    parts += [message.get("content") for message in request["messages"]]
    return any(
        True for part in parts if isinstance(part, list) for b in part if "cache_control" in b
    )


# Some providers number their calls from zero on every turn, or put a colon in the id.
def fresh_id(wanted: str, used: set[str]) -> str:
    "`wanted` if it is valid and unused, or else an id like it. The answer is added to `used`."
    name = stem = re.sub(r"[^a-zA-Z0-9_-]", "_", wanted) or "call"
    number = len(used)
    while name in used:
        name, number = f"{stem}_{number}", number + 1
    used.add(name)
    return name


# What cannot be mended without guessing is refused, with its position.
def tidy_messages(history: Any) -> list[dict[str, Any]]:
    "A copy of `history` in which each message is valid taken alone. Empty ones are left out."
    if isinstance(history, str | bytes | Mapping):
        raise TypeError(f"A history is a list of messages, not a {type(history).__name__}.")
    messages = []
    for index, raw in enumerate(history):
        raw = {"role": raw.role, "content": raw.content} if hasattr(raw, "role") else raw
        try:
            if not isinstance(raw, Mapping) or "content" not in raw or raw.get("tool_calls"):
                raise ValueError("A message is a dict of 'role' and 'content'.")
            if (role := raw.get("role")) not in ("user", "assistant"):
                raise ValueError(
                    f"The role must be 'user' or 'assistant', not {role!r}. "
                    "A system prompt is passed apart from the history, as system=."
                )
            blocks = (assistant_blocks if role == "assistant" else _blocks)(raw["content"])
            misplaced = ("tool_result",) if role == "assistant" else ("tool_use", *THINKING)
            if wrong := [block["type"] for block in blocks if block["type"] in misplaced]:
                raise ValueError(f"A {wrong[0]} block cannot come from the {role}.")
        except ValueError as error:
            raise ValueError(f"history[{index}]: {error}") from None
        if blocks:
            is_text = isinstance(raw["content"], str)
            messages.append({"role": role, "content": blocks[0]["text"] if is_text else blocks})
    _drop_unpaired_server_blocks(messages)
    return [message for message in messages if message["content"]]


def is_server_block(block: Block) -> bool:
    "Is this a call to a tool that runs on the provider's side, or the result of one?"
    return bool(block["type"].endswith(("_tool_use", "_tool_result")))


def awaits_reply(history: list[dict[str, Any]]) -> bool:
    "Does `history` end with the user's turn, or in a turn that paused among its server tools?"
    content = history[-1]["content"] if history else ""
    paused = isinstance(content, list) and is_server_block(content[-1])
    return paused or (bool(history) and history[-1]["role"] == "user")


# A server tool gets its result in the assistant's own turn, though perhaps in a later message. A
# call that was paused and never resumed has no result, and only the provider could supply one. A
# result loses its call when a history is cut between the two.
def _drop_unpaired_server_blocks(messages: list[dict[str, Any]]) -> None:
    prompts = [
        index
        for index, message in enumerate(messages)
        if message["role"] == "user" and not blocks_of(message, "tool_result")
    ]
    listed = [(i, each) for i, each in enumerate(messages) if isinstance(each["content"], list)]
    server = [block for _, each in listed for block in each["content"] if is_server_block(block)]
    called = {str(block["id"]) for block in server if "id" in block}
    answered = {str(block["tool_use_id"]) for block in server if "tool_use_id" in block}

    def is_paired(block: Block, index: int) -> bool:
        if block["type"].endswith("_tool_result"):
            return str(block.get("tool_use_id")) in called
        # The latest turn may yet be resumed.
        return str(block.get("id")) in answered or index >= max(prompts, default=0)

    for index, message in listed if server else []:
        kept = [b for b in message["content"] if not is_server_block(b) or is_paired(b, index)]
        if len(kept) < len(message["content"]):
            message["content"] = [block for block in kept if block["type"] not in THINKING]
