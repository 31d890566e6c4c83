"""A file of JSON lines that has one writer, and only grows."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from agentscratch._runtime.storage import sync_folder

_FLAGS = {"new": os.O_CREAT | os.O_EXCL, "old": 0, "either": os.O_CREAT}


def encode(record: dict[str, Any]) -> bytes:
    r"""A record as one line: JSON escapes line breaks.

    A lone surrogate, which Python uses for a file name that is not UTF-8, becomes a `\u` escape and
    comes back unchanged.
    """
    text = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "backslashreplace") + b"\n"


class LogFile:
    """An open log. Until it is closed, anyone else who opens it gets a `BlockingIOError`.

    The lock is the kernel's, so it goes when its process does, however that ends. There is no
    buffer of ours in which a record could be lost. `size` is where the good records end, and
    whatever follows is cut off by the next `append`.
    """

    def __init__(self, path: Path, which: Literal["new", "old", "either"], mode: int) -> None:
        import fcntl  # here, so that logs can be read on Windows

        def opener(name: str, flags: int) -> int:
            return os.open(name, flags | _FLAGS[which], mode)

        self._file = open(path, "r+b", buffering=0, opener=opener)  # noqa: SIM115
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            sync_folder(path.parent)
        except BaseException:  # after Ctrl-C too, the lock must not stay taken
            self.close()
            raise
        self.path, self.size = path, os.fstat(self._file.fileno()).st_size

    def append(self, data: bytes, *, durable: bool) -> None:
        "Add all of `data` or none. If `durable`, wait until the whole file is on the disk."
        descriptor, end = self._file.fileno(), self.size + len(data)
        if (now := os.fstat(descriptor)).st_nlink == 0:
            raise OSError("it has been deleted or replaced")
        try:
            if now.st_size != self.size:
                os.ftruncate(descriptor, self.size)
            while data:
                data = data[os.pwrite(descriptor, data, end - len(data)) :]
            if durable:
                os.fsync(descriptor)
        except OSError:  # a write that fails may leave part of a line
            with suppress(OSError):
                os.ftruncate(descriptor, self.size)
            raise
        self.size = end

    def keep(self, size: int) -> None:
        "Cut off all but the first `size` bytes, and see that the next record starts a new line."
        self.size = size
        ended = os.pread(self._file.fileno(), 1, size - 1) == b"\n"
        self.append(b"" if ended else b"\n", durable=False)

    def close(self) -> None:
        self._file.close()
