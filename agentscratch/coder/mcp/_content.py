"""Turn each part of an MCP result into a block that the Messages API accepts.

Text is the same in both. Pictures and PDFs are spelt differently. Sound, and a picture that the API
would reject, cannot be carried over: the model is told what it is missing, and still gets the rest
of the result.
"""

import json
from typing import Any

from agentscratch._wire.blocks import Block, result_content


def _text(text: str) -> Block:
    return {"type": "text", "text": text}


def _attachment(media_type: str, data: str) -> Block:
    if not (media_type.startswith("image/") or media_type == "application/pdf"):
        return _text(f"[Left out: {media_type or 'binary'} data, which the model cannot read.]")
    source = {"type": "base64", "media_type": media_type, "data": "".join(data.split())}
    block = {"type": "image" if media_type.startswith("image/") else "document", "source": source}
    try:
        result_content([block])
    except ValueError as error:
        return _text(f"[Left out: {error}]")
    return block


def as_block(part: dict[str, Any]) -> Block:
    "One part of an MCP result's content, as a block."
    match part:
        case {"type": "text", "text": text}:
            return _text(text)
        case {"type": "image" | "audio", "mimeType": media_type, "data": data}:
            return _attachment(media_type, data)
        case {"type": "resource", "resource": {"uri": uri, "text": text}}:
            return _text(f"[{uri}]\n{text}")
        case {"type": "resource", "resource": {"blob": data} as resource}:
            return _attachment(resource.get("mimeType", ""), data)
        case {"type": "resource_link", "uri": uri}:
            return _text(f"[Link to {part.get('name', 'a resource')}: {uri}]")
    return _text(f"[Left out: content of type {part.get('type')}.]")


def _as_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def data_beside(parts: list[dict[str, Any]], data: Any) -> list[Block]:
    """A block for a result's `structuredContent`, or none if its `parts` already say the same.

    Servers repeat it as JSON text, or wrap a plain value under one key, with a part for each item.
    """
    texts = [part["text"] for part in parts if part.get("type") == "text"]
    values = list(map(_as_json, texts))
    same = [data, *data.values()] if isinstance(data, dict) and len(data) == 1 else [data]
    if any(each and each in (texts, values, parts) or each in texts + values for each in same):
        return []
    text = json.dumps(data, ensure_ascii=False)
    for part in parts:
        if encoded := part.get("data") or part.get("resource", {}).get("blob"):
            text = text.replace(json.dumps(encoded), '"[attached]"')
    return [_text(text)]
