"""Text, thinking, calls, results and pictures, with whatever is long folded away.

A view must draw a broken history too, so nothing here trusts a message's shape. The SDK's objects
are read as the dicts that it would send.
"""

import re
from dataclasses import dataclass
from typing import Any

from agentscratch.views.markup import as_json, counted, dim, div, escape, fold

Json = dict[str, Any]


def as_dict(value: Any) -> Json:
    if hasattr(value, "model_dump"):
        value = value.model_dump(exclude_none=True)
    return value if isinstance(value, dict) else {"content": [{"value": value}]}


def blocks_in(content: Any) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    items = content if isinstance(content, list | tuple) else [] if content is None else [content]
    return [
        as_dict(item) if hasattr(item, "model_dump") or isinstance(item, dict) else {"value": item}
        for item in items
    ]


def of_type(message: Any, kind: str) -> list[Json]:
    return [b for b in blocks_in(as_dict(message).get("content")) if b.get("type") == kind]


def picture(block: Json, largest: int | None) -> str | None:
    """The picture, if its bytes are in the block. One given by address is never fetched."""
    source = as_dict(block.get("source"))
    address = f"data:{source.get('media_type')};base64,{source.get('data')}"
    if not re.fullmatch(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+", address):
        return None
    if largest and len(address) > largest:
        return dim("A large picture, which is left out here.")
    return f'<img class="picture" alt="A picture in the conversation" src="{address}">'


@dataclass(frozen=True)
class Renderer:
    """Turns blocks into HTML, with the choices that differ between views."""

    chars: int | None = 2000  # how much of a long text to keep
    ids: bool = False  # which matter only when calls and results are drawn apart
    folds: bool = True  # whether a long text starts folded away

    def whole(self, text: str, kind: str = "code") -> str:
        if not self.chars or len(text) <= self.chars:
            return div(kind, escape(text))
        half = self.chars // 2
        gap = dim(f"… {counted(len(text) - 2 * half, 'character')} not shown …")
        return div(kind, escape(text[:half]), "\n", gap, "\n", escape(text[-half:]))

    def text(self, text: str, kind: str = "code") -> str:
        most = 300 if kind == "code" else 1200
        if len(text) <= most and text.count("\n") < most // 50:
            return div(kind, escape(text)) if text.strip() else dim("(empty)")
        if not self.folds:
            return self.whole(text, kind)
        start = div(kind, escape(" ".join(text[:400].split())[:52]), "… ", tag="span")
        return fold(start + dim(counted(len(text), "character")), self.whole(text, kind))

    def label(self, call_id: object) -> str:
        return div("dim", escape(call_id), style="float:right;margin-left:8px") if self.ids else ""

    def call(self, block: Json) -> str:
        given = block.get("input")
        arguments = given if isinstance(given, dict) else {"input": given}
        name = f"<b>{escape(block.get('name'))}</b>"
        line = ", ".join(f"{key}={as_json(value)}" for key, value in arguments.items())
        if len(line) <= 120:
            shown = div("code", f"{name}({escape(line)})")
        else:
            parts = (
                dim(key) + self.whole(value if isinstance(value, str) else as_json(value, 2))
                for key, value in arguments.items()
            )
            shown = fold(div("code", f"{name}({escape(line[:60])}…)", tag="span"), *parts)
        return div("call", self.label(block.get("id")), shown)

    def result(self, block: Json, *, joined: bool = False) -> str:
        parts = [
            self.text(str(part.get("text"))) if part.get("type") == "text" else self.other(part)
            for part in blocks_in(block.get("content"))
        ]
        failed = block.get("is_error") is True
        word = div("dim", "error" if failed else "result", style="margin:1px 10px 0 0")
        line = div("", word, div("wide", *parts), style="display:flex")
        label = self.label(block.get("tool_use_id", "no tool_use_id"))
        indent = "margin-left:22px" if joined else ""
        return div("failed" if failed else "result", label, line, style=indent)

    def other(self, block: Json) -> str:
        if block.get("type") == "image" and (shown := picture(block, self.chars and 300_000)):
            return shown
        source = as_dict(block.get("source"))
        if block.get("type") == "document" and source.get("type") == "text":
            return fold(dim(block.get("title") or "document"), self.whole(str(source.get("data"))))
        if list(block) == ["value"]:
            return self.text(as_json(block["value"]))
        return fold(dim(block.get("type", "no type")), self.whole(as_json(block, 2)))

    def block(self, block: Json, role: object) -> str:
        match block.get("type"):
            case "text":
                words = self.text(str(block.get("text", "")), "text")
                return div("said" if role == "assistant" else "user", words)
            case "thinking":
                thought = self.whole(str(block.get("thinking") or "(hidden)"), "text dim")
                return div("said", fold(dim("thinking"), thought))
            case "tool_use":
                return self.call(block)
            case "tool_result":
                return self.result(block)
        return div("plain", self.other(block))
