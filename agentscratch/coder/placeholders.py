"""An empty folder that stands where `.git` or `.agentscratch` could be.

The sandbox can make read-only only what exists. If there is no `.agentscratch` yet, a command could
create one with settings of its own choosing, so an empty folder holds the place while any command
is running.

A killed process leaves its placeholder behind. We mark ours with the sticky bit, so that the next
process can tell it from a folder of the user's, and nobody takes it for a repository.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


def _is_empty(path: Path) -> bool:
    with suppress(OSError), os.scandir(path) as entries:
        return next(entries, None) is None
    return False


def is_placeholder(path: Path) -> bool:
    with suppress(OSError):
        return bool(path.lstat().st_mode & stat.S_ISVTX) and _is_empty(path)
    return False


def is_top(folder: Path) -> bool:
    "Is this the top of a git repository?"
    return os.path.lexists(folder / ".git") and not is_placeholder(folder / ".git")


# Removing a folder takes away its mount in every sandbox, even another process's. So each user
# holds a shared lock on it, and only one who can get the lock alone, being the last, removes it.
@contextmanager
def reserved(path: Path) -> Iterator[Path]:
    "`path` if it exists, or else an empty folder at the first part of it that is missing."
    import fcntl  # here, since `is_top` is of use on Windows too

    while True:
        gaps = [p for p in (path, *path.parents) if is_placeholder(p) or not os.path.lexists(p)]
        place = gaps[-1] if gaps else path
        if not gaps and not _is_empty(place) and os.path.lexists(place):
            yield place
            return
        with ExitStack() as stack:
            with suppress(FileExistsError):
                place.mkdir(mode=0o777 | stat.S_ISVTX)
            try:
                stack.callback(os.close, lock := os.open(place, os.O_RDONLY | os.O_NOFOLLOW))
                fcntl.flock(lock, fcntl.LOCK_SH)
                if not os.path.samestat(os.fstat(lock), place.lstat()):
                    continue
            except FileNotFoundError:  # its last user has just removed it
                continue
            try:
                yield place
            finally:
                with suppress(OSError):  # it is still in use, or someone has put something in it
                    if gaps or is_placeholder(place):
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        place.rmdir()
            return
