"""Make all of a set of changes to files, or none.

Each writing tool works out its changes in memory, and hands them to `save`. Nothing else in those
tools writes to the disk.
"""

import fcntl
import os
import stat
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from agentscratch._runtime.failures import ToolError, report
from agentscratch._runtime.storage import staged, write_whole
from agentscratch.coder.filenames import label
from agentscratch.coder.files._diffs import diff_of
from agentscratch.coder.files._notebooks import Notebook, check_notebook, is_notebook
from agentscratch.coder.files.textfiles import read_bytes
from agentscratch.coder.workspace import Workspace

DIFF_CHARS = 12_000


@dataclass(frozen=True)
class Change:
    "A file's bytes before and after. `None` means that there is no file."

    real: Path
    before: bytes | None
    after: bytes | None
    mode: int | None = None  # new permissions, if they are to change
    as_cells: bool = False  # show it as a change to a notebook's cells, and not to its JSON

    def diff(self, name: str) -> str:
        sides = [self.before, self.after]
        for side, data in enumerate(sides if self.as_cells else []):
            if notebook := Notebook.of(self.real, data):
                sides[side] = notebook.text.encode(errors="replace")
        return diff_of(name, sides[0], sides[1], self.mode)


def may_quote(workspace: Workspace, real: Path) -> bool:
    "May lines of this file be shown unasked? Not if reading it would have needed approval."
    return workspace.contains(real) and not workspace.is_secret(real)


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


def _summary(change: Change, name: str, diff: str) -> str:
    verb = "Created" if change.before is None else "Deleted" if change.after is None else "Updated"
    body = diff.partition("\n@@")[2]
    added, removed = body.count("\n+"), body.count("\n-")
    return f"{verb} {label(name)} (+{added} -{removed})."


# An agent knows what it has just written, so it need not read the file again. But editing one line
# of a file that it never read, or read only part of, does not count as having seen the rest.
def afterwards(workspace: Workspace, change: Change, *, shown: bool = True) -> str:
    "Record a change that has been made, and return any notes about that."
    known = change.before is None or workspace.readings.is_current(change.real, change.before)
    if known and change.after is not None:
        in_part = change.before and workspace.readings.first_unseen(change.real, change.before)
        lines = change.after.count(b"\n") + 1 if in_part or not shown else 0  # lines may have moved
        workspace.readings.note(change.real, change.after, of=lines)
    notes = ""
    for callback in workspace.after_change:
        try:
            callback(change.real)
        except Exception as error:  # "it failed" would invite the model to write it again
            notes += f"\n[The change was made, but recording it failed: {report(error)}]"
    return notes


# Writing in place would keep a hard link, but is not atomic. It would also change files that nobody
# has approved, such as those in the store from which pnpm and uv link their packages.
def _warnings(change: Change, name: str) -> str:
    "What the model should know of a change. Raises ToolError if it would damage a notebook."
    notes = ""
    if change.after is not None and is_notebook(change.real):
        notes += check_notebook(label(name), change.before, change.after)
    if None not in (change.before, change.after) and (links := change.real.stat().st_nlink) > 1:
        notes += (
            f"\n[{label(name)} was one of {links} hard links to a file. It is now a file of its "
            "own, and the other names keep the old contents.]"
        )
    return notes


def save(workspace: Workspace, changes: list[Change], *, echo: bool = True) -> str:
    "Make every change or none. Return a one-line summary and, with `echo`, the diff."
    if not workspace.root.is_dir():
        raise ToolError(f"The workspace {workspace.root} is gone. Tell the user.")
    changes = [c for c in changes if c.before != c.after or c.mode not in (None, _mode(c.real))]
    names = [workspace.name(change.real) for change in changes]
    for change, name in zip(changes, names, strict=True):
        _check(change, name)
    notes = "".join(map(_warnings, changes, names))
    diffs = list(map(Change.diff, changes, names))
    if workspace.dry_run:
        return "".join(diffs)
    with workspace.lock:
        _commit(workspace, changes)
        notes += "".join(afterwards(workspace, change) for change in changes)
    shown = (echo and (c.after is not None or may_quote(workspace, c.real)) for c in changes)
    diff = "".join(compress(diffs, shown))
    if len(diff) > DIFF_CHARS:
        diff = diff[: diff.rfind("\n", 0, DIFF_CHARS) + 1]
        diff += "[The rest of the diff is not shown. It was all applied: use read_file to see it.]"
    summary = " ".join(map(_summary, changes, names, diffs)) or "No change: that is already there."
    return f"{summary}\n{diff}".removesuffix("\n") + notes
