"""Log each change to a file in the session, and take changes back.

Taking one back is logged like any other, so undoing a restore is an ordinary restore. A file that
cannot be restored does not stop the others: it goes into `failed`, with the reason.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from agentscratch.coder.checkpoints._trails import Trail, identity
from agentscratch.coder.checkpoints.snapshots import (
    check_place,
    missing_folders,
    put_back,
    remove_folders,
    snapshot,
)
from agentscratch.coder.sessions import Session
from agentscratch.coder.sessions.errors import SessionError, explained


def _place(root: Path, path: Path) -> dict[str, Any]:
    "The fields by which a file is found again, even if its project is renamed."
    return {"path": str(path), "root": str(root), "root_id": identity(root)}


def log_before(session: Session, root: Path, path: Path) -> None:
    "If the copy cannot be made, the error stops the tool before it changes anything."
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
        journal.write("before", **_place(root, path), file=file, folders=folders)
        journal.flush()


def log_after(session: Session, root: Path, path: Path) -> None:
    # The change has been made, so do not report a failure. Without this record we only ask more.
    with session.lock, suppress(OSError, SessionError):
        session.journal.write("after", **_place(root, path), file=snapshot(path))


def changed_files(trails: dict[Path, Trail], failed: dict[Path, str]) -> dict[Path, Any]:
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


def _revert(
    session: Session, root: Path, path: Path, original: Any, failed: dict[Path, str]
) -> None:
    try:
        check_place(path)
        log_before(session, root, path)
        put_back(path, original, session.journal.files)
        log_after(session, root, path)
    except (OSError, SessionError) as error:
        failed[path] = (getattr(error, "strerror", None) or str(error)).rstrip(".")


def revert_all(
    session: Session,
    root: Path,
    trails: dict[Path, Trail],
    paths: list[Path],
    failed: dict[Path, str],
) -> None:
    "New files go first, then the folders made for them. That clears the way for the old files."
    for path in (path for path in paths if trails[path].original is None):
        _revert(session, root, path, None, failed)
    for path, trail in reversed(trails.items()):
        remove_folders(path, trail.folders)
    for path in (path for path in paths if trails[path].original is not None):
        _revert(session, root, path, trails[path].original, failed)
