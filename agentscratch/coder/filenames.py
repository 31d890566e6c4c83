"""Show a file's name to a model, and find the file again from what the model writes back.

A model cannot tell `é` from `e` and a combining accent, and often writes a plain space for the
narrow one in a screenshot's name. A name that exists is always taken as it stands.
"""

import ast
import os
import re
import unicodedata
from contextlib import suppress
from pathlib import Path

_SPACES = re.compile("[\xa0\u1680\u2000-\u200a\u202f\u205f\u3000]")
_QUOTED = re.compile(r"""(['"])(?:\\[\\'nrtxuU]|(?!\1)[ -\[\]-~])+\1""")


def label(name: str) -> str:
    "A file's name as a model sees it: on one line, and in quotes if it needs escapes."
    return name if _SPACES.sub(" ", name).isprintable() else ascii(name)


def unquoted(text: str) -> str:
    "The name that `label` shows as `text`."
    if _QUOTED.fullmatch(text):
        with suppress(SyntaxError):
            if label(name := str(ast.literal_eval(text))) == text:
                return name
    return text


def folded(name: str) -> str:
    "Equal for names that look the same."
    return name if name.isascii() else unicodedata.normalize("NFC", _SPACES.sub(" ", name))


def _entry(folder: Path, name: str) -> Path:
    if not os.path.lexists(folder / name):
        name = unquoted(name)
    if (" " in name or not name.isascii()) and not os.path.lexists(folder / name):
        with suppress(OSError, ValueError):
            alike = [each for each in os.listdir(folder) if folded(each) == folded(name)]
            name = alike[0] if len(alike) == 1 else name
    return folder / name


def on_disk(folder: Path, path: str) -> Path:
    "`folder / path`, with each part spelt as the disk has it. Links are left in it."
    if os.path.lexists(folder / path):
        return folder / path
    for part in Path(unquoted(path)).parts:
        folder = _entry(folder, part)
    return folder
