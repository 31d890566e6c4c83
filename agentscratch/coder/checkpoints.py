"""Take back a wrong turn: the conversation and the files together.

A snapshot is `None` for nothing, a link's target, or a file's hash and mode. Anything else, such as
a folder or a pipe, is never opened, and has no hash. A copy is named after its hash, so equal
contents are kept once.
"""

import hashlib
import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import Any

from agentscratch import events
from agentscratch._runtime.storage import private_folder, replacing, write_whole
from agentscratch.agent import Plugin, Run
from agentscratch.coder.sessions import Session
from agentscratch.coder.sessions.base import load_state
from agentscratch.coder.sessions.catalog import title_of
from agentscratch.coder.sessions.logfile import SessionError, explained
from agentscratch.coder.sessions.replay import Record, Replay, replay
from agentscratch.coder.sessions.session import log_state
from agentscratch.coder.workspace import Workspace
from agentscratch.service import undecided

Snapshot = dict[str, Any] | None


def snapshot(path: Path, store: Path | None = None) -> Snapshot:
    "What is at `path` now. With a `store`, a copy of the contents is kept there."
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return {"link": os.readlink(path)}
    if not stat.S_ISREG(mode):
        return {"mode": stat.S_IMODE(mode)}
    data = path.read_bytes()
    digest = hashlib.sha256(data).hexdigest()
    if store and not (store / digest).exists():
        private_folder(store)
        write_whole(store / digest, data)
    return {"sha256": digest, "mode": stat.S_IMODE(mode)}


def missing_folders(path: Path) -> int:
    "How many of the folders above `path` do not exist yet."
    return len(list(takewhile(lambda folder: not os.path.lexists(folder), path.parents)))


# Much can have happened since the snapshot. We write nothing through a folder that has become a
# link, over a folder, or from a copy that no longer matches its hash.
def _copy_of(digest: object, store: Path) -> bytes:
    if isinstance(digest, str) and re.fullmatch("[0-9a-f]{64}", digest):
        with suppress(FileNotFoundError):
            if hashlib.sha256(data := (store / digest).read_bytes()).hexdigest() == digest:
                return data
    raise OSError("its saved copy is missing or damaged")


def check_place(path: Path) -> None:
    if Path(os.path.realpath(path.parent)) != path.parent:
        raise OSError("a folder above it is now a link")
    if path.exists() and not (path.is_symlink() or path.is_file()):
        raise OSError("it is no longer a file")


def put_back(path: Path, wanted: Snapshot, store: Path) -> None:
    if wanted is None:
        path.unlink(missing_ok=True)
    elif "link" in wanted:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            temporary.symlink_to(wanted["link"])
    else:
        data = _copy_of(wanted.get("sha256"), store)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, data, wanted["mode"])


def remove_folders(path: Path, count: int) -> None:
    "Remove the `count` folders above `path`, as far as they are empty."
    with suppress(OSError):
        check_place(path)
        for folder in path.parents[:count]:
            with suppress(FileNotFoundError):
                folder.rmdir()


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


def log_before(session: Session, path: Path) -> None:
    with session.lock, explained("keep a copy of", path):
        journal = session.journal
        store: Path | None = journal.files
        for mark in reversed(journal.known.marks):
            if mark["type"] == "checkpoint":
                break
            if mark["type"] == "before" and mark["path"] == str(path):
                store = None  # it has been copied since the last checkpoint
                break
        file, folders = snapshot(path, store), missing_folders(path)
        journal.write("before", path=str(path), file=file, folders=folders)
        journal.flush()


def log_after(session: Session, path: Path) -> None:
    # The change has been made, so do not report a failure. Without this record we only ask more.
    with session.lock, suppress(OSError, SessionError):
        session.journal.write("after", path=str(path), file=snapshot(path))


COVERED = {"write_file", "edit", "apply_patch", "todos"}


def uncovered_calls(session: Session, line: int) -> dict[str, int]:
    harmless = COVERED | {tool.name for tool in session.agent.tools if tool.read_only}
    ran = [name for at, name in session.journal.known.starts if at > line]
    return dict(Counter(name for name in ran if name not in harmless))


@dataclass(frozen=True)
class Checkpoint:
    id: int
    label: str
    time: datetime


@dataclass(frozen=True)
class Restored:
    "What a restore did, and what it could not do."

    undo: Checkpoint  # restore this to take the restore back
    files: tuple[str, ...]
    failed: dict[str, str]  # a file's name, and why it was left alone
    uncovered: dict[str, int]  # a tool's name, and how often it ran

    def __str__(self) -> str:
        lines = [f"Restored the conversation and {', '.join(self.files) or 'no files'}."]
        lines += [f"Could not restore {name}: {why}." for name, why in self.failed.items()]
        if calls := ", ".join(f"{name} ({count})" for name, count in self.uncovered.items()):
            lines.append(f"Only the file tools' changes are covered. Not undone: {calls}.")
        return "\n".join([*lines, f"To take this back, restore checkpoint {self.undo.id}."])


class Marker(Plugin):
    def __init__(self, session: Session, workspace: Workspace) -> None:
        self.session, self.workspace = session, workspace
        workspace.before_change.append(lambda path: self._record(log_before, path))
        workspace.after_change.append(lambda path: self._record(log_after, path))
        session.agent.plugins = (*session.agent.plugins, self)

    def _record(self, log: Callable[[Session, Path], None], path: Path) -> None:
        if self.session in self.session.agent.plugins:  # it has not been closed
            log(self.session, path)

    def on_event(self, run: Run | None, event: events.Event) -> None:
        agent = self.session.agent
        if event.kind == "run_started" and event.prompt and run and run.agent is agent:
            title = title_of({"content": event.prompt})
            if self.session in agent.plugins:
                self._mark(f"Before: {title}", len(agent.history) - 1)

    def create(self, label: str = "") -> Checkpoint:
        self.session.settle()
        return self._mark(title_of({"content": label}), len(self.session.agent.history))

    def _mark(self, label: str, messages: int) -> Checkpoint:
        with self.session.lock:
            journal = self.session.journal
            id = max((each.id for each in self.all()), default=0) + 1
            log_state(journal, self.session.state)
            journal.write("checkpoint", id=id, label=label, messages=messages)
            return self.all()[-1]

    def all(self) -> list[Checkpoint]:
        "This session's checkpoints, oldest first."
        marks = [mark for mark in self.session.journal.known.marks if mark["type"] == "checkpoint"]
        return [
            Checkpoint(mark["id"], mark["label"], datetime.fromtimestamp(mark["time"]).astimezone())
            for mark in marks
        ]


def survey(trails: dict[Path, Trail], failed: dict[Path, str]) -> dict[Path, Any]:
    "The present snapshot of each file that differs from its original."
    differing = {}
    for path, trail in trails.items():
        try:
            if path.is_dir() and any(path in other.parents for other in trails):
                now = None  # the agent has put a folder here, which should be gone in a moment
            else:
                check_place(path)
                now = snapshot(path)
            if now != trail.original:
                differing[path] = now
        except OSError as error:
            failed[path] = error.strerror or str(error)
    return differing


def revert(session: Session, path: Path, original: Any, failed: dict[Path, str]) -> None:
    try:
        check_place(path)
        log_before(session, path)
        put_back(path, original, session.journal.files)
        log_after(session, path)
    except (OSError, SessionError) as error:
        failed[path] = (getattr(error, "strerror", None) or str(error)).rstrip(".")


def revert_all(
    session: Session, trails: dict[Path, Trail], paths: list[Path], failed: dict[Path, str]
) -> None:
    for path in (path for path in paths if trails[path].original is None):
        revert(session, path, None, failed)
    for path, trail in reversed(trails.items()):
        remove_folders(path, trail.folders)
    for path in (path for path in paths if trails[path].original is not None):
        revert(session, path, trails[path].original, failed)


@contextmanager
def way_out(session: Session, target: int, undo: int) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        advice = f"Restore checkpoint {target} to finish it, or {undo} to take it back."
        error.add_note(text := f"The restore stopped half-way. {advice}")
        session.agent.notify(text)
        raise


class Checkpoints(Marker):
    "Lets `session` go back, together with the files that the file tools change in `workspace`."

    def restore(self, id: int | str, *, confirm: Callable[[list[str]], bool]) -> Restored | None:
        "Returns `None`, having changed nothing, if `confirm` protects someone else's changes."
        session, name = self.session, self.workspace.name
        session.settle()
        mark, then = self._find(id), Replay()
        failed: dict[Path, str] = {}
        replay(session.path, then, lines=mark["line"])
        trails = trails_after(session.journal.known.marks, mark["line"])
        differing = survey(trails, failed)
        theirs = [name(path) for path, now in differing.items() if not trails[path].is_ours(now)]
        if theirs and not confirm(theirs):
            return None

        undo = self.create(f"Before restoring {mark['id']}")
        load_state(session.state, then.state)
        with way_out(session, mark["id"], undo.id):
            self.workspace.forget()
            revert_all(session, trails, list(differing), failed)
            session.agent.rewrite(undecided(then.history[: mark["messages"]]))
            session.journal.flush()

        files = tuple(name(path) for path in differing if path not in failed)
        reasons = {name(path): why for path, why in failed.items()}
        return Restored(undo, files, reasons, uncovered_calls(session, mark["line"]))

    def _find(self, id: int | str) -> Record:
        for mark in self.session.journal.known.marks:
            if mark["type"] == "checkpoint" and str(mark["id"]) == str(id).strip():
                return mark
        known = f"The latest is {self.all()[-1].id}." if self.all() else "There are none yet."
        raise SessionError(f"There is no checkpoint {id!r}. {known}")
