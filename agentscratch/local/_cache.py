"""The user's cache of models and servers. An entry is a folder, and is whole or is made again."""

import errno
import shutil
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from ._errors import LocalModelError, require
from ._progress import in_units, say

_FORMAT = 1
_MARKER = "complete"  # written last; holds the path of the entry's main file


def root() -> Path:
    return user_cache_path("agentscratch") / f"local-v{_FORMAT}"


def find(name: str) -> Path | None:
    """The main file of an entry that is whole."""
    try:
        path = root() / name / (root() / name / _MARKER).read_text(encoding="utf-8")
    except OSError:
        return None
    return path if path.is_file() else None


def cached(name: str, fill: Callable[[Path], Path]) -> Path:
    """The main file of an entry. If need be, `fill` makes it in an empty folder and returns it."""
    if path := find(name):
        return path
    require("filelock")
    from filelock import FileLock, Timeout

    try:
        root().mkdir(parents=True, exist_ok=True)
        lock = FileLock(root() / f"{name}.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            say(f"Waiting for another program, which is fetching {name}.")
            lock.acquire()
        try:
            return find(name) or _make(name, fill)
        finally:
            lock.release()
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise LocalModelError(f"The disk that holds {root()} is full.") from error
        raise LocalModelError(f"Could not write to the cache in {root()}: {error}") from error


def _make(name: str, fill: Callable[[Path], Path]) -> Path:
    folder = root() / name
    discard(name)  # whatever a killed process left
    folder.mkdir()
    try:
        path = fill(folder)
        (folder / _MARKER).write_text(str(path.relative_to(folder)), encoding="utf-8")
    except BaseException:
        discard(name)
        raise
    return path


def discard(name: str) -> None:
    shutil.rmtree(root() / name, ignore_errors=True)


def check_room(size: int) -> None:
    free = shutil.disk_usage(root()).free
    if free < size:
        raise LocalModelError(
            f"The disk that holds {root()} is too full: "
            f"this needs {in_units(size)}, and {in_units(free)} is free."
        )
