"""Show a set of changes to files as a diff, and make all of them or none.

Each writing tool of lesson 10 works out its changes in memory, and hands them to `save`. Nothing
else in those tools touches the disk.
"""

import difflib
import fcntl
import os
import re
import stat
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from agentscratch._runtime.failures import ToolError, report
from agentscratch._runtime.storage import staged, write_whole
from agentscratch.coder.files.textfiles import decode, read_bytes, visible, whole_lines
from agentscratch.coder.workspace import Workspace


@dataclass(frozen=True)
class Change:
    "A file's bytes before and after. `None` means that there is no file."

    real: Path
    before: bytes | None
    after: bytes | None
    mode: int | None = None  # new permissions, if they are to change


# `difflib` can take quadratic time. So it is given only the part between the first and last lines
# that differ, and a huge rewrite is shown as one block out and one block in.
def _common(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(old), len(new)))


def _hunks(old: list[str], new: list[str]) -> list[str]:
    head = _common(old, new)
    start, tail = max(0, head - 3), max(0, _common(old[head:][::-1], new[head:][::-1]) - 3)
    old, new = old[start : len(old) - tail], new[start : len(new) - tail]
    if new and len(set(old) ^ set(new)) * len(old) > 20_000_000:
        header = f"@@ -{start + 1},{len(old)} +{start + 1},{len(new)} @@\n"
        return [header, *("-" + line for line in old), *("+" + line for line in new)]

    def moved(header: str) -> str:
        return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + start), header)

    lines = list(difflib.unified_diff(old, new))[2:]
    return [moved(line) if line.startswith("@@") else line for line in lines]


def _lines(data: bytes | None) -> list[str]:
    try:
        return whole_lines(decode(data or b"").content)
    except ToolError:  # a patch may move a binary file, or change its mode
        return ["(binary)\n"]


def diff_of(change: Change, name: str) -> str:
    "The change as a unified diff."
    old, new = map(_lines, (change.before, change.after))
    name = name if name.isprintable() else ascii(name)
    a, b = (name, name) if name.startswith("/") else (f"a/{name}", f"b/{name}")
    lines = [] if change.mode is None else [f"new mode 100{change.mode:03o}\n"]
    lines.append(f"--- {'/dev/null' if change.before is None else a}\n")
    lines.append(f"+++ {'/dev/null' if change.after is None else b}\n")
    lines += _hunks(old, new)
    unended = "\n\\ No newline at end of file\n"
    return visible("".join(line if line.endswith("\n") else line + unended for line in lines))


def _make_folders(real: Path, undo: ExitStack) -> None:
    for folder in reversed([parent for parent in real.parents if not parent.exists()]):
        folder.mkdir()
        undo.callback(_remove_folder, folder)


def _remove_folder(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


# Two agents may save one file at the same moment. So each locks the file's folder, looks at the
# file once more, and only then renames. We hold such a lock for an instant. If it is held for long,
# or the disk has no locks, we go on without it, and still have that last look.
def _lock_folders(changes: list[Change], held: ExitStack) -> None:
    folders = {(s.st_dev, s.st_ino): c.real.parent for c in changes for s in [c.real.parent.stat()]}
    deadline = time.monotonic() + 5
    for _, folder in sorted(folders.items()):  # in one order, so that no two wait for each other
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            held.callback(os.close, descriptor)
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.005)


# If a rename fails after all, or Ctrl-C lands between two of them, we put back what has been done.
# An `ExitStack` is the list of things to undo, and `pop_all` empties it once we have succeeded.
def _put_back(change: Change, mode: int | None) -> None:
    try:
        if change.before is None:
            if change.real.is_file():
                change.real.unlink()
        elif mode != _mode(change.real) or change.before != change.real.read_bytes():
            write_whole(change.real, change.before, mode)
    except OSError as error:
        problem = f"Writing failed, and {change.real} could not be put back: {error.strerror}."
        raise ToolError(f"{problem} Check each file of this change.") from None


def _mode(real: Path) -> int | None:
    return stat.S_IMODE(real.stat().st_mode) if real.exists() else None


def _write_all(changes: list[Change], check: Callable[[Change], None]) -> None:
    "Whatever is likely to fail, such as a full disk, fails before the first file is replaced."
    with ExitStack() as held, ExitStack() as undo, ExitStack() as temporaries:
        ready = {}
        for change in changes:
            if change.after is not None:
                _make_folders(change.real, undo)
                mode = _mode(change.real) if change.mode is None else change.mode
                stage = staged(change.real, change.after, mode)
                ready[change.real] = temporaries.enter_context(stage)
        _lock_folders(changes, held)
        for change in changes:
            check(change)
        for change in sorted(changes, key=lambda c: c.after is None):  # deletions come last
            undo.callback(_put_back, change, _mode(change.real))
            if change.after is None:
                change.real.unlink()
            else:
                os.replace(ready[change.real], change.real)
        undo.pop_all()


# A rename needs no permission on the file that it replaces, so we must respect a read-only file
# ourselves. And the last thing we do before writing is to look again, in case the user or another
# agent saved the file while we were working.
def _check(change: Change, name: str) -> None:
    if read_bytes(change.real, name) != change.before:
        raise ToolError(f"{name} has just changed. Read it first, then try again.")
    mode = _mode(change.real)
    if mode is not None and not (mode & 0o222 and os.access(change.real, os.W_OK)):
        raise ToolError(f"{name} is read-only. Ask the user before you change that.")


def _commit(workspace: Workspace, changes: list[Change]) -> None:
    for change in changes:
        for callback in workspace.before_change:
            callback(change.real)

    def check(change: Change) -> None:
        try:
            _check(change, workspace.name(change.real))
        except ToolError as error:
            raise ToolError(f"No file was changed. {error}") from None

    try:
        _write_all(changes, check)
    except OSError as error:
        raise ToolError(f"Writing failed: {error.strerror}. No file was changed.") from None


# An agent knows what it has just written, so it need not read the file again. But editing one line
# of a file that it never read, or read only part of, does not count as having seen the rest.
DIFF_CHARS = 12_000


def _summary(change: Change, name: str, diff: str) -> str:
    verb = "Created" if change.before is None else "Deleted" if change.after is None else "Updated"
    body = diff.partition("\n@@")[2]
    added, removed = body.count("\n+"), body.count("\n-")
    return f"{verb} {name if name.isprintable() else ascii(name)} (+{added} -{removed})."


def _afterwards(workspace: Workspace, change: Change) -> str:
    known = change.before is None or workspace.readings.is_current(change.real, change.before)
    if known and change.after is not None:
        in_part = change.before and workspace.readings.first_unseen(change.real, change.before)
        lines = change.after.count(b"\n") + 1 if in_part else 0  # those it saw may have moved
        workspace.readings.note(change.real, change.after, of=lines)
    notes = ""
    for callback in workspace.after_change:
        try:
            callback(change.real)
        except Exception as error:  # "it failed" would invite the model to write it again
            notes += f"\n[The change was made, but recording it failed: {report(error)}]"
    return notes


def save(workspace: Workspace, changes: list[Change]) -> str:
    "Make every change or none. Return a one-line summary and the diff."
    changes = [c for c in changes if c.before != c.after or c.mode not in (None, _mode(c.real))]
    names = [workspace.name(change.real) for change in changes]
    for change, name in zip(changes, names, strict=True):
        _check(change, name)
    diffs = list(map(diff_of, changes, names))
    diff = "".join(diffs)
    if workspace.dry_run:
        return diff
    with workspace.lock:
        _commit(workspace, changes)
        notes = "".join(_afterwards(workspace, change) for change in changes)
    if len(diff) > DIFF_CHARS:
        diff = diff[: diff.rfind("\n", 0, DIFF_CHARS) + 1]
        diff += "[The rest of the diff is not shown. It was all applied: use read_file to see it.]"
    summary = " ".join(map(_summary, changes, names, diffs)) or "No change: that is already there."
    return f"{summary}\n{diff}".removesuffix("\n") + notes
