"""Reach the text and the attachments in a tool's result, however they are nested.

Text can sit in a string, a text block, a plain-text document or a search result. A limit on a
result's length has to see all of them, and leave base64 alone.
"""

import re
from collections.abc import Callable
from typing import Any

from agentscratch._wire.blocks import blocks_of, with_note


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


# Only the API can say whether it can read a picture or fetch a URL. If it rejects one that a tool
# has just returned, the attachment has to go, or no later request would succeed.
_ABOUT_ATTACHMENTS = re.compile(r"image|document|pdf|file|url|media|search_result", re.I)


def without_attachments(
    history: list[dict[str, Any]], complaint: str
) -> list[dict[str, Any]] | None:
    "`history` with its last results cut down to text, if that could answer `complaint`."
    results = blocks_of(history[-1], "tool_result")
    mended = []
    for result in results:
        text = blocks_of(result, "text")
        if isinstance(result["content"], list) and text != result["content"]:
            note = f"The tool ran, but the API rejected an attachment: {complaint}"
            result = result | {"content": with_note(text, note), "is_error": True}
        mended.append(result)
    if mended == results or not _ABOUT_ATTACHMENTS.search(complaint):
        return None
    return [*history[:-1], {"role": "user", "content": mended}]
