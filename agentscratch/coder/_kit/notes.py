"""Read and write an agent's notes, and refuse a file that we do not fully understand.

People edit this file by hand. Whatever we skipped while reading would be gone after the next write,
so a repeated or unknown key is an error. That error is a `ToolError`, so that the model reads it as
it is, and a `ValueError` for code that calls us directly.
"""

import json
from pathlib import Path
from typing import Any

from agentscratch._plumbing.failures import ToolError
from agentscratch._plumbing.text import valid_text
from agentscratch.coder._kit.private import write_whole


class MemoryFileError(ToolError, ValueError):
    "The memory file cannot be used. It has been left as it was."


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} appears twice")
        found[key] = value
    return found


def _notes_in(data: Any) -> dict[str, str]:
    if not isinstance(data, dict):
        raise ValueError('it should look like {"version": 1, "notes": {}}')
    version, notes = data.get("version"), data.get("notes")
    if isinstance(version, int) and version > 1:
        raise ValueError(f"its version is {version}, which needs a newer agentscratch")
    if unknown := sorted(data.keys() - {"version", "notes"}):
        raise ValueError(f"the key {unknown[0]!r} is unknown. Notes go under 'notes'")
    if version != 1:
        raise ValueError("'version' must be the number 1")
    if not isinstance(notes, dict):
        raise ValueError("'notes' must be an object")
    if wrong := [key for key, value in notes.items() if not isinstance(value, str)]:
        raise ValueError(f"the note {wrong[0]!r} must be a string")
    return {valid_text(key): valid_text(value) for key, value in notes.items()}


# Given bytes, `json.loads` also recognises a byte order mark and UTF-16.
def read_notes(path: Path) -> dict[str, str]:
    "The notes in `path`. A missing or blank file has none."
    try:
        data = path.read_bytes()
        return _notes_in(json.loads(data, object_pairs_hook=_once_each)) if data.strip() else {}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
        problem = f"Cannot use the memory file {path}: {cause}. It has been left as it was."
        raise MemoryFileError(problem) from None


def write_notes(path: Path, notes: dict[str, str]) -> None:
    text = json.dumps({"version": 1, "notes": notes}, indent=2, ensure_ascii=False)
    write_whole(path, valid_text(f"{text}\n").encode("utf-8"))
