"""Make a content block from a file: a picture, a PDF or a text."""

import base64
import io
import os
from pathlib import Path
from typing import Any

from agentscratch._runtime.text import decode
from agentscratch._wire.media import PDF, longest_side, media_type_of
from agentscratch._wire.text import as_text, is_binary, valid_text

_MB = 2**20
_LARGEST_FILE = 24 * _MB  # as base64, it fills a request of 32 MB
_LARGEST_IMAGE = 5 * _MB * 3 // 4  # 5 MB as base64
_LONGEST_SIDE = 8000


# A tool's other dicts are data, and are sent as JSON however much they look like blocks.
class Attachment(dict[str, Any]):
    "A block that `attachment` made."


def attachment(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview, *, citations: bool = False
) -> dict[str, Any]:
    """A block for a prompt or a tool's result, from a file's path or its bytes.

    The contents decide its kind: a PNG, JPEG, GIF or WebP image, a PDF, or text. With `citations`,
    the model cites the passages of a PDF or a text that its answer rests on.
    """
    title, data = _read(source)
    name, media_type = title or "The data", media_type_of(data)
    if media_type and media_type != PDF:
        _check_image(name, data)
        return Attachment(type="image", source=_encoded(media_type, data))
    if len(data) > _LARGEST_FILE:
        raise ValueError(f"{name} is over 24 MB, which is more than a request holds. Split it.")
    block = Attachment(
        type="document", source=_encoded(PDF, data) if media_type else _text(name, data)
    )
    if title:
        block["title"] = title
    if citations:
        block["citations"] = {"enabled": True}
    return block


def _read(source: object) -> tuple[str | None, bytes]:
    if isinstance(source, bytes | bytearray | memoryview):
        return None, bytes(source)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"An attachment is made from a path or bytes, not {type(source).__name__}.")
    if isinstance(source, str) and source.startswith(("http://", "https://")):
        raise ValueError(f"{source} is an address, not a path. Download it, and attach the bytes.")
    path = Path(source).expanduser()
    with path.open("rb") as file:
        return valid_text(path.name), file.read(_LARGEST_FILE + 1)


def _encoded(media_type: str, data: bytes) -> dict[str, str]:
    return {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}


def _check_image(name: str, data: bytes) -> None:
    if len(data) > _LARGEST_IMAGE:
        raise ValueError(f"{name} is over 3.75 MB, the limit for an image. Scale it down.")
    if (side := longest_side(data)) > _LONGEST_SIDE:
        limit = f"the limit for an image is {_LONGEST_SIDE:,}"
        raise ValueError(f"{name} is {side:,} pixels on one side, and {limit}. Scale it down.")


def _text(name: str, data: bytes) -> dict[str, str]:
    try:
        text = decode(data)
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        if is_binary(data):
            kinds = "a PNG, JPEG, GIF, WebP, PDF or text file"
            raise ValueError(f"{name} is not {kinds}. Convert it to one of those.")
        cause = "is not UTF-8" if text is None else "holds a NUL character"
        raise ValueError(f"{name} {cause}. If it is text, save it as plain UTF-8.")
    if not text.strip():
        raise ValueError(f"{name} is empty.")
    lines = io.StringIO(text, newline=None).read()
    return {"type": "text", "media_type": "text/plain", "data": lines}


def is_attached(value: object) -> bool:
    "Is this an attachment, or the bytes of a picture?"
    if isinstance(value, bytes | bytearray | memoryview):
        return media_type_of(bytes(value[:16])) not in (None, PDF)
    return isinstance(value, Attachment)


def as_block(value: Any) -> dict[str, Any]:
    "One of the things that a tool returned beside an attachment, or the attachment itself."
    if not is_attached(value):
        return {"type": "text", "text": as_text(value)}
    try:
        return value if isinstance(value, Attachment) else attachment(value)
    except ValueError as error:  # "it failed" would invite the model to repeat a side effect
        return {"type": "text", "text": f"[The tool ran, but its image is left out. {error}]"}
