"""Keep the agent's own data where only its user can read it, in a way that survives a crash.

`fsync` waits until a file's bytes are on the disk. A file's *name* belongs to its folder, so a new
file is safe only once the folder has been synced too. Some file systems cannot do that.
"""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def sync_folder(folder: Path) -> None:
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def private_folder(folder: Path) -> None:
    "Make `folder`, and any that are missing above it, with mode 0700."
    if not folder.is_dir():
        private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync_folder(folder.parent)


def private_opener(path: str, flags: int) -> int:
    "For `open(..., opener=)`: a new file has mode 0600 from its first moment."
    return os.open(path, flags, 0o600)


# A reader must never see half a file, so we write under another name and then rename.
@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    "Give the block a free name beside `path`. What it makes there then replaces `path`."
    temporary = path.with_name(f".agentscratch-{secrets.token_hex(8)}.tmp")
    try:
        yield temporary
        os.replace(temporary, path)
        sync_folder(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes, mode: int = 0o600) -> None:
    with replacing(path) as temporary, open(temporary, "xb", opener=private_opener) as file:
        file.write(data)
        file.flush()
        with suppress(OSError):  # there may be no old file, and only root may give one away
            old = path.lstat()
            os.fchown(file.fileno(), old.st_uid, old.st_gid)
        os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())


# A lock on a file that gets replaced would stay with the old file, so the lock has a file of its
# own. The kernel releases it when its holder dies. Each `open` counts as a holder, so it also keeps
# threads apart.
@contextmanager
def locked(path: Path) -> Iterator[None]:
    "Wait until nobody else is changing `path`."
    private_folder(path.parent)
    with open(path.with_name(f"{path.name}.lock"), "ab", opener=private_opener) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
