"""A file of JSON lines that has one writer, and only grows."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from agentscratch._runtime.storage import private_folder, private_opener, sync_folder


class SessionError(Exception):
    "A session cannot be found, read or written. The message is meant for the user."


@contextmanager
def explained(doing: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SessionError(f"Cannot {doing} {path}: {error.strerror or error}.") from error


# JSON escapes line breaks, so a record is always one line. A lone surrogate, which Python uses for
# a file name that is not UTF-8, becomes a `\u` escape and comes back unchanged.
def encode(record: dict[str, Any]) -> bytes:
    text = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "backslashreplace") + b"\n"


# The lock is the kernel's, so it goes when its process does, however that ends. There is no buffer
# of ours in which a record could be lost. A write that fails may leave part of a line, so we cut
# the file back to its last good size, and try that again before the next write if we must.
class LogFile:
    "An open log. Nobody else can write it until it is closed."

    def __init__(self, path: Path, *, new: bool) -> None:
        with explained("open the session log", path):
            private_folder(path.parent)
            mode = "x+b" if new else "r+b"
            self._file = open(path, mode, buffering=0, opener=private_opener)  # noqa: SIM115
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                sync_folder(path.parent)
            except BaseException as error:  # after Ctrl-C too, the lock must not stay taken
                self.close()
                if isinstance(error, BlockingIOError):
                    raise SessionError(f"Session {path.stem} is open in another agent.") from None
                raise
        self.path, self.size = path, os.fstat(self._file.fileno()).st_size

    def append(self, data: bytes, *, durable: bool) -> None:
        "Add all of `data` or none. If `durable`, wait until the whole file is on the disk."
        descriptor, end = self._file.fileno(), self.size + len(data)
        with explained("write the session log", self.path):
            if (now := os.fstat(descriptor)).st_nlink == 0:
                raise OSError("it has been deleted or replaced")
            try:
                if now.st_size != self.size:
                    os.ftruncate(descriptor, self.size)
                while data:
                    data = data[os.pwrite(descriptor, data, end - len(data)) :]
                if durable:
                    os.fsync(descriptor)
            except OSError:
                with suppress(OSError):
                    os.ftruncate(descriptor, self.size)
                raise
        self.size = end

    def end_line(self) -> None:
        "Make sure that the next record starts a line of its own."
        ended = os.pread(self._file.fileno(), 1, self.size - 1) == b"\n"
        self.append(b"" if ended else b"\n", durable=False)

    def close(self) -> None:
        self._file.close()
