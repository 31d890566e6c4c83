"""Turn each `@path` in a prompt into an attachment.

Only a word that names a file is a mention, so `@alice` and `@property` stay plain text. An `@` in
the middle of a word, as in an email address, or in quoted code, is never one.
"""

import mimetypes
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from agentscratch import ToolError
from agentscratch._wire.attachments import attachment
from agentscratch.client import Block
from agentscratch.coder.files.tools import read_file
from agentscratch.coder.workspace import Workspace

# Compaction keeps every prompt whole, so an attachment takes its room for as long as they last.
MOST_CHARACTERS, MOST_FILES = 100_000, 20

_MENTION = re.compile(
    r"""(?s:```.*?(?:```|\Z)) | `[^`\n]*`
      | ^(?:[ \t]*@[\w.]+(?:\(.*\))?[ \t\r]*\n){1,9}[ \t]*(?:def|class|async)[ ]  # decorators
      | (?<![^\s(\[])@(?: "(?P<quoted>[^"\n]+)" | (?P<bare>(?:\\[ ]|[^ \t\r\n])+) )""",
    re.VERBOSE | re.MULTILINE,
)
_AFTER_NAME = re.compile(r"(['’]s|(:\d+|#L\d+)(:\d+|-L?\d+)?)$")  # a possessive, or line numbers


def _names(text: str, workspace: Workspace) -> Iterator[str]:
    "What follows each `@`, less the punctuation of the sentence around it."
    for found in _MENTION.finditer(text):
        if found["quoted"]:
            yield found["quoted"]
        elif word := (found["bare"] or "").replace("\\ ", " "):
            exists = os.path.lexists(workspace.root / os.path.expanduser(word))
            yield word if exists else _AFTER_NAME.sub("", word.rstrip(".,;:!?)]\"'"))


def _block(real: Path, workspace: Workspace) -> Block:
    name = workspace.name(real)
    is_notebook = real.suffix == ".ipynb"  # whose JSON is mostly the base64 of its pictures
    block = attachment(str(read_file(workspace, name)).encode() if is_notebook else real)
    if block["source"]["type"] == "text" and len(block["source"]["data"]) > MOST_CHARACTERS:
        raise ValueError(f"It has over {MOST_CHARACTERS:,} characters. The model can read parts.")
    return block | {"title": name} if block["type"] == "document" else block


def _was_meant(name: str, real: Path) -> bool:
    "Is a name that leads nowhere a mistyped path, and not a person or a package?"
    return bool(mimetypes.guess_type(real.name)[0]) or ("/" in name and real.parent.is_dir())


def with_mentions(
    text: str,
    workspace: Workspace,
    *,
    confirm: Callable[[str], bool] = lambda name: False,
    tell: Callable[[str], object] = lambda sentence: None,
) -> str | list[Block]:
    """The prompt for `text`, which stays as typed, after the files that it mentions.

    A file that may hold secrets goes only if `confirm(name)` is true. `tell` gets a sentence about
    each file, whether it is attached or not.
    """
    blocks: list[Block] = []
    seen: set[Path] = set()
    for name in filter(None, dict.fromkeys(_names(text, workspace))):
        try:
            real = workspace.resolve(name)
            if real in seen or not (os.path.exists(real) or _was_meant(name, real)):
                continue
            seen.add(real)
            if not real.is_file():
                raise ValueError("It is not a file." if real.exists() else "There is no such file.")
            if workspace.confined and not workspace.contains(real):
                raise ValueError("It is outside the workspace.")
            if len(blocks) == MOST_FILES:
                raise ValueError(f"A prompt takes {MOST_FILES} files.")
            block = _block(real, workspace)
            if workspace.is_secret(real) and not confirm(workspace.name(real)):
                raise ValueError("It may hold secrets.")
        except (ValueError, OSError, ToolError) as error:
            tell(f"{name} is not attached. {error}")
        else:
            blocks.append(block)
            tell(f"Attached {workspace.name(real)}.")
    return [*blocks, {"type": "text", "text": text}] if blocks else text
