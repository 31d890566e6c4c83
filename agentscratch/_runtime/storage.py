"""Write a file so that neither a reader nor a crash ever finds half of it.

The new bytes go into a temporary file beside the old one, which a rename then replaces in one step.
`fsync` waits until a file's bytes are on the disk. A file's name belongs to its folder, so a new
file is safe only once the folder has been synced too.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def sync_folder(folder: Path) -> None:
    "Wait until the names in `folder` are on the disk, if its file system can promise that."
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


@contextmanager
def _name_beside(path: Path) -> Iterator[Path]:
    temporary = path.with_name(f".agentscratch-{secrets.token_hex(8)}.tmp")
    try:
        yield temporary
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def staged(path: Path, data: bytes, mode: int | None) -> Iterator[Path]:
    """A temporary file that holds `data`, for the block to rename to `path`. If not, it is removed.

    It has the owner of the file at `path`. With no `mode`, it has that of any new file.
    """
    with _name_beside(path) as temporary:
        with open(temporary, "xb", opener=None if mode is None else private_opener) as file:
            file.write(data)
            file.flush()
            with suppress(OSError):  # there may be no old file, and only root may give one away
                old, new = path.lstat(), temporary.lstat()
                if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        yield temporary


def write_whole(path: Path, data: bytes, mode: int | None = 0o600) -> None:
    "Make or replace the file at `path` in one step. By default only its owner can read it."
    with staged(path, data, mode) as temporary:
        os.replace(temporary, path)
    sync_folder(path.parent)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    "Give the block a free name beside `path`. What it makes there, a link say, replaces `path`."
    with _name_beside(path) as temporary:
        yield temporary
        os.replace(temporary, path)
    sync_folder(path.parent)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other thread or process is changing `path`.

    A lock on a file that gets replaced would stay with the old file, so the lock has a file of its
    own. The kernel releases it when its holder dies.
    """
    from filelock import FileLock

    private_folder(path.parent)
    with FileLock(f"{path}.lock", mode=0o600, poll_interval=0.005):
        yield
