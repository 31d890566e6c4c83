"""Tell the agent's changes to a file from anyone else's.

It is not enough that a file is as the agent left it, since the user may have edited it between two
of the agent's edits. So the whole chain is followed. The original is safe to lose, and so is what
the agent made from a safe version. A version that came from nowhere is someone else's, and so is
all that was made from it.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentscratch.coder.sessions.records import Record
from agentscratch.coder.sessions.replay import Replay


@dataclass
class Trail:
    "One file's changes since a checkpoint."

    original: Any
    folders: int = 0  # how many of the folders above it did not exist
    steps: list[tuple[Any, Any]] = field(default_factory=list)  # (before, after)

    def is_ours(self, now: Any) -> bool:
        "Did `now` come from the original through recorded changes alone?"
        ours = {repr(self.original): True}  # a version may be a dict, which cannot be a key
        for before, after in self.steps:
            was_ours = ours.setdefault(repr(before), False)  # if new to us, it came from nowhere
            ours.setdefault(repr(after), was_ours)
        return ours.get(repr(now), False)


def identity(folder: Path) -> list[int] | None:
    "What a folder keeps when it is renamed, or `None` if it is not there."
    try:
        status = os.stat(folder)
    except OSError:
        return None
    return [status.st_dev, status.st_ino]


def _place_now(mark: Record, began_in: str, root: Path) -> Path:
    "Where a logged file is today: in `root`, if the project that held it has moved there."
    path, then = Path(mark["path"]), Path(str(mark.get("root", began_in)))
    if then == root or not path.is_relative_to(then):
        return path
    moved = not then.is_dir() or mark.get("root_id") == identity(root)
    return root / path.relative_to(then) if moved else path


def trails_after(known: Replay, line: int, root: Path) -> dict[Path, Trail]:
    "The trail of each file that has changed since `line` of the log."
    trails: dict[Path, Trail] = {}
    latest: dict[Path, Any] = {}  # each file's last "before"
    for mark in (m for m in known.marks if m["line"] > line and m["type"] != "checkpoint"):
        path = _place_now(mark, known.workspace, root)
        if mark["type"] == "before":
            trails.setdefault(path, Trail(mark["file"], mark["folders"]))
            latest[path] = mark["file"]
        else:
            before = latest.pop(path, {"lost": True})  # if that line was damaged
            trails.setdefault(path, Trail(before)).steps.append((before, mark["file"]))
    return trails
