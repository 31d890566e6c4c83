"""Tell the agent's changes to a file from anyone else's.

It is not enough that a file is as the agent left it, since the user may have edited it between two
of the agent's edits. So the whole chain is followed. The original is safe to lose, and so is what
the agent made from a safe version. A version that came from nowhere is someone else's, and so is
all that was made from it.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentscratch.coder.sessions.records import Record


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


def trails_after(marks: list[Record], line: int) -> dict[Path, Trail]:
    "The trail of each file that has changed since `line` of the log."
    trails: dict[Path, Trail] = {}
    latest: dict[str, Any] = {}  # each file's last "before"
    for mark in (mark for mark in marks if mark["line"] > line):
        if mark["type"] == "before":
            trails.setdefault(Path(mark["path"]), Trail(mark["file"], mark["folders"]))
            latest[mark["path"]] = mark["file"]
        elif mark["type"] == "after":
            before = latest.pop(mark["path"], {"lost": True})  # if that line was damaged
            trails.setdefault(Path(mark["path"]), Trail(before)).steps.append(
                (before, mark["file"])
            )
    return trails
